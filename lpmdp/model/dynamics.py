"""The transitions and rewards of one step, stored by the available state-action pairs."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.errors import InvalidModel, InvalidProblem
from lpmdp.model import checks
from lpmdp.model.entries import Entries, Successors, varies, weighted_means
from lpmdp.model.mixed_rows import mixed_rows
from lpmdp.model.tables import Tables
from lpmdp.numerics.arrays import Bools, Floats, Frozen, Ints, Matrix, read_only

_SMALL = 10_000  # cells of P up to which dense products beat the overhead of sparse ones


class Dynamics(Frozen):
    """Validated transitions and rewards, with S states, A actions and n available pairs.

    Vectors over pairs are ordered by state, then action. ``to_table`` and ``to_pairs`` convert.
    """

    n_states: int
    n_actions: int
    n_pairs: int
    pair_state: Ints
    pair_action: Ints
    pair_offsets: Ints  # state x owns the pairs pair_offsets[x]:pair_offsets[x + 1]
    successors: Successors
    rewards: Floats  # r, the expected reward of each pair
    state_labels: tuple[str, ...] | None
    action_labels: tuple[str, ...] | None
    _tables: Tables

    def __init__(self, tables: Tables, tolerance: float, state_labels: Any, action_labels: Any) -> None:
        """Rows of P whose sums are within ``tolerance`` of 1 are divided by their sums."""
        (S, A), rows, (offsets, targets, probabilities, paid), rewards, _ = tables
        self._set(
            n_states=int(S),
            n_actions=int(A),
            n_pairs=len(rows),
            pair_state=(rows // A).astype(np.int32),
            pair_action=(rows % A).astype(np.int32),
            state_labels=_labels(state_labels, S, "state"),
            action_labels=_labels(action_labels, A, "action"),
        )
        first = rows.searchsorted(np.arange(0, S * A + 1, A)).astype(np.int32)
        if np.count_nonzero(counts := first[1:] - first[:-1]) < S:
            raise InvalidModel(
                f"State {self.state_name(int(counts.argmin()))} has no available action. "
                "Give it one; a terminal state stays where it is and pays 0."
            )

        def entry(i: int) -> str:
            pair = int(np.searchsorted(offsets, i, side="right")) - 1
            return f"{self.pair_name(pair)}, next state {self.state_name(targets[i])}"

        checks.check_masses(probabilities, lambda i: f"The probability of {entry(i)}")
        probabilities = checks.normalised(
            probabilities, offsets, tolerance, lambda i: f"The probabilities of {self.pair_name(i)}"
        )
        if paid is not None:
            checks.check_finite(paid, lambda i: f"The reward of {entry(i)}")
            if varies(paid, offsets[:-1]):
                rewards = weighted_means(paid, probabilities, offsets[:-1])
            else:
                rewards, paid = paid[offsets[:-1]], None
        assert rewards is not None
        checks.check_finite(rewards, lambda i: f"The reward of {self.pair_name(i)}")
        offsets, targets = offsets.astype(np.int32, copy=False), targets.astype(np.int32, copy=False)
        successors = Successors(offsets, targets, probabilities, paid)
        self._set(
            pair_offsets=first,
            successors=successors,
            rewards=rewards,
            _tables=Tables((S, A), rows, successors, rewards, tables.exact),
        )

    def with_rewards(self, rewards: Floats, exact_rewards: Any = None) -> "Dynamics":
        """The same transitions, not copied, with other rewards by pair."""
        checks.check_finite(rewards, lambda i: f"The reward of {self.pair_name(i)}")
        exact = self._tables.exact if exact_rewards is None else self.exact_entries
        if exact is not None:
            pair = self.pair_numbers[exact.state, exact.action]
            paid = None if exact_rewards is None else exact_rewards[pair]
            exact = exact._replace(reward=rewards[pair], exact_reward=paid)
        successors = self.successors._replace(rewards=None)
        tables = self._tables._replace(successors=successors, rewards=rewards, exact=exact)
        other = Dynamics.__new__(Dynamics)
        other.__dict__.update(self.__dict__)
        other._set(rewards=rewards, successors=successors, _tables=tables)
        return other

    def under_policy(self, pi: Floats) -> "Dynamics":
        """The model with one action in each state, which is to follow a policy by pair."""
        S, each = self.n_states, np.arange(self.n_states + 1, dtype=np.int32)
        successors, rewards = mixed_rows(self.pair_offsets, self.successors, self.rewards, pi)
        chain = Dynamics.__new__(Dynamics)
        chain._set(n_states=S, n_actions=1, n_pairs=S, pair_state=each[:S], pair_action=0 * each[:S])
        chain._set(pair_offsets=each, successors=successors, rewards=rewards)
        chain._set(state_labels=self.state_labels, action_labels=None)
        chain._set(_tables=Tables((S, 1), each[:S], successors, rewards))
        return chain

    @cached_property
    def sparse_transitions(self) -> sparse.csr_array:
        """P, n×S."""
        offsets, states, probabilities, _ = self.successors
        return sparse.csr_array((probabilities, states, offsets), shape=(self.n_pairs, self.n_states))

    @cached_property
    def transitions(self) -> Matrix:
        """P, n×S: an ndarray if it is small or mostly non-zero, and otherwise sparse."""
        _, states, probabilities, _ = self.successors
        cells = self.n_pairs * self.n_states
        if len(states) == cells:
            return probabilities.reshape(self.n_pairs, self.n_states)
        if cells > max(_SMALL, 2 * len(states)):
            return self.sparse_transitions
        matrix = np.zeros((self.n_pairs, self.n_states))
        matrix[self.entry_pair, states] = probabilities
        return read_only(matrix)

    @cached_property
    def entry_pair(self) -> Ints:
        """The pair that each entry of ``successors`` belongs to."""
        offsets = self.successors.offsets
        return read_only(np.arange(self.n_pairs, dtype=np.int32).repeat(offsets[1:] - offsets[:-1]))

    @cached_property
    def longest_move(self) -> int:
        """The largest difference between the numbers of a state and its successor."""
        offsets, states, _, _ = self.successors
        starts, here = offsets[self.pair_offsets[:-1]], np.arange(self.n_states)
        down, up = here - np.minimum.reduceat(states, starts), np.maximum.reduceat(states, starts) - here
        return int(max(down.max(), up.max()))

    @cached_property
    def arrivals(self) -> tuple[Ints, Ints]:
        """The pairs that may lead to each state y, which are ``pairs[offsets[y]:offsets[y + 1]]``."""
        by_state = self.sparse_transitions.tocsc()
        return read_only(by_state.indptr), read_only(by_state.indices)

    @property
    def entries(self) -> Entries:
        """The model as a transition list, in the order of ``successors``."""
        pair, (_, states, probabilities, paid) = self.entry_pair, self.successors
        rewards = self.rewards[pair] if paid is None else paid
        return Entries(self.pair_state[pair], self.pair_action[pair], states, probabilities, rewards)

    @property
    def exact_entries(self) -> Entries:
        """The transition list as it was given, with the fractions or text that its floats came from."""
        return self.entries if self._tables.exact is None else self._tables.exact

    @cached_property
    def available(self) -> Bools:
        return read_only(self.to_table(np.ones(self.n_pairs, bool), False))

    @cached_property
    def pair_numbers(self) -> Ints:
        """[S, A]: the number of each pair, or −1 if it is not available."""
        return read_only(self.to_table(np.arange(self.n_pairs), -1))

    def to_table(self, by_pair: Any, fill: Any = 0.0) -> Any:
        """[n, ...] → [S, A, ...], with ``fill`` at unavailable pairs."""
        shape = (self.n_states, self.n_actions, *by_pair.shape[1:])
        if self.n_pairs == self.n_states * self.n_actions:
            return by_pair.reshape(shape).copy()
        table = np.full((self.n_states * self.n_actions, *shape[2:]), fill, by_pair.dtype)
        table[self._tables.rows] = by_pair
        return table.reshape(shape)

    def to_pairs(self, table: ArrayLike, name: str = "The table") -> Floats:
        """[S, A] → [n]."""
        numbers, shape = checks.as_numbers(table, name, InvalidProblem)[0], self._tables.shape
        if numbers.shape != shape:
            raise InvalidProblem(f"{name} has shape {numbers.shape}. It must be [S, A] = {shape}.")
        return numbers.ravel()[self._tables.rows]

    def state_name(self, state: int) -> str:
        """A state as messages write it: its label in quotes, or its number."""
        return str(state) if self.state_labels is None else checks.quoted(self.state_labels[state])

    def action_name(self, action: int) -> str:
        return str(action) if self.action_labels is None else checks.quoted(self.action_labels[action])

    def pair_name(self, pair: int) -> str:
        state, action = int(self.pair_state[pair]), int(self.pair_action[pair])
        return f"state {self.state_name(state)}, action {self.action_name(action)}"


def _labels(given: Iterable[Any] | None, size: int, kind: str) -> tuple[str, ...] | None:
    if given is None:
        return None
    labels = tuple(map(str, given))
    if len(labels) != size:
        raise InvalidModel(f"There are {len(labels)} {kind} labels for {size} {kind}s.")
    if len(set(labels)) < size:
        repeated = Counter(labels).most_common(1)[0][0]
        raise InvalidModel(f"Two {kind}s have the label {checks.quoted(repeated)}. Labels must differ.")
    return labels
