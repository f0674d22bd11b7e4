import numpy as np
import pytest

import lpmdp
from lpmdp import models, penalties

sides = pytest.mark.parametrize("side", ["primal", "dual"])


def started_at_one_state(mdp, **criterion):
    return mdp.replace(initial=np.eye(1, mdp.n_states)[0], **criterion)


def two_wells(depth):
    """A walk that drifts away from the middle on both sides, so that the two ends hold half the mass each."""
    S = 2 * depth + 1
    up = np.select([np.arange(S) < depth, np.arange(S) > depth], [0.01, 0.99], 0.5)
    P = np.zeros((S, S))
    np.add.at(P, (np.arange(S), np.arange(1, S + 1).clip(0, S - 1)), up)
    np.add.at(P, (np.arange(S), np.arange(-1, S - 1).clip(0)), 1 - up)
    return lpmdp.MDP(P[:, None], np.sign(np.arange(S) - depth)[:, None] + 1.0, criterion="average")


@sides
@pytest.mark.parametrize("depth", [2, 5, 9, 30])
def test_a_slow_chain_is_right_or_refused_but_never_a_fault(depth, side):
    try:
        lower, upper = lpmdp.solve(lpmdp.LP(two_wells(depth)), side).bounds
    except lpmdp.NotConverged as refusal:
        assert depth > 2
        lower, upper = refusal.partial.bounds if refusal.partial else (-np.inf, np.inf)
    else:
        assert upper - lower < 2e-6
    assert lower <= 1 <= upper


@sides
@pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QLP])
@pytest.mark.parametrize(
    "criterion", [{"discount": 0.9}, {"discount": 0.99999}, {"horizon": 4, "discount": 1}]
)
def test_an_lp_s_values_and_policy_are_right_at_states_without_mass(criterion, kind, side):
    problem = kind(started_at_one_state(models.garnet(40, 3, 1), **criterion))
    own, found = lpmdp.solve(problem), lpmdp.solve(problem, side)
    assert (found.occupancy.sum(axis=-1) == 0).sum() > 20
    np.testing.assert_allclose(found.values, own.values, rtol=1e-7)
    np.testing.assert_allclose(found.q_values, own.q_values, rtol=1e-7)
    np.testing.assert_array_equal(found.policy, own.policy)


@sides
@pytest.mark.parametrize("seed", range(3))
def test_gains_and_biases_are_completed(seed, side):
    """With one successor for each pair there are many recurrent classes and transient states."""
    mdp = started_at_one_state(models.garnet(25, 2, 1, seed), criterion="average")
    found, (P, r) = lpmdp.solve(lpmdp.LP(mdp), side), mdp.to_arrays()
    np.testing.assert_allclose(found.gains, lpmdp.solve(lpmdp.LP(mdp)).gains, atol=1e-9)
    q = np.where(P @ found.gains > found.gains[:, None] - 1e-9, r + P @ found.values, -np.inf)
    np.testing.assert_allclose(q.max(axis=1), found.gains + found.values, atol=1e-8)


@sides
def test_total_reward_with_an_unpaid_cycle_and_a_lost_state(side):
    # State 0 ends the run for 1. State 1 may wait unpaid, state 2 loses for ever, and state 3 leads to 0.
    P = np.eye(5)[[[4, 4], [1, 4], [2, 2], [3, 0], [4, 4]]]
    mdp = lpmdp.MDP(P, [[1, 0], [0, -1], [-1, -1], [0, 0], [0, 0]], initial=np.eye(5)[0], criterion="total")
    found = lpmdp.solve(lpmdp.LP(mdp), side)
    np.testing.assert_allclose(found.values, [1, 0, -np.inf, 1, 0], atol=1e-12)
    np.testing.assert_array_equal(found.policy[[0, 1, 3]], [[1, 0], [1, 0], [0, 1]])


@sides
@pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QREPS])
def test_a_run_that_starts_at_the_goal(kind, side):
    mdp = lpmdp.MDP([[[0, 1]], [[0, 1]]], [[-1], [0]], initial=[0, 1], criterion="total", goal=[1])
    assert lpmdp.solve(kind(mdp), side).objective == 0


@sides
def test_soft_values_are_completed(side):
    problem = lpmdp.Convex(started_at_one_state(models.riverswim(30)), penalties.entropy(5))
    own, found = lpmdp.solve(problem), lpmdp.solve(problem, side)
    np.testing.assert_allclose(found.values, own.values, atol=1e-5)
    np.testing.assert_allclose(found.policy, own.policy, atol=1e-3)


@sides
@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("kind", [lpmdp.REPS, lpmdp.QREPS])
def test_what_a_penalised_solve_cannot_determine_is_nan(kind, features, side):
    mdp, groups = started_at_one_state(models.riverswim(30)), lpmdp.features.aggregated(np.arange(30) // 2)
    problem = kind(mdp, features=np.kron(groups, np.eye(1 + kind.q_form)) if features else None)
    own, found = lpmdp.solve(problem), lpmdp.solve(problem, side)
    assert np.isfinite(found.values[:3]).all()
    assert np.isnan(found.values[-1])
    assert np.isfinite(found.unmasked.values).all()
    shift = found.values[0] - own.values[0] if features else 0  # features leave a constant in V free
    for name, moved in ("values", shift), ("q_values", shift * (1 if kind.q_form else 0.9)), ("policy", 0):
        assert np.nanmax(np.abs(getattr(found, name) - getattr(own, name) - moved)) < 1e-3


@sides
def test_nearly_dependent_features_are_solved_whole_or_refused(side):
    def relaxed(states):
        return lpmdp.REPS(models.garnet(states, 3, 3), 20, features=np.vander(np.linspace(0, 1, states)))

    tabular = lpmdp.solve(relaxed(12).replace(features=None)).objective
    assert lpmdp.solve(relaxed(12), side).objective == pytest.approx(tabular)
    with pytest.raises(lpmdp.NotConverged, match="orthogonal polynomials"):
        lpmdp.solve(relaxed(24), side)


@sides
def test_a_reference_that_covers_unreachable_states(side):
    mdp = started_at_one_state(models.garnet(60, 2, 1))
    problem = lpmdp.QREPS(mdp, ref_occupancy=np.full((60, 2), 1 / 120))
    assert lpmdp.solve(problem, side).objective == pytest.approx(lpmdp.solve(problem).objective, abs=1e-7)
