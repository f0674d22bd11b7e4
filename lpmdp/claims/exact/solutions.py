"""The counterpart of ``Solution``."""

from functools import cached_property
from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import exact
from lpmdp.claims.exact.generic import WithMasses, locked


class GenericSolution(WithMasses):
    """A subclass gives ``objective`` and ``state_values``, and the policy ``pi`` by pair.

    Each part is computed on first use, since choosing a policy compares numbers that may be tied.
    """

    gains: Any = None
    theta: Any = None
    shadow_prices: Any = exact([])

    def __init__(self, problem: Any) -> None:
        self.problem, self.flow = problem, problem.mdp.flow

    @cached_property
    def pair_q(self) -> Any:
        q = self.flow.backup(self.state_values, self.priced_rewards)
        return q if self.gains is None else q - self.gains[self.flow.pair_state]

    @cached_property
    def mu(self) -> Any:
        return self.flow.occupancy(self.pi)

    @cached_property
    def d(self) -> Any:
        return self.mu

    @property
    def priced_rewards(self) -> Any:
        rewards = self.flow.rewards
        return rewards - self.shadow_prices @ self.problem.costs if self.problem.constraints else rewards

    @property
    def values(self) -> Any:
        return locked(self.flow.to_state_table(self.state_values))

    @property
    def q_values(self) -> Any:
        return self.flow.to_table(self.pair_q, -np.inf)

    @property
    def policy(self) -> Any:
        return self.flow.to_table(self.pi)

    @property
    def occupancy(self) -> Any:
        return self.flow.to_table(self.mu)

    @property
    def mirror(self) -> Any:
        return self.flow.to_table(self.d)

    @property
    def log_occupancy(self) -> Any:
        return np.log(self.mu)

    @property
    def weights(self) -> Any:
        if self.theta is not None:
            return self.theta
        return self.pair_q if self.problem.q_form else self.state_values

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.objective, self.objective
