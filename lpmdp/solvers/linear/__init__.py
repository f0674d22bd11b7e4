"""Relaxed and constrained linear programs."""
