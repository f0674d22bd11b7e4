"""Discounted reward: Eᵀμ = γPᵀμ + (1−γ)ν₀, whose solutions sum to 1."""

from typing import Any

import numpy as np

from lpmdp.model import checks, graphs
from lpmdp.model.criteria.chains import chain_of
from lpmdp.model.criteria.flow import Flow
from lpmdp.model.dynamics import Dynamics
from lpmdp.numerics import mixing
from lpmdp.numerics.arrays import Bools, Floats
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
        model = self.model
        if self.discount <= 0.9999 and self.n_states > 8:  # below that, elimination is as quick, and exact
            log_mu = mixing.log_occupancy(
                self.pair_offsets, *model.successors[:3], self.discount, log_policy, self.initial
            )
            if len(log_mu):
                return log_mu
        chain = chain_of(model, log_policy, self.discount)
        return log_visits(chain, chain.leak + log(self.initial))[self.pair_state] + log_policy

    def evaluate(self, pi: Floats, rewards: Floats | None = None) -> Floats:
        chain = chain_of(self.model, log(pi), self.discount)
        system = identity_minus(np.exp(chain.moves), chain.origin, chain.target, self.n_states)
        values = np.zeros(self.n_states)
        # Iterative refinement regains the digits that 1/(1−γ) costs.
        for _ in range(2 if self.discount < 0.9999 else 3):
            values = values + solve_linear(system, self.outflow(pi * self.bellman_error(values, rewards)))
        return values
