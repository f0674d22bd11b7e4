"""Upper bounds: the dual objective at an answer."""
