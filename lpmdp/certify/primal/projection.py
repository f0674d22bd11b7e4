"""Moves masses that nearly meet the constraint of the features onto it, exactly.

Each mass moves by a share of itself, so that the rarest stay positive: μ becomes μ·(1 + Rᵀy), where R is the
constraint's matrix and y solves (R diag(μ) Rᵀ) y = −residual. That system has a row for each feature, and is
solved in balls. With pair features, d is π times the inflow, and π moves in the same way. Under a horizon the
steps are taken in turn.
"""

import numpy as np
from flint import ctx

from lpmdp.arithmetic.precision import working_precision
from lpmdp.certify.balls import (
    ONE,
    ZERO,
    Balls,
    balls,
    conditional,
    distance,
    logs,
    midpoints,
    nonzero,
    positive_midpoints,
    total,
    zeros,
)
from lpmdp.certify.problem.features import SegmentFeatures, ball_matrix, vector_of
from lpmdp.certify.problem.flow import Segment
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.numerics.arrays import Bools, Floats

_ROUNDS = 80
_NEAR = 1e-11  # a point that has moved less than this is not worth another try


def projected(problem: BallProblem, mu: Balls, policy: Balls) -> tuple[Balls, Balls] | None:
    """Balls around one (μ, d) near the guess that meets every constraint but the budgets, if one is found."""
    flow = problem.flow
    mu = positive_midpoints(np.where(problem.mu_support, mu, ZERO))
    d, inflow = zeros(len(mu)), flow.source.copy()
    for step, (segment, features) in enumerate(zip(flow.segments, problem.features, strict=True)):
        mass = flow.masses[step] if features.fixed_mass else None
        found = _Step(problem, segment, features, inflow[segment.states], mass).nearest(
            mu[segment.pairs], policy[segment.pairs]
        )
        if found is None:
            return None
        mu[segment.pairs], d[segment.pairs] = found
        flow.add_arrivals(inflow, mu, segment.entries)
    return None if (nonzero(d) & ~problem.d_support).any() else (mu, d)


class _Step:
    """The constraint on one segment, whose ``source`` holds what arrives from the segments before it."""

    def __init__(
        self, problem: BallProblem, segment: Segment, features: SegmentFeatures, source: Balls, mass: Balls
    ) -> None:
        flow, (pairs, states, entries) = problem.flow, segment
        self.problem, self.features, self.pairs = problem, features, pairs
        self.source, self.mass, self.state = source, mass, flow.pair_state[pairs] - states.start
        inside = entries.start + np.flatnonzero(flow.entry_state[entries] < states.stop)
        self.origin = flow.entry_pair[inside] - pairs.start
        self.target, self.weights = flow.entry_state[inside] - states.start, flow.weights[inside]

    def _inflow(self, mu: Balls) -> Balls:
        inflow = self.source.copy()
        np.add.at(inflow, self.target, self.weights * mu[self.origin])
        return inflow

    def nearest(self, mu: Balls, policy: Balls) -> tuple[Balls, Balls] | None:
        """A degenerate vertex has too few masses to absorb the residual, so it is lifted off its zeros."""
        if self.mass is not None and self.mass.is_zero():
            return 0 * mu, 0 * mu
        problem, best, least = self.problem, None, np.inf
        allowed, choices = problem.mu_support[self.pairs], problem.d_support[self.pairs]
        flows = allowed & (problem.flow_support[self.pairs] | nonzero(self._inflow(mu))[self.state])
        lift = (1e-25 if problem.penalties else 1e-14) / len(mu)
        for lifted in (allowed & False, flows, allowed)[: 3 - (flows == allowed).all()]:
            shares = conditional(policy + lift * (choices & lifted.any()), self.state)
            found = self._converged(midpoints(mu + lift * lifted), shares)
            if found is not None and (moved := float(distance(found[0], mu))) < least:
                best, least = found, moved
            if least < _NEAR:
                break
        return best

    def _converged(self, mu: Balls, policy: Balls) -> tuple[Balls, Balls] | None:
        """Damped Newton steps towards the nearest point in relative entropy, until a full one is positive."""
        columns, bits = self.features.columns, ctx.prec
        for _ in range(_ROUNDS):
            if not nonzero(mu).any():
                return None
            with working_precision(bits):
                if (factors := self._newton(mu, policy, columns)) is None:
                    # The system is singular, or its masses span too many digits.
                    sizes = logs(mu)
                    columns = self._independent(mu, policy, sizes)
                    bits = max(bits, ctx.prec + 256 + int(min(-3 * sizes[np.isfinite(sizes)].min(), 4000)))
                    with working_precision(bits):
                        if (factors := self._newton(mu, policy, columns)) is None:
                            return None
                moved = d = mu * factors[0]
                if self.problem.pair_features:
                    d = policy * (self._inflow(moved)[self.state] + factors[2])
            if all(x > 0 or x.is_zero() for x in np.append(moved, d)):
                return moved, d
            shares = np.array(factors[:2]).astype(float).clip(-1e100, 1e100) - 1
            damped = np.where(shares > 0, 1 + shares, np.exp(shares.clip(-5, 0)))
            # A mass that must be zero is taken there by a full step, or still shrinks when nothing grows.
            damped[(shares == -1) | ((shares < -0.5) & (shares.max() < 1e-6))] = 0
            mu, policy = midpoints(mu * damped[0]), conditional(midpoints(policy * damped[1]), self.state)
        return None

    def _independent(self, mu: Balls, policy: Balls, sizes: Floats) -> Floats:
        entered, held = nonzero(self._inflow(mu)), nonzero(mu)
        if self.problem.pair_features:
            return self.features.independent_on(held | (entered[self.state] & nonzero(policy)), sizes)
        by_state = np.full(len(entered), -np.inf)
        np.maximum.at(by_state, self.state, sizes)
        return self.features.independent_on(entered | np.isfinite(by_state), by_state)

    def _newton(self, mu: Balls, policy: Balls, columns: Floats) -> tuple[Balls, Balls, Balls] | None:
        """The factors of μ and of π, and the change of d/π. None if the system cannot be solved."""
        live, pair_features = nonzero(mu), self.problem.pair_features
        nu, table = midpoints(self._inflow(mu)), balls(columns)
        choosing: Bools = nonzero(policy) & nonzero(nu)[self.state] & pair_features
        means = table  # of the features, by state
        if pair_features:
            means = np.full((len(nu), table.shape[1]), ZERO, object)
            np.add.at(means, self.state[choosing], policy[choosing, None] * table[choosing])
            choosing &= (np.bincount(self.state, choosing) > 1)[self.state]
        rows = (table if pair_features else table[self.state]).copy()
        used = live[self.origin]
        np.subtract.at(rows, self.origin[used], self.weights[used, None] * means[self.target[used]])
        shifts = means[self.state[choosing]] - table[choosing] if pair_features else rows[:0]
        rows, right = np.vstack([rows[live], shifts]), self.source @ means
        weights = np.append(mu[live], (policy * nu[self.state])[choosing])
        right = right - mu[live] @ rows[: live.sum()]
        if self.mass is not None:
            rows = np.column_stack([rows, np.where(np.arange(len(rows)) < live.sum(), ONE, ZERO)])
            right = np.append(right, self.mass - total(mu))
        shares = zeros(len(rows))
        if len(right):
            matrix, residual = ball_matrix(rows), ball_matrix(right[:, None])
            try:
                inverse = (ball_matrix((rows * weights[:, None]).T) * matrix).inv()
            except ZeroDivisionError:
                return None
            # Multiplying in this order keeps the radii of earlier steps from growing by the condition number.
            shares = vector_of(
                matrix * inverse * residual if self.pairs.start else matrix * (inverse * residual)
            )
        if not all(x.rad() < 1e-30 * (1 + abs(x.mid())) for x in shares):
            return None
        by_mass, by_choice = zeros(len(mu)), zeros(len(mu))
        by_mass[live], by_choice[choosing] = np.split(shares, [live.sum()])
        return 1 + by_mass, 1 + by_choice, nu[self.state] * by_choice
