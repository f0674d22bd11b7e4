import math

import numpy as np
import pytest

import lpmdp
from tests import cases


@pytest.mark.parametrize(
    "mdp",
    [
        *(lpmdp.models.garnet(states, 3, discount=0.95) for states in (5, 12, 60, 400)),
        lpmdp.models.garnet(40, 3, 40, discount=0.95),
        lpmdp.models.gridworld(12, discount=0.95),
        *(lpmdp.models.forest(states, discount=0.95) for states in (50, 300)),
    ],
)
def test_occupancy_and_values_match_the_matrix_inverse(mdp):
    states = mdp.n_states
    pi = np.random.default_rng(0).dirichlet(np.ones(mdp.n_actions), states)
    P, r = mdp.to_arrays()
    inverse = np.linalg.inv(np.eye(states) - 0.95 * np.einsum("xa,xay->xy", pi, P))
    assert lpmdp.policy_values(mdp, pi) == pytest.approx(inverse @ (pi * r).sum(axis=1), rel=1e-12)
    assert lpmdp.occupancy(mdp, pi) == pytest.approx(0.05 * (mdp.initial @ inverse)[:, None] * pi, rel=1e-11)


def test_mass_below_the_smallest_float_is_kept():
    mdp = lpmdp.models.chain(2000, slip=0, discount=0.5)
    log_mu = mdp.flow.log_occupancy(np.tile([-np.inf, 0], 2000))
    assert log_mu[1:-2:2] == pytest.approx(-math.log(2) * np.arange(1, 2000), rel=1e-13)


def test_a_rare_state_keeps_its_digits_in_plain_floats():
    mdp = lpmdp.models.chain(800, slip=0, discount=0.5)
    log_mu = mdp.flow.log_occupancy(np.tile([-np.inf, 0], 800))
    assert log_mu[1:-2:2] == pytest.approx(-math.log(2) * np.arange(1, 800), rel=1e-15)


def test_a_large_occupancy_sums_to_one_near_discount_one():
    mdp = lpmdp.models.forest(2000, discount=1 - 1e-7)
    assert lpmdp.occupancy(mdp, np.full((2000, 2), 0.5)).sum() == pytest.approx(1, abs=1e-14)


def test_values_keep_their_digits_near_discount_one():
    mdp = lpmdp.MDP([[[0.1, 0.9]], [[0.7, 0.3]]], [[1], [1]], 1 - 1e-7)
    assert lpmdp.policy_values(mdp, [0, 0]) == pytest.approx(1 / (1 - mdp.discount), rel=1e-14)


def test_long_run_frequencies_share_the_start_between_classes():
    P = [[[0.2, 0.2, 0.6, 0]], [[0, 1, 0, 0]], [[0, 0, 0, 1]], [[0, 0, 1, 0]]]
    mdp = lpmdp.MDP(P, np.zeros((4, 1)), initial=[1, 0, 0, 0], criterion="average")
    assert lpmdp.occupancy(mdp, [0] * 4).ravel() == pytest.approx([0, 1 / 4, 3 / 8, 3 / 8])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0, 1], "not available"),
        ([0, 2], "not an action"),
        ([[0.5, 0.4], [1, 0]], "sum to 0.9"),
        ([0], "shape"),
    ],
)
def test_a_bad_policy_is_refused(policy, message):
    with pytest.raises(lpmdp.InvalidProblem, match=message):
        lpmdp.expected_return(cases.small_model("ragged_negative"), policy)


def test_flow_support_leaves_out_dead_ends_and_what_lies_behind_them():
    mdp = lpmdp.models.chain(4, slip=0)
    allowed = np.array([1, 1, 1, 1, 0, 0, 1, 1], bool)
    assert mdp.flow.support(allowed).tolist() == [1, 1, 1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("row_length", [2, 9, 12])  # the longer ones mix into full rows
def test_a_policy_averages_the_rows_of_its_state(row_length):
    mdp = lpmdp.models.garnet(12, 3, row_length)
    (P, r), pi = mdp.to_arrays(), np.random.default_rng(0).dirichlet(np.ones(3), 12)
    chain = mdp.under_policy(pi.ravel())
    assert chain.transitions == pytest.approx(np.einsum("xa,xay->xy", pi, P), abs=1e-15)
    assert chain.rewards == pytest.approx((pi * r).sum(axis=1), abs=1e-15)
