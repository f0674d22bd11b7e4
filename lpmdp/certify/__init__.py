"""Certificates: statements about an answer, in rational or ball arithmetic, that rounding cannot fake."""
