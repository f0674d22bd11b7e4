"""Counterexamples and checkpoints, as files and as text."""
