"""Deciding whether a violation is real or only numerical error."""
