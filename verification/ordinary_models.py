"""The kinds of model in the ordinary study. Each takes a generator and a rough number of states."""

import functools
import math

import numpy as np
from scipy import stats

import lpmdp
from lpmdp import models
from lpmdp.model.entries import Entries

TABLES = (
    "FrozenLake-v1",
    "FrozenLake-v1,is_slippery=False",
    "FrozenLake8x8-v1",
    "CliffWalking-v1",
    "CliffWalkingSlippery-v1",
    "Taxi-v4",
    "Taxi-v4,is_rainy=True",
)


def from_moves(state, action, next_state, probability, reward, **options) -> lpmdp.MDP:
    """The model of a transition list whose columns broadcast."""
    x, a, y, p, r = map(np.ravel, np.broadcast_arrays(state, action, next_state, probability, reward))
    entries = Entries(x.copy(), a.copy(), y.copy(), p.astype(float), r.astype(float))
    return lpmdp.MDP.from_entries(entries, (x.max() + 1, a.max() + 1), **options or {"discount": 0.9})


def queue(rng, states):
    return models.queue(states, arrival=rng.uniform(0.15, 0.5))


def grid(rng, states):
    rows = max(2, round(math.sqrt(states) * rng.uniform(0.6, 1)))
    return models.gridworld(rows, max(states // rows, math.ceil(10 / rows)), slip=rng.choice([0, 0.1, 0.2]))


def river(rng, states):
    return models.riverswim(states) if rng.random() < 0.7 else models.chain(states, rng.uniform(0.05, 0.4))


def forest(rng, states):
    return models.forest(states, fire=rng.choice([0.01, 0.1, 0.3]))


def garnet(rng, states):
    return models.garnet(states, int(rng.integers(2, 6)), int(rng.integers(2, 6)), seed=rng)


def inventory(rng, states):
    """Order up to three batches against a binomial demand. Sales pay, and orders and stock cost."""
    most, batch = int(rng.integers(3, 8)), int(rng.integers(1, 4))
    stock, batches, demand = np.ogrid[:states, :4, : most + 1]
    shelf = np.minimum(stock + batch * batches, states - 1)
    sold = np.minimum(shelf, demand)
    paid = 8 * sold - 4 * (batches > 0) - 2 * batch * batches - 5 * shelf / states
    return from_moves(stock, batches, shelf - sold, stats.binom.pmf(demand, most, 0.5), paid)


def clusters(rng, states):
    """A few random models side by side, which one move in 100 to 100,000,000 joins."""
    count, coupling = int(rng.integers(2, 5)), 10 ** rng.uniform(-8, -2)
    size = math.ceil(states / count) if states < 20 else states // count
    state, action, branch = np.ogrid[: count * size, :3, :4]
    cluster = (state // size + (branch == 3)) % count
    targets = cluster * size + rng.integers(size, size=(count * size, 3, 4))
    inside = (1 - coupling) * rng.dirichlet(np.ones(3), (count * size, 3))
    chances = np.concatenate([inside, np.full((count * size, 3, 1), coupling)], axis=2)
    return from_moves(state, action, targets, chances, rng.random((count * size, 3, 1)) + state // size)


def two_wells(rng, states):
    """A walk that drifts to the nearer end whatever is done, so that crossing is exponentially rare."""
    state, action, step = np.ogrid[:states, :2, -1:2:2]
    drift = rng.uniform(0.05, 0.35) * np.where(state < states * rng.uniform(0.4, 0.6), -1, 1)
    chances = 0.5 + step * (drift + 0.02 * (2 * action - 1))
    paid = 10.0 * (state < states // 2) - 0.1 * action
    return from_moves(state, action, (state + step).clip(0, states - 1), chances, paid)


@functools.cache
def _table(name: str) -> lpmdp.MDP:
    return lpmdp.from_gymnasium(name, 0.9)


def gymnasium(rng, states):
    """One of the toy-text tables. Taxi, of 501 states, stands in for models of over 150."""
    return _table(str(rng.choice([name for name in TABLES if name.startswith("Taxi") == (states > 150)])))


MODELS = (queue, grid, river, forest, garnet, inventory, clusters, two_wells, gymnasium)


def with_horizon(rng, mdp: lpmdp.MDP, initial) -> tuple[lpmdp.MDP, str]:
    """Up to 50 steps, and up to 6,000 steps × states. Rewards may vary with the step, and the end may pay."""
    steps = min(int(rng.choice([1, 2, 3, 5, 5, 10, 10, 20, 50])), max(2, 6000 // mdp.n_states))
    options = {"horizon": steps, "initial": initial, "discount": rng.choice([1, 1, 1, 0.9])}
    if rng.random() < 0.3:
        options["terminal"] = mdp.reward_scale * rng.random(mdp.n_states)
    if rng.random() < 0.8:
        return mdp.replace(**options), "stationary"
    rewards = mdp.to_table(mdp.rewards)
    stages = [mdp.replace(rewards=rewards * rng.uniform(0.5, 1.5, mdp.n_actions)) for _ in range(steps)]
    return lpmdp.MDP.from_stages(stages, **options), "varying"


def with_total_reward(rng, mdp: lpmdp.MDP, initial, build) -> tuple[lpmdp.MDP, str]:
    """A run that stops at random, a shortest path with or without traps, or the chance of arriving."""
    S, options = mdp.n_states, {"criterion": "total", "initial": initial}
    if build is gymnasium:
        return mdp.replace(**options), "as published"
    x, a, y, p, r = mdp.entries[:5]
    kind = "stopping" if build is two_wells else str(rng.choice(["stopping", "path", "traps", "reaching"]))
    if kind == "stopping":
        stop, actions = rng.choice([0.1, 0.01, 0.001]), np.arange(mdp.n_actions)
        moves = (x, a, y, (1 - stop) * p, r), (x, a, S, stop * p, r), (S, actions, S, 1, 0)
        columns = map(np.concatenate, zip(*(np.broadcast_arrays(*move) for move in moves), strict=True))
        return from_moves(*columns, criterion="total", initial=np.append(initial, 0)), kind
    uniform = mdp.available / mdp.n_actions
    goal = (
        S - 1
        if build is grid
        else lpmdp.occupancy(mdp.replace(discount=0.999, initial=None), uniform).sum(axis=1).argmax()
    )
    if initial.max() == 1:
        options["initial"] = np.arange(S) == (goal + S // 2) % S
    traps = np.setdiff1d(rng.integers(S, size=1 + S // 30), goal) if kind != "path" else []
    absorbed = np.isin(x, [goal, *traps])
    if kind == "reaching":
        return from_moves(x, a, np.where(absorbed, x, y), p, (y == goal) & ~absorbed, **options), kind
    y = np.where(np.isin(y, traps) & (a > 0), x, y)  # only the first action can fall into a trap
    costs = (x != goal) * (2 - r / np.abs(r).max())
    options["goal"] = [goal] if rng.random() < 0.5 else None
    if kind == "traps" and rng.random() < 0.8:  # start where a trap can be avoided, if there is such a state
        trial = from_moves(x, a, np.where(absorbed, x, y), p, -costs, **options)
        safe = trial.flow.outflow(1.0 * trial.flow.usable) > 0
        options["initial"] = safe / safe.sum()
    return from_moves(x, a, np.where(absorbed, x, y), p, -costs, **options), kind
