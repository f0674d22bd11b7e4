"""Runs the descent on a problem, and then prices its budgets."""

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.solvers.regularised.budgets import within_budgets
from lpmdp.solvers.regularised.descent.featured import FeatureLoss
from lpmdp.solvers.regularised.descent.tabular import TabularLoss


@np.errstate(all="ignore")  # a trial point may overflow, and is then rejected
def solve_by_descent(problem: Regularised, tolerance: float, bounder: Bounder) -> Solution | None:
    """The optimum, or None if plain floats cannot show that it is right at every state."""
    loss = (TabularLoss if problem.basis is None else FeatureLoss)(problem, tolerance)
    try:
        point, prices = within_budgets(problem, loss.start().minimised(loss.tolerance), problem.eta)
        record = {"iterations": point.steps, "residual": point.residual, "bounder": bounder}
        return point.solution(prices, method="descent", **record)
    except NotConverged:
        return None
