"""What the bounds need of a penalty: its gradient at a point, and its conjugate over distributions."""

from functools import singledispatch
from typing import Any

import numpy as np

from lpmdp.model import policies
from lpmdp.model.criteria import Flow
from lpmdp.model.problems import Problem
from lpmdp.model.terms import kl
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.numerics.logspace import finite_or_zero, log, segment_log_sum, spread

_LARGEST_LOG = 300.0  # keeps a slope finite where a mass or its reference is zero


def gradient(problem: Problem, term: Any, log_mu: Floats) -> Floats:
    """The slope of a bound penalty at each pair, rate included. It is 0 at a pair that cannot have mass."""
    with np.errstate(all="ignore"):
        if term.acts_on_policy:
            log_policy = policies.log_conditional(problem.mdp, log_mu, term.log_reference)
            slopes = term.slope(np.exp(log_policy.clip(-_LARGEST_LOG)), np.exp(term.log_reference))
            return finite_or_zero(slopes) / term.rates[problem.flow.pair_state]
        ratios = np.exp((log_mu - term.log_reference).clip(-_LARGEST_LOG, _LARGEST_LOG))
        return finite_or_zero(term.slope(ratios)) / term.eta


def conjugate_at_fixed_mass(term: Any, flow: Flow, errors: Floats) -> float:
    """At least the largest ⟨μ, δ⟩ − D(μ)/η at the flow's masses, from a multiplier ρ of each mass."""
    rho = _best_multipliers(term, flow, errors)
    conjugates = term.pair_conjugates(errors - spread(rho, flow.mass_offsets))
    rounding = 16 * EPS * (np.abs(conjugates).sum() + flow.masses @ np.abs(rho))
    return float(flow.masses @ rho + conjugates.sum() + rounding)


@singledispatch
def _best_multipliers(term: Any, flow: Flow, errors: Floats) -> Floats:
    """By bisection, the ρ at which the maximiser has the right mass."""
    offsets, starts, possible = flow.mass_offsets, flow.mass_offsets[:-1], errors > -np.inf
    reference = np.where(possible, np.exp(term.log_reference), 0.0)
    # At ρ = δ − level, a pair's mass is the same multiple of its reference as the segment's must be.
    level = finite_or_zero(term.slope(flow.masses / np.add.reduceat(reference, starts))) / term.eta
    high = finite_or_zero(np.maximum.reduceat(errors, starts)) - level
    low = finite_or_zero(np.minimum.reduceat(np.where(possible, errors, np.inf), starts)) - level
    for _ in range(70):
        rho = (low + high) / 2
        y = term.eta * (errors - spread(rho, offsets))
        masses = np.where(y < term.limit, reference * term.maximiser(y), np.inf)
        too_much = ~(np.add.reduceat(np.where(possible, masses, 0.0), starts) <= flow.masses)
        low, high = np.where(too_much, rho, low), np.where(too_much, high, rho)
    return high


@_best_multipliers.register
def _log_sum_exp(term: kl, flow: Flow, errors: Floats) -> Floats:
    """The closed form, which also serves a reference below the smallest float."""
    sums = segment_log_sum(term.log_reference + term.eta * errors, flow.mass_offsets)
    return finite_or_zero(sums - log(flow.masses)) / term.eta
