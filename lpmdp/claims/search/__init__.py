"""Running claims on many instances, climbing towards a violation and shrinking it."""
