"""Proves a claim for every model of a small size, by running its function on symbols."""
