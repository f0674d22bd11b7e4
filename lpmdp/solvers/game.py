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
from lpmdp.model.samples import checked_draws, draw, generator
from lpmdp.model.terms import Terms
from lpmdp.numerics.arrays import Floats, Ints, dense
from lpmdp.solvers.minimum import Minimum, checked_bound, checked_terms, checked_weights, default_bound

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
    from lpmdp.solvers.game_kernel import Board, play

    uniforms = generator(seed).random((steps, 5))
    starts, used = draw(terms.initial, uniforms[:, 4]), np.isfinite(terms.log_weights)
    moves = terms.successors if sparse.issparse(terms.successors) else sparse.csr_array(terms.successors)
    moves = moves if used.all() else moves[used]
    targets, taken, offsets, log_policy = moves.indices, terms.taken[used], terms.offsets, terms.log_policy
    owners = offsets.searchsorted(taken, side="right") - 1
    columns, scales, watched, scored = np.zeros((0, 0)), np.ones(len(theta)), len(offsets) - 1, 0
    if terms.features is not None:
        # Only the choices that a round reads are kept: the successors', the taken ones, then the starts'.
        successors, targets = _distinct(targets, len(terms.initial))
        openings, starts = _distinct(starts, len(terms.initial))
        choices, taken = _distinct(taken, len(log_policy))
        firsts = np.concatenate([offsets[successors], choices, offsets[openings]])
        counts = np.concatenate([offsets[successors + 1], choices + 1, offsets[openings + 1]]) - firsts
        offsets, watched = np.append(0, counts.cumsum()), len(successors)
        rows = np.repeat(firsts - offsets[:-1], counts) + np.arange(offsets[-1])
        if len(rows) * len(theta) > _MAX_CELLS:
            raise TooLarge(f"The game holds its features in full, up to {_MAX_CELLS:,} numbers. Use Newton.")
        taken, starts = taken + offsets[watched], starts + watched + len(choices)
        columns, log_policy = np.ascontiguousarray(dense(terms.features[rows]).T), log_policy[rows]
        scales, scored = np.abs(columns).max(axis=1).clip(1e-150), int(offsets[watched + len(choices)])
    if rate is None:
        rates, squares = _reach(terms, columns, scales) / scales, scales**2
    else:
        rates, squares = np.full(len(theta), rate), np.ones(len(theta))
    board = Board(
        terms.log_weights[used],
        terms.rewards[used],
        moves.indptr.astype(np.uint32),
        targets.astype(np.uint32),
        moves.data.copy(),
        taken.astype(np.uint32),
        owners.astype(np.uint32),
        columns,
        offsets.astype(np.uint32),
        log_policy.copy(),
        watched,
        scored,
        float(terms.discount),
        float(terms.eta),
        float(terms.alpha),
    )
    return play(board, theta.copy(), starts, uniforms, share, rates, squares, rate is None, float(bound))


def _reach(terms: Terms, columns: Floats, scales: Floats) -> float:
    """How far a first step may move Q: shares of what shifts a mass by e, and of the rewards' span."""
    rate = terms.eta + terms.alpha * (len(terms.log_policy) > len(terms.initial))
    reach = 0.2 / rate + 0.3 * np.ptp(terms.rewards)
    if terms.features is not None:
        reach /= np.sqrt(((columns / scales[:, None]) ** 2).sum() / columns.shape[1]) or 1.0
    return reach


def _distinct(indices: Ints, size: int) -> tuple[Ints, Ints]:
    """The indices that occur, and each one's place among them."""
    present = np.zeros(size, bool)
    present[indices] = True
    return present.nonzero()[0], present.cumsum()[indices] - 1
