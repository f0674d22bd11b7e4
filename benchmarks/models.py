"""The models of the benchmark, each a function of a number of states and a discount."""

import math

import numpy as np
from scipy import sparse

import lpmdp
from lpmdp import models
from lpmdp.model.entries import Entries


def garnet(states, discount):
    return models.garnet(states, 5, 5, discount=discount)


def grid(states, discount):
    return models.gridworld(round(math.sqrt(states)), discount=discount)


def queue(states, discount):
    return models.queue(states, discount=discount)


def chain(states, discount):
    return models.chain(states, discount=discount)


def riverswim(states, discount):
    return models.riverswim(states, discount=discount)


def dense(states, discount):
    rng = np.random.default_rng(0)
    return lpmdp.MDP(rng.dirichlet(np.ones(states), (states, 5)), rng.random((states, 5)), discount)


def forest(states, discount):
    return models.forest(states, discount=discount)


def thin_garnet(states, discount):
    return models.garnet(states, 3, 2, discount=discount)


def deterministic(states, discount):
    return models.garnet(states, 4, 1, discount=discount)


def rough_grid(states, discount):
    """Random rewards, so that the best policy has many places to settle."""
    mdp = grid(states, discount)
    return mdp.replace(rewards=np.random.default_rng(0).random((mdp.n_states, 4)))


def goal_grid(states, discount):
    """Each step costs 1 until an absorbing goal off the centre is reached."""
    mdp = grid(states, discount)
    x, a, y, p = mdp.entries[:4]
    side = math.isqrt(mdp.n_states)
    done = x == side * (side // 3) + side // 2
    return _from_entries(x, a, np.where(done, x, y), p, done - 1.0, discount)


def tandem(states, discount):
    """Two queues in series, with one server to give to either."""
    side = round(math.sqrt(states))
    x = np.arange(side * side)
    i, j = np.divmod(x, side)
    arrive = x + side * (i < side - 1)
    served = x + (1 - side) * ((i > 0) & (j < side - 1)), x - (j > 0)
    moves = [(x, a, y, p, -(i + 2 * j) / side) for a in (0, 1) for y, p in ((arrive, 0.3), (served[a], 0.7))]
    return _from_moves(moves, discount)


def inventory(states, discount):
    """Order 0, 4, 8 or 16 units against a demand of 0 to 9."""
    x, moves = np.arange(states), []
    for a, order in enumerate((0, 4, 8, 16)):
        stock = np.minimum(x + order, states - 1)
        for demand in range(10):
            reward = 2 * np.minimum(stock, demand) - order - 3 * (order > 0) - 0.05 * x
            moves.append((x, a, np.maximum(stock - demand, 0), 0.1, reward))
    return _from_moves(moves, discount)


def clusters(states, discount):
    """Ten Garnets that are left once in a thousand steps."""
    rng, size = np.random.default_rng(0), max(states // 10, 1)
    x, moves = np.arange(10 * size), []
    for a in range(3):
        reward = rng.random(len(x)) + x // size / 10
        moves += [(x, a, x - x % size + rng.integers(size, size=len(x)), 0.333, reward) for _ in range(3)]
        moves.append((x, a, rng.integers(len(x), size=len(x)), 0.001, reward))
    return _from_moves(moves, discount)


def shuffled(build):
    """The same models with their states numbered at random."""

    def build_shuffled(states, discount):
        mdp = build(states, discount)
        order, actions = np.random.default_rng(1).permutation(mdp.n_states), mdp.n_actions
        rows = (order[:, None] * actions + np.arange(actions)).ravel()
        transitions = sparse.csr_array(mdp.sparse_transitions[rows][:, order])
        return lpmdp.MDP(transitions, mdp.rewards[rows].reshape(-1, actions), discount)

    build_shuffled.__name__ = f"shuffled_{build.__name__}"
    return build_shuffled


def spread(build):
    """The same models, started anywhere. From one end, a long one's reward is all but never reached."""

    def build_spread(states, discount):
        mdp = build(states, discount)
        return mdp.replace(initial=np.full(mdp.n_states, 1 / mdp.n_states))

    build_spread.__name__ = f"spread_{build.__name__}"
    return build_spread


def _from_moves(moves, discount):
    columns = zip(*(np.broadcast_arrays(*move) for move in moves), strict=True)
    return _from_entries(*map(np.concatenate, columns), discount)


def _from_entries(x, a, y, p, r, discount):
    shape = int(x.max()) + 1, int(a.max()) + 1
    return lpmdp.MDP.from_entries(Entries(x, a, y, p, r), shape, discount=discount)
