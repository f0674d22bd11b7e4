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


class Outcome(NamedTuple):
    """The best point of the path that was reached."""

    point: PathPoint
    vanishing: Bools  # the masses that are negligible and still falling
    gap: float  # the share of the objective that the barrier and the shifted equations may account for
    finished: bool  # whether every mass has settled, however small it is
    iterations: int


def follow_path(conditions: Conditions, tolerance: float) -> Outcome:
    """Go on until every mass has settled, or no further progress is made.

    The gap of the outcome is finite only if its point meets the conditions to rounding error. Such a point
    is made as soon as the objective is accurate, since floats may not resolve all the rarer masses.
    """
    equations = conditions.equations
    point = PathPoint(0.0, np.zeros(equations.size), np.zeros(conditions.n_rows), equations.rewards)
    best = Outcome(point, np.zeros(equations.size, bool), math.inf, False, 0)
    if not equations.size:  # the run ends where it starts
        return best._replace(gap=0.0, finished=True)
    log_reference = finite_or_zero(conditions.log_reference)
    deepest = -math.inf if equations.features is None else log_reference.min() - 200
    passed: list[tuple[PathPoint, Floats]] = []  # the last points on the path, with their tangents
    stride, closeness, corrections, failures, first, last = 2.0, 0.5, 0, 0, 0.0, math.inf
    for iteration in range(1, conditions.start.steps + 1):
        balance = conditions.balance(point.log_ratio, point.log_tau)
        optimality = conditions.optimality(point.log_ratio, point.errors, point.log_tau)
        step, change, tangent = newton_steps(conditions, balance, optimality, conditions.start.careful)
        size, step = _size(conditions, point, step), _damped(conditions, point, step)
        first = first if corrections else size
        if size <= closeness and np.isfinite(tangent).all():
            point = _moved(conditions, point, step, change)
            vanishing, settled = _settled(conditions, point, tangent, optimality.drift, tolerance)
            gap = _gap(conditions, point)
            converged = (
                size <= _CONVERGED and gap <= max(tolerance, ACCEPTED_GAP) and _holds(conditions, point)
            )
            if converged and gap < max(best.gap, tolerance):
                best = Outcome(point, vanishing, gap, settled and gap <= tolerance, iteration)
            if best.finished or (settled and gap > tolerance and point.log_tau < -100):
                return best
            if point.log_tau < deepest:
                break
            wanted = (settled and gap <= tolerance) or gap <= ACCEPTED_GAP < best.gap
            if wanted and not converged and corrections < 2 * _CORRECTIONS:
                corrections += 1
                continue
            if passed:
                stride *= min(max((1.5 / max(first, 1e-9)) ** 0.5, 1.0 if corrections <= 3 else 0.6), 4.0)
            if min(gap, best.gap) > ACCEPTED_GAP:
                stride = min(stride, math.log(200 * gap / ACCEPTED_GAP))
            passed, corrections, failures = [*passed[-3:], (point, tangent)], 0, 0
            best = best if best.gap < math.inf else best._replace(point=point)
            point = _predicted(conditions, point, tangent, stride)
        elif corrections < _CORRECTIONS + 30 * (not passed) and size < (
            2 * last if corrections else math.inf
        ):
            point, corrections = _moved(conditions, point, step, change), corrections + 1
        else:
            stride, corrections, failures = stride / 4, 0, failures + 1
            if failures % 4 == 0 and len(passed) > 1:  # the last point was further off than it seemed
                stride = (passed[-2][0].log_tau - passed.pop()[0].log_tau) / 4
                closeness = max(closeness / 10, 1e-4)
            hopeless = best.gap <= ACCEPTED_GAP and equations.features is not None and stride < 0.1
            if stride < _SHORTEST_STRIDE or hopeless or not passed:
                break
            point = _predicted(conditions, *passed[-1], stride)
        last = size
    return best._replace(iterations=iteration)


def rebalanced(conditions: Conditions, outcome: Outcome) -> Outcome:
    """Make a tabular problem's masses the occupancy of their own policy.

    Weakly coupled regions balance to the last digit whatever share of the mass they hold, but an occupancy is
    computed without cancellation. So move to it, take Newton's step along the flows, and repeat.
    """
    equations, point, flows = (
        conditions.equations,
        outcome.point,
        slice(conditions.equations.budget_rows.start),
    )
    lost = (
        100 * _NEGLIGIBLE * outcome.vanishing[equations.mu].any()
    )  # the mass that vanishing pairs take along
    for _ in range(30):
        log_x = conditions.log_start + point.log_ratio
        log_mu = equations.by_pair(np.where(outcome.vanishing, -np.inf, log_x))[0]
        shift = np.zeros(equations.size)
        shift[equations.mu] = own_occupancy(equations.problem, log_mu)[equations.pairs] - log_x[equations.mu]
        shift[outcome.vanishing | ~np.isfinite(shift)] = 0.0
        if (np.abs(shift) <= 1e-10 * (1 + np.abs(log_x)) + lost * np.exp(-log_x.clip(-700))).all():
            return outcome._replace(point=point)
        point = point._replace(log_ratio=point.log_ratio + shift)
        balance = conditions.balance(point.log_ratio, point.log_tau)
        balance.residual[flows] = 0.0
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
    """Which masses vanish, and whether the rest have stopped moving and no longer feel the barrier."""
    equations, log_x = conditions.equations, conditions.log_start + point.log_ratio
    still = np.abs(tangent) <= 1e3 * tolerance * (1 + np.abs(log_x))
    still &= np.abs(push) <= tolerance * np.maximum(equations.scale, np.abs(point.errors))
    referenced = np.isfinite(conditions.log_reference)
    negligible = log_x - np.where(referenced, conditions.log_reference, 0.0) < math.log(_NEGLIGIBLE)
    vanishing = ~still & negligible & (~referenced | (equations.slope_at_zero > -math.inf))
    return vanishing, bool((still | vanishing).all())


def _holds(conditions: Conditions, point: PathPoint) -> bool:
    """Whether the conditions hold. A short step shows that only if its linear system was solved well."""
    found = conditions.optimality(point.log_ratio, point.errors, point.log_tau)
    sizes = conditions.equations.scale + np.abs(point.errors) + found.curvature
    if conditions.n_groups:
        sizes[conditions.equations.d] += found.policy_curvature
    depth = 1 + np.abs(conditions.log_start + point.log_ratio).max() / 100
    balance = conditions.balance(point.log_ratio, point.log_tau)
    implied = conditions.equations.implied_rows(balance.log_sizes)
    imbalance = np.abs(np.delete(balance.residual, implied)).max(initial=0)
    return bool(imbalance <= 2e-13 * depth and (np.abs(found.residual) <= 1e-6 * sizes).all())


def _gap(conditions: Conditions, point: PathPoint) -> float:
    equations = conditions.equations
    barrier = conditions.weight * math.exp(point.log_tau) * np.exp(conditions.log_start).sum()
    gap = barrier + np.exp(conditions.log_shifts(point.log_tau)) @ np.abs(point.multipliers) * (
        conditions.start.least_log_shift < -50
    )
    objective = abs(equations.objective(conditions.log_start + point.log_ratio))
    return float(gap / max(equations.scale, objective if objective < math.inf else 0.0))
