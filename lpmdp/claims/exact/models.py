"""A model, and policies on it, in rationals, balls or symbols."""

from functools import cached_property
from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import exact
from lpmdp.arithmetic.obstacles import NotRunnable, stop
from lpmdp.arithmetic.reals import ZERO
from lpmdp.claims.exact.flows import GenericFlow, flow_of
from lpmdp.claims.exact.generic import Generic, array, distributions, first_symbol, floats, fractions, locked
from lpmdp.errors import InvalidModel
from lpmdp.model import criteria, policies
from lpmdp.model.entries import Entries, Successors
from lpmdp.model.mdp import MDP

MAX_CELLS = 100_000  # of a model's dense transitions, over all the steps of its flow


class GenericMDP(Generic):
    """The counterpart of ``MDP``, with the same arguments and attributes. Its arrays are dense."""

    borrowed = (
        *("n_states", "n_actions", "n_pairs", "pair_state", "pair_action", "pair_offsets", "available"),
        *("criterion", "horizon", "goal", "varies", "costs", "notes", "state_labels", "action_labels"),
        *("state_name", "action_name", "pair_name"),
    )

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        discount: Any = None,
        initial: Any = None,
        available: Any = None,
        *,
        terminal: Any = None,
        **options: Any,
    ) -> None:
        P, r = array(transitions), array(rewards)
        P = P.reshape(P.shape[1], -1, P.shape[1]) if P.ndim == 2 else P
        S = P.shape[-1]
        start = distributions(exact(np.ones(S)) / S if initial is None else array(initial), "initial")
        self.terminal = None if terminal is None else locked(array(terminal))
        self.discount, self.initial = array(1 if discount is None else discount), locked(start)
        numbers = {"discount": discount, "terminal": terminal}
        self._options = options | {name: array(given) for name, given in numbers.items() if given is not None}
        if first_symbol(self.discount) is not None and not (
            self.discount >= 0 and (self.discount <= 1 if options.get("horizon") else self.discount < 1)
        ):
            raise InvalidModel("The discount is outside its range.")
        self.shadow = self._built(_rows, floats, P, r, available)
        check_size(self.shadow)

        # Both have a first axis for the step, of length 1 if the model does not vary.
        exists, steps = self.available[..., None], self.horizon if self.varies else 1
        P = distributions(np.where(exists, P, exact(np.eye(S)[0])), "Each row of the transitions")
        P = exact(np.where(exists, P, ZERO))
        by_move = r.ndim == 4 or r.shape == P.shape[-3:]
        paid = exact(np.where(exists, r if by_move else r[..., None], 0))
        self.stage_transitions = locked(np.broadcast_to(P, (steps, *P.shape[-3:])))
        expected = (P * np.where(np.isfinite(paid), paid, 0)).sum(axis=-1) if by_move else paid[..., 0]
        self.stage_rewards = locked(np.broadcast_to(expected, (steps, *expected.shape[-2:])))
        self.transitions = locked(self.stage_transitions[0][self.available])
        self.rewards = locked(self.stage_rewards[0][self.available])
        self.move_rewards = paid[self.available] if by_move and paid.ndim == 3 else None

    def _built(self, masses: Any, numbers: Any, P: Any, r: Any, available: Any) -> MDP:
        """An ``MDP`` from this one's numbers, converted by two functions."""
        options = dict(self._options)
        for name in options.keys() & {"discount", "terminal"}:
            options[name] = np.asarray(numbers(options[name]))[()]
        return MDP(masses(P), numbers(r), initial=masses(self.initial), available=available, **options)

    def in_fractions(self) -> MDP:
        """The model as the certificates take it."""
        return self._built(fractions, fractions, *self.as_arguments(), self.available)

    def as_arguments(self) -> tuple[Any, Any]:
        """Transitions and rewards whose shapes have one reading only."""
        P, r = self.to_arrays()
        return P, np.broadcast_to(r[..., None], P.shape, subok=True) if self.varies else r

    def replace(self, **changes: Any) -> "GenericMDP":
        criterion, kept = criteria.changed(self.shadow.flow, changes)
        arguments = {name: self._options.get(name, given) for name, given in kept.items()}
        arguments |= dict(zip(("transitions", "rewards"), self.as_arguments(), strict=True))
        if self.move_rewards is not None and "transitions" not in changes:
            arguments["rewards"] = self.to_table(self.move_rewards)
        arguments |= {name: getattr(self, name) for name in ("initial", "available", "costs")}
        arguments |= {name: getattr(self, name) for name in ("state_labels", "action_labels")}
        return GenericMDP(**arguments | changes | {"criterion": criterion})

    @cached_property
    def flow(self) -> GenericFlow:
        return flow_of(self)

    @property
    def sparse_transitions(self) -> Any:
        return self.transitions

    @cached_property
    def successors(self) -> Successors:
        pairs, states = np.nonzero(self.transitions != 0)
        offsets = np.searchsorted(pairs, np.arange(self.n_pairs + 1))
        paid = None if self.move_rewards is None else self.move_rewards[pairs, states]
        return Successors(offsets, states, self.transitions[pairs, states], paid)

    @cached_property
    def entry_pair(self) -> Any:
        return np.repeat(np.arange(self.n_pairs), np.diff(self.successors.offsets))

    @property
    def entries(self) -> Entries:
        pair, (_, states, probabilities, paid) = self.entry_pair, self.successors
        rewards = self.rewards[pair] if paid is None else paid
        return Entries(self.pair_state[pair], self.pair_action[pair], states, probabilities, rewards)

    @cached_property
    def reward_scale(self) -> Any:
        sizes = np.append(self.stage_rewards, 0 if self.terminal is None else self.terminal)
        return np.abs(sizes).max() or exact(1)

    def to_arrays(self) -> tuple[Any, Any]:
        step = slice(None) if self.varies else 0
        return self.stage_transitions[step].copy(), self.stage_rewards[step].copy()

    def to_table(self, by_pair: Any, fill: Any = 0.0) -> Any:
        table = self.shadow.to_table(np.asarray(by_pair), fill)
        return exact(table) if table.dtype == object else table

    def to_pairs(self, table: Any, name: str = "The table") -> Any:
        return array(table)[self.available]


def check_size(mdp: MDP) -> None:
    if mdp.flow.n_states**2 * mdp.n_actions > MAX_CELLS:
        stop(NotRunnable(f"exact arithmetic stops at states² × actions = {MAX_CELLS:,}"))


def _rows(masses: Any) -> Any:
    """Distributions for a shadow, in which each symbol has some mass."""
    rows = floats(masses)
    if first_symbol(masses) is None:
        return rows
    sums = rows.sum(axis=-1, keepdims=True)
    return rows / np.where(sums > 0, sums, 1)


def pair_policy(mdp: GenericMDP, policy: Any, name: str = "The policy") -> Any:
    """A policy, checked, as probabilities by pair."""
    flow, given = mdp.flow, np.asarray(policy)
    near = _rows(given) if given.dtype == object else given
    checked = policies.pair_policy(mdp.shadow, near, name)
    if given.dtype.kind in "iub" or given.shape[-2:] != mdp.available.shape:
        return exact(checked)
    return flow.to_pairs(distributions(exact(given), name))


def policy_values(mdp: GenericMDP, policy: Any) -> Any:
    return mdp.flow.to_state_table(mdp.flow.evaluate(pair_policy(mdp, policy)))


def occupancy(mdp: GenericMDP, policy: Any) -> Any:
    return mdp.flow.to_table(mdp.flow.occupancy(pair_policy(mdp, policy)))


def expected_return(mdp: GenericMDP, policy: Any) -> Any:
    return mdp.flow.expected_return(pair_policy(mdp, policy))
