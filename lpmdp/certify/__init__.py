"""Exact and ball arithmetic."""
