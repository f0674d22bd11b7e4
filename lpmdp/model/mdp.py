"""The Markov decision process, stored by its available state-action pairs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.errors import InvalidModel, InvalidProblem, TooLarge
from lpmdp.model import checks, display
from lpmdp.model.entries import Entries, ExactModel, Successors, compress, exact_model, varies, weighted_means
from lpmdp.model.tables import Tables, read_tables
from lpmdp.numerics.arrays import Bools, Floats, Frozen, Ints, Matrix, dense, read_only

_SMALL = 10_000  # cells of P up to which dense products beat the overhead of sparse ones
_MAX_DENSE = 1_000_000_000


class MDP(Frozen):
    """A validated, immutable model with S states, A actions and n available pairs.

    Args:
        transitions: [S, A, S], or sparse [S*A, S] with row x*A + a.
        rewards: [S, A], or [S, A, S] where they depend on the next state.
        discount: γ in [0, 1). ``criterion="average"`` replaces it, and then ``discount`` reads 1.
        initial: the start distribution, uniform by default.
        available: boolean [S, A]. The numbers of an unavailable pair are ignored.
        costs: the rewards are a user's costs, negated; reports turn the sign back.
        notes: sentences on how the model was read, for its summary.

    Numbers may be ``Fraction``s or text such as "1/3", which certificates then take exactly.
    Vectors over pairs are ordered by state, then action; ``to_table`` and ``to_pairs`` convert.
    """

    n_states: int
    n_actions: int
    n_pairs: int
    pair_state: Ints
    pair_action: Ints
    pair_offsets: Ints  # state x owns the pairs pair_offsets[x]:pair_offsets[x + 1]
    successors: Successors
    rewards: Floats  # r, the expected reward of each pair
    discount: float
    criterion: str
    initial: Floats
    state_labels: tuple[str, ...] | None
    action_labels: tuple[str, ...] | None
    costs: bool
    notes: tuple[str, ...]
    _tables: Tables
    _given: dict[str, Any]

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike,
        discount: Any = None,
        initial: ArrayLike | None = None,
        available: ArrayLike | None = None,
        *,
        criterion: str = "discounted",
        state_labels: Iterable[Any] | None = None,
        action_labels: Iterable[Any] | None = None,
        costs: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        tables = read_tables(transitions, rewards, available)
        self._set_dynamics(tables, checks.sum_tolerance(transitions), state_labels, action_labels)
        self._set_objective(discount, initial, criterion, costs, notes)

    @classmethod
    def from_entries(
        cls,
        entries: Entries,
        shape: tuple[int, int],
        *,
        tolerance: float = checks.SUM_TOLERANCE,
        state_labels: Iterable[Any] | None = None,
        action_labels: Iterable[Any] | None = None,
        **objective: Any,
    ) -> Self:
        """Build from a transition list over ``shape`` = (S, A). A pair with no entry is unavailable.
        The model takes the list's arrays over.

        Rows within ``tolerance`` of 1 are divided by their sums. The other keywords are the constructor's.
        """
        checks.check_size(*shape, len(entries.state))
        if not len(entries.state):
            raise InvalidModel("The model has no transitions.")
        for column, size in zip(entries[:3], (*shape, shape[0]), strict=True):
            if not 0 <= np.min(column) <= np.max(column) < size:
                raise InvalidModel(f"A transition names a state or action outside the shape {shape}.")
        checks.check_masses(entries.probability, lambda i: f"The probability of transition {i}")
        checks.check_finite(entries.reward, lambda i: f"The reward of transition {i}")
        is_exact = entries.exact_probability is not None or entries.exact_reward is not None
        tables = Tables(shape, *compress(entries, *shape), None, entries if is_exact else None)
        mdp = cls.__new__(cls)
        mdp._set_dynamics(tables, tolerance, state_labels, action_labels)
        mdp._set_objective(**objective)
        return mdp

    def _set_dynamics(self, tables: Tables, tolerance: float, states: Any, actions: Any) -> None:
        (S, A), rows, (offsets, targets, probabilities, paid), rewards, _ = tables
        self._set(
            n_states=int(S),
            n_actions=int(A),
            n_pairs=len(rows),
            pair_state=(rows // A).astype(np.int32),
            pair_action=(rows % A).astype(np.int32),
            state_labels=_labels(states, S, "state"),
            action_labels=_labels(actions, A, "action"),
        )
        counts = np.bincount(self.pair_state, minlength=S)
        if not counts.all():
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
            starts = offsets[:-1]
            rewards, paid = (
                (weighted_means(paid, probabilities, starts), paid)
                if varies(paid, starts)
                else (paid[starts], None)
            )
        assert rewards is not None
        checks.check_finite(rewards, lambda i: f"The reward of {self.pair_name(i)}")
        offsets, targets = offsets.astype(np.int32, copy=False), targets.astype(np.int32, copy=False)
        successors = Successors(offsets, targets, probabilities, paid)
        self._set(
            pair_offsets=np.append(0, counts.cumsum()).astype(np.int32),
            successors=successors,
            rewards=rewards,
            _tables=Tables((S, A), rows, successors, rewards, tables.exact),
        )

    def _set_objective(
        self,
        discount: Any = None,
        initial: Any = None,
        criterion: str = "discounted",
        costs: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        S = self.n_states
        start, exact_start = np.full(S, 1 / S), None
        if initial is not None:
            start, exact_start = checks.as_numbers(initial, "initial")
            if start.shape != (S,):
                raise InvalidModel(f"initial has shape {start.shape}. With {S} states it must be {(S,)}.")
            checks.check_masses(start, lambda x: f"The initial probability of state {self.state_name(x)}")
            tolerance, whole = checks.sum_tolerance(initial), np.array([0, S])
            start = checks.normalised(start.copy(), whole, tolerance, lambda _: "The initial probabilities")
        self._set(
            discount=checks.checked_discount(discount, criterion),
            criterion=criterion,
            initial=start,
            costs=costs,
            notes=tuple(notes),
            _given={"discount": discount, "initial": start if exact_start is None else exact_start},
        )

    def replace(self, **changes: Any) -> "MDP":
        """A copy with other ``rewards`` [S, A], ``discount``, ``criterion``, ``initial`` or ``notes``."""
        mdp, tables = MDP.__new__(MDP), self._tables
        if "rewards" in changes:
            rewards = self.to_pairs(changes.pop("rewards"), "rewards")
            exact = tables.exact
            if exact is not None:
                paid = self.to_table(rewards)[exact.state, exact.action]
                exact = exact._replace(reward=paid, exact_reward=None)
            tables = Tables(tables.shape, tables.rows, self.successors._replace(rewards=None), rewards, exact)
        mdp._set_dynamics(tables, checks.SUM_TOLERANCE, self.state_labels, self.action_labels)
        kept = {**self._given, "criterion": self.criterion, "costs": self.costs, "notes": self.notes}
        if changes.get("criterion") == "average":
            kept["discount"] = None
        elif "discount" in changes:
            kept["criterion"] = "discounted"
        mdp._set_objective(**kept | changes)
        return mdp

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
        return read_only(np.repeat(np.arange(self.n_pairs, dtype=np.int32), np.diff(self.successors.offsets)))

    @property
    def entries(self) -> Entries:
        """The model as a transition list, in the order of ``successors``."""
        pair, (_, states, probabilities, paid) = self.entry_pair, self.successors
        rewards = self.rewards[pair] if paid is None else paid
        return Entries(self.pair_state[pair], self.pair_action[pair], states, probabilities, rewards)

    @cached_property
    def exact(self) -> ExactModel:
        """The model in fractions."""
        entries = self.entries if self._tables.exact is None else self._tables.exact
        discount = 1 if self.criterion == "average" else self._given["discount"]
        return exact_model(entries, self._given["initial"], discount)

    @property
    def given_exactly(self) -> bool:
        """Whether some number came as a fraction or as text, so that ``exact`` says more than the floats."""
        exact_discount = not isinstance(self._given["discount"], float | int | None)
        return self._tables.exact is not None or exact_discount or self._given["initial"].dtype == object

    @cached_property
    def available(self) -> Bools:
        return read_only(self.to_table(np.ones(self.n_pairs, bool), False))

    @cached_property
    def reward_scale(self) -> float:
        """max |r|, or 1 where every reward is 0."""
        return float(np.abs(self.rewards).max()) or 1.0

    def to_arrays(self) -> tuple[Floats, Floats]:
        """Dense transitions [S, A, S] and expected rewards [S, A], with zeros for unavailable pairs."""
        if self.n_states**2 * self.n_actions > _MAX_DENSE:
            raise TooLarge(f"Dense arrays stop at {_MAX_DENSE:,} cells. Use mdp.sparse_transitions.")
        return self.to_table(dense(self.transitions)), self.to_table(self.rewards)

    def to_table(self, by_pair: Any, fill: Any = 0.0) -> Any:
        """[n, ...] → [S, A, ...], with ``fill`` at unavailable pairs."""
        table = np.full((self.n_states * self.n_actions, *by_pair.shape[1:]), fill, by_pair.dtype)
        table[self._tables.rows] = by_pair
        return table.reshape(self.n_states, self.n_actions, *by_pair.shape[1:])

    def masses_table(self, logs: Floats) -> Floats:
        """Logarithms by pair → read-only masses [S, A]."""
        masses, shape = np.exp(logs), self._tables.shape
        return read_only(
            masses.reshape(shape) if len(masses) == shape[0] * shape[1] else self.to_table(masses)
        )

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

    def _repr_html_(self) -> str:
        return display.pair_table(repr(self), self, display.model_columns(self), self.notes)

    def __repr__(self) -> str:
        criterion = "average reward" if self.criterion == "average" else f"discount {self.discount:.10g}"
        return (
            f"MDP({self.n_states:,} states, {self.n_actions:,} actions, {self.n_pairs:,} pairs, {criterion})"
        )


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
