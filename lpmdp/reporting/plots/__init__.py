"""Pictures of the theory. Each function draws on ``ax``, or on a new figure, and returns the axes."""

from lpmdp.reporting.plots.learning import losses, regret
from lpmdp.reporting.plots.models import graph, gridworld
from lpmdp.reporting.plots.regions import dual_region, polytope

__all__ = ["dual_region", "graph", "gridworld", "losses", "polytope", "regret"]
