"""The one result type of every route."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lpmdp.errors import UnsupportedChain
from lpmdp.model import display, policies
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import NO_FLOATS, Floats, Ints, read_only

Bounder = Callable[["Solution"], tuple[float, float]]
Mixture = tuple[tuple[float, Floats], ...]  # weights, each with the logarithms of a policy


def _no_bounds(solution: "Solution") -> tuple[float, float]:
    return -np.inf, np.inf


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A primal and a dual point of a problem. What is not needed at once is computed on first use.

    ``q_values``, ``policy`` and ``occupancy`` are [S, A] or [H, S, A] tables. The fields hold vectors by
    pair, and keep masses as logarithms, so a mass below the smallest float reads 0 only in the tables.
    """

    problem: Problem
    method: str
    objective: float
    values: Floats  # V, [S] or [H, S]; under average reward, a bias
    log_policy: Floats
    q: Floats | None = None  # Q, where it is not r − λc + γPV − gain
    log_mu: Floats | None = None  # μ, where it is known or is not the policy's occupancy
    log_d: Floats | None = None  # d of a Q-form, where it is not μ
    theta: Floats | None = None  # the weights of the features, if there are any
    shadow_prices: Floats = field(default_factory=lambda: NO_FLOATS)  # λ, one per constraint
    gains: Floats | None = None  # under average reward, by state
    iterations: int = 0
    residual: float = 0.0  # what the method stopped on
    bounder: Bounder = _no_bounds
    by_cvxpy: bool = False
    unmasked: "Solution | None" = None  # the solver's whole point, where NaN marks what it cannot determine

    def __post_init__(self) -> None:
        flow = self.problem.mdp.flow
        if flow.steps:
            object.__setattr__(self, "values", flow.to_state_table(self.values))
        for array in (self.values, self.log_policy, self.q, self.log_mu, self.log_d, self.theta, self.gains):
            if array is not None:
                array.setflags(write=False)
        self.shadow_prices.setflags(write=False)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """(lower, upper), recomputed from the two points. They hold the optimum and ``objective``."""
        return self.bounder(self)

    @property
    def state_values(self) -> Floats:
        """V by the flow's states."""
        return self.values.ravel()

    @property
    def weights(self) -> Floats:
        """The dual's free variables: θ, or without features Q by pair in a Q-form and otherwise V."""
        if self.theta is not None:
            return self.theta
        return self.pair_q if self.problem.q_form else self.state_values

    @cached_property
    def pair_q(self) -> Floats:
        if self.q is not None:
            return self.q
        flow = self.problem.mdp.flow
        q = flow.backup(self.state_values, self.problem.priced_rewards(self.shadow_prices))
        return read_only(q if self.gains is None else q - self.gains[flow.pair_state])

    @cached_property
    def log_occupancy(self) -> Floats:
        if self.log_mu is not None:
            return self.log_mu
        return read_only(self.problem.mdp.flow.log_occupancy(self.log_policy))

    @property
    def log_mirror(self) -> Floats:
        """log d by pair."""
        return self.log_occupancy if self.log_d is None else self.log_d

    @cached_property
    def q_values(self) -> Floats:
        """−∞ at unavailable pairs."""
        return read_only(self.problem.mdp.flow.to_table(self.pair_q, -np.inf))

    @cached_property
    def policy(self) -> Floats:
        return self.problem.mdp.masses_table(self.log_policy)

    @cached_property
    def actions(self) -> Ints:
        """The likeliest action of each state, [S] or [H, S]."""
        return read_only(self.policy.argmax(axis=-1))

    @cached_property
    def occupancy(self) -> Floats:
        """μ."""
        return self.problem.mdp.masses_table(self.log_occupancy)

    @cached_property
    def mirror(self) -> Floats:
        """d, the occupancy by which the flow of a Q-form leaves each state. Without pair features it is μ."""
        return self.occupancy if self.log_d is None else self.problem.mdp.masses_table(self.log_d)

    def _repr_html_(self) -> str:
        mdp = self.problem.mdp
        sign = -1 if mdp.costs else 1
        by_state = (
            {"V": self.state_values} if self.gains is None else {"gain": self.gains, "bias": self.values}
        )
        columns = {name: sign * column[mdp.pair_state] for name, column in by_state.items()}
        columns |= {"Q": sign * self.pair_q, "policy": np.exp(self.log_policy)}
        columns |= {"occupancy": np.exp(self.log_occupancy)}
        notes = ["The first step is shown."] if mdp.flow.steps else []
        return display.pair_table(repr(self), mdp, columns, notes)

    def __repr__(self) -> str:
        name, sign = ("cost", -1) if self.problem.mdp.costs else ("objective", 1)
        return f"Solution({name} {sign * self.objective:.12g}, by {self.method}, of {self.problem!r})"


@dataclass(frozen=True, eq=False, repr=False)
class Deterministic(Solution):
    """A solution whose policy is the pair that each state takes. Its ``log_policy`` is given as None."""

    choice: Ints | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.log_policy is None:
            del self.__dict__["log_policy"]
        else:  # a copy with another policy
            self.__dict__["choice"] = None

    @cached_property  # type: ignore[misc]
    def log_policy(self) -> Floats:
        return read_only(policies.log_choice(self.problem.mdp.flow, self.choice))

    @cached_property
    def policy(self) -> Floats:
        if self.choice is None:
            return super().policy
        actions, count = self.actions.ravel(), self.problem.mdp.n_actions
        table = np.zeros((*self.actions.shape, count))
        table.put(np.arange(0, table.size, count) + actions, 1.0)
        return read_only(table)

    @cached_property
    def actions(self) -> Ints:
        if self.choice is None:
            return super().actions
        mdp = self.problem.mdp
        pairs = self.choice.astype(np.int32).reshape(-1, mdp.n_states)
        if mdp.flow.steps:
            pairs -= mdp.flow.mass_offsets[:-1, None]
        if mdp.n_pairs < mdp.n_states * mdp.n_actions:
            return read_only(mdp.flow.to_state_table(mdp.pair_action[pairs.ravel()]))
        pairs -= mdp.pair_offsets[:-1]  # several times as quick as looking each one up
        return read_only(mdp.flow.to_state_table(pairs.ravel()))


@dataclass(frozen=True, eq=False, repr=False)
class Frequencies(Solution):
    """A solution of an undiscounted LP, whose occupancy may need a policy that changes with time."""

    transient: Floats | None = None  # y of the multichain LP: the visits on the way to the recurrent pairs
    mixture: Mixture = ()
    stationary: bool = True

    @cached_property
    def policy(self) -> Floats:
        if not self.stationary:
            raise UnsupportedChain(
                "This optimum stays in a recurrent class with some probability and leaves it otherwise, "
                "which no stationary policy does. Its objective, occupancy and shadow prices stand. For a "
                "stationary policy, use a discount."
            )
        return super().policy
