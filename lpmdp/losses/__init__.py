"""Closed-form duals: exact, limit, empirical, squared."""
