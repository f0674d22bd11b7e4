"""What every criterion gives: the flow constraint Eᵀμ = Mᵀμ + source, and what follows from it."""

import copy
from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.model.dynamics import Dynamics
from lpmdp.model.entries import ExactFlow, ExactModel, exact_model
from lpmdp.numerics.arrays import Bools, Floats, Frozen, Ints, Matrix, read_only
from lpmdp.numerics.logspace import group_log_sum, log


class Flow(Frozen, ABC):
    """The occupancies of a model under one criterion.

    E copies a state's value to its pairs, and M holds the weight with which a pair's mass goes on to each
    state. The defaults here are for a flow on the model's own states and pairs, with M = γP and mass 1.
    Vectors may be CVXPY expressions in ``outflow``, ``inflow`` and ``backup``.
    """

    name: ClassVar[str]
    keywords: ClassVar[tuple[str, ...]] = ()  # those of ``MDP`` that the criterion takes
    has_gain: ClassVar[bool] = False  # whether the total mass is a constraint that the flow does not imply

    model: Dynamics
    stages: tuple[Dynamics, ...]
    initial: Floats
    discount: float
    options: dict[str, Any]  # the keywords, in the numbers that they were given in
    n_states: int
    n_pairs: int
    _given_initial: Any

    def __init__(self, stages: tuple[Dynamics, ...], initial: Floats, given_initial: Any) -> None:
        model = stages[0]
        self.__dict__.update(model=model, stages=stages, initial=initial, _given_initial=given_initial)
        self.__dict__.update(discount=1.0, options={}, n_states=model.n_states, n_pairs=model.n_pairs)

    @property
    @abstractmethod
    def description(self) -> str:
        """The criterion in a few words."""

    @abstractmethod
    def support(self, pairs: Bools) -> Bools:
        """The largest support of a flow that uses only ``pairs``. It is empty if there is no such flow."""

    @abstractmethod
    def log_occupancy(self, log_policy: Floats) -> Floats:
        """log d^π by pair, accurate at every state however rarely it is visited."""

    def occupancy(self, pi: Floats) -> Floats:
        """d^π by pair, for a policy by pair. A mass too small for a float may read 0."""
        return np.exp(self.log_occupancy(log(pi)))

    @abstractmethod
    def evaluate(self, pi: Floats, rewards: Floats | None = None) -> Floats:
        """V^π, for a policy by pair."""

    def check_reference(self, problem: str, held: Bools | None, allowed: Bools | None) -> None:
        """Raise ``UnsupportedChain`` if no penalised ``problem`` can be stated about a reference.

        Args:
            held: where the reference occupancy has mass, or None if it is the reference policy's own.
            allowed: the pairs that the penalties allow, or None if the reference is the default.
        """

    # The layout

    @cached_property
    def pair_state(self) -> Ints:
        return self.model.pair_state

    @cached_property
    def pair_offsets(self) -> Ints:
        return self.model.pair_offsets

    @cached_property
    def rewards(self) -> Floats:
        return self.model.rewards

    def with_rewards(self, rewards: Floats) -> Self:
        """The same constraint, with other rewards by pair, for solvers in floats: ``exact`` keeps the old."""
        return self._changed(rewards=rewards)

    def stopping_by(self, pairs: Bools) -> Self:
        """The flow in which a run may stay for ever unpaid only by way of ``pairs``."""
        return self

    def _changed(self, **attributes: Any) -> Self:
        other = copy.copy(self)
        other._set(**attributes)
        return other

    @property
    def largest_reward(self) -> float:
        return float(np.abs(self.rewards).max())

    @property
    def steps(self) -> tuple[int, ...]:
        """The leading axis of this flow's tables, if they have one."""
        return ()

    def to_table(self, by_pair: Any, fill: Any = 0.0) -> Any:
        """A vector by pair as the table that users see, with ``fill`` at unavailable pairs."""
        return self.model.to_table(by_pair, fill)

    def to_pairs(self, table: ArrayLike, name: str = "The table") -> Floats:
        return self.model.to_pairs(table, name)

    def to_state_table(self, by_state: Any) -> Any:
        return by_state.reshape(*self.steps, -1) if self.steps else by_state

    def state_name(self, state: int) -> str:
        return self.model.state_name(state)

    def pair_name(self, pair: int) -> str:
        return self.model.pair_name(pair)

    def states_of(self, pairs: Bools) -> Bools:
        """The states that own one of ``pairs``."""
        return self.outflow(1.0 * pairs) > 0

    def basis(self, features: Matrix) -> Matrix:
        """Features of the model's states or pairs, as features of the flow's."""
        return features

    # The constraint

    @cached_property
    def E(self) -> sparse.csr_array:
        rows = np.arange(self.n_pairs + 1, dtype=np.int32)
        return sparse.csr_array((np.ones(self.n_pairs), self.pair_state, rows), (self.n_pairs, self.n_states))

    @cached_property
    def M(self) -> Matrix:
        return read_only(self.discount * self.model.transitions)

    @cached_property
    def source(self) -> Floats:
        return read_only((1 - self.discount) * self.initial)

    @cached_property
    def mass_offsets(self) -> Ints:
        """The segments of pairs whose mass is fixed: segment k is ``mass_offsets[k]:mass_offsets[k + 1]``."""
        return np.array([0, self.n_pairs], np.int32)

    @cached_property
    def masses(self) -> Floats:
        """The mass of each of those segments."""
        return np.ones(len(self.mass_offsets) - 1)

    @property
    def has_fixed_mass(self) -> bool:
        """Whether every flow has the same total mass, as it has unless a run's length is open."""
        return len(self.masses) > 0

    @property
    def is_distribution(self) -> bool:
        """Whether an occupancy is one distribution over the model's own pairs."""
        return len(self.masses) == 1 and not self.steps

    @cached_property
    def totals(self) -> sparse.csr_array:
        """The matrix with ``totals @ mu == masses`` for every flow."""
        members = np.arange(self.mass_offsets[-1], dtype=np.int32)
        shape = len(self.mass_offsets) - 1, self.n_pairs
        return sparse.csr_array((np.ones(len(members)), members, self.mass_offsets), shape)

    @cached_property
    def terminal(self) -> Bools:
        """The states where the run is over, which hold no mass."""
        return np.zeros(self.n_states, bool)

    @cached_property
    def may_stop(self) -> Bools:
        """The states where a policy can stay for ever unpaid. There a linear program's mass may vanish."""
        return np.zeros(self.n_states, bool)

    @cached_property
    def usable(self) -> Bools:
        """The pairs that a policy of finite value may take."""
        return np.ones(self.n_pairs, bool)

    def ahead(self, values: Any) -> Any:
        """MV."""
        return self.discount * (self.model.transitions @ values)

    def arrivals(self, mu: Any) -> Any:
        """Mᵀμ."""
        return self.discount * (self._transposed @ mu)

    @cached_property
    def _transposed(self) -> Matrix:
        """Mᵀ/γ. It is kept, since transposing a sparse matrix takes longer than a small product."""
        return self.model.transitions.T

    def outflow(self, mu: Any) -> Any:
        """Eᵀμ."""
        return np.add.reduceat(mu, self.pair_offsets[:-1]) if isinstance(mu, np.ndarray) else self.E.T @ mu

    def inflow(self, mu: Any) -> Any:
        """Mᵀμ + source."""
        return self.arrivals(mu) + self.source

    def log_inflow(self, log_mu: Floats) -> Floats:
        """log ``inflow``, for masses that may be too small for a float."""
        if log_mu.min() > -600:
            return log(self.inflow(np.exp(log_mu)))
        moves = sparse.coo_array(self.M)
        arriving = group_log_sum(log_mu[moves.row] + log(moves.data), moves.col, self.n_states)
        return np.logaddexp(arriving, log(self.source))

    def backup(self, values: Any, rewards: Any = None) -> Any:
        """r + MV."""
        return (self.rewards if rewards is None else rewards) + self.ahead(values)

    def bellman_error(self, values: Floats, rewards: Floats | None = None) -> Floats:
        """δ = r + MV − EV, summed as differences of V so that it stays accurate when γ is near 1."""
        offsets, states, probabilities, _ = self.model.successors
        here = values[self.pair_state]
        drift = np.add.reduceat(probabilities * (values[states] - here[self.model.entry_pair]), offsets[:-1])
        return (
            (self.rewards if rewards is None else rewards)
            + self.discount * drift
            - (1 - self.discount) * here
        )

    def bellman_sizes(self, values: Floats) -> Floats:
        """The size of the terms in V that ``bellman_error`` sums, which sets its rounding error."""
        offsets, states, probabilities, _ = self.model.successors
        here = values[self.pair_state]
        steps = np.abs(values[states] - here[self.model.entry_pair])
        return np.add.reduceat(probabilities * steps, offsets[:-1]) + (1 - self.discount) * np.abs(here)

    def best_values(self, q: Any) -> Any:
        """max Q, by state."""
        return np.maximum.reduceat(q, self.pair_offsets[:-1])

    def best_pairs(self, q: Any) -> Ints:
        """The first of the best pairs of each state."""
        best = np.flatnonzero(~(q < self.best_values(q)[self.pair_state]))
        return best[np.searchsorted(best, self.pair_offsets[:-1])]

    def attaining_pairs(self, errors: Floats, slack: float) -> Ints:
        """A deterministic policy that attains V, from its Bellman errors, which are known up to ``slack``."""
        return self.best_pairs(errors)

    def objective(self, values: Floats) -> float:
        """⟨source, V⟩. A state worth −∞ counts only if the run can start there."""
        return float(self.source @ np.where(self.source > 0, values, 0.0))

    def expected_return(self, pi: Floats) -> float:
        """⟨d^π, r⟩."""
        return float(self.occupancy(pi) @ self.rewards)

    # The same in fractions

    def exact_stage(self, step: int) -> ExactModel:
        return exact_model(
            self.stages[step].exact_entries, self._given_initial, self.options.get("discount", 1)
        )

    @cached_property
    def exact(self) -> ExactFlow:
        transitions, _, rewards, initial, gamma = self.exact_stage(0)
        M = tuple({y: gamma * p for y, p in row.items() if gamma} for row in transitions)
        return ExactFlow(M, rewards, tuple((1 - gamma) * p for p in initial), (Fraction(1),))
