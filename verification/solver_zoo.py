"""Solvers that are sound, and solvers with one deliberate fault each. The kit must tell them apart."""

from functools import partial

import numpy as np
from scipy.optimize import linprog

from lpmdp.testing import Answer


def arrays(mdp):
    """P, r with −∞ at unavailable actions, and γ."""
    P, r = mdp.to_arrays()
    return P, np.where(mdp.available, r, -np.inf), mdp.discount


def scale(r):
    return np.abs(r[np.isfinite(r)]).max() or 1.0


def evaluate(P, r, gamma, policy):
    x = np.arange(len(r))
    return np.linalg.solve(np.eye(len(r), dtype=P.dtype) - gamma * P[x, policy], r[x, policy])


def iterate_policies(P, r, gamma, steps=1000, margin=None, evaluate=evaluate):
    policy, x = r.argmax(axis=1), np.arange(len(r))
    for _ in range(steps):
        V = evaluate(P, r, gamma, policy)
        Q = r + gamma * P @ V
        better = Q.max(axis=1) > Q[x, policy] + (1e-14 * np.abs(V).max() if margin is None else margin)
        if not better.any():
            break
        policy = np.where(better, Q.argmax(axis=1), policy)
    return Answer(values=V, policy=policy, q_values=Q)


def iterate_values(P, r, gamma, done, sweeps=10**12, start=0.0):
    V = np.full(len(r), start)
    for _ in range(sweeps):
        Q = r + gamma * (P @ V)
        V, change = Q.max(axis=1), Q.max(axis=1) - V
        if done(change):
            break
    return Answer(values=V, policy=Q.argmax(axis=1))


def certain(r, gamma):
    """The stopping rule that keeps V within 1e-6 of max |r| / (1−γ)."""
    enough = 1e-6 * scale(r)
    return lambda change: gamma * np.abs(change).max() <= enough


def policy_iteration(mdp):
    return iterate_policies(*arrays(mdp))


def breaking_ties(choose, mdp):
    answer = policy_iteration(mdp)
    best = answer.q_values >= answer.q_values.max(axis=1, keepdims=True) - 1e-14 * np.abs(answer.values).max()
    return Answer(values=answer.values, policy=choose(best))


def value_iteration(mdp):
    P, r, gamma = arrays(mdp)
    return iterate_values(P, r, gamma, certain(r, gamma))


def linear_program(mdp, rescale=True):
    (P, r, gamma), (x, a) = arrays(mdp), np.nonzero(mdp.available)
    unit = scale(r) if rescale else 1.0
    result = linprog(
        np.ones(len(r)), gamma * P[x, a] - np.eye(len(r))[x], -r[x, a] / unit, bounds=(None, None)
    )
    return Answer(values=unit * result.x, policy=(r + gamma * P @ (unit * result.x)).argmax(axis=1))


SOUND = {
    "policy iteration": policy_iteration,
    "the last of tied actions": partial(
        breaking_ties, lambda best: (best * np.arange(1, best.shape[1] + 1)).argmax(1)
    ),
    "a random one of tied actions": partial(
        breaking_ties,
        lambda best: (best * (1 + np.random.default_rng(best.sum()).random(best.shape))).argmax(1),
    ),
    "a mixture of tied actions": partial(breaking_ties, lambda best: best / best.sum(axis=1, keepdims=True)),
    "value iteration": value_iteration,
    "a linear program": linear_program,
}


def textbook_value_iteration(mdp):
    return iterate_values(*arrays(mdp), lambda change: np.abs(change).max() < 1e-8)


def cvxpy_program(mdp):
    import cvxpy as cp

    (P, r, gamma), (x, a), V = arrays(mdp), np.nonzero(mdp.available), cp.Variable(mdp.n_states)
    cp.Problem(cp.Minimize(cp.sum(V)), [V[x] >= r[x, a] + gamma * P[x, a] @ V]).solve()
    return Answer(values=V.value, policy=(r + gamma * P @ V.value).argmax(axis=1))


# As they are usually written. Each passes at once, or with the options that its first report suggests.
TEXTBOOK = {
    "value iteration to a change of 1e-8": textbook_value_iteration,
    "SciPy's linprog": partial(linear_program, rescale=False),
    "an LP in CVXPY": cvxpy_program,
}


def misreading(mdp, P=None, r=None, gamma=None):
    """Exact policy iteration, after a function of (P, r, γ) has spoilt one of the three."""
    given = arrays(mdp)
    return iterate_policies(
        *(old if f is None else f(*given) for old, f in zip(given, (P, r, gamma), strict=True))
    )


def misreads(**faults):
    return partial(misreading, **faults)


def with_options(mdp, **options):
    return iterate_policies(*arrays(mdp), **options)


def stopping(rule, mdp, **options):
    P, r, gamma = arrays(mdp)
    return iterate_values(P, r, gamma, rule(r, gamma), **options)


def dropping(least):
    def drop(P, r, gamma):
        kept = np.where(least <= P, P, 0.0)
        return kept / kept.sum(axis=2, keepdims=True).clip(1e-300)

    return misreads(P=drop)


def single_precision(mdp):
    P, r, gamma = arrays(mdp)
    return iterate_policies(P.astype(np.float32), r.astype(np.float32), np.float32(gamma), steps=200)


def zero_for_a_missing_action(mdp):
    return iterate_policies(*mdp.to_arrays(), mdp.discount)


def unweighted_rewards(mdp):
    (P, r, gamma), entries = arrays(mdp), mdp.entries
    r[mdp.available] = np.bincount(mdp.entry_pair, entries.reward) / np.bincount(mdp.entry_pair)
    return iterate_policies(P, r, gamma)


def only_where_reachable(mdp):
    answer, seen = policy_iteration(mdp), mdp.initial > 0
    for _ in range(mdp.n_states):
        seen = seen | mdp.to_arrays()[0][seen].any(axis=(0, 1))
    return Answer(
        values=answer.values * seen, policy=np.where(seen, answer.policy, mdp.available.argmax(axis=1))
    )


def editing(edit, mdp):
    answer = policy_iteration(mdp)
    return Answer(**{"values": answer.values, "policy": answer.policy} | edit(answer, mdp))


def few_sweeps(P, r, gamma, policy):
    x, V = np.arange(len(r)), np.zeros(len(r))
    power, step = gamma * P[x, policy], r[x, policy]
    for _ in range(12):  # 4,096 sweeps, by doubling
        V = step = step + power @ step
        power = power @ power
    return V


def remembering(memory, mdp):
    return memory.setdefault((mdp.available.shape, mdp.discount), policy_iteration(mdp))


def overwriting(mdp):
    answer = policy_iteration(mdp)
    mdp.rewards.setflags(write=True)
    mdp.rewards[:] = 0
    return answer


def assuming_dense(mdp):
    P = mdp.to_table(np.asarray(mdp.transitions, float))
    return iterate_policies(P, *arrays(mdp)[1:])


def _stays(P):
    return np.einsum("xax->xa", P) == 1


FAULTY = {
    "γ capped at 0.99": misreads(gamma=lambda P, r, gamma: min(gamma, 0.99)),
    "γ capped at 0.999": misreads(gamma=lambda P, r, gamma: min(gamma, 0.999)),
    "γ capped at 0.99999": misreads(gamma=lambda P, r, gamma: min(gamma, 0.99999)),
    "γ = 0 taken for a default": misreads(gamma=lambda P, r, gamma: gamma or 0.9),
    "γ rounded to three digits": misreads(gamma=lambda P, r, gamma: min(round(gamma, 3), 1 - 1e-9)),
    "probabilities below 1e-3 dropped": dropping(1e-3),
    "probabilities below 1e-8 dropped": dropping(1e-8),
    "probabilities rounded to six digits": misreads(P=lambda P, r, gamma: P.round(6)),
    "1e-8 added to every probability": misreads(P=lambda P, r, gamma: (P + 1e-8) / (1 + 1e-8 * len(P))),
    "axes swapped when S = A": misreads(
        P=lambda P, r, gamma: P.swapaxes(0, 1) if len(P) == P.shape[1] else P
    ),
    "absorbing states pay nothing": misreads(
        r=lambda P, r, gamma: np.where(_stays(P).all(axis=1, keepdims=True), 0.0, r)
    ),
    "rewards rounded to eight digits": misreads(r=lambda P, r, gamma: r.round(8)),
    "rewards clipped at 1e6": misreads(r=lambda P, r, gamma: np.where(np.isfinite(r), r.clip(-1e6, 1e6), r)),
    "rewards divided by their range": misreads(
        r=lambda P, r, gamma: r / np.ptp(r[np.isfinite(r)]) * np.ptp(r[np.isfinite(r)])
    ),
    "−1e9 for a missing action": misreads(r=lambda P, r, gamma: np.where(np.isfinite(r), r, -1e9)),
    "only the first 16 actions": misreads(
        r=lambda P, r, gamma: np.where(np.arange(r.shape[1]) < 16, r, -np.inf)
    ),
    "the mask ignored": zero_for_a_missing_action,
    "next-state rewards averaged without weights": unweighted_rewards,
    "float32": single_precision,
    "transitions stored in float32": misreads(P=lambda P, r, gamma: P.astype(np.float32).astype(float)),
    "250 improvement steps": partial(with_options, steps=250),
    "10 improvement steps": partial(with_options, steps=10),
    "100 improvement steps": partial(with_options, steps=100),
    "an absolute margin of 1e-9": lambda mdp: with_options(mdp, margin=1e-9 + 1e-14 * mdp.reward_scale),
    "a relative margin of 1e-5": lambda mdp: with_options(mdp, margin=1e-5 * mdp.reward_scale),
    "evaluation by 4,096 sweeps": partial(with_options, evaluate=few_sweeps, steps=200),
    "1,000 sweeps at most": partial(stopping, certain, sweeps=1000),
    "an absolute stopping rule": partial(
        stopping, lambda r, gamma: lambda change: np.abs(change).max() < 1e-10, sweeps=10**5
    ),
    "a stopping rule 5 times too loose": partial(stopping, lambda r, gamma: certain(5 * r, gamma)),
    "the span rule with no extrapolation": partial(
        stopping, lambda r, gamma: lambda change: np.ptp(change) <= 1e-6 * scale(r)
    ),
    "a stopping rule with no absolute value": partial(
        stopping, lambda r, gamma: lambda change: change.max() <= 1e-6 * scale(r)
    ),
    "an LP on unscaled rewards": partial(linear_program, rescale=False),
    "right only where reachable": only_where_reachable,
    "values floored at 0": partial(editing, lambda answer, mdp: {"values": answer.values.clip(0)}),
    "values times 1−γ": partial(editing, lambda answer, mdp: {"values": answer.values * (1 - mdp.discount)}),
    "actions stored in a byte": partial(
        editing, lambda answer, mdp: {"policy": answer.policy.astype(np.int8)}
    ),
    "ties found by isclose": partial(
        editing,
        lambda answer, mdp: {
            "policy": np.isclose(answer.q_values, answer.values[:, None], atol=0).argmax(axis=1)
        },
    ),
    "answers cached by shape": lambda mdp, memory={}: remembering(memory, mdp),
    "the input overwritten": overwriting,
    "dense transitions assumed": assuming_dense,
}


def relative_values(mdp, damping=0.5, sweeps=10**12):
    """Relative value iteration. Damping makes every chain aperiodic, and keeps its gain and bias."""
    (P, r, _), h = arrays(mdp), np.zeros(mdp.n_states)
    for _ in range(sweeps):
        Q = r + P @ h
        change = Q.max(axis=1) - h
        if np.ptp(change) <= 1e-6 * mdp.reward_scale:
            break
        h += damping * (change - change[0])
    return Answer(gain=change.mean(), values=h, policy=Q.argmax(axis=1))


def nearly_undiscounted(mdp):
    answer = policy_iteration(mdp.replace(discount=0.999))
    return Answer(gain=0.001 * answer.values, policy=answer.policy)
