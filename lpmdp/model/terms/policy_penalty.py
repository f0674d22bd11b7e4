"""Penalties on the policy: Σ_x ν(x) Ω(π(·|x))/α(x), with Ω(π) = Σ_a f(π(a), π_ref(a))."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks, policies
from lpmdp.model.criteria import Flow
from lpmdp.model.mdp import MDP
from lpmdp.model.terms.penalty import Penalty, private_copy
from lpmdp.numerics.arrays import EPS, Bools, Floats
from lpmdp.numerics.logspace import finite_or_zero, log, segment_log_sum


class PolicyPenalty(Penalty):
    """A distance from a reference policy, by default the uniform one, weighed by each state's mass.

    A subclass gives the formulas of one action's probability p. f is strictly convex in p, and it and its
    slope are zero at p = ref. Then Ω*(y) is the least τ + Σ_a f*(y_a − τ) over a threshold τ, and the
    maximisers at that τ are the best policy. The formulas also run on arrays of balls.

    ``alpha`` is one number, or one for each state.
    """

    acts_on_policy, reference_keyword = True, "ref_policy"
    alpha: float | Floats
    ref_policy: Floats | None  # as it was given
    rates: Floats  # α by state of the flow

    def __init__(self, alpha: ArrayLike, ref_policy: ArrayLike | None = None) -> None:
        rates = np.array(checks.as_numbers(alpha, "alpha", InvalidProblem)[0])
        for extreme in (rates.min(initial=1.0), rates.max(initial=1.0)):
            checks.checked_rate(extreme, "alpha")
        self._set(
            alpha=rates if rates.ndim else float(rates), ref_policy=private_copy(ref_policy, "ref_policy")
        )

    @abstractmethod
    def f(self, p: Any, ref: Any) -> Any:
        """f(p, ref), for p ≥ 0."""

    @abstractmethod
    def slope(self, p: Any, ref: Any) -> Any:
        """The derivative of f in p, for p > 0."""

    @abstractmethod
    def curvature(self, p: Any, ref: Any) -> Any:
        """The second derivative of f in p, for p > 0."""

    @abstractmethod
    def conjugate(self, y: Any, ref: Any) -> Any:
        """f*(y, ref), the largest py − f(p, ref) over p ≥ 0."""

    @abstractmethod
    def maximiser(self, y: Any, ref: Any) -> Any:
        """The p that attains f*(y, ref)."""

    @abstractmethod
    def primal_form(self, cp: Any, d: Any, nu: Any, ref: Floats) -> tuple[Any, list[Any]]:
        """nu·f(d/nu, ref) in CVXPY, elementwise, and the constraints on any variable that it adds."""

    @abstractmethod
    def dual_form(self, cp: Any, y: Any, ref: Floats) -> Any:
        """f*(y, ref) in CVXPY, elementwise."""

    def arguments(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "ref_policy": self.ref_policy}

    def read_reference(self, mdp: MDP) -> Floats:
        if np.shape(self.alpha) not in ((), (mdp.n_states,), (*mdp.flow.steps, mdp.n_states)):
            raise InvalidProblem(
                f"alpha has shape {np.shape(self.alpha)}. Give one number, or one for each of the "
                f"{mdp.n_states} states."
            )
        if self.ref_policy is None:
            return policies.log_uniform_policy(mdp)
        return log(policies.pair_policy(mdp, self.ref_policy, "ref_policy"))

    def about(self, flow: Flow, log_reference: Floats) -> Self:
        bound, alpha = super().about(flow, log_reference), np.ravel(self.alpha)
        bound._set(rates=np.tile(alpha, flow.n_states // len(alpha)))
        return bound

    @cached_property
    def _leaves_reference(self) -> bool:
        """Whether an action that the reference never takes has a finite penalty."""
        with np.errstate(all="ignore"):
            return bool(self.f(np.ones(1), np.zeros(1))[0] < math.inf)

    @property
    def allowed(self) -> Bools:
        return np.isfinite(self.log_reference) | self._leaves_reference

    def pair_costs(self, log_policy: Floats) -> Floats:
        """f(π, π_ref)/α by pair. Its sum over a state's pairs is the penalty for one visit."""
        with np.errstate(all="ignore"):
            costs = self.f(np.exp(log_policy), np.exp(self.log_reference))
        costs = np.where(self.allowed, costs, np.where(np.isfinite(log_policy), math.inf, 0.0))
        return costs / self.rates[self.flow.pair_state]

    def log_slopes(self, log_policy: Floats) -> tuple[Floats, Floats]:
        """The slope of ``pair_costs`` in each probability, and the derivative of that in its logarithm."""
        p, ref = np.exp(log_policy.clip(-700)), np.exp(self.log_reference)
        rates = self.rates[self.flow.pair_state]
        return self.slope(p, ref) / rates, p * self.curvature(p, ref) / rates

    def pair_values(self, log_mu: Floats) -> Floats:
        log_nu = segment_log_sum(log_mu, self.flow.pair_offsets)[self.flow.pair_state]
        costs = np.where(np.isfinite(log_nu), self.pair_costs(log_mu - finite_or_zero(log_nu)), 0.0)
        return costs * np.where(np.isfinite(costs), np.exp(log_nu), 1.0)

    def soft_maximum(self, q: Floats, states: slice = slice(None)) -> tuple[Floats, Floats]:
        """V = Ω*(αQ)/α, the largest ⟨π, Q⟩ − Ω(π)/α at each state, and the log π that attains it.

        ``q`` holds the pairs of a range of ``states``, by default all. A pair whose Q is −∞ is never
        chosen, and a state with no other pair has the value −∞ and keeps the reference policy.
        """
        first, last, _ = states.indices(self.flow.n_states)
        offsets = self.flow.pair_offsets[first : last + 1]
        pairs, offsets = slice(offsets[0], offsets[-1]), offsets - offsets[0]
        state, log_ref = self.flow.pair_state[pairs] - first, self.log_reference[pairs]
        q = np.where(np.isfinite(log_ref) | self._leaves_reference, q, -math.inf)
        best, rates = np.maximum.reduceat(q, offsets[:-1]), self.rates[states]
        y = np.where(np.isfinite(best)[state], rates[state] * (q - finite_or_zero(best)[state]), 0.0)
        conjugates, log_policy = self.state_conjugates(y, log_ref, offsets)
        return best + conjugates / rates, log_policy

    def state_conjugates(self, y: Floats, log_ref: Floats, offsets: Any) -> tuple[Floats, Floats]:
        """Ω*(y) on each segment and the log π that attains it, where each segment's largest y is 0.

        Newton's method finds the threshold at which the probabilities sum to 1, within a bracket.
        """
        starts, counts = offsets[:-1], np.diff(offsets)
        owner, rounding = np.repeat(np.arange(len(starts)), counts), 4 * EPS * (1 + counts)
        ref, live = np.exp(log_ref), y > -math.inf
        with np.errstate(all="ignore"):
            # At ``low`` some action alone has probability 1. At 0 none has more than its reference.
            low = np.maximum.reduceat(np.where(live, y - self.slope(1.0 + 0 * ref, ref), -math.inf), starts)
            threshold, high = low, np.zeros(len(starts))
            for _ in range(200):
                p = np.where(live, self.maximiser(y - threshold.take(owner), ref), 0.0)
                excess = np.add.reduceat(p, starts) - 1
                moving = np.abs(excess) > rounding
                if not moving.any():
                    break
                low, high = np.where(excess > 0, threshold, low), np.where(excess > 0, high, threshold)
                trial = threshold + excess / np.add.reduceat(
                    np.where(p > 0, 1 / self.curvature(p, ref), 0), starts
                )
                trial = np.where((low <= trial) & (trial <= high), trial, (low + high) / 2)
                threshold = np.where(moving, trial, threshold)
            p = p / (1 + excess).take(owner)
            terms = np.where(p > 0, p * y, 0.0) - np.where((p > 0) | (ref > 0), self.f(p, ref), 0.0)
        return np.add.reduceat(terms, starts), log(p)
