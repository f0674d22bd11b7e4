"""Arithmetic that knows nothing of MDPs: log space, linear systems, compilation."""
