"""The hostile study's instances. ``instance(i)`` always builds the same problem."""

import numpy as np

import lpmdp
from lpmdp.model.problems import Problem

KINDS = (lpmdp.LP, lpmdp.QLP, lpmdp.REPS, lpmdp.QREPS)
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
    for _ in range(rng.integers(1, 3)):
        cost, margin = rng.random(shape), 10 ** rng.uniform(-4, -1) if rng.random() < 0.85 else -0.3
        unit = _log_uniform(rng, 3)
        constraints.append((cost * unit, ((spent * cost).sum() + margin) * unit))
    return constraints


def instance(index: int) -> Problem:
    """Rewards from 1e-9 to 1e9, η and α from 1e-6 to 1e6, γ from 0 to 1 − 1e-7, and average reward."""
    rng, kind = np.random.default_rng(index), KINDS[(0, 1, 2, 3, 2, 3)[index % 6]]
    while True:
        mdp = _model(rng)
        S, A = mdp.available.shape
        options = {}
        if rng.random() < 0.5:
            options["features"] = _features(rng, S * A if kind.q_form else S)
        if rng.random() < 0.2:
            options["constraints"] = _constraints(rng, mdp)
        if kind in (lpmdp.REPS, lpmdp.QREPS):
            options["eta"] = _log_uniform(rng, 6)
            if rng.random() < 0.5:
                options["ref_policy"] = _masses(rng, (S, A), rng.choice([0, 0.3]), rng.choice([1, 12]))
            if rng.random() < 0.3:
                masses = _masses(rng, (S * A,), rng.choice([0, 0.2]), rng.choice([1, 12]))
                options["ref_occupancy"] = masses.reshape(S, A)
        if kind is lpmdp.QREPS:
            options["alpha"] = _log_uniform(rng, 6)
        try:
            return kind(mdp, **options)
        except lpmdp.UnsupportedChain:  # such a problem cannot be stated, so no solver sees it
            continue
