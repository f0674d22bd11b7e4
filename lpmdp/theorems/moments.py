"""The spans, variances and sizes that the claims on losses are stated in."""

import numpy as np

from lpmdp.losses import Loss, SquaredLoss
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Regularised
from lpmdp.numerics.arrays import Floats, span

ROUNDING = 1e-12  # what evaluating a loss may lose, as a share of its ``magnitude``


def magnitude(*losses: Loss | SquaredLoss) -> float:
    """The size of the rewards and Q-values that some losses are computed from."""
    return float(max(np.abs(loss.terms.rewards).max() + np.abs(loss.q).max() for loss in losses))


def variance(weights: Floats, values: Floats) -> float:
    return float(weights @ (values - weights @ values) ** 2)


def error_span(loss: Loss) -> float:
    """span(Δ) over the terms that have weight."""
    return span(loss.errors[np.isfinite(loss.terms.log_weights)])


def cubic_term(loss: Loss) -> float:
    """c such that (1/η) log E e^{ηΔ} is within cη² of E Δ + (η/2) Var Δ, for every η.

    The remainder is η²/6 times a third cumulant, and that is at most span³/(6√3) under any distribution.
    """
    return error_span(loss) ** 3 / (36 * 3**0.5)


def small_rates(loss: Loss) -> Floats:
    """Values of η that are small for this loss: η span(Δ) = 1, 0.1, 0.01, 0.001."""
    return 10.0 ** -np.arange(4) / max(error_span(loss), 1e-6 * magnitude(loss) or 1.0)


def _targets(mdp: MDP, values: Floats) -> Floats:
    """r + γV(x'), by transition."""
    return mdp.entries.reward + mdp.discount * values[mdp.successors.states]


def next_step_span(mdp: MDP, values: Floats) -> float:
    """The largest span of r + γV(x') over one pair's successors. It is at most γ span(V) if r ignores x'."""
    targets, starts = _targets(mdp, values), mdp.successors.offsets[:-1]
    return float((np.maximum.reduceat(targets, starts) - np.minimum.reduceat(targets, starts)).max())


def next_step_variance(problem: Regularised, values: Floats) -> float:
    """E_{μ_ref} Var(r + γV(x'))."""
    mdp, pair = problem.mdp, problem.mdp.entry_pair
    targets, p = _targets(mdp, values), mdp.successors.probabilities
    deviations = targets - np.bincount(pair, p * targets)[pair]
    return float(np.exp(problem.log_ref_occupancy)[pair] * p @ deviations**2)
