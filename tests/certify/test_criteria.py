"""Finite horizons and total reward, against answers that are worked out by hand or by enumeration."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import lpmdp
from lpmdp.certify.policy import exact_evaluation
from lpmdp.errors import Unbounded


def total(moves, start=0, **options):
    """``moves[x]`` lists each action's (reward, {next state: probability}). The last state is terminal."""
    moves = [*moves, [(0, {len(moves): 1})]]
    S, A = len(moves), max(map(len, moves))
    P, r, available = np.zeros((S, A, S), object), np.zeros((S, A), object), np.zeros((S, A), bool)
    for x, actions in enumerate(moves):
        for a, (r[x, a], row) in enumerate(actions):
            P[x, a, list(row)], available[x, a] = list(row.values()), True
    return lpmdp.MDP(P, r, None, np.eye(S)[start], available, criterion="total", **options)


def holds(certificate, optimum, width=1e-12):
    return certificate.lower <= optimum <= certificate.upper and certificate.width < width


def random_horizon(seed):
    rng = np.random.default_rng(seed)
    P, r = rng.multinomial(2, [0.5, 0.5], (3, 2, 2)) / 2, rng.integers(0, 4, (3, 2, 2))
    return P, r, lpmdp.MDP(P, r, [1, 0.5][seed % 2], horizon=3, terminal=[0, 2])


@pytest.mark.parametrize("seed", range(4))
def test_a_horizon_matches_backward_induction(seed):
    P, r, mdp = random_horizon(seed)
    best = np.zeros((4, 2))
    best[3] = 0, 2
    for h in 2, 1, 0:
        best[h] = (r[h] + mdp.discount * P[h] @ best[h + 1]).max(axis=1)
    optimum = lpmdp.exact_optimum(mdp)
    assert optimum.values.tolist() == best[:3].tolist()
    assert optimum.occupancy.sum(axis=(1, 2)).tolist() == [mdp.discount**h for h in range(3)]
    assert optimum.policy[2, 1] in optimum.optimal_actions[2][1]
    for kind, part in itertools.product((lpmdp.LP, lpmdp.QLP), ("values", "policy", "occupancy")):
        certificate = lpmdp.certify_solution(kind(mdp), {part: getattr(optimum, part).astype(float)})
        assert holds(certificate, best[0].mean())
        assert certificate.accepts()
    shifted = best[:3] + np.array([[0], [0], [1]])
    assert not lpmdp.certify_solution(lpmdp.LP(mdp), {"values": shifted}).accepts(0.01)
    for actions in np.random.default_rng(0).integers(2, size=(8, 3, 2)):
        losses, verdict = best[:3] - lpmdp.policy_values(mdp, actions), lpmdp.certify_policy(mdp, actions)
        assert (verdict.loss, verdict.return_loss) == (losses.max(), losses[0].mean())
        assert verdict.optimal or losses[verdict.step, verdict.witness.state] == losses.max()


def test_reps_over_two_steps_of_a_bandit():
    problem = lpmdp.REPS(lpmdp.MDP([[[1], [1]]], [[1, 0]], horizon=2), eta=1)
    certificate = lpmdp.certify_solution(problem, {"values": [[0], [0]]})
    assert certificate.width < 1e-50
    assert float(certificate.lower) == pytest.approx(2 * math.log((1 + math.e) / 2), rel=1e-15)


def test_a_greedy_policy_that_loops_collects_nothing():
    mdp = total([[(0, {0: 1}), (1, {1: 1})]])
    optimum = lpmdp.exact_optimum(mdp)
    assert (optimum.objective, optimum.policy[0], optimum.optimal_actions[0]) == (1, 1, (0, 1))
    looping = lpmdp.certify_policy(mdp, [0, 0])
    assert (looping.loss, looping.witness) == (1, (0, 1))
    assert lpmdp.certify_solution(lpmdp.LP(mdp), {"policy": [1, 0], "values": [1, 0]}).accepts(0)
    assert not lpmdp.certify_solution(lpmdp.LP(mdp), {"policy": [0, 0], "values": [1, 0]}).accepts(0.5)
    assert not lpmdp.certify_solution(lpmdp.LP(mdp), {"policy": [1, 0], "values": [0, 0]}).accepts(0.5)


def test_staying_unpaid_is_worth_zero_unless_there_is_a_goal():
    moves = [[(0, {1: 1}), (-1, {2: 1})], [(0, {0: 1}), (-3, {2: 1})]]
    free, bound = total(moves, start=1), total(moves, start=1, goal=[2])
    assert lpmdp.exact_optimum(free).values.tolist() == [0, 0, 0]
    assert lpmdp.exact_optimum(bound).values.tolist() == [-1, -1, 0]
    assert lpmdp.certify_policy(bound, [0, 0, 0]).loss == math.inf
    assert holds(lpmdp.certify_solution(lpmdp.LP(free), {"policy": [0, 0, 0]}), 0)
    assert holds(lpmdp.certify_solution(lpmdp.LP(bound), {"policy": [1, 0, 0]}), -1)
    # −1 solves the Bellman equation without the goal too, but bounds nothing there.
    assert lpmdp.certify_solution(lpmdp.LP(free), {"values": [-1, -1, 0]}).upper >= 0


def test_states_worth_minus_infinity():
    moves = [[(5, {1: "1/1000", 2: "999/1000"}), (1, {2: 1})], [(-1, {1: 1})]]
    mdp = total(moves)
    optimum = lpmdp.exact_optimum(mdp)
    assert optimum.values.tolist() == [1, -math.inf, 0]
    assert optimum.q_values[0].tolist() == [-math.inf, 1]
    assert exact_evaluation(mdp, [0, 0, 0]).occupancy[:, 0].tolist() == [1, math.inf, 0]
    assert lpmdp.certify_policy(mdp, [0, 0, 0]).return_loss == math.inf
    assert lpmdp.certify_solution(lpmdp.LP(mdp), {"values": [1, -np.inf, 0], "policy": [1, 0, 0]}).accepts()
    lost = lpmdp.LP(total(moves, start=1))
    assert lpmdp.certify_infeasible(lost)
    assert lpmdp.certify_solution(lost, {"policy": [1, 0, 0], "objective": -math.inf}).accepts()
    assert not lpmdp.certify_solution(lost, {"policy": [1, 0, 0], "objective": -1e9}).accepts()


@pytest.mark.parametrize(
    ("back", "fault"), [(Fraction(1, 10**30) - 1, "is unbounded"), (-1, "does not converge"), (-2, None)]
)
def test_a_cycle_that_gains_however_little_is_named(back, fault):
    mdp = total([[(1, {1: 1}), (0, {2: 1})], [(back, {0: 1}), (0, {2: 1})]])
    if fault is None:
        assert lpmdp.exact_optimum(mdp).objective == 1
        return
    with pytest.raises(Unbounded, match=f"{fault}.*state 0, action 0; state 1, action 0"):
        lpmdp.exact_optimum(mdp)


def test_knuth_and_yaos_die_takes_eleven_thirds_flips():
    branches = [(1, 2), (3, 4), (5, 6), (1, 7), (7, 7), (7, 7), (2, 7)]
    mdp = total([[(1, {y: "1/2", z: "1/2"} if y != z else {y: 1})] for y, z in branches], goal=[7])
    optimum = lpmdp.exact_optimum(mdp)
    assert optimum.objective == Fraction(11, 3)
    assert holds(
        lpmdp.certify_solution(lpmdp.LP(mdp), {"values": optimum.values.astype(float)}), Fraction(11, 3)
    )


def test_a_budget_that_makes_the_run_stop_at_random():
    mdp = total([[(0, {0: 1}), (4, {1: 1})]])
    problem = lpmdp.LP(mdp, constraints=[([[0, 1], [0, 0]], 0.25)])
    assert holds(lpmdp.certify_solution(problem, {"occupancy": [[0, 0.25], [0, 0]]}), 1)
    assert lpmdp.certify_infeasible(lpmdp.LP(total([[(4, {1: 1})]]), constraints=[([[1], [0]], 0.25)]))


@pytest.mark.parametrize("seed", range(20))
def test_total_reward_matches_enumeration_in_floats(seed):
    rng = np.random.default_rng(seed)
    P = rng.multinomial(1 + seed % 2, np.full(5, 0.2), (5, 2)) / (1 + seed % 2)
    r = np.where(P[..., 4] > 0, rng.integers(-2, 3, (5, 2)), -rng.integers(0, 2, (5, 2)))
    P[4], r[4] = np.eye(5)[4], 0
    mdp = lpmdp.MDP(P, r, criterion="total", goal=[4] if seed % 3 == 0 else None)
    worths = [lpmdp.policy_values(mdp, [*actions, 0]) for actions in itertools.product(range(2), repeat=4)]
    optimum = lpmdp.exact_optimum(mdp)
    assert optimum.values.astype(float) == pytest.approx(np.max(worths, axis=0))
    assert lpmdp.policy_values(mdp, optimum.policy) == pytest.approx(np.max(worths, axis=0))
    for noise in (0, 1e-3, 10):
        answer = {
            "values": optimum.values.astype(float) + noise * rng.normal(size=5),
            "policy": optimum.policy,
        }
        assert holds(
            lpmdp.certify_solution(lpmdp.LP(mdp), answer), optimum.objective, math.inf if noise else 1e-12
        )


def test_a_large_model_with_unpaid_cycles_needs_no_exact_solve(monkeypatch):
    monkeypatch.delattr("lpmdp.certify.solution.exact_total")
    P = lpmdp.models.gridworld(12).to_arrays()[0]
    P[[40, 77, 143]] = np.eye(144)[[40, 77, 143], None]
    mdp = lpmdp.MDP(P, P[..., 143] * (np.arange(144) < 143)[:, None], criterion="total")
    assert lpmdp.certify_solution(lpmdp.LP(mdp), lpmdp.solve(lpmdp.LP(mdp))).accepts()


@pytest.mark.parametrize("budgets", [0, 1])
@pytest.mark.parametrize("featured", [False, True])
@pytest.mark.parametrize("criterion", ["horizon", "total"])
@pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QLP, lpmdp.REPS, lpmdp.QREPS])
def test_good_answers_are_accepted_and_perturbed_ones_are_not(kind, criterion, featured, budgets):
    rng, (P, r) = np.random.default_rng(1), lpmdp.models.garnet(6, 3, 3).to_arrays()
    mdp = (
        lpmdp.MDP(P, r, horizon=3)
        if criterion == "horizon"
        else lpmdp.MDP(P, -r, criterion="total", goal=[5])
    )
    cost, features = rng.random((6, 3)), lpmdp.features.random(18 if kind.q_form else 6, 3)
    limit = (cost * lpmdp.occupancy(mdp, np.full((6, 3), 1 / 3))).sum()
    problem = kind(mdp, features=features if featured else None, constraints=[(cost, 0.9 * limit)] * budgets)
    solution = lpmdp.solve(problem)
    good = lpmdp.certify_solution(problem, solution)
    assert good.accepts()
    assert abs(lpmdp.solve(problem, "primal").objective - good.lower) < 1e-5
    parts = {
        name: getattr(solution, name)
        for name in ("values", "q_values", "policy", "occupancy", "shadow_prices")
    }
    for name, noise in itertools.product(lpmdp.certify_solution(problem, parts).errors, (0.1, np.nan)):
        poor = lpmdp.certify_solution(
            problem, parts | {name: parts[name] + noise * rng.normal(size=parts[name].shape)}
        )
        assert max(poor.lower, good.lower) <= min(poor.upper, good.upper)
        assert not poor.accepts()
