import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp.numerics.arrays import dense

P = np.array(
    [[[1.0, 0.0, 0.0], [0.25, 0.5, 0.25]], [[0.0, 0.5, 0.5], [0.5, 0.0, 0.5]], [[0, 0, 1], [0, 0, 1]]]
)
R = np.array([[-1.0, 0.5], [2.0, -1.0], [0.0, 0.0]])
POLICY = np.array([[0.25, 0.75], [0.5, 0.5], [1, 0]])
BY_STEP = np.array([P, P[:, ::-1], P, P[::-1]]), np.array([R, 2 * R, -R, R + 1])

MODELS = {
    "discounted": lpmdp.MDP(P, R, 0.75),
    "average": lpmdp.MDP(P, R, criterion="average"),
    "total": lpmdp.MDP(P, R, criterion="total"),
    "goal": lpmdp.MDP(P, R + 1, goal=[2]),
    "horizon": lpmdp.MDP(P, R, horizon=4, terminal=[1, 2, 3]),
    "one step": lpmdp.MDP(P, R, horizon=1),
    "discounted horizon": lpmdp.MDP(P, R, 0.5, horizon=3, terminal=[1, 2, 3]),
    "varying": lpmdp.MDP(*BY_STEP, horizon=4),
    "varying rewards": lpmdp.MDP(P, BY_STEP[1], horizon=4, available=[[1, 1], [1, 1], [1, 0]]),
}


@pytest.mark.parametrize("name", MODELS)
def test_an_occupancy_meets_its_criterions_constraint(name):
    mdp = pickle.loads(pickle.dumps(MODELS[name]))
    flow = mdp.flow
    mu = flow.to_pairs(lpmdp.occupancy(mdp, POLICY))
    assert flow.E.T @ mu == pytest.approx(flow.M.T @ mu + flow.source)
    assert flow.outflow(mu) == pytest.approx(flow.inflow(mu))
    assert flow.totals @ mu == pytest.approx(flow.masses)
    assert lpmdp.expected_return(mdp, POLICY) == pytest.approx(mu @ flow.rewards)
    assert (mu > 0).tolist() == flow.support(mu > 0).tolist()
    if not flow.has_gain:
        assert flow.objective(lpmdp.policy_values(mdp, POLICY)) == pytest.approx(mu @ flow.rewards)


@pytest.mark.parametrize("name", MODELS)
def test_the_operators_and_the_fractions_agree_with_the_matrices(name):
    flow = MODELS[name].flow
    values = np.random.default_rng(0).normal(size=flow.n_states)
    assert flow.bellman_error(values) == pytest.approx(flow.rewards + (flow.M - flow.E) @ values)
    M = [[float(row.get(y, 0)) for y in range(flow.n_states)] for row in flow.exact.M]
    assert dense(flow.M) == pytest.approx(np.array(M))
    for part in ("rewards", "source", "masses"):
        assert getattr(flow, part) == pytest.approx(np.array(getattr(flow.exact, part), float))


def test_a_horizon_sums_discounted_rewards_and_the_terminal_one():
    mdp = lpmdp.MDP([[[1.0]]], [[1.0]], "1/2", horizon=3, terminal=[8])
    assert lpmdp.policy_values(mdp, [0]).tolist() == [[2.75], [3.5], [5]]
    assert mdp.flow.exact.masses == (1, Fraction(1, 2), Fraction(1, 4))


def test_a_stationary_model_is_not_copied_for_each_step():
    assert len(set(MODELS["horizon"].flow.stages)) == 1
    assert len({id(stage.successors.probabilities) for stage in MODELS["varying rewards"].flow.stages}) == 1


def test_a_model_that_varies_reads_back_and_is_replaced_by_step():
    mdp = MODELS["varying"]
    assert mdp.varies and all(
        (found == given).all() for found, given in zip(mdp.to_arrays(), BY_STEP, strict=True)
    )
    assert (mdp.replace(rewards=-BY_STEP[1]).to_arrays()[0] == BY_STEP[0]).all()
    assert (mdp.replace(transitions=P).to_arrays()[1] == BY_STEP[1]).all()
    with pytest.raises(lpmdp.InvalidModel, match="needs a horizon of 4"):
        mdp.replace(criterion="total")


def test_rewards_by_step_or_by_next_state_are_not_guessed():
    with pytest.raises(lpmdp.InvalidModel, match=r"could be \[H, S, A\] or \[S, A, S\]"):
        lpmdp.MDP(np.full((2, 2, 2), 0.5), np.arange(8.0).reshape(2, 2, 2), horizon=2)


def test_replace_moves_between_criteria():
    mdp = MODELS["discounted"].replace(horizon=5)
    assert (mdp.criterion, mdp.horizon, mdp.discount) == ("horizon", 5, 0.75)
    assert mdp.replace(discount=1).horizon == 5
    assert mdp.replace(horizon=None).criterion == "discounted"
    assert mdp.replace(goal=[2]).goal == (2,)
    assert mdp.replace(criterion="total").replace(discount=0.5).criterion == "discounted"
    assert (mdp.replace(transitions=P[:, ::-1]).to_arrays()[0] == P[:, ::-1]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "whole number from 1"),
        ({"criterion": "horizon"}, "horizon is None"),
        ({"horizon": 2, "discount": 1.5}, r"\[0, 1\]"),
        ({"horizon": 2, "terminal": [1]}, r"terminal has shape \(1,\)"),
        ({"criterion": "total", "discount": 0.5}, "only one of the two"),
        ({"criterion": "average", "goal": [1]}, 'goal belongs to criterion="total"'),
        ({"goal": [3]}, "not a state"),
        ({"goal": []}, "no state"),
    ],
)
def test_a_criterion_checks_its_keywords(options, message):
    with pytest.raises(lpmdp.InvalidModel, match=message):
        lpmdp.MDP(P, R, **options)


def loops(stay, leave=5.0, **options):
    """State 0 can stay for the reward ``stay``, or leave for the absorbing state 1."""
    return lpmdp.MDP(
        [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[stay, leave], [0, 0]], criterion="total", **options
    )


def test_the_value_of_a_policy_that_never_stops():
    assert lpmdp.policy_values(loops(0), [0, 0]).tolist() == [0, 0]
    assert lpmdp.policy_values(loops(0, goal=[1]), [0, 0]).tolist() == [-np.inf, 0]
    assert lpmdp.policy_values(loops(-1), [0, 0]).tolist() == [-np.inf, 0]
    assert lpmdp.occupancy(loops(-1), [0, 0]).tolist() == [[np.inf, 0], [0, 0]]
    with pytest.raises(lpmdp.Unbounded, match="state 0, action 0"):
        lpmdp.policy_values(loops(1e-300), [0, 0])


def test_a_reference_policy_must_end_the_run():
    with pytest.raises(lpmdp.UnsupportedChain, match="ends the run"):
        lpmdp.REPS(loops(-1), ref_policy=[0, 0])


def test_minus_infinity_marks_an_unavailable_action():
    for rewards in ([[-np.inf, 1]], [[[-np.inf], [1]]]):
        assert lpmdp.MDP(np.ones((1, 2, 1)), rewards, 0.9).available.tolist() == [[False, True]]


def test_rounding_below_zero_and_rewards_by_row_are_read():
    rows = sparse.csr_matrix([[0.33 + 0.56 + 0.11, 1 - 0.33 - 0.56 - 0.11], [0, 1]])
    assert rows.min() < 0
    mdp = lpmdp.MDP(rows, rows.sum(axis=1), 0.9)
    assert mdp.successors.states.tolist() == [0, 1]
    assert mdp.rewards == pytest.approx([1, 1])


def test_a_model_varies_even_if_its_first_and_last_steps_are_the_same():
    low, high = (lpmdp.MDP([[[1.0]]], [[reward]], 0.5) for reward in (1.0, 5.0))
    mdp = lpmdp.MDP.from_stages([low, high, low], horizon=3)
    assert mdp.varies
    assert lpmdp.expected_return(mdp.replace(initial=[1]), [0]) == 7


def test_other_rewards_leave_nothing_of_the_old_behind():
    old = lpmdp.MDP([[[1.0]]], [[1.0]], 0.5)
    assert (old.reward_scale, old.exact.rewards) == (1, (1,))
    new = lpmdp.MDP.from_stages([old.with_rewards(np.array([7.0]))], discount=0.5)
    assert (new.reward_scale, new.exact.rewards) == (7, (7,))


def test_a_default_reference_that_may_never_end_is_refused():
    """In state 1 the run may stay unpaid, so it is usable. But the uniform policy pays there for ever."""
    P = [[[0, 1, 0], [0, 0, 1]], [[0, 1, 0], [0, 1, 0]], [[0, 0, 1], [0, 0, 1]]]
    mdp = lpmdp.MDP(P, [[0, -1], [0, -1], [0, 0]], initial=[1, 0, 0], criterion="total")
    with pytest.raises(lpmdp.UnsupportedChain, match="ends the run"):
        lpmdp.REPS(mdp, eta=1)
    assert lpmdp.solve(lpmdp.REPS(mdp, eta=1, ref_policy=[1, 0, 0])).objective == pytest.approx(-1)
