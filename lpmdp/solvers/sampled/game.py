"""The talk's two-player game, min over θ and max over distributions z of

    Σ z_n (Δ̂_n − log(z_n/w_n)/η) + (1−γ)⟨ν₀, V_θ⟩,    where w_n = 1/N for N distinct samples.

The learner draws n ~ z, x̄ ~ ν₀ and a', ā ~ π_θ, and descends along γφ(x'_n, a') − φ(x_n, a_n) + (1−γ)φ(x̄, ā).
The sampler multiplies z_n by exp(step · (Δ̂_n − log(z_n/w_n)/η)). With step = η that is its best response.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.errors import InvalidProblem, NotConverged, TooLarge
from lpmdp.losses.logistic import Loss
from lpmdp.model.checks import check_choice, checked_rate
from lpmdp.model.loss_terms import Terms
from lpmdp.model.samples import checked_draws, draw, generator
from lpmdp.numerics.arrays import Floats, Ints, dense
from lpmdp.solvers import thresholds
from lpmdp.solvers.sampled.barrier import newton
from lpmdp.solvers.sampled.game_kernel import Board, play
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
    warm_start: bool | None = None,
    seed: Any = 0,
) -> Minimum:
    """Play within max |θ| ≤ bound. The result is the average of θ_t, weighted by t.

    Unless given, the learner's step is AdaGrad's, scaled to the loss, and the sampler's is η/2. Play starts
    from θ = 0, or with a ``warm_start`` from Newton's minimum. That is the default with features and no
    ``learner_step``, since single samples cannot find the weights of ill-conditioned features in time.
    """
    terms = checked_terms(terms)
    check_choice(sampler, "sampler", SAMPLERS)
    share = 1.0 if sampler == "best-response" else 0.5
    if sampler_step is not None:
        share = checked_rate(sampler_step, "sampler_step") / terms.eta
        if share > 1 or sampler == "best-response":
            raise InvalidProblem(
                f"sampler_step must be at most eta = {terms.eta:g}, which is the best response."
            )
    rate = None if learner_step is None else checked_rate(learner_step, "learner_step")
    steps, bound = checked_draws(steps, "steps"), checked_bound(bound) or default_bound(terms)
    # How far a first step may move Q: shares of what shifts a mass by a factor e, and of the rewards' span.
    reach = 0.2 / (terms.eta + terms.alpha * terms.has_choices)
    if warm_start is None:
        affordable = len(terms.log_policy) * terms.size**2 <= thresholds.WARM_START_WORK
        warm_start = terms.features is not None and rate is None and affordable
    if warm_start:
        start = _newtons_minimum(terms, bound)
        theta, log_z, reach = start.theta, start.log_mu, reach / 100
    else:
        theta, log_z, reach = np.zeros(terms.size), terms.log_weights, reach + 0.3 * np.ptp(terms.rewards)
    theta = _play(terms, theta, log_z, steps, share, rate, reach, bound, seed)[0]
    return Minimum(terms, theta, bound, f"{sampler} game" + " from a warm start" * warm_start, steps)


def learner_direction(terms: Terms, theta: ArrayLike, draws: int = 1, *, seed: Any = 0) -> Floats:
    """The mean of some independent directions that the learner draws at θ, against the best response."""
    terms, draws = checked_terms(terms), checked_draws(draws, "draws")
    theta = checked_weights(terms, theta, "theta")
    return _play(terms, theta, terms.log_weights, draws, 1.0, 0.0, 0.0, np.inf, seed)[1] / draws


def _newtons_minimum(terms: Terms, bound: float) -> Loss:
    try:
        return newton(terms, bound).loss
    except NotConverged as error:  # the last point is still a good start
        return error.partial.loss


def _play(
    terms: Terms,
    theta: Floats,
    log_z: Floats,
    steps: int,
    share: float,
    rate: float | None,
    reach: float,
    bound: float,
    seed: Any,
) -> tuple[Floats, Floats]:
    """The averaged θ, and the sum of the learner's directions. Without a ``rate`` the steps are AdaGrad's."""
    used, uniforms = np.isfinite(terms.log_weights), generator(seed).random((steps, 5))
    board, starts = _board(terms.restricted(used), draw(terms.initial, uniforms[:, 4]))
    rates, squares = (
        _adagrad(board, len(theta), reach) if rate is None else (np.full(len(theta), rate), np.zeros(0))
    )
    return play(board, theta.copy(), log_z[used], starts, uniforms, share, rates, squares, float(bound))


def _board(terms: Terms, starts: Ints) -> tuple[Board, Ints]:
    """The terms as the kernel reads them, and the start states in the same numbering."""
    moves = terms.successors if sparse.issparse(terms.successors) else sparse.csr_array(terms.successors)
    offsets, log_policy, targets, taken = terms.offsets, terms.log_policy, moves.indices, terms.taken
    owners, columns, watched = terms.owners[taken], np.zeros((0, 0)), len(terms.initial)
    if terms.features is not None:  # Q is rescored in each round, so only the states that matter are listed
        in_terms, opening = np.zeros((2, watched), bool)
        in_terms[targets] = in_terms[owners] = opening[starts] = True
        states = np.concatenate([in_terms.nonzero()[0], (opening & ~in_terms).nonzero()[0]])
        number, counts = np.zeros(watched, int), offsets[states + 1] - offsets[states]
        number[states] = np.arange(len(states))
        watched, offsets = int(in_terms.sum()), np.append(0, counts.cumsum())
        shifts = terms.offsets[states] - offsets[:-1]  # from a choice's new number to its old one
        rows = np.arange(offsets[-1]) + shifts.repeat(counts)
        if len(rows) * terms.size > _MAX_CELLS:
            raise TooLarge(f"The game holds its features in full, up to {_MAX_CELLS:,} numbers. Use Newton.")
        columns, log_policy = np.array(dense(terms.features[rows]).T, float, order="C"), log_policy[rows]
        targets, owners, starts = number[targets], number[owners], number[starts]
        taken = taken - shifts[owners]
    board = Board(
        entries=moves.indptr.astype(np.uint32),
        targets=targets.astype(np.uint32),
        taken=taken.astype(np.uint32),
        owners=owners.astype(np.uint32),
        offsets=offsets.astype(np.uint32),
        logits=terms.log_weights + terms.eta * terms.rewards,
        chances=moves.data.copy(),
        log_policy=log_policy.copy(),
        columns=columns,
        watched=watched,
        discount=float(terms.discount),
        eta=float(terms.eta),
        alpha=float(terms.alpha),
    )
    return board, starts.astype(np.int64)


def _adagrad(board: Board, size: int, reach: float) -> tuple[Floats, Floats]:
    """Each weight's rate and starting sum of squares, so that a first step moves Q by about ``reach``."""
    columns = board.columns
    if not len(columns):
        return np.full(size, reach), np.ones(size)
    scales = np.abs(columns).max(axis=1).clip(1e-150)
    typical_length = np.sqrt(((columns / scales[:, None]) ** 2).sum() / columns.shape[1]) or 1.0
    return reach / typical_length / scales, scales**2
