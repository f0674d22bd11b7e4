"""A CVXPY program whose variables and constraints have names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import cvxpy as cp
import numpy as np

from lpmdp.errors import Infeasible, InvalidProblem, NotConverged
from lpmdp.numerics.arrays import Floats, read_only
from lpmdp.programs.engines import engines, run

_WANTED, _ACCEPTED = 3e-8, 1e-6  # errors, as a share of the rewards' size


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """A solved program. ``optimum["occupancy"]`` is a variable's value, and ``multipliers`` the constraints'."""

    objective: float
    variables: Mapping[str, Floats]
    multipliers: Mapping[str, Floats]
    solver: str
    error: float  # an estimate for the objective: the recomputed violations, weighed by their multipliers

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
        return replace(self, constraints={**self.constraints, **added})

    def solve(self) -> Optimum:
        """Try the solvers in turn, until one's point meets the constraints and has the value that it reports."""
        problem = cp.Problem(self.objective * (1 / self.unit), list(self.constraints.values()))
        size = sum(variable.size for variable in problem.variables())
        best, least, outcomes = None, np.inf, []
        for engine in engines(problem.is_lp(), size):
            try:
                run(problem, engine)
            except NotConverged:
                outcomes.append("failed")
                continue
            outcomes.append(status := problem.status)
            if status == cp.OPTIMAL or (status, engine.name) == (cp.OPTIMAL_INACCURATE, "Clarabel"):
                found = self._optimum(problem, engine.name)
                if (error := found.error / max(self.unit, abs(found.objective))) < least:
                    best, least = found, error
            if least <= (_WANTED if len(outcomes) < 2 else _ACCEPTED):
                assert best is not None
                return best
            if outcomes.count(cp.INFEASIBLE) == 2:
                raise Infeasible("No point meets this program's constraints. Loosen those that were added.")
            if outcomes.count(cp.UNBOUNDED) == 2:
                raise Infeasible("This program is unbounded, so its dual has no feasible point.")
        raise NotConverged(
            f"No solver's point passed the checks (they said: {', '.join(outcomes)}). Bring the rewards and "
            "rates nearer 1, or use lpmdp.solve, which rescales.",
            best,
        )

    def _optimum(self, solved: cp.Problem, solver: str) -> Optimum:
        value = solved.solution.opt_val
        variables = {name: one.value for name, one in self.variables.items()}
        multipliers = {name: self.unit * multiplier(one) for name, one in self.constraints.items()}
        # A violation counts even where its multiplier is 0: in units of mass in a maximisation, else of reward.
        least = self.unit if isinstance(self.objective, cp.Maximize) else 1.0
        error = self.unit * abs(solved.value - value)
        for name, one in self.constraints.items():
            missed, weights = _violations(one), np.abs(multipliers[name])
            weighed = (
                (missed * weights).sum() if missed.shape == weights.shape else missed.max() * weights.max()
            )
            error += max(weighed, least * missed.max())
        return Optimum(
            float(value * self.unit), _locked(variables), _locked(multipliers), solver, float(error)
        )

    def __repr__(self) -> str:
        """CVXPY's own rendering of each expression, a line each."""
        width = max(map(len, [*self.constraints, "maximize"]))
        lines = [f"{self.objective.NAME:{width}}  {self.objective.expr}"]
        lines += [f"{name:{width}}  {one}" for name, one in self.constraints.items()]
        over = [f"{v.name()} ({v.size}){' ≥ 0' * bool(v.is_nonneg())}" for v in self.problem.variables()]
        lines.append(f"{'over':{width}}  {', '.join(over)}")
        return "\n".join(map(_tidied, lines))


def multiplier(constraint: cp.Constraint) -> Floats:
    """A constraint's multiplier. That of a soft maximum's cone is the weight of each score."""
    value = constraint.dual_value
    if isinstance(constraint, cp.ExpCone):
        return -np.array(value[0])
    return np.array(value[0] if isinstance(value, list) else value, float)


def _violations(constraint: cp.Constraint) -> Floats:
    with np.errstate(all="ignore"):
        if not isinstance(constraint, cp.ExpCone):
            return np.asarray(constraint.residual, float)
        # CVXPY measures this one by solving a projection. It is enough that raising z or lowering x would do.
        x, y, z = (np.asarray(part.value) for part in constraint.args)
        return np.fmin(y * np.exp(x / y) - z, x - y * np.log(z / y)).clip(0)


def _locked(arrays: dict[str, Floats]) -> Mapping[str, Floats]:
    return MappingProxyType({name: read_only(np.array(array)) for name, array in arrays.items()})


def _tidied(line: str) -> str:
    """Drop the marks of CVXPY's internals: broadcasts, default arguments, and sums of negatives."""
    line = re.sub(r"Promote\((\S+), \(\d+,\)\)", r"\1", re.sub(r"\s*\n\s*", " ", line))
    return line.replace(", None, False)", ")").replace("+ -", "- ")
