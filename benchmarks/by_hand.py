"""What a user would write without lpmdp: CVXPY programs, L-BFGS-B on the loss, and the game in NumPy."""

import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import optimize, sparse
from scipy.sparse import linalg

STATIONARY = 1e-6  # the sum of the gradient's entries, which is the mass that breaks the constraints


class Step(NamedTuple):
    """A regularised problem as plain arrays. ``alpha`` is None for REPS, and ``features`` if tabular."""

    P: Any
    r: Any  # [S, A]
    gamma: float
    start: Any
    eta: float
    alpha: float | None
    features: Any
    policy: Any  # the reference
    mixes_fast: bool

    @classmethod
    def of(cls, mdp, eta, alpha, features=None, mixes_fast=True):
        r = mdp.to_table(mdp.rewards)
        P = mdp.sparse_transitions.toarray() if mdp.n_states <= 50 else mdp.sparse_transitions
        uniform = np.full(r.shape, 1 / mdp.n_actions)
        return cls(P, r, mdp.discount, mdp.initial, eta, alpha, features, uniform, mixes_fast)

    def copies(self):
        """E, which copies a state's value to its pairs."""
        S, A = self.r.shape
        return sparse.csr_array((np.ones(S * A), np.arange(S * A) // A, np.arange(S * A + 1)))


def occupancy(step):
    (S, A), source = step.r.shape, (1 - step.gamma) * step.start
    if isinstance(step.P, np.ndarray):
        chain = np.einsum("xa,xay->yx", step.policy, step.P.reshape(S, A, S))
        visits = np.linalg.solve(np.eye(S) - step.gamma * chain, source)
    else:
        choose = sparse.csr_array((step.policy.ravel(), np.arange(S * A), np.arange(0, S * A + 1, A)))
        system = (sparse.eye_array(S) - step.gamma * (choose @ step.P)).T
        if step.mixes_fast:  # from a start of the right mass, in numbers near 1, or it can break down
            visits, failed = linalg.bicgstab(system, S * source, S * step.start, rtol=1e-12)
            visits /= S
        if not step.mixes_fast or failed:
            visits = linalg.spsolve(system, source)
    return (visits[:, None] * step.policy).ravel()


def solved(program, solver):
    """The optimal value. Accuracy is judged from the answer, whatever the solver says of it."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return program.solve(solver=solver, **({"eps": 1e-7} if solver == "SCS" else {}))
        except cp.SolverError:
            return np.nan


def primal(step, solver, eliminate=True):
    """The objective and the next policy. Tabular Q-REPS is smaller if d = μ is eliminated."""
    E, mu = step.copies(), cp.Variable(step.r.size, nonneg=True)
    inflow = step.gamma * step.P.T @ mu + (1 - step.gamma) * step.start
    objective = step.r.ravel() @ mu - cp.sum(cp.rel_entr(mu, occupancy(step))) / step.eta
    if step.alpha is None:
        d, imbalance = mu, E.T @ mu - inflow
        constraints = [(imbalance if step.features is None else step.features.T @ imbalance) == 0]
    else:
        d = mu if step.features is None and eliminate else cp.Variable(step.r.size, nonneg=True)
        constraints = [E.T @ d == inflow] + (
            [] if d is mu else [(d - mu if step.features is None else step.features.T @ (d - mu)) == 0]
        )
        objective -= cp.sum(cp.rel_entr(d, cp.multiply(step.policy.ravel(), E @ (E.T @ d)))) / step.alpha
    value = solved(cp.Problem(cp.Maximize(objective), constraints), solver)
    masses = step.policy if d.value is None else d.value.reshape(step.r.shape).clip(1e-300)
    return value, masses / masses.sum(axis=1, keepdims=True)


def dual(step, solver):
    """The tabular Q-REPS loss, minimised as a cone program."""
    Q, V = cp.Variable(step.r.shape), cp.Variable(len(step.r))
    errors = step.r.ravel() + step.gamma * step.P @ V - cp.vec(Q, order="C")
    loss = cp.log_sum_exp(np.log(occupancy(step)) + step.eta * errors) / step.eta
    soft = cp.log_sum_exp(np.log(step.policy) + step.alpha * Q, axis=1) / step.alpha
    return solved(cp.Problem(cp.Minimize(loss + (1 - step.gamma) * step.start @ V), [soft <= V]), solver)


def lp_primal(step, solver):
    mu = cp.Variable(step.r.size, nonneg=True)
    flow = step.copies().T @ mu == step.gamma * step.P.T @ mu + (1 - step.gamma) * step.start
    return solved(cp.Problem(cp.Maximize(step.r.ravel() @ mu), [flow]), solver)


def lp_dual(step, solver):
    V = cp.Variable(len(step.r))
    bellman = step.copies() @ V >= step.r.ravel() + step.gamma * step.P @ V
    return solved(cp.Problem(cp.Minimize((1 - step.gamma) * step.start @ V), [bellman]), solver)


def _soft_max(logits):
    top = logits.max(axis=-1, keepdims=True)
    weights = np.exp(logits - top)
    total = weights.sum(axis=-1, keepdims=True)
    return (top + np.log(total))[..., 0], weights / total


def loss_of(step):
    """θ → the loss, its gradient and the next policy (for REPS, its logits)."""
    P, r, gamma, start, eta, alpha, features, policy, _ = step
    log_reference, log_policy, back = np.log(occupancy(step)), np.log(policy), P.T

    def loss(theta):
        weights = theta if features is None else features @ theta
        if alpha is None:
            V, Q = weights, weights[:, None]
        else:
            Q = weights.reshape(r.shape)
            V, pi = _soft_max(log_policy + alpha * Q)
            V /= alpha
        errors = r + gamma * (P @ V).reshape(r.shape) - Q
        log_total, mu = _soft_max(log_reference + eta * errors.ravel())
        inflow = gamma * (back @ mu) + (1 - gamma) * start
        if alpha is None:
            gradient, pi = inflow - mu.reshape(r.shape).sum(axis=1), errors
        else:
            gradient = (pi * inflow[:, None]).ravel() - mu
        gradient = gradient if features is None else features.T @ gradient
        return log_total / eta + (1 - gamma) * start @ V, gradient, pi

    return loss


def lbfgs(step, memory):
    """The objective and the next policy."""
    loss, last = loss_of(step), []

    def evaluate(theta):
        last[:] = loss(theta)
        return last[0], last[1]

    def stop(intermediate_result):
        if np.abs(last[1]).sum() <= STATIONARY:
            raise StopIteration

    tabular = len(step.r) if step.alpha is None else step.r.size
    theta = np.zeros(tabular if step.features is None else step.features.shape[1])
    options = {"maxcor": memory, "ftol": 0, "gtol": 0, "maxiter": 10**6, "maxfun": 10**6}
    optimize.minimize(evaluate, theta, jac=True, method="L-BFGS-B", callback=stop, options=options)
    return last[0], last[2]


def game(step, samples, steps, rate, seed):
    """The weighted average of the learner's iterates, against a sampler whose step is η/2."""
    _, r, gamma, start, eta, alpha, features, policy, _ = step
    order = np.lexsort((samples.next_states, samples.pairs))
    pairs, following, rewards = samples.pairs[order], samples.next_states[order], samples.rewards[order]
    uniforms, log_policy, A = np.random.default_rng(seed).random((steps, 5)), np.log(policy), r.shape[1]
    openings = start.cumsum().searchsorted(uniforms[:, 4], side="right")
    theta = np.zeros(r.size if features is None else features.shape[1])
    average, log_z = theta.copy(), np.zeros(len(pairs))
    for t, (u, opening) in enumerate(zip(uniforms, openings, strict=True)):
        Q = theta if features is None else features @ theta
        V, pi = _soft_max(log_policy + alpha * Q.reshape(r.shape))
        log_z += (eta * (rewards + gamma * V[following] / alpha - Q[pairs]) - log_z) / 2
        n = _soft_max(log_z)[1].cumsum().searchsorted(u[0], side="right")
        ahead = following[n] * A + pi[following[n]].cumsum().searchsorted(u[2], side="right")
        first = opening * A + pi[opening].cumsum().searchsorted(u[3], side="right")
        if features is None:
            for pair, weight in (ahead, gamma), (pairs[n], -1), (first, 1 - gamma):
                theta[pair] -= rate * weight
        else:
            theta -= rate * (gamma * features[ahead] - features[pairs[n]] + (1 - gamma) * features[first])
        average += 2 * (theta - average) / (t + 2)
    return average
