"""Judges the solution of an MDP, or the evaluation of a policy, against the answer in rational arithmetic.

Any of several optima passes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lpmdp.certify.policy import certify_policy, exact_evaluation, exact_optimum
from lpmdp.certify.rational.optimum import ExactEvaluation
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import pair_policy
from lpmdp.numerics.arrays import Floats, span
from lpmdp.testing.findings import NO_FACTOR, Finding, judge_each, require_close
from lpmdp.testing.judges.form import Reading
from lpmdp.testing.tolerance import Tolerance


def judge_optimality(mdp: MDP, answer: Reading, tolerance: Tolerance) -> None:
    best = exact_optimum(mdp)

    def judge(name: str) -> None:
        if name == "policy":
            # Stopping rules that put the values within ε put their greedy policy within 2ε.
            _judge_policy(mdp, best.policy, answer[name], 2 * tolerance.value)
        elif name == "occupancy":
            _judge_occupancy(best, answer[name], tolerance)
        else:
            _judge_value(best, None, name, answer[name], tolerance)

    judge_each(answer, judge)


def judge_evaluation(mdp: MDP, policy: Floats, answer: Reading, tolerance: Tolerance) -> None:
    exact = exact_evaluation(mdp, policy)

    def judge(name: str) -> None:
        if name != "occupancy":
            return _judge_value(exact, pair_policy(mdp, policy), name, answer[name], tolerance)
        visits, going = exact.occupancy.astype(float), mdp.flow.to_state_table(~mdp.flow.terminal)
        expected = np.where(np.isfinite(visits) & going[..., None], visits, 0.0)
        guesses = [(NO_FACTOR, expected * tolerance.horizon)] * mdp.flow.is_distribution
        return require_close(name, expected, answer[name], 2 * tolerance.mass, guesses)

    judge_each(answer, judge)


def _judge_value(
    exact: ExactEvaluation, pi: Floats | None, name: str, actual: Floats, tolerance: Tolerance
) -> None:
    """The objective, the gain, V or Q, of the policy ``pi`` or else of an optimal one."""
    mdp, flow = exact.mdp, exact.mdp.flow
    if name in ("objective", "gain"):
        expected = exact.gains.astype(float) if actual.ndim else float(exact.objective)
        guesses = [(NO_FACTOR, expected * tolerance.horizon)] * flow.is_distribution
        return require_close(name, expected, actual, tolerance.objective, guesses)
    if flow.has_gain:
        return _judge_bias(exact, pi, name, actual, tolerance)
    if name == "q_values":
        nonterminal = flow.to_table(~flow.terminal[flow.pair_state], False)
        expected = np.where(nonterminal, exact.q_values, 0).astype(float)
    else:
        expected = exact.values.astype(float)
        expected = expected[0] if expected.ndim > actual.ndim else expected
    if name == "values_up_to_constant" and np.isfinite(expected).all():
        expected = expected + midrange(actual - expected)
    return require_close(name, expected, actual, tolerance.value, _value_mistakes(mdp, expected, actual))


def midrange(vector: Floats) -> float:
    return float(vector.max() + vector.min()) / 2


def _value_mistakes(mdp: MDP, expected: Floats, actual: Floats) -> Iterator[tuple[str, Any]]:
    """The slowest part of an iteration's error is a constant too, so a constant alone shows no intent."""
    if span(expected) == 0 or not 0 < mdp.discount < 1 or mdp.flow.steps:
        return
    immediate = np.maximum.reduceat(mdp.rewards, mdp.pair_offsets[:-1])
    one_sweep = actual.ndim == 1 and np.allclose(actual, immediate, 1e-3, 0)
    if not one_sweep:
        yield "a factor 1−γ, which values do not carry", expected * (1 - mdp.discount)
    anchors = actual.flat[0], actual.flat[-1], actual.min(), actual.max(), actual.mean()
    is_normalised = not one_sweep and np.abs(anchors).min() < 1e-12 * span(actual)
    shifted = expected + midrange(actual - expected)
    if is_normalised:
        yield (
            'off by a constant that makes one value 0; if that is meant, declare "values_up_to_constant"',
            shifted,
        )
    yield "an iteration that stopped too soon, since every state has nearly the same error", shifted


def _judge_policy(mdp: MDP, optimal: Any, policy: Floats, allowed: float) -> None:
    certificate = certify_policy(mdp, policy)
    if certificate.witness is not None and certificate.loss > allowed:
        (state, action), loss = certificate.witness, float(certificate.loss)
        step = "" if certificate.step is None else f" at step {certificate.step}"
        raise Finding(
            "policy",
            f"The policy loses {loss:.3g} in state {state}{step}, where action {action} is better; "
            f"{allowed:.3g} is allowed.",
            optimal,
            policy.argmax(axis=-1) if (policy.max(axis=-1) == 1).all() else policy,
            error=loss,
        )


def _judge_bias(
    exact: ExactEvaluation, pi: Floats | None, name: str, actual: Floats, tolerance: Tolerance
) -> None:
    """A bias is not unique, so it is judged by its equation g + h = r + Ph, under ``pi`` or the best action.

    The optimality equation has that form only where one gain g serves every state.
    """
    mdp, starts = exact.mdp, exact.mdp.pair_offsets[:-1]
    if pi is None and len(set(exact.gains)) > 1:
        return

    def by_state(by_pair: Floats) -> Floats:
        return np.maximum.reduceat(by_pair, starts) if pi is None else np.add.reduceat(pi * by_pair, starts)

    pairs = mdp.to_pairs(actual) if name == "q_values" else None
    bias = actual if pairs is None else by_state(pairs)
    delta = mdp.flow.bellman_error(bias) - mdp.transitions @ exact.gains.astype(float)
    residual = np.abs(by_state(delta) if pairs is None else delta + bias[mdp.pair_state] - pairs).max()
    expected = exact.values.astype(float)
    allowed = 2 * (tolerance.value + tolerance.relative * span(expected))
    if residual > allowed:
        equation = "optimality" if pi is None else "Poisson"
        message = f"{name} misses the {equation} equation by {residual:.3g}; {allowed:.3g} is allowed."
        raise Finding(name, message, expected if pairs is None else None, actual, error=residual)


def _judge_occupancy(best: ExactEvaluation, table: Floats, tolerance: Tolerance) -> None:
    """Feasible and of optimal return, since tied optima have different occupancies."""
    flow, objective = best.mdp.flow, float(best.objective)
    if objective == -np.inf:
        return
    mu = flow.to_pairs(table)
    surplus = flow.outflow(mu) - flow.inflow(mu)
    misses = {
        "has negative or unavailable mass of": np.abs(table - flow.to_table(mu.clip(0))).max(),
        "misses its total mass by": np.abs(flow.totals @ mu - flow.masses).max(initial=0),
        "misses the flow constraint by": np.where(flow.may_stop, surplus, np.abs(surplus)).max(),
    }
    limits = dict.fromkeys(misses, 2 * tolerance.mass)
    misses["misses the optimal return by"] = abs(mu @ flow.rewards - objective)
    limits["misses the optimal return by"] = 2 * tolerance.objective
    for what, miss in misses.items():
        if miss > limits[what]:
            unscaled = (
                flow.is_distribution and tolerance.horizon > 1 and np.isclose(mu.sum(), tolerance.horizon)
            )
            message = f"The occupancy {what} {miss:.3g}; {limits[what]:.3g} is allowed."
            expected = best.occupancy.astype(float)
            raise Finding("occupancy", message, expected, table, NO_FACTOR if unscaled else None, error=miss)
