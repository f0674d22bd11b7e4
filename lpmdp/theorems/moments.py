"""The spans and variances that the claims on losses are stated in."""

import numpy as np

from lpmdp import MDP, QREPS
from lpmdp.losses import Loss
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import span


def error_span(loss: Loss) -> float:
    """span(Δ), over the terms that have weight."""
    return span(loss.errors[np.isfinite(loss.log_mu)])


def cubic_term(loss: Loss) -> float:
    """A number c such that (1/η) log E e^{ηΔ} is within cη² of E Δ + (η/2) Var Δ, for every η.

    The remainder is η²/6 times a third cumulant, and that is at most span³/(6√3) under any distribution.
    """
    return error_span(loss) ** 3 / (36 * 3**0.5)


def small_rates(loss: Loss) -> Floats:
    """Values of η that are small for this loss: η span(Δ) = 1, 0.1, 0.01 and 0.001."""
    return 10.0 ** -np.arange(4) / (error_span(loss) or 1.0)


def targets(mdp: MDP, V: Floats) -> Floats:
    """r + γV(x'), for each transition."""
    return mdp.entries.reward + mdp.discount * V[mdp.entries.next_state]


def target_span(mdp: MDP, V: Floats) -> float:
    """The largest span of r + γV(x') over one pair's successors. It is at most γ span(V) if r ignores x'."""
    y, starts = targets(mdp, V), mdp.successors.offsets[:-1]
    return (np.maximum.reduceat(y, starts) - np.minimum.reduceat(y, starts)).max()


def target_variance(problem: QREPS, V: Floats) -> float:
    """The mean under μ_ref of Var(r + γV(x'))."""
    mdp, pair = problem.mdp, problem.mdp.entry_pair
    y, p = targets(mdp, V), mdp.entries.probability
    deviations = y - np.bincount(pair, p * y)[pair]
    return np.sum(problem.ref_occupancy[mdp.available][pair] * p * deviations**2)
