"""Solves a problem by every route, and compares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from types import MappingProxyType

import numpy as np

from lpmdp.errors import Infeasible, LpmdpError, NotConverged, TooLarge, Unbounded, WrongAnswer
from lpmdp.model.display import html_table
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.routes.bounds import objective_scale, optimum_bounds
from lpmdp.routes.optimality import first_miss, infeasibility
from lpmdp.routes.solve import solve

ROUTES = ("auto", "primal", "dual")
_ROUNDING = 1e-10  # by which two routes' bounds may cross, since they are floats and not certificates
_DEFAULT_ACCURACY = 1e-8  # of our own solvers, which are not held to a tighter tolerance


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
    errors: Mapping[str, str] = field(default_factory=dict)  # the faults that a route raised

    @property
    def difference(self) -> float:
        """The range of the routes' objectives, as a share of the objective's scale."""
        answers = self.solutions.values()
        if len(answers) < 2:
            return np.nan
        return float(np.ptp([one.objective for one in answers]) / max(map(objective_scale, answers)))

    @cached_property
    def faults(self) -> Mapping[str, str]:
        """Why each route that is shown to be wrong is so. Numerical error is never the reason."""
        faults, answers = dict(self.errors), self.solutions
        bounds = {
            route: one.bounds if one.by_cvxpy else optimum_bounds(one) for route, one in answers.items()
        }
        for route, one in answers.items():
            slack = max(self.tolerance, _DEFAULT_ACCURACY) * max(map(objective_scale, answers.values()))
            slack += 1e-13 * self.problem.mdp.reward_scale
            for other, (lower, upper) in bounds.items():
                if not lower - slack <= one.objective <= upper + slack:
                    faults[route] = (
                        f"Its objective lies outside the bounds [{lower:.12g}, {upper:.12g}] of {other}."
                    )
                elif lower > bounds[route][1] + _ROUNDING * objective_scale(one):
                    faults[route] = f"Its upper bound lies below the lower bound {lower:.12g} of {other}."
            if not one.by_cvxpy and route not in faults and (miss := first_miss(one)):
                faults[route] = f"Its objective is {one.objective:.12g}, but {miss.description}."
        return MappingProxyType(faults)

    @property
    def verdict(self) -> Agreement:
        if self.faults:
            return Agreement.DISAGREE
        return (
            Agreement.INCONCLUSIVE if self.refusals or self.difference > self.tolerance else Agreement.AGREE
        )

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
        notes = [f"{route}: no answer. {reason}" for route, reason in self.refusals.items()]
        notes += [f"{route}: wrong. {reason}" for route, reason in self.faults.items()]
        return rows, [*notes, verdict]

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
    solutions, refusals, errors = {}, {}, {}
    no_optimum: dict[str, LpmdpError] = {}
    for route in ROUTES:
        try:
            solutions[route] = solve(problem, route, tolerance=None if route == "auto" else tolerance)
        except (NotConverged, TooLarge) as error:
            refusals[route] = str(error)
        except WrongAnswer as error:
            errors[route] = str(error)
        except (Infeasible, Unbounded) as error:
            no_optimum[route] = error
    if no_optimum and not any(one.bounds[0] > -np.inf for one in solutions.values()):
        raise next(iter(no_optimum.values()))
    errors |= {
        route: f"Another route found an optimum, but it says: {error}" for route, error in no_optimum.items()
    }
    return Crosscheck(problem, MappingProxyType(solutions), MappingProxyType(refusals), tolerance, errors)
