"""A CVXPY program whose variables and constraints have names."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import cvxpy as cp
import numpy as np

from lpmdp.errors import ConfirmsOnly, Infeasible, InvalidProblem, NotConverged
from lpmdp.numerics.arrays import Floats, read_only
from lpmdp.numerics.highs import SolverStatus
from lpmdp.programs.printing import listing
from lpmdp.programs.runner.attempts import Attempt, attempts
from lpmdp.programs.runner.conic_form import Compiled
from lpmdp.programs.runner.dual_bound import dual_bound
from lpmdp.programs.runner.scaling import Units

_WANTED, _ACCEPTED = 1e-9, 1e-6  # errors, as a share of the rewards' size


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """A solved program. ``optimum["occupancy"]`` is a variable's value. ``multipliers`` go by name too."""

    objective: float
    variables: Mapping[str, Floats]
    multipliers: Mapping[str, Floats]
    solver: str
    error: float  # an estimate for the objective, from the recomputed residuals and duality gap

    @property
    def value(self) -> float:
        return self.objective

    def __getitem__(self, name: str) -> Floats:
        return self.variables[name]

    def __repr__(self) -> str:
        return f"Optimum(objective {self.objective:.10g}, by {self.solver}, with {', '.join(self.variables)})"


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """An objective, with named constraints and variables. Each name is also an attribute.

    Vectors run over the available pairs, or over the states. ``problem`` is the plain ``cvxpy.Problem``.
    """

    objective: cp.Maximize | cp.Minimize
    constraints: Mapping[str, cp.Constraint]
    variables: Mapping[str, cp.Expression]
    unit: float = 1.0  # the size of the rewards, which a solve's accuracy is measured against
    mass: float = 1.0  # the size of one mass
    other_units: Sequence[float] = ()  # further guesses at the size of the values, for the runner to try
    # By constraint, how the multiplier that is reported follows from the solver's.
    reported: Mapping[str, Callable[[Any], Floats]] = field(default_factory=dict)
    hidden_error: Callable[[Optimum], float] | None = None  # the error that small residuals do not rule out
    notes: Sequence[str] = ()

    def __getattr__(self, name: str) -> Any:
        named = {**self.__dict__.get("constraints", {}), **self.__dict__.get("variables", {})}
        if name not in named:
            raise AttributeError(f"This program has no {name!r}. It has {', '.join(named)}.")
        return named[name]

    @cached_property
    def problem(self) -> cp.Problem:
        return cp.Problem(self.objective, list(self.constraints.values()))

    def subject_to(self, *constraints: cp.Constraint, **named: cp.Constraint) -> "Program":
        """The program with further constraints. One given under an existing name replaces it."""
        added = {f"constraint_{len(self.constraints) + i}": one for i, one in enumerate(constraints)} | named
        for name, one in added.items():
            if not isinstance(one, cp.Constraint) or not one.is_dcp():
                raise InvalidProblem(
                    f"{name} is not a convex CVXPY constraint. Write one such as program.occupancy[0] <= 0.1."
                )
        still_a_flow = isinstance(self.objective, cp.Maximize) and not added.keys() & self.constraints.keys()
        return replace(
            self,
            constraints={**self.constraints, **added},
            reported={name: rule for name, rule in self.reported.items() if name not in added},
            hidden_error=self.hidden_error if still_a_flow else None,
        )

    def solve(self, or_best: bool = False) -> Optimum:
        """Try the solvers in turn, until the recomputed residuals and duality gap of one are small.

        If none is, ``or_best`` returns the best point with a warning, where the default is to raise.
        """
        best, least, statuses = None, np.inf, []
        for found in self.optima():
            statuses.append(SolverStatus.POINT if isinstance(found, Optimum) else found)
            if isinstance(found, Optimum):
                if self.hidden_error is not None:
                    found = replace(found, error=found.error + self.hidden_error(found))
                if (share := found.error / max(self.unit, abs(found.objective))) <= least:
                    best, least = found, share
            if best is not None and least <= (_WANTED if len(statuses) < 3 else _ACCEPTED):
                return best
        if best is None and statuses.count(SolverStatus.INFEASIBLE) >= 2:
            raise Infeasible("No point meets this program's constraints. Loosen those that were added.")
        if best is None and statuses.count(SolverStatus.UNBOUNDED) >= 2:
            raise Infeasible("This program is unbounded, so its dual has no feasible point.")
        outcome = f"The least error was {least:.1g} of the rewards." if best else "None found a point."
        if or_best and best is not None:
            warnings.warn(outcome, ConfirmsOnly, stacklevel=2)
            return best
        raise NotConverged(
            f"No solver solved this program to {_ACCEPTED:g}. {outcome} The rates may be too extreme, or the "
            "chain may mix too slowly. Use lpmdp.solve, whose own solvers are built for both.",
            best,
        )

    def optima(self) -> Iterator[Optimum | SolverStatus]:
        """The result of each solver and scaling in turn, however poor, or its reason for having none."""
        for attempt in attempts(Compiled(self.problem), self._units()):
            yield self._optimum(attempt) if attempt.status is SolverStatus.POINT else attempt.status

    def bound(self, enough: float) -> float:
        """A bound that the optimum cannot beat, verified without the solver, and ideally ``enough``."""
        return dual_bound(self.problem, self._units(), enough)

    def _units(self) -> list[Units]:
        """Guesses within a factor of 30 of an earlier one would give much the same solve."""
        sizes: list[float] = []
        for size in (*self.other_units, self.unit):
            if all(max(size / other, other / size) > 30 for other in sizes):
                sizes.append(size)
        return [Units(size, self.mass, isinstance(self.objective, cp.Maximize)) for size in sizes]

    def _optimum(self, attempt: Attempt) -> Optimum:
        with np.errstate(all="ignore"):
            variables = {name: one.value for name, one in self.variables.items()}
            multipliers = {name: one.dual_value for name, one in self.constraints.items()}
            for name, multiplier in multipliers.items():
                if isinstance(multiplier, list):  # a cone has several
                    multiplier = multiplier[0]
                multipliers[name] = self.reported[name](multiplier) if name in self.reported else multiplier
        return Optimum(
            attempt.objective, _locked(variables), _locked(multipliers), attempt.solver, attempt.error
        )

    def __repr__(self) -> str:
        return listing(self.objective, self.constraints, self.problem.variables(), self.notes)


def _locked(arrays: dict[str, Any]) -> Mapping[str, Floats]:
    return MappingProxyType({name: read_only(np.array(array, float)) for name, array in arrays.items()})
