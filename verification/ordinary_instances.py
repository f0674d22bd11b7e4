"""The ordinary study's problems. ``instance(i, group)`` always builds the same one."""

from typing import Any, NamedTuple

import numpy as np
from judging import GROUPS
from ordinary_models import MODELS, with_horizon, with_total_reward

import lpmdp
from lpmdp import penalties
from lpmdp.model.problems import Problem

KINDS = (lpmdp.LP, lpmdp.QLP, lpmdp.REPS, lpmdp.QREPS)
DIVERGENCES = (penalties.kl, penalties.chi_squared, penalties.reverse_kl, penalties.hellinger)
PENALTIES = (*DIVERGENCES, penalties.entropy, penalties.sparse)
# Sizes are log-uniform within a band. Most are small, because the time goes to the large ones.
BANDS, SHARES = (10, 30, 100, 300, 1000, 3000), (0.64, 0.25, 0.075, 0.025, 0.01)
DISCOUNTS = (0.5, 0.9, 0.9, 0.95, 0.95, 0.99, 0.99, 0.999, 0.9999, 0.99999)
FEATURES = ("polynomial", "cosine", "radial", "hat", "aggregated", "random")


class Instance(NamedTuple):
    about: str
    problem: Problem | None  # None if lpmdp refuses to state it, as REPS on a multichain model


def _features(rng: np.random.Generator, kind: str, states: int) -> np.ndarray:
    """Smooth or local functions of the state's number. One time in twenty there are up to twenty."""
    size = min(states, int(rng.integers(2, 10) if rng.random() < 0.95 else rng.integers(10, 21)))
    x, k = np.linspace(0, 1, states)[:, None], np.arange(size)
    distances = np.abs(x * (size - 1) - k)
    return {
        "polynomial": x**k,
        "cosine": np.cos(np.pi * x * k),
        "radial": np.exp(-((distances / rng.uniform(0.7, 2)) ** 2)),
        "hat": (1 - distances).clip(0),
        "aggregated": lpmdp.features.aggregated(np.arange(states) * size // states),
        "random": lpmdp.features.random(states, size, seed=rng),
    }[kind]


def _budgets(rng: np.random.Generator, mdp: lpmdp.MDP) -> list[tuple[np.ndarray, float]]:
    """Limits on an action, on the position or on random costs, a little above what some policy spends."""
    (S, A), budgets = mdp.available.shape, []
    spent = lpmdp.occupancy(mdp, np.tile(rng.dirichlet(np.ones(A)), (S, 1)))
    if not np.isfinite(spent).all():
        return []
    for _ in range(rng.choice([1, 1, 2, 3])):
        costs = np.eye(A)[rng.integers(A)], np.linspace(0, 1, S)[:, None], rng.random((S, A))
        cost = costs[rng.integers(3)] + np.zeros((S, A))
        margin = rng.choice([1e-3, 0.01, 0.1, 2, -0.05], p=[0.25, 0.35, 0.25, 0.1, 0.05])
        budgets.append((cost, float((spent * cost).sum() + margin * spent.sum())))
    return budgets


def _rate(rng: np.random.Generator, mdp: lpmdp.MDP) -> float:
    return float(10 ** rng.uniform(-1, 2) / mdp.reward_scale)


def _penalty(rng: np.random.Generator, kind: Any, mdp: lpmdp.MDP) -> Any:
    (S, A), rate, given = mdp.available.shape, _rate(rng, mdp), rng.random() < 0.25
    if kind in DIVERGENCES:
        return kind(rate, mdp.available / mdp.n_pairs if given else None)
    rates = rate * rng.uniform(0.5, 2, S) if rng.random() < 0.2 else rate
    return kind(rates, rng.dirichlet(np.ones(A), S) if given else None)


def _model(rng: np.random.Generator, build: Any, group: str) -> tuple[lpmdp.MDP, list[str]]:
    band = rng.choice(len(SHARES), p=SHARES)
    mdp = build(rng, round(np.exp(rng.uniform(*np.log(BANDS[band : band + 2])))))
    S, single = mdp.n_states, rng.random() < 0.5
    initial = np.arange(S) == mdp.initial.argmax() if single else np.full(S, 1 / S)
    about = [build.__name__, "single start" if single else "uniform start"]
    if group == "penalties":
        group = str(rng.choice(GROUPS[:3], p=[0.6, 0.2, 0.2]))
    if group == "horizon":
        mdp, note = with_horizon(rng, mdp, initial)
    elif group == "total":
        mdp, note = with_total_reward(rng, mdp, initial, build)
    elif rng.random() < 0.3:
        return mdp.replace(initial=initial, criterion="average"), about
    else:
        return mdp.replace(initial=initial, discount=float(rng.choice(DISCOUNTS))), about
    return mdp, [*about, note]


def instance(index: int, group: str = GROUPS[0]) -> Instance:
    rng, kind = np.random.default_rng([index, GROUPS.index(group)]), KINDS[index % len(KINDS)]
    mdp, about = _model(rng, MODELS[index % len(MODELS)], group)
    options: dict[str, Any] = {}
    if rng.random() < 0.4:
        about.append(name := str(rng.choice(FEATURES)))
        features = _features(rng, name, mdp.n_states)
        options["features"] = np.kron(features, np.eye(mdp.n_actions)) if kind.q_form else features
    if rng.random() < 0.25:
        options["constraints"] = _budgets(rng, mdp)
    if group == "penalties":
        terms = rng.choice(len(PENALTIES), 1 + (rng.random() < 0.15), replace=False)
        kind, options["penalty"] = lpmdp.Convex, [_penalty(rng, PENALTIES[term], mdp) for term in terms]
    if kind in (lpmdp.REPS, lpmdp.QREPS):
        options["eta"] = _rate(rng, mdp)
        if rng.random() < 0.25:
            options["ref_policy"] = rng.dirichlet(np.ones(mdp.n_actions), mdp.n_states)
        if rng.random() < 0.2:
            about.append("uniform reference")
            options["ref_occupancy"] = mdp.available / mdp.n_pairs
    if kind is lpmdp.QREPS:
        options["alpha"] = _rate(rng, mdp)
    try:
        return Instance(", ".join(about), kind(mdp, **options))
    except (lpmdp.InvalidProblem, lpmdp.Infeasible) as error:
        return Instance(f"{', '.join(about)}: {error}", None)
