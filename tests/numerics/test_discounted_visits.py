import numpy as np
import pytest

import lpmdp
from lpmdp import models
from lpmdp.model.criteria.chains import chain_of
from lpmdp.numerics import thresholds
from lpmdp.numerics.discounted_visits import discounted_visits
from lpmdp.numerics.elimination import eliminate
from lpmdp.numerics.logspace import log

MODELS = {
    "garnet": lambda: models.garnet(60, 3, 4),
    "thin garnet": lambda: models.garnet(80, 2, 2),
    "grid": lambda: models.gridworld(7),
    "queue": lambda: models.queue(40),
    "one state": lambda: lpmdp.MDP([[[1.0]]], [[1.0]], 0.5),
}


def a_policy(mdp, kind):
    rng = np.random.default_rng(0)
    if kind == "deterministic":
        return np.eye(mdp.n_actions)[rng.integers(mdp.n_actions, size=mdp.n_states)].ravel()
    return rng.dirichlet(np.ones(mdp.n_actions), mdp.n_states).ravel()


def in_log_space(mdp, log_policy):
    origin, target, moves, leak = chain_of(mdp, log_policy, mdp.discount)
    return eliminate(origin, target, moves[:, None], leak, leak + log(mdp.initial)).ravel()


@pytest.mark.parametrize("kind", ["deterministic", "random"])
@pytest.mark.parametrize("one_start", [False, True])
@pytest.mark.parametrize("discount", [0.0, 0.9, 1 - 1e-9])
@pytest.mark.parametrize("name", MODELS)
def test_every_state_keeps_its_digits(name, discount, one_start, kind):
    mdp = MODELS[name]()
    mdp = mdp.replace(discount=discount, initial=np.eye(mdp.n_states)[0] if one_start else None)
    pi = a_policy(mdp, kind)
    expected = np.exp(in_log_space(mdp, log(pi)))[mdp.pair_state] * pi
    assert mdp.flow.occupancy(pi) == pytest.approx(expected, rel=1e-11, abs=0)
    assert np.exp(mdp.flow.log_occupancy(log(pi))) == pytest.approx(expected, rel=1e-11, abs=0)


@pytest.mark.parametrize("row_length", [5, 31, 32])  # from 32 on the sweeps are Jacobi's
@pytest.mark.parametrize("kind", ["deterministic", "random"])
def test_sweeps_alone_serve_a_random_model_started_at_one_state(monkeypatch, kind, row_length):
    monkeypatch.setattr(thresholds, "BAND_WORK", 0)
    mdp = models.garnet(150, 3, row_length, discount=0.99, initial=np.eye(150)[0])
    pi, rows = a_policy(mdp, kind), (mdp.pair_offsets, *mdp.successors[:3])
    nu = discounted_visits(rows, mdp.longest_move, 0.99, pi, mdp.initial)
    assert nu == pytest.approx(np.exp(in_log_space(mdp, log(pi))), rel=1e-12, abs=0)


def test_an_action_too_rare_for_a_float_still_reaches_its_state():
    mdp = lpmdp.MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], np.zeros((2, 2)), 0.5, [1, 0])
    log_mu = mdp.flow.log_occupancy(np.array([0.0, -2000, 0, -np.inf]))
    assert log_mu == pytest.approx([0, -2000, -2000, -np.inf])
