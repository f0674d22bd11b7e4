"""Tells a wrong program from a poor solve, once a route's bounds have failed to close.

A poor solve has large residuals in the program, or small ones in the problem too. A wrong program is solved
accurately, yet its solution misses the problem's optimality conditions, or falls short of a feasible point.
The evidence of two solves is needed, since a fault repeats itself and numerical noise does not.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from lpmdp.errors import NotConverged, TooLarge, WrongAnswer
from lpmdp.model import graphs
from lpmdp.model.conditioning import column_scales
from lpmdp.model.mdp import typical_reward
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.model.support import is_multichain
from lpmdp.numerics.highs import SolverStatus
from lpmdp.programs.size import temperatures
from lpmdp.routes.bounds import objective_scale, optimum_bounds
from lpmdp.routes.optimality import FAULT, SAFETY, Miss, first_miss, is_moderate

_FEW_VISITS, _SPREAD = 1e4, 1e4


class Diagnosis:
    """Collects the failed solves of one program, and raises ``WrongAnswer`` once they show a fault."""

    def __init__(self, problem: Problem, side: str, witness: Callable[[], Solution | None] | None) -> None:
        self._problem, self._side, self._ask_witness = problem, side, witness
        self._points: list[tuple[Solution, float]] = []
        self._suspects: list[tuple[float, float, Miss]] = []
        self.statuses: list[str] = []

    def add_point(self, solution: Solution, error: float) -> None:
        """``error`` is the solver's, on the program as it is written."""
        self._points.append((solution, error))
        is_evidence = SAFETY * error < objective_scale(solution)  # a wild solve shows nothing
        if is_evidence and (miss := first_miss(solution, error)) is not None:
            self._suspect(solution, error, miss)

    def add_status(self, status: str) -> None:
        self.statuses.append(status)
        _ = self._witness  # it raises Infeasible or Unbounded if the problem itself is at fault

    def conclude(self) -> None:
        """With no solve left to try, compare with the witness."""
        if (witness := self._witness) is None:
            return
        (lower, upper), scale, visits = optimum_bounds(witness), objective_scale(witness), _visits(witness)
        self._suspects.clear()
        for solution, error in self._points:
            if lower - solution.objective > FAULT * scale + SAFETY * error * visits:
                self._suspect(solution, error, Miss(f"a feasible point earns {lower:.12g}", lower))
        verdicts = [status for status in self.statuses if status is not SolverStatus.FAILED]
        # Solvers do call a sound program infeasible if its numbers differ enough in size.
        is_easy = upper - lower <= FAULT * scale and is_moderate(witness) and visits <= _FEW_VISITS
        is_easy &= _spread(self._problem) <= _SPREAD
        is_unsolved = all(error > scale / SAFETY for _, error in self._points)
        if is_easy and is_unsolved and len(verdicts) >= max(len(self._points), 3):
            raise WrongAnswer(
                f"The {self._side} program of {self._problem!r} is wrong: it is {verdicts[0]}, but the "
                f"problem has the optimum {witness.objective:.12g}."
            )

    def _suspect(self, solution: Solution, error: float, miss: Miss) -> None:
        def repeats(objective: float, other_error: float, other: Miss) -> bool:
            if abs(objective - solution.objective) > FAULT * objective_scale(solution) + error + other_error:
                return False
            if miss.expected is None or other.expected is None:
                return miss.expected is other.expected
            return abs(miss.expected - other.expected) <= abs(miss.expected - objective) / 10

        if any(repeats(*earlier) for earlier in self._suspects):
            raise WrongAnswer(
                f"The {self._side} program of {self._problem!r} is wrong. It has the optimum "
                f"{solution.objective:.12g}, to within {error:.1g}, but {miss.description}.",
                solution,
            )
        self._suspects.append((solution.objective, error, miss))

    @cached_property
    def _witness(self) -> Solution | None:
        try:
            found = None if self._ask_witness is None else self._ask_witness()
        except (NotConverged, TooLarge):
            return None
        return found if found is not None and found.problem is self._problem else None


def _spread(problem: Problem) -> float:
    """How far apart in size the rewards, the penalties and the values can be, or a budget and its costs."""
    sizes = [problem.mdp.reward_scale, typical_reward(problem.mdp), *temperatures(problem)]
    discount, budgets = problem.flow.discount, np.abs(problem.budgets) / column_scales(problem.costs.T)
    return max(max(sizes) / min(sizes), *budgets, 1 / (1 - discount) if discount < 1 else 1)


def _visits(solution: Solution) -> float:
    """The mass of an optimal primal point, which weighs a dual residual. It counts transient visits too."""
    mdp, visits = solution.problem.mdp, max(np.exp(solution.log_occupancy).sum(), 1.0)
    if is_multichain(solution.problem):
        recurrent = graphs.closed_classes(mdp, np.isfinite(solution.log_policy)) >= 0
        until_recurrent = mdp.replace(criterion="total", goal=recurrent).flow
        visits += np.exp(until_recurrent.log_occupancy(solution.log_policy)).sum()
    return float(visits)
