"""Judges an answer to an MDP against its optimum in rational arithmetic. Any of several optima passes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lpmdp.certify.policy import Optimum, certify_policy, exact_optimum
from lpmdp.model.flow import bellman_error, inflow, outflow
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, span
from lpmdp.testing.contract import horizon
from lpmdp.testing.findings import NO_FACTOR, Finding, Reading, require_close


def judge_optimality(mdp: MDP, answer: Reading, relative: float) -> None:
    best, per_step = exact_optimum(mdp), relative * mdp.reward_scale
    allowed, average = per_step * horizon(mdp), mdp.criterion == "average"
    if "policy" in answer:
        # Stopping rules that put the values within ε put their greedy policy within 2ε.
        _judge_policy(best, answer["policy"], 2 * allowed)
    if "gain" in answer:
        gain = answer["gain"]
        require_close("gain", best.gains.astype(float) if gain.ndim else float(best.objective), gain, allowed)
    for name in sorted(answer.keys() & {"values", "values_up_to_constant", "q_values"}):
        actual = answer[name]
        if average:
            _judge_bias(best, name, actual, relative)
            continue
        exact = np.where(mdp.available, best.q_values, 0) if name == "q_values" else best.values
        expected = exact.astype(float)
        if name == "values_up_to_constant":
            expected = expected + _middle(actual - expected)
        require_close(name, expected, actual, allowed, _slips(mdp, expected, actual))
    if "objective" in answer:
        objective, actual = float(best.objective), answer["objective"]
        require_close("objective", objective, actual, per_step, _slips(mdp, objective, actual))
    if "occupancy" in answer:
        _judge_occupancy(best, answer["occupancy"], relative)


def _middle(vector: Floats) -> float:
    return float(vector.max() + vector.min()) / 2


def _slips(mdp: MDP, expected: Any, actual: Floats) -> Iterator[tuple[str, Any]]:
    if actual.ndim == 0:
        yield NO_FACTOR, expected * horizon(mdp)
    elif actual.size > 1 and span(expected) > 0:
        immediate = np.maximum.reduceat(mdp.rewards, mdp.pair_offsets[:-1])
        if actual.ndim == 2 or not np.allclose(actual, immediate, 1e-3, 0):  # one sweep can look the same
            yield "a factor 1−γ, which values do not carry", expected / horizon(mdp)
        if mdp.discount > 0:
            shift = _middle(actual - expected)
            yield 'off by a constant; if that is meant, declare "values_up_to_constant"', expected + shift


def _judge_policy(best: Optimum, policy: Floats, allowed: float) -> None:
    if all(a in best.optimal_actions[x] for x, a in np.argwhere(policy).tolist()):
        return
    certificate = certify_policy(best.mdp, policy)
    if certificate.witness is not None and certificate.loss > allowed:
        state, action = certificate.witness
        raise Finding(
            "policy",
            f"The policy loses {float(certificate.loss):.3g} in state {state}, where action {action} is "
            f"better; {allowed:.3g} is allowed.",
            best.policy,
            policy.argmax(axis=1) if (policy.max(axis=1) == 1).all() else policy,
        )


def _judge_bias(best: Optimum, name: str, actual: Floats, relative: float) -> None:
    """A bias is not unique, so it is judged by g + h = max(r + Ph), where one gain g serves every state."""
    mdp = best.mdp
    if len(set(best.gains)) > 1:
        return
    pairs = mdp.to_pairs(actual) if name == "q_values" else None
    bias = actual if pairs is None else np.maximum.reduceat(pairs, mdp.pair_offsets[:-1])
    delta = bellman_error(mdp, bias) - float(best.gains[0])
    if pairs is None:
        residual = np.abs(np.maximum.reduceat(delta, mdp.pair_offsets[:-1])).max()
    else:
        residual = np.abs(delta + bias[mdp.pair_state] - pairs).max()
    allowed = 2 * relative * (mdp.reward_scale + span(best.values.astype(float)))
    if residual > allowed:
        message = f"{name} misses the optimality equation by {residual:.3g}; {allowed:.3g} is allowed."
        raise Finding(name, message, best.values.astype(float) if pairs is None else None, actual)


def _judge_occupancy(best: Optimum, table: Floats, relative: float) -> None:
    """Feasible and of optimal return, since tied optima have different occupancies."""
    mdp = best.mdp
    mu = mdp.to_pairs(table)
    misses = {
        "has negative or unavailable mass of": np.abs(table - mdp.to_table(mu.clip(0))).max(),
        "misses a total of 1 by": abs(mu.sum() - 1),
        "misses the flow constraint by": np.abs(outflow(mdp, mu) - inflow(mdp, mu)).max(),
        "misses the optimal return, relative to max |r|, by": (
            abs(mu @ mdp.rewards - float(best.objective)) / mdp.reward_scale
        ),
    }
    for what, miss in misses.items():
        if miss > 2 * relative:
            unscaled = horizon(mdp) > 1 and np.isclose(mu.sum(), horizon(mdp))
            raise Finding(
                "occupancy",
                f"The occupancy {what} {miss:.3g}; {2 * relative:.3g} is allowed.",
                best.occupancy.astype(float),
                table,
                NO_FACTOR if unscaled else None,
            )
