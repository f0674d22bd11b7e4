"""Solves a problem's program in units where its numbers are near 1, and reads both points off it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import cvxpy as cp
import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.point import Point, column_scales, typical_reward
from lpmdp.model.problems import QREPS, Problem, Regularised
from lpmdp.numerics.arrays import Floats
from lpmdp.programs import presolve
from lpmdp.programs.build import prepare
from lpmdp.programs.engines import BY_POLICIES, CROSSOVER, HASTY, LARGE, SCS, Engine, engines, run
from lpmdp.programs.program import Program
from lpmdp.programs.reuse import compiled
from lpmdp.programs.symbols import Symbols


def ways_to_solve(problem: Problem, side: str) -> list[tuple[str, Callable[[Problem], Point]]]:
    """The quickest way first. Then each solver, mostly with the rewards centred and Σμ = 1 written out."""
    is_linear, size = not isinstance(problem, Regularised), problem.mdp.n_pairs
    first, *rest = engines(is_linear, size)
    quickest = HASTY if not is_linear else BY_POLICIES[side] if size < 2 * LARGE else CROSSOVER
    plans = [(quickest, False), *((engine, True) for engine in (first, *rest)), (rest[0], False)]
    if not is_linear and size < LARGE:
        plans.append((SCS, True))
    return [(f"{side} by {engine.name}", partial(_solve, side, engine, again)) for engine, again in plans]


def _solve(side: str, engine: Engine, rescaled: bool, problem: Problem) -> Point:
    build, s = prepare(problem, side)
    mdp = problem.mdp
    centre, unit = (float(mdp.rewards.mean()) if rescaled else 0.0), typical_reward(mdp)
    if rescaled:
        unit = max(np.ptp(mdp.rewards), 1 / problem.eta if isinstance(problem, Regularised) else 0) or unit
    merged = side == "primal" and engine is HASTY and presolve.applies(problem)
    build = presolve.merged_primal if merged else build
    s = replace(s, r=(s.r - centre) / unit, normalised=s.normalised or (mdp.discount < 1 and rescaled))
    s, feature_scales, cost_scales = _in_units(s, unit, nonneg=engine is not HASTY)
    with compiled(build, s, engine.name) as program:
        run(program.weighted, engine)
        if program.weighted.status not in cp.settings.SOLUTION_PRESENT:
            raise NotConverged(f"{engine.name} ended with the status {program.weighted.status}.")
        objective = unit * program.weighted.solution.opt_val / program.weight + centre
        found = _read_primal(program, s) if side == "primal" else _read_dual(program, s)
    if (
        not all(np.isfinite(part).all() for part in (objective, *found.values()))
        or found["occupancy"].max() <= 0
    ):
        raise NotConverged(f"{engine.name} returned no usable point.")

    prices = unit * found.get("prices", np.zeros(0)) / cost_scales
    theta = None if problem.basis is None else unit * found["theta"] / feature_scales
    scores = None if problem.basis is None else problem.basis @ theta
    values = unit * found["values"] if scores is None or problem.q_form else scores
    q = (unit * found["theta"] if scores is None else scores) if "mirror" in found else None
    if merged:
        q = presolve.restored_q(cast(QREPS, problem), found["occupancy"], values, prices)
    gains = unit * found["gain"] + centre - prices @ problem.budgets if "gain" in found else None
    mirror, transient = found.get("mirror"), found.get("transient")
    return Point(objective, found["occupancy"], values, gains, prices, mirror, q, theta, transient)


def _in_units(s: Symbols, unit: float, nonneg: bool) -> tuple[Symbols, Any, Any]:
    """Also returns what each feature and each cost was divided by."""
    changes: dict[str, Any] = {}
    feature_scales, cost_scales = np.ones(1), np.ones(1)
    for name in ("mu_ref", "pi_ref"):
        if (ref := getattr(s, name)) is not None:
            changes[name] = replace(
                ref, temperature=ref.temperature / unit, logs=ref.logs / unit, nonneg=nonneg
            )
    if s.features is not None:
        feature_scales = column_scales(s.features)
        scaled = s.features / feature_scales
        changes["features"] = scaled if isinstance(scaled, np.ndarray) else scaled.tocsr()
    if s.costs is not None:  # as Σμ = 1, the budget can move into the cost
        excess = s.costs - s.budgets[:, None]
        cost_scales = column_scales(excess.T)
        changes |= {"costs": excess / cost_scales[:, None], "budgets": 0 * s.budgets}
    return replace(s, **changes), feature_scales, cost_scales


def _read_primal(program: Program, s: Symbols) -> dict[str, Floats]:
    found: dict[str, Any] = {name: variable.value for name, variable in program.variables.items()}
    names = {"flow": "values", "match": "theta", "budgets": "prices", "arrival": "gain"}
    found |= {to: program.multiplier(name) for name, to in names.items() if name in program.constraints}
    return {"theta": found["values"]} | found


def _read_dual(program: Program, s: Symbols) -> dict[str, Floats]:
    found: dict[str, Any] = {name: variable.value for name, variable in program.variables.items()}
    for name, to, reference in (
        ("bellman", "occupancy", s.mu_ref),
        ("greedy", "mirror", s.pi_ref),
        ("no_gain", "transient", None),
    ):
        if name in program.constraints:
            found[to] = np.zeros(s.r.size)
            found[to][slice(None) if reference is None else reference.support] = program.multiplier(name)
    return {"theta": found.get("q", found["values"])} | found
