import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp import families, models
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic import nearly_acyclic, precision


def solved(mdp, **options):
    return lpmdp.solve(lpmdp.LP(mdp, **options))


def deterministic(moves, **options):
    """A model in which ``moves[x]`` lists each action's next state and reward."""
    S, A = len(moves), max(map(len, moves))
    P, r = np.zeros((S, A, S)), np.full((S, A), -np.inf, object)
    for x, actions in enumerate(moves):
        for a, (y, reward) in enumerate(actions):
            P[x, a, y], r[x, a] = 1, reward
    return lpmdp.MDP(P, r, criterion="total", **options)


def two_wells(size, drift=0.3, **options):
    """A walk that drifts to the nearer end. The second action costs 0.1, and pushes a little to the left."""
    P, states = np.zeros((size, 2, size)), np.arange(size)
    for action, step in itertools.product(range(2), (-1, 1)):
        lean = np.where(states < size // 2, -drift, drift) - 0.02 * action
        P[states, action, (states + step).clip(0, size - 1)] += 0.5 + step * lean
    return lpmdp.MDP(P, 10.0 * (states < size // 2)[:, None] - [0, 0.1], **options)


def test_backward_induction_sells_at_the_last_step():
    P = [[[0, 1], [1, 0]], [[0, 1], [0, 1]]]
    solution = solved(lpmdp.MDP(P, [[3, 1], [0, 0]], initial=[1, 0], horizon=3))
    assert solution.values.tolist() == [[5, 0], [4, 0], [3, 0]]
    assert solution.policy[:, 0].tolist() == [[0, 1], [0, 1], [1, 0]]
    assert solution.objective == 5 and solution.q_values[0, 0].tolist() == [3, 5]


def test_backward_induction_matches_quantecon():
    markov = pytest.importorskip("quantecon.markov")
    mdp, terminal = models.garnet(30, 3, 4), np.arange(30.0)
    P, r = mdp.to_arrays()
    values = markov.backward_induction(markov.DiscreteDP(r, P, 0.9), 12, terminal)[0]
    assert solved(lpmdp.MDP(P, r, 0.9, horizon=12, terminal=terminal)).values == pytest.approx(values[:-1])


@pytest.mark.parametrize(
    "options",
    [{"criterion": "total", "infinite_values": True}, {"criterion": "horizon", "time_varying": True}],
)
def test_the_policy_attains_the_exact_optimum_at_every_state(options):
    for mdp in families.mdps(masks=True, **options).sample(120):
        solution, exact = solved(mdp), np.array(lpmdp.exact_optimum(mdp).values, float)
        close = pytest.approx(exact, rel=1e-11, abs=1e-12 * mdp.reward_scale)
        assert solution.values == close
        assert lpmdp.policy_values(mdp, solution.policy) == close
        lower, upper = solution.bounds
        assert lower == upper or upper - lower <= 1e-9 * max(mdp.reward_scale, abs(solution.objective))


def test_a_greedy_loop_that_collects_nothing_is_not_taken():
    solution = solved(deterministic([[(0, 0), (1, 1)], [(1, 0)]]))
    assert solution.values.tolist() == [1, 0] and solution.policy[0].tolist() == [0, 1]


def test_staying_unpaid_is_worth_nothing_unless_a_goal_must_be_reached():
    moves = [[(1, -3), (0, 0)], [(1, 0)]]
    assert solved(deterministic(moves)).values.tolist() == [0, 0]
    assert solved(deterministic(moves)).policy[0].tolist() == [0, 1]
    assert solved(deterministic(moves, goal=[1])).values.tolist() == [-3, 0]


def test_a_state_that_cannot_end_its_losses_is_worth_minus_infinity():
    moves = [[(1, 5), (2, 1)], [(1, -1)], [(2, 0)]]
    solution = solved(deterministic(moves, initial=[1, 0, 0]))
    assert solution.values.tolist() == [1, -np.inf, 0] and solution.objective == 1
    assert solved(deterministic(moves)).objective == -np.inf


@pytest.mark.parametrize("route", ["auto", "primal", "dual"])
@pytest.mark.parametrize("goal", [None, [2]])
@pytest.mark.parametrize("gain", [1, Fraction(1, 10**12), Fraction(1, 10**40)])
def test_a_cycle_that_gains_is_named_however_little_it_gains(gain, goal, route):
    mdp = deterministic([[(2, 7), (1, 1 + gain)], [(0, -1)], [(2, 0)]], goal=goal)
    with pytest.raises(lpmdp.Unbounded, match=r"unbounded.*state 0, action 1; state 1, action 0"):
        lpmdp.solve(lpmdp.LP(mdp), route)


def test_rewards_that_cancel_round_a_cycle_are_an_error_unless_it_must_be_left():
    moves = [[(2, 7), (1, 0.1)], [(0, -0.1)], [(2, 0)]]
    with pytest.raises(lpmdp.Unbounded, match="does not converge"):
        solved(deterministic(moves))
    assert solved(deterministic(moves, goal=[2])).values == pytest.approx([7, 6.9, 0])
    moves[1] = [(0, Fraction(-0.1) - Fraction(1, 10**40))]
    assert solved(deterministic(moves)).values == pytest.approx([7, 6.9, 0])


def test_a_budget_can_bound_a_cycle_that_gains():
    mdp = deterministic([[(0, 1), (1, 0)], [(1, 0)]], initial=[1, 0])
    solution = solved(mdp, constraints=[([[1, 0], [0, 0]], 3)])
    assert solution.objective == pytest.approx(3) and solution.policy[0] == pytest.approx([0.75, 0.25])


def test_staying_for_ever_is_no_way_to_stop_if_it_spends_a_budget():
    mdp = deterministic([[(1, -3), (0, 0)], [(1, 0)]], initial=[1, 0])
    assert solved(mdp, constraints=[(np.ones((2, 2)), 5)]).objective == pytest.approx(-3)


@pytest.mark.parametrize("size", [21, 80])
def test_weakly_coupled_wells_have_their_exact_gain(size):
    mdp = two_wells(size, criterion="average")
    assert solved(mdp).objective == pytest.approx(float(lpmdp.exact_optimum(mdp).objective), rel=1e-12)


def test_wells_whose_bias_is_past_the_range_of_floats():
    """Pushing left on the barrier alone gives the left well all the mass, at no cost in the long run."""
    assert solved(two_wells(1200, criterion="average")).objective == pytest.approx(10, rel=1e-12)


def test_weakly_coupled_wells_have_their_exact_total_reward():
    mdp = two_wells(70, goal=[69])
    mdp = mdp.replace(rewards=-1 - mdp.to_arrays()[1] % 1)
    assert solved(mdp).values == pytest.approx(np.array(lpmdp.exact_optimum(mdp).values, float), rel=1e-9)


@pytest.mark.parametrize("extra", [0, 1])
def test_average_reward_on_both_sides_of_the_size_for_sweeps(extra):
    mdp = models.garnet(thresholds.SMALL_MODEL + extra, 3, 5, criterion="average")
    solution, exact = solved(mdp), lpmdp.solve(lpmdp.LP(mdp), "policy-iteration")
    assert (solution.method != exact.method) == bool(extra)
    assert solution.gains == pytest.approx(exact.gains, rel=1e-11)
    assert np.ptp(solution.values - exact.values) < 1e-9


@pytest.mark.parametrize("mdp", [models.garnet(300, 4, 3), models.gridworld(15), models.queue(200)], ids=repr)
@pytest.mark.parametrize("discount", [0.9, 1])
def test_action_elimination_changes_no_value(monkeypatch, mdp, discount):
    mdp = mdp.replace(horizon=60, discount=discount, terminal=np.cos(np.arange(mdp.n_states)))
    monkeypatch.setattr(thresholds, "HORIZON_ENTRIES", np.inf)
    plain = solved(mdp).values
    monkeypatch.setattr(thresholds, "HORIZON_ENTRIES", 0)
    solution = solved(mdp)
    assert solution.values == pytest.approx(plain, rel=1e-12, abs=1e-12)
    assert lpmdp.policy_values(mdp, solution.actions) == pytest.approx(plain, rel=1e-12, abs=1e-12)


def test_values_that_underflow_do_not_send_total_reward_to_decimals(monkeypatch):
    """Stopping with probability 0.1 is a discount of 0.9, and far from the reward V is below 1e-308."""
    monkeypatch.setattr(precision, "DECIMAL_DIGITS", ())
    chain = models.chain(6000, discount=0.9)
    P = sparse.block_array(
        [[0.9 * chain.sparse_transitions, np.full((12_000, 1), 0.1)], [None, np.ones((2, 1))]]
    )
    stopping = lpmdp.MDP(P, np.vstack([chain.rewards.reshape(-1, 2), [0, 0]]), criterion="total")
    assert solved(stopping).values[:-1] == pytest.approx(solved(chain).values, abs=1e-9)


def protocol(states, seed, loops, goal):
    """Moves go forward but for a share that ``loops``. Some pairs pay nothing, and some lead to a trap."""
    rng, x = np.random.default_rng(seed), np.arange(states)[:, None, None]
    ahead = (x + rng.integers(1, 9, (states, 3, 2))).clip(max=states - 1)
    back = rng.random(ahead.shape) < loops * np.array([0, 1])
    targets = np.where(back, rng.integers(states - 1, size=ahead.shape), ahead)
    targets[rng.integers(states - 2, size=5), 2, 0] = states - 2
    targets[-2], targets[-1] = states - 2, states - 1
    P = np.zeros((states, 3, states))
    np.add.at(P, (x, np.arange(3)[:, None], targets), [0.75, 0.25])
    rewards = -rng.integers(0, 4, (states, 3)) * 1.0
    rewards[-2], rewards[-1] = -1, 0
    return lpmdp.MDP(P, rewards, criterion="total", goal=[states - 1] if goal else None)


@pytest.mark.parametrize("goal", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_depth_first_elimination_finds_the_exact_optimum(monkeypatch, seed, goal):
    mdp = protocol(150, seed, 0.05, goal)
    exact = lpmdp.exact_optimum(mdp).values.astype(float)
    assert solved(mdp).method == "policy iteration" and np.isinf(exact).any()
    monkeypatch.setattr(thresholds, "LARGE_TOTAL_REWARD", 0)
    solution = solved(mdp)
    assert solution.method == "depth-first policy iteration"
    np.testing.assert_allclose(solution.values, exact, rtol=1e-12)
    np.testing.assert_allclose(lpmdp.policy_values(mdp, solution.policy), exact, rtol=1e-12)


@pytest.mark.parametrize("goal", [False, True])
def test_depth_first_elimination_on_hostile_models(monkeypatch, goal):
    monkeypatch.setattr(thresholds, "LARGE_TOTAL_REWARD", 0)
    monkeypatch.setattr(nearly_acyclic, "_FILL", 200)
    methods = []
    for mdp in families.mdps(criterion="total", masks=True).sample(100):
        mdp = mdp.replace(goal=[mdp.n_states - 1] if goal else None)
        solution, exact = solved(mdp), lpmdp.exact_optimum(mdp).values.astype(float)
        scale = max(mdp.reward_scale, np.abs(exact[np.isfinite(exact)]).max())
        np.testing.assert_allclose(solution.values, exact, atol=1e-9 * scale)
        np.testing.assert_allclose(lpmdp.policy_values(mdp, solution.policy), exact, atol=1e-9 * scale)
        methods.append(solution.method)
    assert methods.count("depth-first policy iteration") > 30


def test_a_model_with_many_loops_is_left_to_the_general_method(monkeypatch):
    mdp = protocol(600, 0, 1.0, True)
    expected = solved(mdp)
    monkeypatch.setattr(thresholds, "LARGE_TOTAL_REWARD", 0)
    assert solved(mdp).method == "policy iteration"
    np.testing.assert_allclose(solved(mdp).values, expected.values, rtol=1e-12)


@pytest.mark.parametrize("build", [lambda: models.gridworld(13), lambda: models.queue(200)])
def test_shaped_rewards_give_the_gain_of_policy_iteration(build):
    mdp = build().replace(criterion="average")
    solution, exact = (
        lpmdp.solve(lpmdp.LP(mdp), tolerance=1e-9),
        lpmdp.solve(lpmdp.LP(mdp), "policy-iteration"),
    )
    assert solution.method == "discounted solves on shaped rewards" != exact.method
    np.testing.assert_allclose(solution.gains, exact.gains, rtol=1e-9)
    assert lpmdp.expected_return(mdp, solution.policy) == pytest.approx(exact.objective, rel=1e-9)
    assert lpmdp.certify_solution(lpmdp.LP(mdp), solution).accepts(1e-8)


def test_shaped_rewards_give_way_where_the_gain_differs_by_state():
    P = sparse.block_diag([models.gridworld(9).sparse_transitions] * 2)
    rewards = np.vstack([models.gridworld(9).to_arrays()[1] * scale for scale in (1, 1 + 1e-8)])
    solution = solved(lpmdp.MDP(P, rewards, criterion="average"))
    assert solution.gains[-1] / solution.gains[0] - 1 == pytest.approx(1e-8, rel=1e-3)


@pytest.mark.parametrize("pays", ["each step", "on arrival"])
def test_sweeps_spare_policy_iteration_most_of_its_steps(monkeypatch, pays):
    """The bottom corner of a slippery grid is the goal, and some cells are holes."""
    (P, _), holes = models.gridworld(22).to_arrays(), np.random.default_rng(0).integers(1, 480, 12)
    for state in (483, *(holes if pays == "on arrival" else ())):
        P[state] = np.eye(484)[state]
    rewards = np.where(
        np.arange(484)[:, None] < 483, P[:, :, 483] if pays == "on arrival" else -1.0, np.zeros(4)
    )
    mdp = lpmdp.MDP(P, rewards, criterion="total")
    plain = solved(mdp)
    monkeypatch.setattr(thresholds, "LARGE_TOTAL_REWARD", 0)
    monkeypatch.setattr(nearly_acyclic, "_FILL", 0)
    solution = solved(mdp)
    assert 2 * solution.iterations < plain.iterations
    np.testing.assert_allclose(solution.values, plain.values, atol=1e-9)
    np.testing.assert_allclose(lpmdp.policy_values(mdp, solution.policy), plain.values, atol=1e-9)


def test_a_horizon_whose_first_and_last_stages_agree_may_vary_between_them(monkeypatch):
    monkeypatch.setattr(thresholds, "HORIZON_ENTRIES", 0)
    ends, middle = (lpmdp.MDP([[[1]]], [[reward]], 0.5) for reward in (1, 10))
    mdp = lpmdp.MDP.from_stages([ends, middle, ends], horizon=3)
    assert lpmdp.solve(lpmdp.LP(mdp)).objective == 12
