"""Discounted reward: Eᵀμ = γPᵀμ + (1−γ)ν₀, whose solutions sum to 1."""

from typing import Any

import numpy as np

from lpmdp.model import checks, graphs
from lpmdp.model.criteria.chains import chain_of
from lpmdp.model.criteria.flow import Flow
from lpmdp.model.dynamics import Dynamics
from lpmdp.numerics.arrays import Bools, Floats
from lpmdp.numerics.discounted_visits import LEAST, discounted_visits
from lpmdp.numerics.linear import solve_linear
from lpmdp.numerics.logspace import log
from lpmdp.numerics.visits import identity_minus, log_visits


class Discounted(Flow):
    name, keywords = "discounted", ("discount",)

    def __init__(
        self, stages: tuple[Dynamics, ...], initial: Floats, given_initial: Any, discount: Any = None
    ) -> None:
        super().__init__(stages, initial, given_initial)
        self._set(discount=checks.checked_discount(discount, self.name), options={"discount": discount})

    @property
    def description(self) -> str:
        return f"discount {self.discount:.15g}"

    def support(self, pairs: Bools) -> Bools:
        model, start = self.model, self.initial > 0
        pairs = graphs.closed_part(model, pairs) if self.discount > 0 else pairs
        if not graphs.states_of(model, pairs)[start].all():
            return np.zeros_like(pairs)
        return pairs & graphs.reached_from(model, start, pairs & (self.discount > 0))[self.pair_state]

    def log_occupancy(self, log_policy: Floats) -> Floats:
        nu = self._visits(np.exp(log_policy))
        if nu is not None and (nu.min() > LEAST or self._is_confined(log_policy, nu > LEAST)):
            return log(nu)[self.pair_state] + log_policy
        return self._in_log_space(log_policy)

    def occupancy(self, pi: Floats) -> Floats:
        nu = self._visits(pi)
        return np.exp(self._in_log_space(log(pi))) if nu is None else nu.take(self.pair_state) * pi

    def _visits(self, pi: Floats) -> Floats | None:
        rows = self.pair_offsets, *self.model.successors[:3]
        return discounted_visits(rows, self.model.longest_move, self.discount, pi, self.initial)

    def _is_confined(self, log_policy: Floats, states: Bools) -> bool:
        """Whether the policy starts in ``states`` and never leaves them, so that no mass has underflowed."""
        taken = states[self.pair_state] & np.isfinite(log_policy)
        return bool(states[self.initial > 0].all() and graphs.leads_only_to(self.model, states)[taken].all())

    def _in_log_space(self, log_policy: Floats) -> Floats:
        chain = chain_of(self.model, log_policy, self.discount)
        return log_visits(chain, chain.leak + log(self.initial))[self.pair_state] + log_policy

    def evaluate(self, pi: Floats, rewards: Floats | None = None) -> Floats:
        chain = chain_of(self.model, log(pi), self.discount)
        system = identity_minus(np.exp(chain.moves), chain.origin, chain.target, self.n_states)
        values = np.zeros(self.n_states)
        # Iterative refinement regains the digits that 1/(1−γ) costs.
        for _ in range(2 if self.discount < 0.9999 else 3):
            values = values + solve_linear(system, self.outflow(pi * self.bellman_error(values, rewards)))
        return values
