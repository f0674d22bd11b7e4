"""Solves a problem by every route, and compares."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from types import MappingProxyType

import numpy as np

from lpmdp.errors import NotConverged, TooLarge
from lpmdp.model.display import html_table
from lpmdp.model.flow import inflow, outflow
from lpmdp.model.point import column_scales
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.routes.bounds import objective_scale
from lpmdp.routes.solve import solve

ROUTES = ("auto", "primal", "dual")


class Agreement(StrEnum):
    AGREE = "agree"
    DISAGREE = "disagree"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, eq=False, repr=False)
class Crosscheck:
    """Each route's solution, or its reason for giving none. True if all of them answered and agree."""

    problem: Problem
    solutions: Mapping[str, Solution]
    refusals: Mapping[str, str]
    tolerance: float

    @property
    def difference(self) -> float:
        """The range of the routes' objectives, as a share of the objective's scale."""
        answers = self.solutions.values()
        if len(answers) < 2:
            return np.nan
        return float(np.ptp([one.objective for one in answers]) / max(map(objective_scale, answers)))

    @property
    def verdict(self) -> Agreement:
        if len(self.solutions) > 1:
            lowers, uppers = zip(*(one.bounds for one in self.solutions.values()), strict=True)
            if max(lowers) > min(uppers):
                return Agreement.DISAGREE
            if self.difference > self.tolerance:  # with bounds that overlap, one of them is merely loose
                return Agreement.INCONCLUSIVE
        return Agreement.INCONCLUSIVE if self.refusals else Agreement.AGREE

    def __bool__(self) -> bool:
        return self.verdict is Agreement.AGREE

    def _table(self) -> tuple[list[tuple[str, ...]], list[str]]:
        """The rows, a header first, and the lines below them."""
        name, sign = ("cost", -1) if self.problem.mdp.costs else ("objective", 1)
        rows: list[tuple[str, ...]] = [("route", "method", name, "gap", "infeasibility")]
        for route, one in self.solutions.items():
            numbers = f"{sign * one.objective:.12g}", f"{one.bounds[1] - one.bounds[0]:.1e}"
            rows.append(
                (route, one.method.removeprefix(f"{route} by "), *numbers, f"{infeasibility(one):.1e}")
            )
        verdict = f"Verdict: {self.verdict}."
        if len(self.solutions) > 1:
            verdict += f" The objectives differ by {self.difference:.1e} of their scale."
        return rows, [*(f"{route}: no answer. {reason}" for route, reason in self.refusals.items()), verdict]

    def __repr__(self) -> str:
        rows, notes = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([repr(self.problem), *lines, *notes])

    def _repr_html_(self) -> str:
        (header, *rows), notes = self._table()
        return html_table(repr(self.problem), header, rows, notes)


def crosscheck(problem: Problem, tolerance: float = 1e-6) -> Crosscheck:
    """Solve by our own solver, the CVXPY primal and the CVXPY dual, which share no formula."""
    solutions, refusals = {}, {}
    for route in ROUTES:
        try:
            solutions[route] = solve(problem, route, tolerance=None if route == "auto" else tolerance)
        except (NotConverged, TooLarge) as error:
            refusals[route] = str(error)
    return Crosscheck(problem, MappingProxyType(solutions), MappingProxyType(refusals), tolerance)


def infeasibility(solution: Solution) -> float:
    """The worst miss of a primal constraint, with each feature and cost scaled to at most 1."""
    problem, basis = solution.problem, solution.problem.basis
    mdp, mu = problem.mdp, np.exp(solution.log_occupancy)
    d = mu if solution.log_d is None else np.exp(solution.log_d)
    misses = [outflow(mdp, d) - inflow(mdp, mu), mu - d]
    if basis is not None:
        misses[problem.q_form] = basis.T @ misses[problem.q_form] / column_scales(basis)
    overspent = (problem.costs @ mu - problem.budgets).clip(0) / column_scales(problem.costs.T)
    return float(np.abs(np.concatenate([*misses, overspent, [mu.sum() - 1]])).max())
