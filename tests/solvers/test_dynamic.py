import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp import models
from lpmdp.certify.policy import exact_optimum
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic import METHODS, solve_dynamic
from tests.cases import AVERAGE, DISCOUNTED, SMALL, floats, small_model


def solved(mdp, *options):
    return solve_dynamic(lpmdp.LP(mdp), *options)


def hostile(seed, **objective):
    """Ties, traps, rare moves, tiny gaps, extreme scales and missing actions."""
    rng = np.random.default_rng(seed)
    S, A = rng.choice([1, 2, 5, 12, 20, 30]), rng.integers(1, 5)
    P, x = np.zeros((S, A, S)), np.arange(S)[:, None]
    for _ in range(rng.choice([1, 2, 3, S])):
        targets = (
            rng.integers(S, size=(S, A)) if seed % 3 else (x + rng.integers(-1, 2, (S, A))).clip(0, S - 1)
        )
        P[x, np.arange(A), targets] += 10 ** -rng.uniform(0, [0, 1, 12][seed // 3 % 3], (S, A))
    for trap in rng.integers(S, size=rng.choice([0, 2])):
        P[trap] = np.arange(S) == trap
    kinds = rng.normal(size=(S, A)), rng.integers(2, size=(S, A)), 1 + 1e-9 * rng.random((S, A))
    available = (rng.random((S, A)) < 0.8) | (np.arange(A) == rng.integers(A, size=(S, 1)))
    rewards = kinds[rng.integers(3)] * 10.0 ** rng.choice([-9, 0, 9])
    return lpmdp.MDP(P / P.sum(axis=2, keepdims=True), rewards, available=available, **objective)


def shuffled(mdp):
    order, A = np.random.default_rng(0).permutation(mdp.n_states), mdp.n_actions
    rows = (order[:, None] * A + np.arange(A)).ravel()
    return lpmdp.MDP(mdp.sparse_transitions[rows][:, order], mdp.rewards[rows].reshape(-1, A), mdp.discount)


def with_random_rewards(mdp):
    return mdp.replace(rewards=np.random.default_rng(0).normal(size=(mdp.n_states, mdp.n_actions)))


def with_absorbing_goal(mdp):
    entries = mdp.entries
    done = entries.state == mdp.n_states // 3
    entries = entries._replace(
        next_state=np.where(done, entries.state, entries.next_state), reward=done - 1.0
    )
    return lpmdp.MDP.from_entries(entries, (mdp.n_states, mdp.n_actions), discount=mdp.discount)


def with_fewer_actions(mdp):
    available = np.random.default_rng(0).random((mdp.n_states, mdp.n_actions)) < 0.7
    available[:, 1] = True
    return lpmdp.MDP(mdp.sparse_transitions, mdp.to_table(mdp.rewards), mdp.discount, available=available)


def with_restart(discount):
    P, r = with_random_rewards(models.chain(150)).to_arrays()
    P[::3, 0] = 0.9 * P[::3, 0] + 0.1 * (np.arange(150) == 100)
    return lpmdp.MDP(P, r, discount)


def dense_and_slow(discount):
    x = np.arange(150)
    P = np.exp(-np.abs(x[:, None, None] + np.array([-1, 0, 1])[:, None] - x))
    return with_random_rewards(lpmdp.MDP(P / P.sum(axis=2, keepdims=True), np.zeros((150, 3)), discount))


def uneven_rows(discount):
    rng = np.random.default_rng(0)
    P = sparse.random_array((900, 300), density=0.05, rng=rng).toarray() + 0.1 * np.eye(300).repeat(3, axis=0)
    P[::50, :40] += 1
    return lpmdp.MDP((P / P.sum(axis=1, keepdims=True)).reshape(300, 3, 300), rng.random((300, 3)), discount)


LARGER = {
    "garnet": (lambda g: models.garnet(400, discount=g), "modified"),
    "dense": (lambda g: models.garnet(150, 4, 150, discount=g), "modified"),
    "long rows": (lambda g: models.garnet(200, 4, 60, discount=g), "modified"),
    "uneven rows": (uneven_rows, "modified"),
    "garnet with fewer actions": (lambda g: with_fewer_actions(models.garnet(400, discount=g)), "modified"),
    "riverswim": (lambda g: models.riverswim(300, discount=g), "elimination"),
    "shuffled queue": (lambda g: shuffled(models.queue(300, discount=g)), "elimination"),
    "forest": (lambda g: with_random_rewards(models.forest(300, discount=g)), "elimination"),
    "chain with a restart": (with_restart, "elimination"),
    "corridor": (lambda g: models.gridworld(100, 4, discount=g), "elimination"),
    "grid": (lambda g: models.gridworld(25, discount=g), "Gauss-Seidel"),
    "shuffled grid": (
        lambda g: with_fewer_actions(shuffled(models.gridworld(25, discount=g))),
        "Gauss-Seidel",
    ),
    "grid with a goal": (lambda g: with_absorbing_goal(models.gridworld(25, discount=g)), "Gauss-Seidel"),
    "small rough grid": (lambda g: with_random_rewards(models.gridworld(25, discount=g)), "elimination"),
    "rough grid": (lambda g: with_random_rewards(models.gridworld(45, discount=g)), "Gauss-Seidel"),
    "deterministic": (lambda g: models.garnet(400, 3, 1, discount=g), "Gauss-Seidel"),
    "dense and slow": (dense_and_slow, "policy iteration"),
}


@pytest.mark.parametrize("name", DISCOUNTED)
@pytest.mark.parametrize("method", ["auto", "policy-iteration"])
def test_known_values(name, method):
    expected = floats(SMALL[name]["expected"]["V"])
    solution = solve_dynamic(lpmdp.QLP(small_model(name)), method)
    # The answers are those of the model in fractions, whose discount the solver reads rounded.
    slack = 1e-15 / (1 - solution.problem.mdp.discount)
    assert np.abs(solution.values - expected).max() <= slack * np.abs(expected).max()


@pytest.mark.parametrize("discount", [0, 0.9, 1 - 1e-7])
@pytest.mark.parametrize("method", ["auto", "policy-iteration"])
def test_hostile_models_are_solved_to_rounding_error(discount, method):
    for seed in range(45):
        mdp = hostile(seed, discount=discount)
        solution, optimum = solved(mdp, method), exact_optimum(mdp).values.astype(float)
        allowed = 1e-13 * np.abs(optimum).max()
        assert np.abs(solution.values - optimum).max() <= allowed
        assert lpmdp.certify_policy(mdp, solution.policy).loss <= allowed


def test_average_reward_gains_policy_and_dual_point():
    drawn = (hostile(seed, criterion="average") for seed in range(45))
    for mdp in (*map(small_model, AVERAGE), models.riverswim(40, criterion="average"), *drawn):
        solution, optimum, allowed = solved(mdp), exact_optimum(mdp), 1e-13 * mdp.reward_scale
        assert np.abs(solution.gains - optimum.gains.astype(float)).max() <= allowed
        assert abs(solution.objective - optimum.objective) <= allowed
        assert lpmdp.certify_policy(mdp, solution.policy).loss <= allowed
        excess = mdp.flow.bellman_error(solution.values) - solution.gains[mdp.pair_state]
        assert excess.max() <= allowed + 1e-14 * np.abs(solution.values).max()


@pytest.mark.parametrize("mdp", [models.garnet(1000), models.riverswim(1000), models.gridworld(30)], ids=repr)
def test_average_reward_of_larger_models(mdp):
    mdp = mdp.replace(criterion="average")
    solution = solved(mdp)
    assert lpmdp.expected_return(mdp, solution.policy) == pytest.approx(solution.objective, abs=1e-11)
    assert mdp.flow.bellman_error(solution.values).max() <= solution.objective + 1e-11  # weak duality


@pytest.mark.parametrize("name", LARGER)
@pytest.mark.parametrize("discount", [0, 0.5, 0.99, 1 - 1e-7])
def test_each_method_keeps_to_its_tolerance(name, discount):
    build, method = LARGER[name]
    mdp = build(discount)
    optimum = solved(mdp, "policy-iteration").values
    for tolerance in None, 1e-5:
        solution, allowed = solved(mdp, "auto", tolerance), (tolerance or 1e-11) * np.abs(optimum).max()
        assert np.abs(solution.values - optimum).max() <= allowed
        assert (optimum - lpmdp.policy_values(mdp, solution.policy)).max() <= 2 * allowed
    assert discount != 0.99 or method in solution.method


def test_small_values_far_from_the_reward_keep_their_digits():
    solution = solved(models.chain(400, slip=0, discount=0.5))
    assert solution.values == pytest.approx(2 * 0.5 ** np.arange(399, -1, -1), rel=1e-13, abs=0)
    solution = solved(models.gridworld(25, slip=0, discount=0.5))
    assert solution.objective == pytest.approx(0.5**48, rel=1e-13, abs=0)


def test_a_long_chain_needs_few_iterations():
    for build in models.riverswim, models.chain:
        assert solved(build(20_000, discount=0.999)).iterations <= 3


def test_policy_iteration_takes_over_where_sweeps_stall(monkeypatch):
    monkeypatch.setattr(thresholds, "AFFORDABLE_ELIMINATION", 0)
    monkeypatch.setattr(thresholds, "SWEEPS", 10)
    mdp = with_random_rewards(models.gridworld(25, discount=0.99))
    solution = solved(mdp)
    assert solution.method == "policy iteration"
    assert solution.values == pytest.approx(solved(mdp, "value-iteration").values, rel=1e-10)


@pytest.mark.parametrize("method", METHODS)
def test_forest_has_its_published_values(method):
    assert solved(models.forest(), method).values == pytest.approx([26.244, 29.484, 33.484], rel=1e-11)


def test_value_iteration_that_runs_out_raises_with_its_partial_result(monkeypatch):
    monkeypatch.setattr("lpmdp.solvers.dynamic.value_iteration._MAX_SWEEPS", 5)
    with pytest.raises(lpmdp.NotConverged, match="After 5 steps") as failure:
        solved(models.chain(), "value-iteration")
    partial = failure.value.partial
    assert 0 < np.abs(partial.values - solved(models.chain()).values).max() <= partial.residual


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mdp", [models.chain(5), models.garnet(200), models.gridworld(20)], ids=repr)
def test_values_that_overflow_are_an_error(mdp, method):
    with pytest.raises(lpmdp.NotConverged, match="too large"):
        solved(mdp.replace(rewards=mdp.to_table(mdp.rewards) * 1e308), method)


def test_what_is_not_a_plain_lp_is_refused():
    mdp = models.chain()
    for problem in (
        lpmdp.REPS(mdp),
        lpmdp.LP(mdp, np.ones((10, 1))),
        lpmdp.LP(mdp, None, [(np.ones((10, 2)), 1)]),
    ):
        with pytest.raises(lpmdp.InvalidProblem, match="without features or constraints"):
            solve_dynamic(problem)
    with pytest.raises(lpmdp.InvalidProblem, match="method is 'newton'"):
        solved(mdp, "newton")
    with pytest.raises(lpmdp.InvalidProblem, match="needs a discount"):
        solved(mdp.replace(criterion="average"), "value-iteration")


@pytest.mark.parametrize("size", [thresholds.SMALL_MODEL, thresholds.SMALL_MODEL + 1, 1500])
@pytest.mark.parametrize("build", [models.garnet, models.queue, models.forest])
def test_a_policys_values_match_a_linear_solve(build, size):
    mdp, rng = build(size, discount=0.99), np.random.default_rng(0)
    for pi in (rng.dirichlet(np.ones(mdp.n_actions), size), np.eye(mdp.n_actions)[np.arange(size) % 2]):
        expected = mdp.flow.evaluate(mdp.to_pairs(pi))
        assert np.abs(lpmdp.policy_values(mdp, pi) - expected).max() <= 1e-11 * np.abs(expected).max()
