"""The one result type of every route."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lpmdp.model import display, policies
from lpmdp.model.flow import backup
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import NO_FLOATS, Floats, read_only

Bounder = Callable[["Solution"], tuple[float, float]]


def _unbounded(solution: "Solution") -> tuple[float, float]:
    return -np.inf, np.inf


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A primal and a dual point of a problem. What is not needed at once is computed on first use.

    ``q_values``, ``policy`` and ``occupancy`` are [S, A] tables. The fields hold vectors by pair, and keep
    masses as logarithms, so a mass below the smallest float reads 0 only in the tables.
    """

    problem: Problem
    method: str
    objective: float
    values: Floats  # V; under average reward, a bias
    log_policy: Floats
    q: Floats | None = None  # Q, where it is not r − λc + γPV − gain
    log_mu: Floats | None = None  # μ, where it is known or is not the policy's occupancy
    log_d: Floats | None = None  # d of a Q-form, where it is not μ
    theta: Floats | None = None  # the weights of the features, if there are any
    shadow_prices: Floats = field(default_factory=lambda: NO_FLOATS)  # λ, one per constraint
    gains: Floats | None = None  # under average reward, by state
    iterations: int = 0
    residual: float = 0.0  # what the method stopped on
    bounder: Bounder = _unbounded

    if not TYPE_CHECKING:  # the generated constructor would take longer than a whole solve of ten states

        def __init__(self, problem, method, objective, values, log_policy, **optional):
            fields = self.__dict__
            fields["shadow_prices"], fields["bounder"] = NO_FLOATS, _unbounded
            fields["problem"], fields["method"], fields["objective"] = problem, method, objective
            fields["values"], fields["log_policy"] = values, log_policy
            fields |= optional
            for value in (values, log_policy, *optional.values()):
                if type(value) is np.ndarray:
                    value.setflags(False)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """(lower, upper) on the optimum, recomputed in floats from the two points."""
        return self.bounder(self)

    @cached_property
    def pair_q(self) -> Floats:
        if self.q is not None:
            return self.q
        mdp = self.problem.mdp
        q = backup(mdp, self.values, self.problem.priced_rewards(self.shadow_prices))
        return read_only(q if self.gains is None else q - self.gains[mdp.pair_state])

    @cached_property
    def log_occupancy(self) -> Floats:
        if self.log_mu is not None:
            return self.log_mu
        return read_only(policies.log_occupancy(self.problem.mdp, self.log_policy))

    @cached_property
    def q_values(self) -> Floats:
        """−∞ at unavailable pairs."""
        return read_only(self.problem.mdp.to_table(self.pair_q, -np.inf))

    @cached_property
    def policy(self) -> Floats:
        return self.problem.mdp.masses_table(self.log_policy)

    @cached_property
    def occupancy(self) -> Floats:
        """μ."""
        return self.problem.mdp.masses_table(self.log_occupancy)

    def _repr_html_(self) -> str:
        mdp = self.problem.mdp
        sign = -1 if mdp.costs else 1
        by_state = {"V": self.values} if self.gains is None else {"gain": self.gains, "bias": self.values}
        columns = {name: sign * column[mdp.pair_state] for name, column in by_state.items()}
        columns |= {"Q": sign * self.pair_q, "policy": np.exp(self.log_policy)}
        return display.pair_table(repr(self), mdp, columns | {"occupancy": np.exp(self.log_occupancy)})

    def __repr__(self) -> str:
        name, objective = (
            ("cost", -self.objective) if self.problem.mdp.costs else ("objective", self.objective)
        )
        return f"Solution({name} {objective:.12g}, by {self.method}, of {self.problem!r})"
