"""Each quantity against a hand derivation, or against the equation that defines it."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lpmdp
from lpmdp import quantities as q

# Action 0 stays and action 1 moves. Only staying in state 1 pays.
P = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], float)
R = np.array([[0, 0], [1, 0]], float)
SWITCH = lpmdp.MDP(P, R, 0.5, initial=[1, 0])
MASKED = lpmdp.MDP(P, R, 0.5, available=[[False, True], [True, True]])
MODELS = lpmdp.families.mdps(masks=True, max_discount=0.95, reward_scales=(1.0,)).sample(12)


def test_backups_by_hand():
    assert_array_equal(q.backup(SWITCH, [2, 4]), [[1, 2], [3, 1]])
    assert_array_equal(q.bellman(SWITCH, [2, 4]), [2, 3])
    assert_array_equal(q.bellman(SWITCH, [2, 4], [0, 1]), [1, 1])
    assert_array_equal(q.bellman_error(MASKED, [2, 4]), [[-np.inf, 0], [-1, -3]])
    assert_array_equal(q.greedy(SWITCH, [2, 4]), [[0, 1], [1, 0]])
    assert_array_equal(q.greedy_in(MASKED, [[9, -np.inf], [1, 1]]), [[0, 1], [1, 0]])


def test_values_by_hand():
    assert_allclose(q.optimal_values(SWITCH), [1, 2])
    assert_allclose(q.optimal_return(SWITCH), 0.5)
    assert_allclose(q.q_values(SWITCH, [0, 0]), [[0, 1], [2, 0]])
    assert_allclose(q.advantages(SWITCH), [[-0.5, 0], [0, -1.5]], atol=1e-15)
    assert_allclose(q.state_occupancy(SWITCH, q.optimal_policy(SWITCH)), [0.5, 0.5])


def test_a_wrong_shape_is_named():
    with pytest.raises(lpmdp.InvalidProblem, match=r"V has shape \(3,\)"):
        q.backup(SWITCH, np.zeros(3))


@pytest.mark.parametrize("mdp", [SWITCH, MASKED])
def test_backup_takes_a_cvxpy_vector(mdp):
    V = cp.Variable(2)
    cp.Problem(cp.Minimize(cp.sum(V)), [V[:, None] >= q.backup(mdp, V)]).solve("HIGHS", canon_backend="SCIPY")
    assert_allclose(V.value, [1, 2])


def test_norms_and_entropies_by_hand():
    assert (q.norm([3, -4]), q.norm([3, -4], 1), q.norm([3, -4], 2), q.span([3, -4])) == (4, 7, 5, 7)
    assert q.norm([3, -4], 2, weights=[1, 0]) == 3
    assert_array_equal(q.total_variation([[1, 0], [0.5, 0.5]], [0, 1]), [1, 0.5])
    assert q.inner([0, 2], [-np.inf, 3]) == 6
    assert q.variance([0.5, 0.5], np.array([0, 2])) == 1
    assert_allclose(q.entropy([0.5, 0.5, 0]), np.log(2))
    assert_allclose(q.relative_entropy([1, 0], [0.25, 0.75]), np.log(4))
    assert q.relative_entropy([0, -2000.0], [0, -np.inf], logs=True) == np.inf
    assert_allclose(q.conditional_entropy([[0.5, 0], [0.5, 0], [0, 0]], np.full((3, 2), 0.5)), np.log(2))


def test_the_soft_maximum_runs_from_the_mean_to_the_maximum():
    assert_allclose(q.soft_maximum([0, 1, -np.inf], 1e-12), 0.5, rtol=1e-12)
    assert_allclose(q.soft_maximum([0, 1.0], 1e4, [1 - 1e-30, 1e-30]), 1 + np.log(1e-30) / 1e4)
    assert_allclose(q.soft_greedy([0, np.log(3)]), [0.25, 0.75])


@pytest.mark.parametrize("mdp", MODELS)
def test_defining_equations(mdp):
    policy, (P, r) = q.uniform_policy(mdp), mdp.to_arrays()
    chain, d, V = q.transition_matrix(mdp, policy), q.occupancy(mdp, policy), q.soft_values(mdp, 2.0)
    assert_allclose(q.flow_residual(mdp, d), 0, atol=1e-14)
    assert_allclose(q.policy_of(mdp, d), policy)
    assert_allclose(V, np.log((policy * np.exp(2 * (r + mdp.discount * P @ V))).sum(1)) / 2, atol=1e-12)
    assert_allclose(q.next_variance(mdp, V), P @ V**2 - q.next_values(mdp, V) ** 2, atol=1e-11)
    nu, g, h = (of(mdp, policy) for of in (q.stationary_distribution, q.gain, q.bias))
    assert_allclose(nu @ chain, nu, atol=1e-13)
    assert_allclose(g + h, q.mean(policy, r) + chain @ h, atol=1e-9)
    assert_allclose(nu @ h, 0, atol=1e-9)


@pytest.mark.parametrize("mdp", MODELS[:6])
def test_the_algorithms_reach_the_optimum(mdp):
    best = q.optimal_values(mdp)
    *_, V = q.value_iteration(mdp, steps=600)
    *_, policy = q.policy_iteration(mdp)
    assert_allclose([V, q.policy_values(mdp, policy)], [best, best], atol=1e-9)
    first, second = itertools.islice(q.policy_mirror_descent(mdp, alpha=0.5), 2)
    weights = first * np.exp(q.q_values(mdp, first) / 2)
    assert_allclose(second, weights / weights.sum(1, keepdims=True))


def test_approximation_by_hand():
    ones, V = np.ones((3, 2)), np.array([0.0, 1, 5])  # the two features are the same
    assert_allclose(q.projection(ones, V), 2)
    assert_allclose(q.projection(ones, V, [0.5, 0.5, 0]), 0.5)
    assert_allclose(q.best_fit(ones, V), 2.5)
    assert_allclose(q.td_fixed_point(SWITCH, [0, 0], np.ones((2, 1)), [0.25, 0.75]), 1.5)
    assert_allclose(q.project_on_simplex(np.array([1, 0.5, -1, -np.inf])), [0.75, 0.25, 0, 0])


def test_a_finite_horizon():
    mdp = lpmdp.MDP(P, R, horizon=3)
    V = q.optimal_values(mdp)
    assert_allclose(V, [[2, 3], [1, 2], [0, 1]])
    assert_allclose(q.bellman(mdp, V), V)
    assert_allclose(q.policy_values(mdp, q.greedy(mdp, V)), V)
    assert_allclose(q.soft_values(mdp, 1e9), V, atol=1e-8)


def test_total_reward_and_the_diameter():
    coin = lpmdp.MDP([[[0.75, 0.25]], [[1, 0]]], [[-1], [0]], criterion="total", goal=[1])
    assert_allclose(q.bellman(coin, q.optimal_values(coin)), [-4, 0])
    assert_allclose(q.diameter(coin), 4)
    assert q.diameter(MASKED.replace(transitions=P[:, [0, 0]])) == np.inf
