"""Hypothesis strategies and checks for other people's solvers."""
