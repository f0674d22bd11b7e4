"""Follows the path of ``Conditions`` to the optimum, by steps along its tangent and Newton corrections."""

import math
from typing import NamedTuple

import numpy as np

from lpmdp.numerics.arrays import Bools, Floats
from lpmdp.numerics.logspace import finite_or_zero
from lpmdp.solvers.conjugate.completion import own_occupancy
from lpmdp.solvers.conjugate.conditions import Conditions
from lpmdp.solvers.conjugate.newton import newton_steps

_CORRECTIONS = 8  # Newton steps for one stride, after which it is shortened
_SHORTEST_STRIDE = 1e-7
_CONVERGED = 1e-6  # a Newton step that leaves little but rounding error
_NEGLIGIBLE = 1e-14  # a share of the reference mass
ACCEPTED_GAP = 1e-11


class PathPoint(NamedTuple):
    log_tau: float
    log_ratio: Floats  # log(x/x₀)
    multipliers: Floats
    errors: Floats  # c − Aᵀy. They follow the steps of y, and so keep digits that a large y cannot hold
    largest: float = 0.0  # the largest multiplier whose rounding error they contain


class PathEnd(NamedTuple):
    """The best point of the path that was reached."""

    point: PathPoint
    vanishing: Bools  # the masses that are negligible and still falling
    gap: float  # the share of the objective that the barrier and the shifted equations may account for
    finished: bool  # whether every mass has settled, however small it is
    iterations: int


class Strides:
    """Chooses how far to go along the tangent, from how hard the last point was to correct."""

    def __init__(self, conditions: Conditions) -> None:
        self.conditions = conditions
        self.length = 2.0  # in log τ
        self.closeness = 0.5  # a Newton step this short shows that a point is on the path
        self.sizes: list[float] = []  # of the Newton steps since the last stride
        self._passed: list[tuple[PathPoint, Floats]] = []  # the last points on the path, with their tangents
        self._failures = 0

    @property
    def is_converging(self) -> bool:
        *earlier, size = self.sizes
        patience = _CORRECTIONS if self._passed else 5 * _CORRECTIONS
        return len(earlier) < patience and size < (2 * earlier[-1] if earlier else math.inf)

    def onward(self, point: PathPoint, tangent: Floats, longest: float) -> PathPoint:
        """The error of a prediction grows as the square of its stride."""
        if self._passed:
            growth = (1.5 / max(self.sizes[0], 1e-9)) ** 0.5
            self.length *= min(max(growth, 1.0 if len(self.sizes) <= 4 else 0.6), 4.0)
        self.length = min(self.length, longest)
        self._passed, self.sizes, self._failures = [*self._passed[-3:], (point, tangent)], [], 0
        return _predicted(self.conditions, point, tangent, self.length)

    def retry(self, shortest: float) -> PathPoint | None:
        """A shorter stride from the last point on the path, unless it would be below ``shortest``."""
        self.length, self.sizes, self._failures = self.length / 4, [], self._failures + 1
        if self._failures % 4 == 0 and len(self._passed) > 1:  # the last point was further off than it seemed
            dropped = self._passed.pop()[0]
            self.length = (self._passed[-1][0].log_tau - dropped.log_tau) / 4
            self.closeness = max(self.closeness / 10, 1e-4)
        if self.length < shortest or not self._passed:
            return None
        return _predicted(self.conditions, *self._passed[-1], self.length)


def follow_path(conditions: Conditions, tolerance: float) -> PathEnd:
    """Go on until every mass has settled, or no further progress is made.

    The gap of the outcome is finite only if its point meets the conditions to rounding error. Such a point
    is made as soon as the objective is accurate, since floats may not resolve all the rarer masses.
    """
    equations, strides = conditions.equations, Strides(conditions)
    point = PathPoint(0.0, np.zeros(equations.size), np.zeros(conditions.n_rows), equations.rewards)
    best = PathEnd(point, np.zeros(equations.size, bool), math.inf, False, 0)
    if not equations.size:  # the run ends where it starts
        return best._replace(gap=0.0, finished=True)
    has_features, accepted = equations.features is not None, max(tolerance, ACCEPTED_GAP)
    deepest = finite_or_zero(conditions.log_reference).min() - 200 if has_features else -math.inf
    for iteration in range(1, conditions.start.steps + 1):
        balance = conditions.balance(point.log_ratio, point.log_tau)
        optimality = conditions.optimality(point.log_ratio, point.errors, point.log_tau)
        step, change, tangent = newton_steps(conditions, balance, optimality, conditions.start.careful)
        strides.sizes.append(size := _size(conditions, point, step))
        is_close = size <= strides.closeness and np.isfinite(tangent).all()
        if not is_close and not strides.is_converging:
            again = strides.retry(0.1 if has_features and best.gap <= accepted else _SHORTEST_STRIDE)
            if again is None:
                break
            point = again
            continue
        point = _moved(conditions, point, _damped(conditions, point, step), change)
        if not is_close:
            continue
        vanishing, settled = _settled(conditions, point, tangent, optimality.drift, tolerance)
        gap = _gap(conditions, point)
        finished = settled and gap <= tolerance
        converged = size <= _CONVERGED and gap <= accepted and _holds(conditions, point)
        if converged and gap <= max(best.gap, tolerance):
            best = PathEnd(point, vanishing, gap, finished, iteration)
        elif best.gap == math.inf:
            best = best._replace(point=point)
        if best.finished or point.log_tau < (-100 if settled and not finished else deepest):
            break
        wanted = finished or gap <= accepted < best.gap
        if converged or not wanted or len(strides.sizes) > 2 * _CORRECTIONS:
            longest = math.log(200 * gap / accepted) if min(gap, best.gap) > accepted else math.inf
            point = strides.onward(point, tangent, longest)
    return best._replace(iterations=iteration)


def rebalanced(conditions: Conditions, outcome: PathEnd) -> PathEnd:
    """Make a tabular problem's masses the occupancy of their own policy.

    Weakly coupled regions balance to the last digit whatever share of the mass they hold, but an occupancy is
    computed without cancellation. So move to it, take Newton's step along the flows, and repeat.
    """
    equations, point = conditions.equations, outcome.point
    lost = 100 * _NEGLIGIBLE * outcome.vanishing[equations.mu].any()  # the mass of the vanishing pairs
    for _ in range(30):
        log_x = conditions.log_start + point.log_ratio
        log_mu = equations.by_pair(np.where(outcome.vanishing, -np.inf, log_x))[0]
        shift = np.zeros(equations.size)
        shift[equations.mu] = own_occupancy(equations.problem, log_mu)[equations.pairs] - log_x[equations.mu]
        shift[outcome.vanishing | ~np.isfinite(shift)] = 0.0
        allowed = 1e-10 * (1 + np.abs(log_x)) + lost * np.exp(-log_x.clip(-700))
        if (np.abs(shift) <= allowed).all() and (point is outcome.point or _is_stationary(conditions, point)):
            return outcome._replace(point=point)
        point = point._replace(log_ratio=point.log_ratio + shift)
        balance = conditions.balance(point.log_ratio, point.log_tau)
        balance.residual[: equations.budget_rows.start] = 0.0
        optimality = conditions.optimality(point.log_ratio, point.errors, point.log_tau)
        step, change, _ = newton_steps(conditions, balance, optimality, careful=True)
        if not np.isfinite(step).all():
            break
        point = _moved(conditions, point, _damped(conditions, point, step), change)
    return outcome


def _reach(conditions: Conditions, point: PathPoint) -> Floats:
    """The change of each log mass over which its conditions stay nearly linear."""
    reach = np.ones(len(point.log_ratio))
    first = slice(conditions.n_entropic)
    reach[first] += 0.05 * np.abs(conditions.log_start + point.log_ratio)[first]
    return reach


def _size(conditions: Conditions, point: PathPoint, step: Floats) -> float:
    size = float(np.abs(step / _reach(conditions, point)).max())
    return size if size < math.inf and (conditions.log_start + point.log_ratio).max() < 200 else math.inf


def _damped(conditions: Conditions, point: PathPoint, step: Floats) -> Floats:
    """A long step multiplies or divides a mass by 1 + |step|, which suits terms in x and in 1/x."""
    reach = _reach(conditions, point)
    reach[: conditions.n_entropic] *= 10
    return np.sign(step) * reach * np.log1p(np.abs(step) / reach)


def _moved(conditions: Conditions, point: PathPoint, step: Floats, change: Floats) -> PathPoint:
    multipliers = point.multipliers + change
    size, errors, largest = float(np.abs(multipliers).max(initial=0)), point.errors, point.largest
    if size < largest / 16:
        errors, change, largest = conditions.equations.rewards, multipliers, 0.0
    errors = errors - np.bincount(
        conditions.columns, conditions.coefficients * change[conditions.rows], len(step)
    )
    return PathPoint(point.log_tau, point.log_ratio + step, multipliers, errors, max(largest, size))


def _predicted(conditions: Conditions, point: PathPoint, tangent: Floats, stride: float) -> PathPoint:
    """Under the entropic barrier log μ is nearly linear in 1/(τB + 1/η), and under the other in log τ."""
    lengths, divergence = np.full(len(tangent), stride), conditions.equations.divergence
    if conditions.n_entropic and divergence is not None:
        barrier = conditions.weight * math.exp(point.log_tau) * divergence.eta
        lengths[: conditions.n_entropic] = (
            -math.expm1(-stride) * (1 + barrier) / (1 + barrier * math.exp(-stride))
        )
    return point._replace(log_tau=point.log_tau - stride, log_ratio=point.log_ratio - lengths * tangent)


def _settled(
    conditions: Conditions, point: PathPoint, tangent: Floats, push: Floats, tolerance: float
) -> tuple[Bools, bool]:
    """Which masses vanish, and whether the rest have stopped moving and the barrier no longer shifts them."""
    equations, log_x = conditions.equations, conditions.log_start + point.log_ratio
    still = np.abs(tangent) <= 1e3 * tolerance * (1 + np.abs(log_x))
    still &= np.abs(push) <= tolerance * np.maximum(equations.scale, np.abs(point.errors))
    referenced = np.isfinite(conditions.log_reference)
    negligible = log_x - np.where(referenced, conditions.log_reference, 0.0) < math.log(_NEGLIGIBLE)
    vanishing = ~still & negligible & (~referenced | (equations.slope_at_zero > -math.inf))
    return vanishing, bool((still | vanishing).all())


def _is_stationary(conditions: Conditions, point: PathPoint) -> bool:
    found = conditions.optimality(point.log_ratio, point.errors, point.log_tau)
    sizes = conditions.equations.scale + np.abs(point.errors) + found.curvature
    if conditions.n_groups:
        d = conditions.equations.d
        sizes[d] += found.policy_curvature
        if not (np.abs(found.means) <= 1e-6 * np.bincount(conditions.groups, found.policy * sizes[d])).all():
            return False
    return bool((np.abs(found.residual) <= 1e-6 * sizes).all())


def _holds(conditions: Conditions, point: PathPoint) -> bool:
    """Whether the conditions hold. A short step shows that only if its linear system was solved well."""
    depth = 1 + np.abs(conditions.log_start + point.log_ratio).max() / 100
    balance = conditions.balance(point.log_ratio, point.log_tau)
    implied = conditions.equations.implied_rows(balance.log_sizes)
    imbalance = np.abs(np.delete(balance.residual, implied)).max(initial=0)
    return bool(imbalance <= 2e-13 * depth) and _is_stationary(conditions, point)


def _gap(conditions: Conditions, point: PathPoint) -> float:
    equations, log_x = conditions.equations, conditions.log_start + point.log_ratio
    gap = conditions.weight * np.exp(point.log_tau + np.maximum(conditions.log_start, log_x)).sum()
    if not conditions.start.keeps_shift:  # otherwise the objective is corrected for the shift
        gap += np.exp(conditions.log_shifts(point.log_tau)) @ np.abs(point.multipliers)
    objective = abs(equations.objective(log_x))
    # The multipliers price only a small shift. Under a heavy penalty they are tiny until it starts to go.
    shift = math.exp(point.log_tau) * np.exp(conditions.log_shifts(0.0)).sum() / max(np.exp(log_x).sum(), 1)
    return max(float(gap / max(equations.scale, objective if objective < math.inf else 0.0)), 0.01 * shift)
