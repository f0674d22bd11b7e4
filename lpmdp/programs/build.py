"""Picks the program of a problem."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp

from lpmdp.errors import InvalidProblem
from lpmdp.model.point import is_multichain
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem
from lpmdp.programs import linear, regularised
from lpmdp.programs.program import Program
from lpmdp.programs.size import require_affordable
from lpmdp.programs.symbols import Symbols, symbols_of

Builder = Callable[[Symbols], Program]

_PROGRAMS = {
    LP: {"primal": linear.lp_primal, "dual": linear.lp_dual},
    QLP: {"primal": linear.qlp_primal, "dual": linear.qlp_dual},
    REPS: {"primal": regularised.reps_primal, "dual": regularised.reps_dual},
    QREPS: {"primal": regularised.qreps_primal, "dual": regularised.qreps_dual},
}
_MULTICHAIN = {"primal": linear.multichain_primal, "dual": linear.multichain_dual}


def primal(problem: Problem) -> Program:
    """The problem as a maximisation over ``occupancy``, to print, add to and solve."""
    return for_reading(problem, *prepare(problem, "primal"))


def dual(problem: Problem) -> Program:
    """The problem as a minimisation over ``values``, to print, add to and solve."""
    return for_reading(problem, *prepare(problem, "dual"))


def prepare(problem: Problem, side: str) -> tuple[Builder, Symbols]:
    if not isinstance(problem, Problem):
        raise InvalidProblem(
            f"A program is made from a problem such as lpmdp.LP(mdp), not a {type(problem).__name__}."
        )
    require_affordable(problem)
    if is_multichain(problem):
        return _MULTICHAIN[side], symbols_of(problem, multichain=True)
    return next(sides[side] for kind, sides in _PROGRAMS.items() if isinstance(problem, kind)), symbols_of(
        problem
    )


def for_reading(problem: Problem, build: Builder, s: Symbols) -> Program:
    """Build with named constants, so that the program prints as formulas."""
    average = problem.mdp.criterion == "average"
    names = {"E": "E", "r": "r", "costs": "C", "budgets": "b", "features": "Φ" if problem.q_form else "Ψ"}
    names |= {"gamma_P": "P" if average else "γP", "start": "ν₀" if average and s.start.any() else "(1−γ)ν₀"}
    named: dict[str, Any] = {
        field: cp.Constant(value, name)
        for field, name in names.items()
        if (value := getattr(s, field)) is not None
    }
    for field, symbol, rate in (("mu_ref", "μ_ref", "η"), ("pi_ref", "π_ref", "α")):
        if (reference := getattr(s, field)) is not None:
            temperature = cp.Constant(reference.temperature, f"(1/{rate})")
            logs = cp.Constant(reference.logs, f"(log {symbol}/{rate})")
            named[field] = replace(reference, temperature=temperature, logs=logs)
    return replace(build(replace(s, **named)), unit=problem.mdp.reward_scale)
