"""Sound and faulty solvers of the other kinds that the kit tests, written from textbook formulas.

Each takes the name of one fault, or None. The faults are common errors of students, and kinds of bug that
were reported against other packages; the comments say where.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.special import softmax

import lpmdp
from lpmdp.testing import Accepts, Answer


def backward_induction(mdp, fault=None):
    (P, r), H = mdp.to_arrays(), mdp.horizon
    if not mdp.varies:
        P, r = [P] * H, [r] * H
    V = np.zeros(mdp.n_states) if mdp.terminal is None or fault == "no terminal reward" else mdp.terminal
    gamma, values, policy = 1.0 if fault == "no discount" else mdp.discount, [], []
    for h in range(H) if fault == "the steps' models in forward order" else reversed(range(H)):
        weight = 1.0 if fault == "the terminal reward not discounted" and not values else gamma
        Q = np.where(mdp.available, r[h] + weight * P[h] @ V, -np.inf)
        if fault == "V updated in place":
            V = V.copy()
            for x in range(len(V)):
                V[x] = np.where(mdp.available[x], r[h][x] + gamma * P[h][x] @ V, -np.inf).max()
        else:
            V = Q.max(axis=1)
        values, policy = [V, *values], [Q.argmax(axis=1), *policy]
    if fault == "the first step's policy throughout":
        policy = policy[:1] * H
    if fault == "the policy one step late":
        policy = policy[1:] + policy[-1:]
    return Answer(values=values, policy=policy)


def own(problem):
    if isinstance(problem, lpmdp.MDP):
        problem = lpmdp.LP(problem)
    return lpmdp.solve(problem)


def total_value_iteration(mdp, fault=None):
    """Sound where every policy that does not end the run loses without bound."""
    P, r = mdp.to_arrays()
    r, gamma = np.where(mdp.available, r, -np.inf), 0.9999 if fault == "γ = 0.9999 in place of 1" else 1.0
    V = np.zeros(mdp.n_states)
    for _ in range(1000 if fault == "1,000 sweeps at most" else 200_000):
        Q = r + gamma * P @ V
        V, change = Q.max(axis=1), Q.max(axis=1) - V
        if np.abs(change).max() <= 1e-11 * mdp.reward_scale:
            break
    return Answer(values=V, policy=Q.argmax(axis=1))


def total_reward(mdp, fault):
    if fault == "a greedy policy, which may loop":  # Storm, issue 940
        best = own(mdp)
        ties = best.q_values >= best.values[:, None] - 1e-12 * mdp.reward_scale
        return Answer(values=best.values, policy=ties.argmax(axis=1))
    if fault == "the goal ignored":
        return own(mdp.replace(goal=None))
    if fault == "cycles that pay nothing never kept":  # compare Storm, pull request 318
        return own(mdp.replace(goal=[mdp.n_states - 1]))
    (P, r), x = mdp.to_arrays(), np.arange(mdp.n_states - 1)  # compare Storm, pull request 554
    r = np.where(mdp.available, r, -np.inf)
    policy, V = r.argmax(axis=1), np.zeros(mdp.n_states)
    for _ in range(300):
        V[:-1] = np.linalg.solve(np.eye(len(x)) - P[x, policy[x], :-1], r[x, policy[x]])
        policy = (r + P @ V).argmax(axis=1)
    return Answer(values=V, policy=policy)


def occupancy_lp(problem, fault=None):
    """The primal LP of a discounted model, with budgets and state features."""
    mdp, unit = problem.mdp, problem.mdp.reward_scale
    (P, r), (x, a) = mdp.to_arrays(), np.nonzero(mdp.available)
    gamma = 1.0 if fault == "no γ in the relaxed flow" and problem.features is not None else mdp.discount
    flow, source = (np.eye(len(r))[x] - gamma * P[x, a]).T, (1 - gamma) * mdp.initial
    Psi = None if fault == "the features ignored" else problem.features
    if Psi is not None:
        source = source * 0 + source.mean() if fault == "uniform state-relevance weights" else source
        Psi = Psi[:, :-1] if fault == "the last feature dropped" and Psi.shape[1] > 1 else Psi
        Psi = np.abs(Psi) if fault == "features taken as non-negative" else Psi
        flow, source = np.vstack([Psi.T @ flow, np.ones(len(x))]), np.append(Psi.T @ source, 1)
    limits = problem.constraints[: {"the budgets ignored": 0, "only the first budget": 1}.get(fault)]
    costs, budgets = np.array([c[x, a] for c, _ in limits]), np.array([b for _, b in limits])
    if fault == "budgets on the undiscounted scale":
        budgets = budgets / (1 - gamma)
    bounded = {"A_ub": costs, "b_ub": budgets} if limits else {}
    result = linprog(-r[x, a] / unit, A_eq=flow, b_eq=source, **bounded)
    mu = np.zeros(r.shape)
    mu[x, a] = result.x
    visited = mu.sum(axis=1, keepdims=True) > 0
    weights = np.where(visited, mu.clip(0), own(mdp).policy)
    policy = weights / weights.sum(axis=1, keepdims=True)
    if fault == "the policy rounded to its likeliest action":
        policy = policy.argmax(axis=1)
    prices = -unit * result.ineqlin.marginals * (-1 if fault == "prices with HiGHS's sign" else 1)
    priced = {"shadow_prices": prices} if len(limits) == len(problem.constraints) else {}
    return Answer(objective=-unit * result.fun, occupancy=mu, policy=policy, **priced)


def soft_value_iteration(problem, fault=None):
    mdp, (term,) = problem.mdp, problem.penalties
    (P, r), alpha = mdp.to_arrays(), 1 / term.alpha if fault == "α taken for a temperature" else term.alpha
    reference = mdp.to_table(np.exp(term.log_reference))
    if fault == "a sum over actions, with no reference":
        reference = 1.0 * mdp.available
    V = np.zeros(mdp.n_states)
    for _ in range(50 if fault == "50 sweeps" else 400):
        Q = r + mdp.discount * P @ V
        if fault == "a hard maximum for V":  # Inverse-Reinforcement-Learning by MatthewJA, issue 4
            V = np.where(mdp.available, Q, -np.inf).max(axis=1)
        elif fault == "exponentials with no shift":
            V = np.log((reference * np.exp(alpha * Q)).sum(axis=1)) / alpha
        else:
            V = (
                np.logaddexp.reduce(
                    np.where(mdp.available, alpha * Q + np.log(reference.clip(1e-300)), -np.inf), 1
                )
                / alpha
            )
    rate = 1.0 if fault == "no α in the policy" else alpha  # compare OpenRLHF, pull request 1319
    logits = np.where(mdp.available, rate * Q + np.log(reference.clip(1e-300)), -np.inf)
    return Answer(values=V, policy=softmax(logits, axis=1))


def evaluation(mdp, policy, fault=None):
    P, r = mdp.to_arrays()
    if fault == "only the likeliest action":
        policy = np.eye(mdp.n_actions)[policy.argmax(axis=1)]
    chain, paid = np.einsum("xa,xay->xy", policy, P), (policy * r).sum(axis=1)
    if fault == "P transposed":
        chain = chain.T
    if fault == "rewards averaged over all actions":
        paid = r.mean(axis=1)
    if fault == "the first reward discounted":
        paid = mdp.discount * paid
    if fault == "absorbing states taken as terminal":  # compare DiscreteValueIteration.jl, issue 27
        paid = np.where(np.diag(chain) == 1, 0.0, paid)
    if fault in ("by doubling", "8,192 sweeps"):
        V, power = paid, mdp.discount * chain
        for _ in range(40 if fault == "by doubling" else 13):
            V, power = V + power @ V, power @ power
        return Answer(values=V)
    return Answer(values=np.linalg.solve(np.eye(len(r)) - mdp.discount * chain, paid))


def q_learning(mdp, seed, fault=None, sweeps=1500):
    """Synchronous, with one sampled transition for each pair in a sweep."""
    rng, (offsets, states, chances, paid) = np.random.default_rng(seed), mdp.successors
    paid = mdp.rewards[mdp.entry_pair] if paid is None else paid
    points = np.arange(mdp.n_pairs) + rng.random((sweeps, mdp.n_pairs))
    drawn = np.searchsorted(chances.cumsum(), points).clip(offsets[:-1], offsets[1:] - 1)
    Q, starts, gamma = np.zeros(mdp.n_pairs), mdp.pair_offsets[:-1], mdp.discount
    for k, moves in enumerate(drawn):
        V = np.maximum.reduceat(Q, starts)
        if fault == "the behaviour policy's value as target":
            V = np.add.reduceat(Q, starts) / np.diff(mdp.pair_offsets)
        if fault == "zeros for missing actions in the maximum":
            V = mdp.to_table(Q).max(axis=1)
        ahead = mdp.pair_state if fault == "the maximum at the old state" else states[moves]
        reward = paid[moves].clip(0) if fault == "losses clipped to 0" else paid[moves]
        rates = {"a step size of 1/k²": 1 / (k + 1) ** 2, "a step size of 1": 1.0}
        Q += rates.get(fault, 1 / (1 + (1 - gamma) * k)) * (reward + gamma * V[ahead] - Q)
    table = mdp.to_table(Q, -np.inf)
    return Answer(q_values=table, values=table.max(axis=1), policy=table.argmax(axis=1))


def certainty_equivalence(mdp, seed):
    """The optimum of a model that is estimated from 2,000 transitions of each pair."""
    P, r = mdp.to_arrays()
    P[mdp.available] = np.random.default_rng(seed).multinomial(2000, P[mdp.available] * (1 - 1e-12)) / 2000
    best = own(lpmdp.MDP(P, r, mdp.discount, available=mdp.available))
    return Answer(q_values=best.q_values, values=best.values, policy=best.policy)


class Trial(NamedTuple):
    solver: object
    options: dict  # of check_solver


def _faulty(solver, faults, **options):
    return {fault: Trial(partial(solver, fault=fault), options) for fault in faults}


def _sound(solvers, **options):
    return {name: Trial(solver, options) for name, solver in solvers.items()}


BOTH = {"values", "policy"}
HORIZON = {"provides": BOTH, "criterion": "horizon", "accepts": Accepts(time_varying=True)}
TOTAL = {"provides": BOTH, "criterion": "total"}
PATHS = TOTAL | {"accepts": Accepts(episodes="shortest-path")}
BUDGETS = {"solves": lpmdp.LP, "accepts": Accepts(features=False), "only": "correct.constraints*"}
RELAXED = {"solves": lpmdp.LP, "accepts": Accepts(constraints=False), "only": "correct.features*"}
SOFT = {"provides": BOTH, "solves": lpmdp.Convex}
SOFT["accepts"] = Accepts(penalties=["entropy"], features=False, constraints=False)
EVALUATION, SAMPLING = {"solves": "evaluation"}, {"sampling": True}

# By kind of solver: the sound ones, and the faulty ones.
KINDS = {
    "finite horizon": (
        _sound({"backward induction": backward_induction, "lpmdp.solve": own}, **HORIZON),
        _faulty(
            backward_induction,
            [
                "no terminal reward",
                "no discount",
                "the terminal reward not discounted",
                "V updated in place",
                "the first step's policy throughout",
                "the policy one step late",
                "the steps' models in forward order",
            ],
            **HORIZON,
        ),
    ),
    "total reward": (
        _sound({"value iteration on shortest paths": total_value_iteration}, **PATHS)
        | _sound({"lpmdp.solve": own}, criterion="total", accepts=Accepts(episodes="any")),
        _faulty(total_value_iteration, ["γ = 0.9999 in place of 1", "1,000 sweeps at most"], **PATHS)
        | _faulty(total_value_iteration, ["value iteration from 0, with cycles that pay nothing"], **TOTAL)
        | _faulty(total_reward, ["policy iteration from the myopic policy"], **PATHS)
        | _faulty(
            total_reward,
            ["a greedy policy, which may loop", "the goal ignored", "cycles that pay nothing never kept"],
            **TOTAL,
        ),
    ),
    "budgets": (
        _sound({"linprog": occupancy_lp, "lpmdp.solve": own}, **BUDGETS),
        _faulty(
            occupancy_lp,
            [
                "the budgets ignored",
                "only the first budget",
                "budgets on the undiscounted scale",
                "the policy rounded to its likeliest action",
                "prices with HiGHS's sign",
            ],
            **BUDGETS,
        ),
    ),
    "relaxed LPs": (
        _sound({"linprog": occupancy_lp, "lpmdp.solve": own}, **RELAXED),
        _faulty(
            occupancy_lp,
            [
                "the features ignored",
                "no γ in the relaxed flow",
                "uniform state-relevance weights",
                "the last feature dropped",
                "features taken as non-negative",
            ],
            **RELAXED,
        ),
    ),
    "Convex": (
        _sound({"soft value iteration": soft_value_iteration}, **SOFT)
        | _sound({"lpmdp.solve, with every penalty": own}, solves=lpmdp.Convex),
        _faulty(
            soft_value_iteration,
            [
                "α taken for a temperature",
                "a sum over actions, with no reference",
                "50 sweeps",
                "a hard maximum for V",
                "exponentials with no shift",
                "no α in the policy",
            ],
            **SOFT,
        ),
    ),
    "evaluation": (
        _sound(
            {"a linear solve": evaluation, "doubling": partial(evaluation, fault="by doubling")}, **EVALUATION
        ),
        _faulty(
            evaluation,
            [
                "only the likeliest action",
                "P transposed",
                "rewards averaged over all actions",
                "the first reward discounted",
                "absorbing states taken as terminal",
                "8,192 sweeps",
            ],
            **EVALUATION,
        ),
    ),
    "sampling": (
        _sound({"Q-learning": q_learning, "certainty equivalence": certainty_equivalence}, **SAMPLING),
        _faulty(
            q_learning,
            [
                "the behaviour policy's value as target",
                "zeros for missing actions in the maximum",
                "the maximum at the old state",
                "losses clipped to 0",
                "a step size of 1/k²",
                "a step size of 1",
            ],
            **SAMPLING,
        ),
    ),
}
