"""Solves a compiled problem in one way after another, and estimates the error of each result."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from lpmdp.numerics.highs import SolverStatus
from lpmdp.programs.runner.conic_form import Compiled, ConicForm
from lpmdp.programs.runner.scaling import Units, scaled
from lpmdp.programs.runner.solvers import Output, solvers_for


class Attempt(NamedTuple):
    solver: str
    status: SolverStatus
    objective: float = np.nan
    error: float = np.inf


def attempts(compiled: Compiled, choices: Sequence[Units]) -> Iterator[Attempt]:
    """The solvers take turns with each choice of units. While a point is yielded, the variables hold it."""
    in_units = cache(lambda units: scaled(compiled.form, compiled.named, units))
    largest = max(units.reward for units in choices)
    for solver in solvers_for(compiled.form):
        for units in choices:
            with np.errstate(all="ignore"):  # a poor point may overflow, and then its error is not finite
                one = in_units(units)
                status, x, z, _ = output = solver(compiled, one.form)
                attempt = Attempt(type(solver).__name__, status)
                if status is SolverStatus.POINT:
                    objective = compiled.objective(one.form.value(x) / one.weight)
                    attempt = attempt._replace(
                        objective=objective, error=_error(one.form, output, units, largest)
                    )
                    if np.isfinite(attempt.error):
                        compiled.load(*one.restored(x, z))
                    else:
                        attempt = Attempt(attempt.solver, SolverStatus.FAILED)
            yield attempt


def _error(form: ConicForm, output: Output, units: Units, largest: float) -> float:
    """An estimate of the objective's error, from the duality gap and residuals of the scaled form.

    A solver measures its residuals after dropping small coefficients, and divides them by the size of its
    iterates. Here each is weighed by the other side's point. Mass that is unaccounted for is also charged
    the ``largest`` reward, and the values' worst residual for all the mass, which could move there.
    """
    _, x, z, slacks = output
    slope = form.P @ x + form.c
    primal, dual = np.abs(form.b - form.A @ x - slacks), np.abs(form.A.T @ z + slope)
    masses, values = (primal, dual) if units.over_masses else (dual, primal)
    weighed = abs(slope @ x + form.b @ z) + np.abs(z) @ primal + np.abs(x) @ dual
    weighed += masses.sum() * largest / units.reward
    return float(units.reward * (units.mass * weighed + values.max(initial=0)))
