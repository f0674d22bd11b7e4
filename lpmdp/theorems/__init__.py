"""The catalogue, one topic a file."""
