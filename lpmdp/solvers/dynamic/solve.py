"""Runs a method of dynamic programming, and makes a solution of its result."""

import numpy as np

from lpmdp.errors import InvalidProblem, NotConverged
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, Problem
from lpmdp.model.solution import Bounder, Solution
from lpmdp.numerics.lazy import loaded
from lpmdp.solvers.dynamic.policy_iteration import policy_iteration
from lpmdp.solvers.dynamic.result import TOLERANCE, Result
from lpmdp.solvers.dynamic.value_iteration import value_iteration

METHODS = ("auto", "value-iteration", "policy-iteration")


def solve_dynamic(
    problem: Problem,
    method: str = "auto",
    tolerance: float | None = None,
    bounder: Bounder = Solution.bounder,
) -> Solution:
    """V* at every state, and a deterministic optimal policy.

    ``tolerance`` is the error allowed in V, as a share of max |V*|. By default small models are solved to
    rounding error and the others to 1e-11. Policy iteration, and so average reward, is always exact.
    """
    if not isinstance(problem, (LP, QLP)) or problem.basis is not None or problem.constraints:
        raise InvalidProblem(
            f"Dynamic programming solves LP and QLP without features or constraints, not {problem!r}. "
            "Use the default method."
        )
    if method not in METHODS:
        raise InvalidProblem(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    mdp = problem.mdp
    name, values, choice, iterations, error, converged, gains = _run(mdp, method, tolerance)
    if not converged and not (error < np.inf and np.isfinite(values).all()):
        raise NotConverged("The values are too large for floats. Scale the rewards down.")
    log_policy = np.empty(mdp.n_pairs)
    log_policy.fill(-np.inf)
    log_policy.put(choice, 0.0)
    objective = (1 - mdp.discount) * mdp.initial.dot(values) if gains is None else mdp.initial.dot(gains)
    solution = Solution(
        problem,
        name,
        float(objective),
        values,
        log_policy,
        gains=gains,
        iterations=iterations,
        residual=float(error),
        bounder=bounder,
    )
    if not converged:
        plain = method != "auto" and gains is None
        cure = "Use the default method." if plain else "Try lpmdp.certify_policy, which is exact."
        message = f"After {iterations:,} steps of {name}, the error is up to {error:.3g}. {cure}"
        raise NotConverged(message, solution)
    return solution


def _automatic(mdp: MDP, tolerance: float | None) -> Result:
    return loaded("lpmdp.solvers.dynamic.automatic").solve_automatically(mdp, tolerance)


def _run(mdp: MDP, method: str, tolerance: float | None) -> Result:
    if mdp.criterion == "discounted":
        if method == "auto":
            return _automatic(mdp, tolerance)
        return (
            policy_iteration(mdp)
            if method == "policy-iteration"
            else value_iteration(mdp, tolerance or TOLERANCE)
        )
    if method == "value-iteration":
        raise InvalidProblem("Value iteration needs a discount. Under average reward, use policy iteration.")
    from lpmdp.solvers.dynamic.multichain import multichain_iteration

    # A poor policy can take ages to leave a state, and its bias is then past the reach of floats.
    return multichain_iteration(mdp, _automatic(mdp.replace(discount=1 - 1e-6), 1e-8).choice)
