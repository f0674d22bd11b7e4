"""Whether P = ΦM and r = Φθ_r hold exactly, and a model within rounding error for which they do."""

from collections.abc import Iterator

import numpy as np
from flint import fmpq_mat
from scipy import optimize

from lpmdp.certify.balls import Balls, rationals
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational import to_fraction
from lpmdp.certify.solution import working_precision
from lpmdp.model import structure
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS
from lpmdp.numerics.arrays import Floats, dense

_ROUNDING = 1e-12


def _targets(mdp: MDP) -> Balls:
    """[P, r] in rationals."""
    model = mdp.exact
    rows = zip(model.transitions, model.rewards, strict=True)
    return rationals(
        np.array([[*(row.get(y, 0) for y in range(mdp.n_states)), r] for row, r in rows], object)
    )


def _projected(exact: BallProblem, targets: Balls) -> Balls:
    """On the span of the constant and the features, at the pairs that can hold mass."""
    if not exact.features:
        return targets
    rows = (
        exact.penalties[0].held
        | exact.flow.entered(exact.penalties[0].held)[exact.mdp.pair_state] & exact.penalties[1].held
    )
    rows |= structure.reachable(exact.mdp)[exact.mdp.pair_state]
    Phi = fmpq_mat(rationals(np.column_stack([np.ones(len(rows)), exact.features[0].columns])[rows]).tolist())
    weights = (Phi.transpose() * Phi).solve(Phi.transpose() * fmpq_mat(targets[rows].tolist()))
    nearest = targets.copy()
    nearest[rows] = (Phi * weights).tolist()
    return nearest


def is_factored(exact: BallProblem) -> bool:
    targets = _targets(exact.mdp)
    return bool((targets == _projected(exact, targets)).all())


def _candidates(exact: BallProblem, targets: Balls) -> Iterator[tuple[Balls, Floats]]:
    """A factored [P, r], and its features."""
    Phi, S = dense(exact.given.basis), exact.mdp.n_states
    yield _projected(exact, targets), Phi
    # A projection smears rounding errors onto P's zeros. Mixtures of distributions keep them.
    if Phi.min() < 0 or np.abs(Phi.sum(axis=1) - 1).max() > _ROUNDING:
        return
    Phi, size, floats = np.round(Phi * 2.0**52) / 2.0**52, Phi.shape[1], targets.astype(float)
    Phi[np.arange(len(Phi)), Phi.argmax(axis=1)] += 1 - Phi.sum(axis=1)
    system = np.vstack([np.kron(Phi, np.eye(S)), np.kron(np.eye(size), np.ones(S))])
    M = optimize.nnls(system, np.append(floats[:, :-1], np.ones(size)))[0].reshape(size, S)
    M[(Phi > 0).T @ (floats[:, :-1] == 0)] = 0
    if M.any(axis=1).all():
        rows, weights = rationals(M), rationals(np.linalg.lstsq(Phi, floats[:, -1])[0])
        yield rationals(Phi) @ np.column_stack([rows / rows.sum(axis=1, keepdims=True), weights]), Phi


def exactly_factored(problem: QREPS) -> QREPS | None:
    """The problem on a rational model within 10⁻¹² of its own that is factored exactly, if one is found.

    Floats such as Φ @ M are factored only up to rounding, unless they are small binary fractions.
    """
    mdp = problem.mdp
    with working_precision(problem):
        if is_factored(exact := BallProblem(problem)):
            return problem
        targets = _targets(mdp)
        for nearest, Phi in _candidates(exact, targets):
            moved = np.abs((targets - nearest).astype(float)) / [*[1] * mdp.n_states, mdp.reward_scale]
            if moved.max() > _ROUNDING or (np.sign(targets) != np.sign(nearest))[:, :-1].any():
                continue
            table = mdp.to_table(np.frompyfunc(to_fraction, 1, 1)(nearest), 0)
            discount, initial = mdp.flow.options.get("discount"), np.array(mdp.exact.initial)
            model = MDP(
                table[..., :-1], table[..., -1], discount, initial, mdp.available, criterion=mdp.criterion
            )
            found = problem.replace(mdp=model, features=mdp.to_table(Phi).reshape(-1, Phi.shape[1]))
            if is_factored(BallProblem(found)):
                return found
    return None
