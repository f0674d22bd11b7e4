"""Chooses a route, recomputes its bounds and compares it with the others."""
