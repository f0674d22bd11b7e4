"""Minimisers of the sampled losses, and the two-player game."""
