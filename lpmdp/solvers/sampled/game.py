"""The talk's two-player game, min over θ and max over distributions z of

    Σ z_n (Δ̂_n − log(z_n/w_n)/η) + (1−γ)⟨ν₀, V_θ⟩,    where w_n = 1/N for N distinct samples.

The learner draws n ~ z, x̄ ~ ν₀ and a', ā ~ π_θ, and descends along γφ(x'_n, a') − φ(x_n, a_n) + (1−γ)φ(x̄, ā).
The sampler multiplies z_n by exp(step · (Δ̂_n − log(z_n/w_n)/η)). With step = η that is its best response.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.errors import InvalidProblem, TooLarge
from lpmdp.model.checks import checked_rate
from lpmdp.model.loss_terms import Terms
from lpmdp.model.samples import checked_draws, draw, generator
from lpmdp.numerics.arrays import Floats, dense
from lpmdp.numerics.lazy import loaded
from lpmdp.solvers.sampled.minimum import (
    Minimum,
    checked_bound,
    checked_terms,
    checked_weights,
    default_bound,
)

SAMPLERS = ("exponentiated-gradient", "best-response")
_MAX_CELLS = 200_000_000


def play_game(
    terms: Terms,
    steps: int = 300,
    sampler: str = "exponentiated-gradient",
    *,
    learner_step: float | None = None,
    sampler_step: float | None = None,
    bound: float | None = None,
    seed: Any = 0,
) -> Minimum:
    """Play from θ = 0 within max |θ| ≤ bound. The result is the average of θ_t, weighted by t.

    Unless given, the learner's step is AdaGrad's, scaled to the loss, and the sampler's is η/2.
    """
    terms = checked_terms(terms)
    if not isinstance(sampler, str) or sampler not in SAMPLERS:
        raise InvalidProblem(f"sampler is {sampler!r}. Choose from {', '.join(map(repr, SAMPLERS))}.")
    share = 1.0 if sampler == "best-response" else 0.5
    if sampler_step is not None:
        share = checked_rate(sampler_step, "sampler_step") / terms.eta
        if share > 1 or sampler == "best-response":
            raise InvalidProblem(
                f"sampler_step must be at most eta = {terms.eta:g}, which is the best response."
            )
    rate = None if learner_step is None else checked_rate(learner_step, "learner_step")
    steps, bound = checked_draws(steps, "steps"), checked_bound(bound) or default_bound(terms)
    theta = _play(terms, np.zeros(terms.size), steps, share, rate, bound, seed)[0]
    return Minimum(terms, theta, bound, f"{sampler} game", steps)


def learner_direction(terms: Terms, theta: ArrayLike, draws: int = 1, *, seed: Any = 0) -> Floats:
    """The mean of some independent directions that the learner draws at θ, against the best response."""
    terms, draws = checked_terms(terms), checked_draws(draws, "draws")
    return _play(terms, checked_weights(terms, theta, "theta"), draws, 1.0, 0.0, np.inf, seed)[1] / draws


def _play(
    terms: Terms, theta: Floats, steps: int, share: float, rate: float | None, bound: float, seed: Any
) -> tuple[Floats, Floats]:
    kernels, layout = loaded("lpmdp.solvers.sampled.game_kernel"), loaded("lpmdp.solvers.sampled.game_layout")
    uniforms, used = generator(seed).random((steps, 5)), np.isfinite(terms.log_weights)
    moves = terms.successors if sparse.issparse(terms.successors) else sparse.csr_array(terms.successors)
    moves, Phi, log_policy = moves if used.all() else moves[used], terms.features, terms.log_policy.copy()
    indices = terms.offsets, moves.indices, terms.taken[used], draw(terms.initial, uniforms[:, 4])
    offsets, targets, taken, starts = (part.astype(np.uint32) for part in indices)
    if Phi is None:
        columns, watched, scored = np.zeros((0, 0)), len(offsets) - 1, 0
        owners = (offsets.searchsorted(taken, side="right") - 1).astype(np.uint32)
    else:
        rows, offsets, watched, scored = layout.renumber(offsets, targets, taken, starts)
        if len(rows) * len(theta) > _MAX_CELLS:
            raise TooLarge(f"The game holds its features in full, up to {_MAX_CELLS:,} numbers. Use Newton.")
        owners, log_policy = taken[:0], log_policy.take(rows)
        if not isinstance(Phi, np.ndarray):
            Phi, rows = dense(Phi[rows]), np.arange(len(rows), dtype=np.int32)
        columns = layout.columns_of(np.ascontiguousarray(Phi, float), rows)
    if rate is None:
        scales = np.ones(len(theta)) if Phi is None else np.abs(columns).max(axis=1).clip(1e-150)
        rates, squares = _reach(terms, columns, scales, len(log_policy)) / scales, scales**2
    else:
        rates, squares = np.full(len(theta), rate), np.ones(len(theta))
    board = kernels.Board(
        terms.log_weights[used],
        terms.rewards[used],
        moves.indptr.astype(np.uint32),
        targets,
        moves.data.copy(),
        taken,
        owners,
        columns,
        offsets,
        log_policy,
        watched,
        scored,
        float(terms.discount),
        float(terms.eta),
        float(terms.alpha),
    )
    return kernels.play(
        board, theta.copy(), starts, uniforms, share, rates, squares, rate is None, float(bound)
    )


def _reach(terms: Terms, columns: Floats, scales: Floats, choices: int) -> float:
    """How far a first step may move Q: shares of what shifts a mass by e, and of the rewards' span."""
    rate = terms.eta + terms.alpha * (len(terms.log_policy) > len(terms.initial))
    reach = 0.2 / rate + 0.3 * np.ptp(terms.rewards)
    if terms.features is not None:
        reach /= np.sqrt(((columns / scales[:, None]) ** 2).sum() / choices) or 1.0
    return reach
