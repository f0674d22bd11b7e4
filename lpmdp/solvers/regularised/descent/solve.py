"""Runs the descent on a problem, and then prices its budgets."""

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.numerics.arrays import NO_FLOATS
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised.budgets import fit_prices, scaled_excess
from lpmdp.solvers.regularised.descent.featured import FeatureLoss
from lpmdp.solvers.regularised.descent.tabular import TabularLoss


@np.errstate(all="ignore")  # a trial point may overflow, and is then rejected
def solve_by_descent(problem: Regularised, tolerance: float, bounder: Bounder) -> Solution | None:
    """The optimum, or None if plain floats cannot show that it is right at every state."""
    loss = (TabularLoss if problem.basis is None else FeatureLoss)(problem, tolerance)
    try:
        point, prices = loss.start().minimised(loss.tolerance), NO_FLOATS
        if problem.constraints:
            excess, scales = scaled_excess(problem)
            largest = thresholds.LARGEST_EXPONENT / problem.eta
            point, prices = fit_prices(point, np.zeros(len(scales)), excess, largest=largest)
            prices = prices / scales
        record = {"iterations": point.steps, "residual": point.residual, "bounder": bounder}
        return point.solution(prices, method="descent", **record)
    except NotConverged:
        return None
