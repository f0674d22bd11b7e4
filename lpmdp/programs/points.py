"""Reads a primal and a dual point off a solved program: its variables, and its multipliers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lpmdp.model.conditioning import rows_with_mass
from lpmdp.model.point import Point
from lpmdp.model.problems import Problem, Regularised
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.compensated import accurate_product
from lpmdp.numerics.highs import SolverStatus
from lpmdp.programs.build import checked_symbols, program_of
from lpmdp.programs.program import Optimum, Program
from lpmdp.programs.symbols import Symbols

# The multiplier of each constraint is a variable of the other side.
_MULTIPLIERS = {
    "flow": "values",
    "match": "q",
    "total": "offset",
    "budgets": "prices",
    "arrival": "gain",
    "bellman": "occupancy",
    "greedy": "mirror",
    "no_gain": "transient",
}


class Reading(NamedTuple):
    point: Point
    solver: str
    error: float  # the solver's error on the program as it is written
    level: float | None  # ⟨source, V⟩ + ρ, where the dual's objective has more terms than these and ⟨b, λ⟩


def readings(problem: Problem, side: str) -> Iterator[Reading | SolverStatus]:
    """What each solver and scaling in turn makes of the program that ``primal`` or ``dual`` prints."""
    s = checked_symbols(problem)
    program = program_of(problem, side, s)
    for found in program.optima():
        yield _reading(problem, s, program, found) if isinstance(found, Optimum) else found


def both_sides(optimum: Optimum) -> dict[str, Floats]:
    named = {
        to: optimum.multipliers[name] for name, to in _MULTIPLIERS.items() if name in optimum.multipliers
    }
    return named | dict(optimum.variables)


def _reading(problem: Problem, s: Symbols, program: Program, optimum: Optimum) -> Reading:
    found, flow = both_sides(optimum), problem.flow
    mu, mirror, theta = found["occupancy"] * s.support, found.get("mirror"), found.get("theta")
    if "features" in optimum.multipliers:  # the multiplier of Φθ = Q is d − μ
        mirror = (mu + optimum.multipliers["features"]) * s.mirror_support
    if not problem.is_linear:  # a rare pair's multiplier is noise of either sign, and its mass is positive
        mu, mirror = np.abs(mu), None if mirror is None else np.abs(mirror)
    values, q = found["values"], found.get("q")
    if problem.basis is not None and theta is None:  # in a primal, the multipliers are the weights
        theta, name = (q, "match") if problem.q_form else (values, "flow")
        scores = s.features.value @ np.ravel(program.constraints[name].dual_value)
        values, q = (values, scores) if problem.q_form else (scores, None)
    is_whole = problem.is_linear or isinstance(problem, Regularised)
    level = None if is_whole else float(flow.source @ values + np.sum(found.get("offset", 0.0)))
    if theta is not None:
        values, q = _from_given_features(problem, theta, values, q)
    values = np.where(flow.terminal, 0.0, values) if problem.q_form or theta is None else values
    prices = found.get("prices", np.zeros(0))
    point = Point(
        optimum.objective, mu, values, found.get("gain"), prices, mirror, q, theta, found.get("transient")
    )
    return Reading(point, optimum.solver, optimum.error, level)


def _from_given_features(
    problem: Problem, theta: Floats, values: Floats, q: Floats | None
) -> tuple[Floats, Floats | None]:
    """V and Q by the problem's own features. By the program's they differ by a constant at each step."""
    basis = problem.basis
    assert basis is not None
    scores = accurate_product(basis, theta[:, None])[:, 0] if isinstance(basis, np.ndarray) else basis @ theta
    if q is None:
        return scores, None
    steps = max(len(problem.flow.masses), 1)
    held = rows_with_mass(problem).reshape(steps, -1)
    shifts = ((scores - q).reshape(steps, -1) * held).sum(axis=1) / held.sum(axis=1).clip(1)
    return values + np.repeat(shifts, len(values) // steps), scores
