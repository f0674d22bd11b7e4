"""A penalty's own formulas, run on balls: its value, a tangent below it, and its conjugate."""

import math
from typing import Any

import numpy as np
from flint import arb

from lpmdp.arithmetic.arrays import objects, wrapped
from lpmdp.arithmetic.obstacles import NotRunnable, Undecided
from lpmdp.arithmetic.reals import Real
from lpmdp.certify.balls import (
    ONE,
    Balls,
    balls,
    conditional,
    group_maximum,
    group_sum,
    midpoints,
    nonzero,
    positive_midpoints,
    total,
    zeros,
)
from lpmdp.certify.problem.flow import BallFlow
from lpmdp.errors import InvalidProblem
from lpmdp.model.terms import entropy, kl
from lpmdp.numerics.arrays import Bools, Floats, Ints

_NEGLIGIBLE = 1e-40  # the share of the reference that stands for a mass given as 0, where a slope is needed


class BallPenalty:
    """Σ F(p, reference)/rate over pairs, where p is μ; or for a penalty on the policy, p = π weighed by ν.

    For a divergence F(p, ref) = ref·f(p/ref). Mass where ref is 0 costs ``limit`` a unit.
    """

    def __init__(self, term: Any, flow: BallFlow, reference: Balls) -> None:
        self.term, self.flow, self.reference = term, flow, reference
        self.on_policy, self.is_relative_entropy = term.acts_on_policy, type(term) in (kl, entropy)
        self.state_rates = balls(term.rates if self.on_policy else np.full(flow.n_states, term.eta))
        self.rates = self.state_rates[flow.pair_state]
        self.limit: float = math.inf if self.on_policy else term.limit
        self.held = nonzero(reference)
        self.allowed = self.held | (term.allowed & np.isinf(term.log_reference))
        self._defined = self.allowed if self.on_policy else self.held  # where the formulas apply

    @property
    def is_steep(self) -> bool:
        """Whether the slope at zero mass is −∞, so that no finite dual point makes a mass zero."""
        with np.errstate(all="ignore"):
            return bool(self._formula("slope", np.zeros(1), np.ones(1))[0] == -np.inf)

    def _formula(self, name: str, x: Any, reference: Any) -> Any:
        """``f`` or ``slope`` at a mass x, or ``conjugate`` or ``maximiser`` at a slope x."""
        arguments = (x, reference) if self.on_policy else (x / reference if name in ("f", "slope") else x,)
        if type(self.term).__module__.startswith("lpmdp.") or x.dtype != object:
            found = getattr(self.term, name)(*arguments)
        else:
            found = _run_checked(self.term, name, arguments)
        return found if self.on_policy or name == "slope" else reference * found

    def _by_pair(self, name: str, x: Balls, pairs: Bools) -> Balls:
        result = zeros(len(x))
        result[pairs] = self._formula(name, x[pairs], self.reference[pairs])
        return result

    def value(self, masses: Balls) -> arb:
        """At masses within ``allowed``."""
        if self.on_policy:
            nu = self.flow.outflow(masses)[self.flow.pair_state]
            costs = self._by_pair("f", conditional(masses, self.flow.pair_state), self._defined & nonzero(nu))
            return total(nu * costs / self.rates)
        costs = self._by_pair("f", masses, self.held)
        outside = self.allowed & ~self.held
        costs[outside] = self.limit * masses[outside]
        return total(costs / self.rates)

    def conjugates(self, y: Balls, used: Bools) -> Balls:
        """The largest py − F(p, ref) at each pair, where p is 0 unless the pair is ``used``."""
        result = self._by_pair("conjugate", y, used & self._defined)
        result -= self._by_pair("f", zeros(len(y)), self.held & ~used)
        if self.limit < math.inf:
            result[used & ~np.where(self.held, y < self.limit, y <= self.limit)] = arb.pos_inf()
        return result

    def maximisers(self, y: Balls, used: Bools) -> Balls:
        found = self._by_pair("maximiser", y, used & self._defined)
        return found if self.is_relative_entropy else positive_midpoints(found)

    def tangent(self, point: Balls, used: Bools) -> tuple[Balls, arb]:
        """Costs c and a constant k such that the penalty is at least ⟨c, μ⟩ − k, and equal at ``point``."""
        point = np.where(nonzero(point), point, _NEGLIGIBLE * self.reference)
        slopes = midpoints(self._by_pair("slope", point, used & self._defined))
        slopes[used & ~self._defined] = arb(self.limit)
        conjugates = self.conjugates(slopes, used)
        if self.on_policy:
            return (slopes - self.flow.outflow(conjugates)[self.flow.pair_state]) / self.rates, arb(0)
        return slopes / self.rates, total(conjugates / self.rates)

    def soft_maximum(self, y: Balls, used: Bools, groups: Ints, masses: Balls) -> tuple[Balls, Balls]:
        """For each group, the largest ⟨p, y⟩ − ΣF(p, ref) over p of the given mass; and p.

        That is the least τ·mass + ΣF*(y − τ), so any threshold τ gives an upper bound.
        """
        size = len(masses)
        if self.is_relative_entropy:
            shares = self.maximisers(y, used)
            sums = group_sum(shares, groups, size)
            live = nonzero(sums) & nonzero(masses)
            ratios = np.where(live, sums, ONE) / np.where(live, masses, ONE)
            values = masses * (np.log(ratios) + 1) - group_sum(self.reference, groups, size)
            return values, shares / ratios[groups]
        thresholds = midpoints(group_maximum(y, used, groups, size)[0])
        lowest = thresholds + 2.0**-150 * (1 + np.abs(thresholds)) - self.limit
        for _ in range(2):  # the second search is for the digits that the first one rounded away
            step = self._threshold((y - thresholds[groups]).astype(float), used, groups, masses.astype(float))
            thresholds = thresholds + balls(step)
            if np.abs(step).max() < 100:
                break
        if self.limit < math.inf:
            thresholds = midpoints(np.where(thresholds > lowest, thresholds, lowest))
        shifted = y - thresholds[groups]
        values = thresholds * masses + group_sum(self.conjugates(shifted, used), groups, size)
        return values, self.maximisers(shifted, used)

    def _threshold(self, y: Floats, used: Bools, groups: Ints, masses: Floats) -> Floats:
        """The τ at which the maximisers have each group's mass, by bisection on the bits of a float."""
        used = used & self._defined
        y, reference, groups = y[used], self.reference[used].astype(float), groups[used]
        high = np.full(len(masses), np.float64(1e150).view(np.int64))
        low = -high
        with np.errstate(all="ignore"):
            for _ in range(64):
                middle = low // 2 + high // 2
                shifted = y - _as_float(middle)[groups]
                shares = np.where(
                    shifted < self.limit, self._formula("maximiser", shifted, reference), np.inf
                )
                light = np.bincount(groups, shares, len(masses)) <= masses
                low, high = np.where(light, low, middle), np.where(light, middle, high)
        return np.where(np.bincount(groups, minlength=len(masses)) > 0, _as_float(high), 0.0)


def _run_checked(term: Any, name: str, arguments: tuple[Balls, ...]) -> Balls:
    """A user's formula may compare or round, which flint's bare balls would let pass in silence."""
    try:
        found = objects(getattr(term, name)(*(wrapped(np.frompyfunc(Real, 1, 1)(x)) for x in arguments)))
    except Undecided:
        return np.full(len(arguments[0]), arb.nan(), object)
    except (NotRunnable, TypeError, ValueError) as error:
        raise InvalidProblem(
            f"{term.name}.{name} does not run on balls, so it cannot be certified. Write it with "
            "arithmetic and NumPy's elementwise functions."
        ) from error
    return np.array([arb(x.value) for x in np.broadcast_to(found, len(arguments[0]))], object)


def _as_float(rank: Ints) -> Floats:
    """Floats are ordered as the integers that their bits spell."""
    return np.sign(rank) * np.abs(rank).view(float)
