"""Floats, rationals, balls and symbols."""
