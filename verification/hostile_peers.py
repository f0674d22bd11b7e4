"""The hostile study's peers, written as a user would write them: no rescaling and no second try.

Each returns an answer for ``certify_solution``, "infeasible", or None if it reports that it failed.
"""

import contextlib
import io
import warnings
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import optimize, special

from lpmdp.model.problems import QREPS, Problem, Regularised

ITERATIONS = {"Clarabel": 200, "SCS": 2_500, "L-BFGS-B": 200}


def _matrices(problem: Problem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """P, E and the features."""
    mdp = problem.mdp
    P, E = mdp.sparse_transitions.toarray(), np.eye(mdp.n_states)[mdp.pair_state]
    tabular = np.eye(mdp.n_pairs if problem.q_form else mdp.n_states)
    return P, E, tabular if problem.basis is None else problem.basis


def _program(problem: Problem) -> tuple[cp.Problem, cp.Variable]:
    mdp, (P, E, Phi) = problem.mdp, _matrices(problem)
    mu, d = cp.Variable(mdp.n_pairs, nonneg=True), cp.Variable(mdp.n_pairs, nonneg=True)
    inflow, objective = mdp.discount * P.T @ mu + (1 - mdp.discount) * mdp.initial, mdp.rewards @ mu
    constraints = (
        [E.T @ d == inflow, Phi.T @ (d - mu) == 0] if problem.q_form else [Phi.T @ (E.T @ mu - inflow) == 0]
    )
    if problem.basis is None and mdp.discount == 1 and not isinstance(problem, Regularised):
        transient = cp.Variable(mdp.n_pairs, nonneg=True)  # the multichain LP
        constraints.append(E.T @ mu + (E - P).T @ transient == mdp.initial)
    elif problem.basis is not None or mdp.discount == 1:
        constraints.append(cp.sum(mu) == 1)
    if problem.constraints:
        constraints.append(problem.costs @ mu <= problem.budgets)
    if isinstance(problem, Regularised):
        objective -= cp.sum(cp.rel_entr(mu, problem.ref_occupancy.ravel())) / problem.eta
    if isinstance(problem, QREPS):
        objective -= cp.sum(cp.rel_entr(d, (problem.ref_policy.reshape(-1, 1) * E @ E.T) @ d)) / problem.alpha
    return cp.Problem(cp.Maximize(objective), constraints), mu


def by_cvxpy(problem: Problem, solver: str) -> Any:
    program, mu = _program(problem)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        try:
            program.solve(
                solver.upper(), **{"max_iters" if solver == "SCS" else "max_iter": ITERATIONS[solver]}
            )
        except cp.SolverError:
            return None
    if program.status != cp.OPTIMAL:
        return "infeasible" if program.status == cp.INFEASIBLE else None
    # The solver's own value, because CVXPY's is −∞ wherever a mass is a rounding error off the reference.
    return {"objective": program.solution.opt_val, "occupancy": mu.value}


def by_lbfgs(problem: Regularised) -> Any:
    """Minimise the closed-form dual over θ and the prices, with its gradient."""
    mdp, (P, E, Phi), eta = problem.mdp, _matrices(problem), problem.eta
    size, gamma, shape = Phi.shape[1], mdp.discount, mdp.available.shape

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        scores, prices = Phi @ point[:size], point[size:]
        values, q = scores, None if problem.q_form else E @ scores
        if isinstance(problem, QREPS):
            logits = (problem.log_ref_policy + problem.alpha * scores).reshape(shape)
            values, q = np.logaddexp.reduce(logits, axis=1) / problem.alpha, scores
        exponents = problem.log_ref_occupancy + eta * (
            problem.priced_rewards(prices) + gamma * P @ values - q
        )
        mu = special.softmax(exponents)
        inflow = gamma * P.T @ mu + (1 - gamma) * mdp.initial
        excess = (
            special.softmax(logits, axis=1).ravel() * (E @ inflow) - mu
            if problem.q_form
            else inflow - E.T @ mu
        )
        value = (
            np.logaddexp.reduce(exponents) / eta
            + (1 - gamma) * mdp.initial @ values
            + prices @ problem.budgets
        )
        return value, np.append(Phi.T @ excess, problem.budgets - problem.costs @ mu)

    bounds = [(None, None)] * size + [(0, None)] * len(problem.budgets)
    options = {"maxiter": ITERATIONS["L-BFGS-B"], "maxfun": 2 * ITERATIONS["L-BFGS-B"]}
    with np.errstate(all="ignore"):
        found = optimize.minimize(
            loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
    return (
        {"objective": found.fun, "theta": found.x[:size], "shadow_prices": found.x[size:]}
        if found.success
        else None
    )
