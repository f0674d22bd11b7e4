"""Judges an answer to a problem with penalties, features or budgets, by certificates.

Our own solution is used only as far as its certificate proves it optimal. Beside it, a certificate then
bounds the error of each part of the solver's answer.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lpmdp.certify.solution import certify_solution
from lpmdp.errors import LpmdpError
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats
from lpmdp.routes.solve import solve
from lpmdp.testing.findings import Finding, NoCertifiedAnswer, Skip, judge_each, likely_cause, require_close
from lpmdp.testing.judges import mistakes
from lpmdp.testing.judges.form import Reading
from lpmdp.testing.tolerance import Tolerance

_REFERENCE_ERROR = 1e-10  # of our own solver, relative to the objective's terms


def objective_allowance(problem: Problem, tolerance: Tolerance) -> float:
    weights = sum(1 / np.min(term.rate) for term in problem.penalties)
    return tolerance.objective + _REFERENCE_ERROR * tolerance.visits * (tolerance.reward + weights)


def distance_allowance(problem: Problem, tolerance: Tolerance) -> float:
    """G(θ) − min G = D(μ*‖μ_θ)/η + H(d*‖π_θ)/α, and Σ(√p − √q)² is at most a relative entropy."""
    rates = sum(np.max(term.rate) for term in problem.penalties)
    return float(rates) * objective_allowance(problem, tolerance)


def distance(expected: Floats, actual: Floats, weights: Floats | float = 1.0) -> float:
    """Σ (√p − √q)² over a table, with a weight for each state. Negative entries count as errors."""
    roots = np.sqrt(expected) - np.sign(actual) * np.sqrt(np.abs(actual))
    return float(np.sum(weights * (roots**2).sum(axis=-1)))


def judge_problem(problem: Problem, answer: Reading, tolerance: Tolerance) -> None:
    if not (names := [name for name in answer if _is_determined(problem, name, answer)]):
        raise Skip(f"this problem does not determine {' or '.join(sorted(answer))} alone")
    best, allowed = _reference(problem, tolerance), objective_allowance(problem, tolerance)

    def judge(name: str) -> None:
        field, actual = name.removesuffix("_up_to_constant"), answer[name]
        guesses = mistakes.solver_mistakes(best, field)
        if name == "objective":
            require_close(name, best.objective, actual, allowed, guesses)
        elif name == "shadow_prices":
            _judge_prices(best, actual, allowed)
        elif name in ("policy", "occupancy") and isinstance(problem, Regularised):
            _judge_distribution(best, name, actual, distance_allowance(problem, tolerance), guesses)
        elif field in ("values", "q_values") and _is_soft_planning(problem):
            _judge_soft_values(best, name, actual, tolerance.value + allowed * tolerance.horizon, guesses)
        else:
            # A certificate first makes a point feasible, which may move it a horizon's worth of its residual.
            repairs = problem.is_linear or name in ("policy", "occupancy")
            _judge_by_certificate(
                best, name, answer, allowed * (10 * tolerance.horizon if repairs else 2), guesses
            )

    judge_each(names, judge)


def _is_determined(problem: Problem, name: str, answer: Reading) -> bool:
    """Under budgets a dual point needs its prices, and with features some quantities are only derived."""
    if name in ("objective", "occupancy", "shadow_prices"):
        return True
    if name == "gain":
        return False
    if name == "policy":
        return problem.features is None or isinstance(problem, Regularised)
    if problem.constraints and "shadow_prices" not in answer:
        return False
    if name == "q_values":
        return problem.q_form or _is_soft_planning(problem)
    return name == "theta" or problem.features is None or not problem.q_form


def _is_soft_planning(problem: Problem) -> bool:
    """With only the policy penalised, V is the fixed point of a soft Bellman operator, at every state."""
    is_tabular = problem.features is None and not problem.constraints
    return (
        is_tabular
        and not problem.mdp.flow.has_gain
        and all(term.acts_on_policy for term in problem.penalties)
    )


def _reference(problem: Problem, tolerance: Tolerance) -> Solution:
    try:
        best = solve(problem)
        error = max(certify_solution(problem, best).errors.values())
    except LpmdpError as cause:
        raise NoCertifiedAnswer(str(cause)) from cause
    if not error <= 10 * objective_allowance(problem, tolerance._replace(relative=0.0, absolute=0.0)):
        raise NoCertifiedAnswer(f"The reference solution is certified only to {float(error):.3g}.")
    return best


def _judge_distribution(
    best: Solution, name: str, actual: Floats, allowed: float, guesses: Iterable[Any]
) -> None:
    expected = getattr(best, name)
    miss = distance(expected, actual, best.mirror.sum(axis=-1) if name == "policy" else 1.0)
    if not miss <= allowed:
        message = f"{name} lies at a squared Hellinger distance of {miss:.3g}; {allowed:.3g} is allowed."
        raise Finding(name, message, expected, actual, likely_cause(expected, actual, guesses), error=miss)


def _judge_soft_values(
    best: Solution, name: str, actual: Floats, allowed: float, guesses: Iterable[Any]
) -> None:
    def comparable(dual: Floats) -> Floats:
        dual = dual[0] if dual.ndim > actual.ndim else dual
        return (
            _nearest_shift(dual, actual)
            if name.endswith("constant")
            else np.where(np.isfinite(dual), dual, 0.0)
        )

    expected = comparable(getattr(best, name.removesuffix("_up_to_constant")))
    require_close(name, expected, actual, allowed, ((cause, comparable(guess)) for cause, guess in guesses))


def _nearest_shift(dual: Floats, actual: Floats) -> Floats:
    """V and Q are free up to a constant: take the one nearest the answer."""
    present = np.isfinite(dual)
    return np.where(present, dual + (actual[present] - dual[present]).mean(), 0.0)


def _judge_by_certificate(
    best: Solution, name: str, answer: Reading, allowed: float, guesses: Iterable[Any]
) -> None:
    """The part is certified together with the other side of our own solution."""
    problem, field, actual = best.problem, name.removesuffix("_up_to_constant"), answer[name]
    expected = getattr(best, field)
    if field in ("policy", "occupancy"):
        dual = "q_values" if problem.q_form else "values"
        ours = {dual: getattr(best, dual)} if best.theta is None else {"theta": best.theta}
        ours["shadow_prices"] = best.shadow_prices
        ours |= {"policy": best.policy} if problem.q_form and problem.features is not None else {}
    else:
        if actual.size < expected.size:
            raise Skip("the values of every step are needed")
        ours = {
            "occupancy": best.occupancy,
            "policy": best.policy,
            "shadow_prices": answer.get("shadow_prices"),
        }
        ours["mirror"] = None if best.log_d is None else best.mirror
        if field != "theta" and not problem.is_linear:
            expected, guesses = (
                _nearest_shift(expected, actual),
                ((cause, _nearest_shift(x, actual)) for cause, x in guesses),
            )
    try:
        error = float(certify_solution(problem, ours | {field: actual}).errors[field])
    except LpmdpError as cause:
        raise NoCertifiedAnswer(str(cause)) from cause
    if not error <= allowed:
        fault = (
            "infeasible or worse than the optimum"
            if field in ("policy", "occupancy")
            else "far from dual optimal"
        )
        message = f"{name} is {fault}: its certified error is {error:.3g}, and {allowed:.3g} is allowed."
        cause_of = likely_cause(expected, actual.reshape(expected.shape), guesses)
        raise Finding(name, message, expected, actual, cause_of, error=error)


def _judge_prices(best: Solution, prices: Floats, allowed: float) -> None:
    """Prices are optimal if the problem that pays them, in place of its budgets, has the same optimum."""
    problem, mdp = best.problem, best.problem.mdp
    costs = sum(price * cost for price, (cost, _) in zip(prices.clip(0), problem.constraints, strict=True))
    costs = costs * mdp.flow.to_state_table(~mdp.flow.terminal)[..., None]
    rewards = mdp.to_arrays()[1] - costs
    if mdp.flow.steps:
        rewards = np.repeat(rewards[..., None], mdp.n_states, -1)
    try:
        priced = solve(problem.replace(mdp=mdp.replace(rewards=rewards), constraints=None))
    except LpmdpError as cause:
        raise NoCertifiedAnswer(str(cause)) from cause
    gap = priced.objective + prices.clip(0) @ problem.budgets - best.objective
    if (error := max(gap, -prices.min())) > 10 * allowed:
        message = f"shadow_prices have a duality gap or a wrong sign: {error:.3g}, past {10 * allowed:.3g}."
        cause_of = likely_cause(best.shadow_prices, prices, [("the sign", -best.shadow_prices)])
        raise Finding("shadow_prices", message, best.shadow_prices, prices, cause_of, error=error)
