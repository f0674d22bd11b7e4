"""Lower bounds: the objective at an exactly feasible point near an answer."""
