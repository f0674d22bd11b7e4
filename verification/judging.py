"""How the hostile and the ordinary study judge an objective: by certificates, whoever's answer they use."""

import argparse
import math
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

import lpmdp
from lpmdp.certify.intervals import Interval
from lpmdp.certify.solution import Certificate
from lpmdp.errors import Unbounded
from lpmdp.model.problems import Problem

GROUPS = ("discounted and average", "horizon", "total", "penalties")
TOLERANCE = 1e-6
# These stand for the answer of a solver that says so. None stands for no answer.
INFEASIBLE, UNBOUNDED = "infeasible", "unbounded"


def study_options(about: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--group", choices=GROUPS, action="append", help="default: all")
    parser.add_argument("--instances", type=int, help="of each group; only the full run writes its results")
    parser.add_argument("--first", type=int, default=0, help="where a partial run starts")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--show", type=int, metavar="INDEX", help="rebuild one instance and judge it")
    return parser


def kind_of(problem: Problem) -> str:
    """The row of a study's table that a problem is counted in."""
    name = type(problem).__name__
    if isinstance(problem, lpmdp.Convex):
        name = problem.penalties[0].name if len(problem.penalties) == 1 else "two penalties"
    return name + " with features" * (problem.basis is not None)


def certified_optimum(
    problem: Problem, answers: Mapping[str, Any]
) -> tuple[Interval | None, dict[str, Certificate]]:
    """The optimum's interval, or None if the problem is infeasible; and the certificates that gave it.

    Every certificate holds whoever's answer it came from, so they are intersected until they are narrow.
    """
    optimum, certificates = Interval(-math.inf, math.inf), {}
    points = {solver: answer for solver, answer in answers.items() if answer not in (None, INFEASIBLE)}
    for solver, answer in points.items():
        try:
            found = certificates[solver] = lpmdp.certify_solution(problem, answer)
        except lpmdp.Infeasible:
            return None, {}
        optimum = Interval(max(optimum.lower, found.lower), min(optimum.upper, found.upper))
        assert optimum.lower <= optimum.upper, "two certificates contradict each other"
        if optimum.width < found.scale * TOLERANCE / 10:
            break
    if not points and lpmdp.certify_infeasible(problem):
        return None, {}
    if not points and INFEASIBLE in answers.values():  # only a point of finite value shows that to be wrong
        with suppress(lpmdp.Infeasible):
            optimum = Interval(lpmdp.certify_solution(problem, _uniform(problem)).lower, math.inf)
    return optimum, certificates


def _uniform(problem: Problem) -> dict[str, Any]:
    return {"policy": problem.mdp.available / problem.mdp.available.sum(axis=1, keepdims=True)}


def judge_unbounded(problem: Problem) -> str:
    """The verdict on a solver that says that the total reward has no bound, or does not converge."""
    if problem.is_plain:
        try:
            lpmdp.exact_optimum(problem.mdp)
        except Unbounded:
            return "right"
        return "silently wrong"
    # A bounded model can only be made unbounded by features, and then no dual point is feasible.
    try:
        upper = lpmdp.certify_solution(problem, _uniform(problem)).upper
        return "right" if upper == math.inf else "silently wrong"
    except lpmdp.Infeasible:
        return "silently wrong"


def judge_objective(problem: Problem, answer: Any, optimum: Interval | None) -> tuple[str, float]:
    """A verdict, and the least that the objective is off by, as a share of the scale."""
    if answer is None:
        return "refused", math.nan
    if optimum is None or answer == INFEASIBLE:
        if answer == INFEASIBLE and (optimum is None or optimum.upper == -math.inf):
            return "right", 0.0
        if optimum is not None and optimum.lower == -math.inf:
            return "undecided", 0.0
        return "silently wrong", math.inf
    objective = answer["objective"] if isinstance(answer, dict) else answer.objective
    if not math.isfinite(objective) or optimum.upper == -math.inf:
        return ("right", 0.0) if objective == optimum.upper == -math.inf else ("silently wrong", math.inf)
    scale = max(Fraction(problem.mdp.reward_scale), optimum.lower, -optimum.upper)
    above, below = Fraction(objective) - optimum.lower, optimum.upper - Fraction(objective)
    # An error is proved only against the scale of the optimum that would excuse it best.
    nearest = min(max(Fraction(objective), optimum.lower), optimum.upper)
    least = float(max(0, -above, -below) / max(scale, abs(nearest)))
    if max(above, below) <= TOLERANCE * scale:
        return "right", least
    return "silently wrong" if least > TOLERANCE else "undecided", least
