"""The hostile study's instances. ``instance(i, group)`` always builds the same problem."""

import numpy as np
from judging import GROUPS

import lpmdp
from lpmdp import penalties
from lpmdp.errors import Unbounded
from lpmdp.model.problems import Problem

KINDS = (lpmdp.LP, lpmdp.QLP, lpmdp.REPS, lpmdp.QREPS)
DIVERGENCES = (penalties.kl, penalties.chi_squared, penalties.reverse_kl, penalties.hellinger)
PENALTIES = (*DIVERGENCES, penalties.entropy, penalties.sparse)
FEATURES = ("random", "no constant", "dependent", "aggregated", "rows sum to 1", "badly scaled")


def _log_uniform(rng: np.random.Generator, decades: float) -> float:
    """Within so many decades of 1, and at one of the two ends a tenth of the time."""
    return float(10 ** np.clip(rng.uniform(-decades, decades) / 0.9, -decades, decades))


def _masses(rng: np.random.Generator, shape: tuple[int, ...], zeros: float, decades: float) -> np.ndarray:
    """Distributions along the last axis, with a share of zeros."""
    weights = 10 ** rng.uniform(-decades, 0, shape) * (rng.random(shape) >= zeros)
    np.put_along_axis(weights, rng.integers(shape[-1], size=(*shape[:-1], 1)), 1.0, -1)
    return weights / weights.sum(axis=-1, keepdims=True)


def _model(rng: np.random.Generator) -> lpmdp.MDP:
    S, A, shape = int(rng.integers(1, 9)), int(rng.integers(1, 4)), rng.choice(5)
    P = _masses(rng, (S, A, S), (0, 0.7, 1, 0.7, 0)[shape], rng.choice([1, 1, 6]))
    if shape == 3 and S > 1:  # the last state cannot be entered
        P[:-1, :, 0] += P[:-1, :, -1]
        P[:-1, :, -1] = 0
    if shape == 4:  # a chain, whose far end is rarely visited
        states, forward = np.eye(S), 10 ** rng.uniform(-4, 0, (S, A, 1))
        up, down = (states[(np.arange(S) + step).clip(0, S - 1), None] for step in (1, -1))
        P = forward * up + (1 - forward) * down
    rewards = rng.uniform(-1, 1, (S, A)) if rng.random() < 0.7 else rng.integers(0, 2, (S, A)) * 1.0
    initial = np.eye(S)[0] if rng.random() < 0.6 else _masses(rng, (S,), 0.3, 1)
    discount = rng.choice(
        [0.0, 0.5, 0.9, 1 - 10 ** rng.uniform(-7, -1), 1 - 1e-7, 1], p=[0.05, 0.1, 0.2, 0.4, 0.1, 0.15]
    )
    objective = {"discount": discount} if discount < 1 else {"criterion": "average"}
    return lpmdp.MDP(P, rewards * _log_uniform(rng, 9), initial=initial, **objective)


def _with_horizon(rng: np.random.Generator, mdp: lpmdp.MDP) -> lpmdp.MDP:
    (P, r), steps = mdp.to_arrays(), int(rng.integers(1, 6))
    if rng.random() < 0.3:  # the actions' moves and rewards change places from step to step
        orders = [rng.permutation(mdp.n_actions) for _ in range(steps)]
        P, r = np.array([P[:, order] for order in orders]), np.array([r[:, order[::-1]] for order in orders])
        r = np.broadcast_to(r[..., None], P.shape)
    terminal = rng.normal(size=mdp.n_states) * mdp.reward_scale if rng.random() < 0.4 else None
    discount = mdp.discount if rng.random() < 0.3 else 1
    return lpmdp.MDP(P, r, discount, mdp.initial, horizon=steps, terminal=terminal)


def _with_total_reward(rng: np.random.Generator, mdp: lpmdp.MDP) -> lpmdp.MDP:
    """Some pairs may end the run. The others pay nothing or cost, but for a few that may gain."""
    (P, r), (S, A) = mdp.to_arrays(), mdp.available.shape
    ending = (rng.random((S, A, 1)) < rng.choice([0.2, 0.5, 1])) * 10 ** rng.uniform(
        -rng.choice([1, 7]), 0, (S, A, 1)
    )
    P = np.vstack([np.dstack([P * (1 - ending), ending]), np.broadcast_to(np.eye(S + 1)[S], (1, A, S + 1))])
    costs = -np.abs(r) * (rng.random((S, A)) < rng.choice([0, 0.5, 1]))
    r = np.vstack([np.where((ending[..., 0] > 0) | (rng.random((S, A)) < 0.03), r, costs), np.zeros(A)])
    goal = [S] if rng.random() < 0.4 else None
    return lpmdp.MDP(P, r, initial=np.append(mdp.initial, 0), criterion="total", goal=goal)


def _reference(rng: np.random.Generator, mdp: lpmdp.MDP, of_policy: bool) -> np.ndarray:
    shape = mdp.available.shape
    if of_policy:
        return _masses(rng, shape, rng.choice([0, 0.3]), rng.choice([1, 12]))
    return _masses(rng, (mdp.n_pairs,), rng.choice([0, 0.2]), rng.choice([1, 12])).reshape(shape)


def _features(rng: np.random.Generator, rows: int) -> np.ndarray:
    size, kind = int(rng.integers(1, 5)), rng.choice(FEATURES)
    if kind == "aggregated":
        return lpmdp.features.aggregated(rng.integers(size, size=rows))
    if kind == "rows sum to 1":
        return rng.dirichlet(np.ones(size), rows)
    matrix = lpmdp.features.random(rows, size, seed=rng, constant=kind != "no constant")
    if kind == "dependent":
        return np.column_stack([matrix, matrix[:, -1], matrix @ rng.normal(size=size), np.zeros(rows)])
    return matrix * 10 ** rng.uniform(-4, 4, size) if kind == "badly scaled" else matrix


def _constraints(rng: np.random.Generator, mdp: lpmdp.MDP) -> list[tuple[np.ndarray, float]]:
    """Budgets a little above what some policy spends, or sometimes far below."""
    shape = mdp.available.shape
    spent, constraints = lpmdp.occupancy(mdp, _masses(rng, shape, 0, 1)), []
    spent = np.nan_to_num(spent, posinf=1)
    for _ in range(rng.integers(1, 3)):
        cost, margin = rng.random(shape), 10 ** rng.uniform(-4, -1) if rng.random() < 0.85 else -0.3
        unit = _log_uniform(rng, 3)
        constraints.append((cost * unit, ((spent * cost).sum() + margin) * unit))
    return constraints


def instance(index: int, group: str = GROUPS[0]) -> Problem:
    """Rewards from 1e-9 to 1e9, η and α from 1e-6 to 1e6, and γ from 0 to 1 − 1e-7."""
    rng = np.random.default_rng([index, GROUPS.index(group)] if group != GROUPS[0] else index)
    kind = KINDS[(0, 1, 2, 3, 2, 3)[index % 6]] if group != "penalties" else lpmdp.Convex
    while True:
        mdp, criterion = (
            _model(rng),
            group if group != "penalties" else rng.choice(GROUPS[:3], p=[0.6, 0.2, 0.2]),
        )
        if criterion != GROUPS[0]:
            mdp = (_with_horizon if criterion == "horizon" else _with_total_reward)(rng, mdp)
        S, A = mdp.available.shape
        options = {}
        if rng.random() < 0.5:
            of_pairs = rng.random() < 0.5 if kind is lpmdp.Convex else kind.q_form
            options["features"] = _features(rng, S * A if of_pairs else S)
        if rng.random() < 0.2:
            options["constraints"] = _constraints(rng, mdp)
        if kind in (lpmdp.REPS, lpmdp.QREPS):
            options["eta"] = _log_uniform(rng, 6)
            if rng.random() < 0.5:
                options["ref_policy"] = _reference(rng, mdp, of_policy=True)
            if rng.random() < 0.3:
                options["ref_occupancy"] = _reference(rng, mdp, of_policy=False)
        if kind is lpmdp.QREPS:
            options["alpha"] = _log_uniform(rng, 6)
        if kind is lpmdp.Convex:
            term = PENALTIES[index % 6]
            reference = _reference(rng, mdp, term not in DIVERGENCES) if rng.random() < 0.4 else None
            options["penalty"] = term(_log_uniform(rng, 6), reference)
        try:
            if criterion == "total" and (
                kind not in KINDS[:2] or "features" in options or "constraints" in options
            ):
                lpmdp.exact_optimum(mdp)  # only a plain LP is tried on a model whose reward is unbounded
            return kind(mdp, **options)
        except (lpmdp.InvalidProblem, lpmdp.Infeasible, Unbounded):  # no solver sees what cannot be stated
            continue
