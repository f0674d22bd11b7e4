"""Sampled losses from plain feature arrays, for states that cannot be listed."""

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.losses.sampled import equal_shares
from lpmdp.model import checks
from lpmdp.model.loss_terms import Terms
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import log, segment_log_sum, spread


def array_terms(
    features: ArrayLike,
    rewards: ArrayLike,
    next_features: ArrayLike,
    start_features: ArrayLike | None = None,
    *,
    discount: float | None = None,
    criterion: str = "discounted",
    eta: float = 1.0,
    alpha: float = 1.0,
    next_logits: ArrayLike | None = None,
    start_logits: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Terms:
    """The empirical loss of N transitions, or the simulator loss if each has j next states.

    Args:
        features: φ(x, a) of each sample, [N, m]; for REPS, ψ(x).
        rewards: [N].
        next_features: φ(x', ·), [N, A, m] or [N, j, A, m]; for REPS, ψ(x'), [N, m] or [N, j, 1, m].
        start_features: the same for M draws from ν₀, [M, A, m] or [M, m]. Average reward needs none.
        next_logits, start_logits: log π_ref at those states, up to a constant in each state, with −∞ for
            an action that is not available. They lack the last axis. The default is uniform.
        weights: of the samples, [N]; equal by default.
    """
    gamma = checks.checked_discount(discount, criterion)
    taken = _numbers(features, "features")
    if taken.ndim != 2:
        raise InvalidProblem(f"features has shape {taken.shape}. It must be [N, m].")
    N, m = taken.shape
    # Each sampled pair is listed as a state of one choice that nothing enters, so only its Q counts.
    groups = [(taken[:, None], np.zeros((N, 1))), _choices(next_features, next_logits, "next", m, N)]
    if start_features is not None:
        groups.append(_choices(start_features, start_logits, "start", m, None))
    elif gamma < 1:
        raise InvalidProblem("A discounted loss needs start_features: the features of some start states.")
    counts = np.concatenate([np.full(len(logits), logits.shape[1]) for _, logits in groups])
    offsets, logits = np.append(0, counts.cumsum()), np.concatenate([logits.ravel() for _, logits in groups])
    following = N + np.arange(len(groups[1][1])).reshape(N, -1)
    initial = np.arange(len(counts)) >= len(counts) - len(groups[-1][1])
    masses = np.ones(N) if weights is None else _numbers(weights, "weights", (N,))
    if masses.min() < 0 or not masses.any():
        raise InvalidProblem("weights cannot be negative, and some must be positive.")
    return Terms(
        log_weights=log(masses / masses.sum()),
        rewards=_numbers(rewards, "rewards", (N,)).copy(),
        successors=equal_shares(following, len(counts)),
        taken=np.arange(N),
        features=np.concatenate([phi.reshape(-1, m) for phi, _ in groups]),
        offsets=offsets,
        log_policy=logits - spread(segment_log_sum(logits, offsets), offsets),
        initial=initial / initial.sum(),
        discount=gamma,
        eta=checks.checked_rate(eta, "eta"),
        alpha=checks.checked_rate(alpha, "alpha"),
    )


def _numbers(given: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Floats:
    numbers = checks.as_numbers(given, name, InvalidProblem)[0]
    if not numbers.size or shape not in (None, numbers.shape):
        raise InvalidProblem(f"{name} has shape {numbers.shape}. It must be {shape or 'non-empty'}.")
    checks.check_finite(numbers, lambda i: f"Entry {i} of {name}", InvalidProblem)
    return numbers


def _choices(
    features: ArrayLike, logits: ArrayLike | None, kind: str, m: int, rows: int | None
) -> tuple[Floats, Floats]:
    """Features [states, A, m] and logits [states, A]."""
    phi = _numbers(features, f"{kind}_features")
    if not 2 <= phi.ndim <= 4 or phi.shape[-1] != m or rows not in (None, len(phi)):
        raise InvalidProblem(
            f"{kind}_features has shape {phi.shape}. Give [{rows or 'M'}, A, {m}], for REPS without A."
        )
    scores: Floats = np.zeros(phi.shape[:-1])
    if logits is not None:
        scores = checks.as_numbers(logits, f"{kind}_logits", InvalidProblem)[0]
    if scores.shape != phi.shape[:-1]:
        raise InvalidProblem(f"{kind}_logits has shape {scores.shape}. It must be {phi.shape[:-1]}.")
    actions = 1 if phi.ndim == 2 else phi.shape[-2]
    scores = scores.reshape(-1, actions)
    checks.check_finite(
        scores.max(axis=1), lambda x: f"The largest of {kind}_logits in row {x}", InvalidProblem
    )
    return phi.reshape(-1, actions, m), scores
