"""Picks the program of a problem, and tells the runner how large its numbers are."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from lpmdp.errors import InvalidProblem
from lpmdp.model.mdp import typical_reward
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem
from lpmdp.model.support import is_multichain
from lpmdp.programs import linear, penalised, regularised
from lpmdp.programs.expressions import penalty_size
from lpmdp.programs.program import Program
from lpmdp.programs.size import require_affordable, temperature
from lpmdp.programs.slow_chains import hidden_error
from lpmdp.programs.symbols import Symbols, symbols_of, with_zeros

Builder = Callable[[Symbols, Any], Program]


def primal(problem: Problem) -> Program:
    """The problem as a maximisation over ``occupancy``, to print, add to and solve."""
    return program_of(problem, "primal", checked_symbols(problem))


def dual(problem: Problem) -> Program:
    """The problem as a minimisation over ``values``, to print, add to and solve."""
    return program_of(problem, "dual", checked_symbols(problem))


def checked_symbols(problem: Problem) -> Symbols:
    if not isinstance(problem, Problem):
        raise InvalidProblem(
            f"A program is made from a problem such as lpmdp.LP(mdp), not a {type(problem).__name__}."
        )
    require_affordable(problem)
    return symbols_of(problem)


def program_of(problem: Problem, side: str, s: Symbols) -> Program:
    program = finished(builder_of(problem, side)(s, problem), s, problem)
    return replace(program, hidden_error=partial(hidden_error, problem))


def builder_of(problem: Problem, side: str) -> Builder:
    """The talk's four problems have programs written by hand. Any other's are made from its penalties."""
    if is_multichain(problem):
        return linear.multichain_dual if side == "dual" else linear.multichain_primal
    by_hand: dict[type, tuple[Builder, Builder]] = {
        LP: (linear.lp_primal, linear.lp_dual),
        QLP: (linear.qlp_primal, linear.qlp_dual),
        REPS: (regularised.reps_primal, regularised.reps_dual),
        QREPS: (regularised.qreps_primal, regularised.qreps_dual),
    }
    written = (pair for kind, pair in by_hand.items() if isinstance(problem, kind))
    of_primal, of_dual = next(written, (penalised.penalised_primal, penalised.penalised_dual))
    return of_dual if side == "dual" else of_primal


def finished(program: Program, s: Symbols, problem: Problem) -> Program:
    """With its units, and with its multipliers reported for every pair and for the features as given."""
    mdp, reported, notes = problem.mdp, dict(program.reported), [*program.notes]
    for name, support in (("bellman", s.support), ("greedy", s.mirror_support)):
        if name in program.constraints and program.constraints[name].size == support.sum():
            reported.setdefault(name, partial(with_zeros, support))
    if s.to_theta is not None:
        reported["match" if problem.q_form else "flow"] = s.to_theta.__matmul__
        notes.append(
            f"{s.features.name()} is a well-conditioned basis in place of the features that were given"
        )
    penalties = max(temperature(problem), penalty_size(problem))
    return replace(
        program,
        unit=mdp.reward_scale,
        mass=max(float(s.flow.masses.sum()), 1.0) / max(int(s.support.sum()), 1),
        other_units=(max(typical_reward(mdp), penalties / 1e5), max(mdp.reward_scale, penalties)),
        reported=reported,
        notes=notes,
    )
