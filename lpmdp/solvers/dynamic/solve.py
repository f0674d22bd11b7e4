"""Runs a method of dynamic programming, and makes a solution of its result."""

import numpy as np

from lpmdp.errors import InvalidProblem, NotConverged
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, Problem
from lpmdp.model.solution import Solution
from lpmdp.solvers.dynamic.multichain import multichain_iteration
from lpmdp.solvers.dynamic.policy_iteration import policy_iteration
from lpmdp.solvers.dynamic.result import Result
from lpmdp.solvers.dynamic.value_iteration import value_iteration

METHODS = ("auto", "value-iteration", "policy-iteration")
TOLERANCE = 1e-11


def solve_dynamic(problem: Problem, method: str = "auto", tolerance: float | None = None) -> Solution:
    """V* at every state, and a deterministic optimal policy. ``tolerance`` is a share of max |V*|."""
    if not isinstance(problem, LP | QLP) or problem.basis is not None or problem.constraints:
        raise InvalidProblem(
            f"Dynamic programming solves LP and QLP without features or constraints, not {problem!r}. "
            "Use the default method."
        )
    if method not in METHODS:
        raise InvalidProblem(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    mdp = problem.mdp
    result = _run(mdp, method, TOLERANCE if tolerance is None else tolerance)
    log_policy = np.full(mdp.n_pairs, -np.inf)
    log_policy[result.choice] = 0.0
    objective = mdp.initial @ ((1 - mdp.discount) * result.values if result.gains is None else result.gains)
    solution = Solution(
        problem,
        result.method,
        float(objective),
        result.values,
        log_policy,
        gains=result.gains,
        iterations=result.iterations,
        residual=float(result.error),
    )
    if not result.converged:
        raise NotConverged(f"{result.method.capitalize()} stopped with an error of {result.error:.3g}.", solution)
    return solution


def _run(mdp: MDP, method: str, tolerance: float) -> Result:
    if mdp.criterion == "average":
        if method == "value-iteration":
            raise InvalidProblem("Value iteration needs a discount. Under average reward, use policy iteration.")
        return multichain_iteration(mdp, policy_iteration(mdp.replace(discount=1 - 1e-6)).choice)
    return value_iteration(mdp, tolerance) if method == "value-iteration" else policy_iteration(mdp)
