"""The flow constraint Eᵀμ = Mᵀμ + source of ``mdp.flow.exact``, as vectors of rationals and of balls."""

import itertools
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.certify.balls import ZERO, Balls, balls, group_sum, nonzero
from lpmdp.certify.rational.policy_iteration import check_size, rational
from lpmdp.errors import InvalidProblem
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Bools, Ints


class Segment(NamedTuple):
    """One step of a horizon, or the whole flow."""

    pairs: slice
    states: slice
    entries: slice


class Rationals(NamedTuple):
    weights: Any  # the entries of M
    rewards: Any
    source: Any
    masses: Any


def _rationals(numbers: Iterable[Fraction]) -> Any:
    return np.array([rational(number) for number in numbers], object)


class BallFlow:
    """Each state where a run ``may_stop``, to stay for ever unpaid, gets one more pair, which ends it."""

    def __init__(self, mdp: MDP, may_stop: Bools | None = None) -> None:
        check_size(mdp)
        self.mdp, flow, exact = mdp, mdp.flow, mdp.flow.exact
        self.n_states, self.has_gain, self.has_fixed_mass = flow.n_states, flow.has_gain, flow.has_fixed_mass
        may_stop = np.zeros(self.n_states, bool) if may_stop is None else may_stop
        self.pair_offsets = flow.pair_offsets + np.append(0, may_stop.cumsum())
        self.pair_state = np.repeat(np.arange(self.n_states), np.diff(self.pair_offsets))
        self.n_pairs = len(self.pair_state)
        self.stops = np.zeros(self.n_pairs, bool)
        self.stops[self.pair_offsets[1:][may_stop] - 1] = True
        self.entry_pair = np.repeat(np.flatnonzero(~self.stops), [len(row) for row in exact.M])
        self.entry_state = np.array([y for row in exact.M for y in row], int)
        self.exact = Rationals(
            _rationals(p for row in exact.M for p in row.values()),
            self.padded(_rationals(exact.rewards), fmpq(0)),
            _rationals(exact.source),
            _rationals(exact.masses),
        )
        self.weights, self.rewards, self.source, self.masses = map(balls, self.exact)
        leaks = np.full(self.n_pairs, fmpq(1), object)
        np.subtract.at(leaks, self.entry_pair, self.exact.weights)
        self.leaks = balls(leaks)  # the share of a pair's mass that goes nowhere
        if mdp.given_exactly:
            self._require_same_graph()
        steps = len(flow.stages)
        self.pair_segment = self.pair_state // mdp.n_states
        states = mdp.n_states * np.arange(steps + 1)
        ends = self.pair_offsets[states], states, np.searchsorted(self.entry_pair, self.pair_offsets[states])
        self.segments = [*map(Segment, *([slice(*x) for x in itertools.pairwise(part)] for part in ends))]

    def _require_same_graph(self) -> None:
        """What can be reached is read from the floats, so none may be a positive number rounded to 0."""
        flow = self.mdp.flow
        in_floats = sparse.csr_array(flow.M).count_nonzero(), np.count_nonzero(flow.initial)
        if in_floats != (len(self.weights), sum(map(bool, self.mdp.exact.initial))):
            raise InvalidProblem(
                "The model holds a probability below the smallest float, so solutions are about another "
                "model. Make it 0, or use lpmdp.exact_optimum, which takes it exactly."
            )

    def padded(self, by_pair: Any, fill: Any = ZERO) -> Any:
        """An array whose first axis is the model's pairs, with ``fill`` at the pairs that stop."""
        result = np.full((self.n_pairs, *by_pair.shape[1:]), fill, by_pair.dtype)
        result[~self.stops] = by_pair
        return result

    @cached_property
    def M(self) -> sparse.csr_array:
        """In floats, for guesses."""
        entries = self.weights.astype(float), (self.entry_pair, self.entry_state)
        return sparse.csr_array(entries, (self.n_pairs, self.n_states))

    def ahead(self, values: Balls) -> Balls:
        """MV."""
        return group_sum(self.weights * values[self.entry_state], self.entry_pair, self.n_pairs)

    def add_arrivals(self, nu: Balls, mu: Balls, entries: slice = slice(None)) -> Balls:
        """Add Mᵀμ to ``nu``, in place."""
        np.add.at(nu, self.entry_state[entries], self.weights[entries] * mu[self.entry_pair[entries]])
        return nu

    def inflow(self, mu: Balls) -> Balls:
        """Mᵀμ + source."""
        return self.add_arrivals(self.source.copy(), mu)

    def outflow(self, mu: Balls) -> Balls:
        """Eᵀμ."""
        return np.add.reduceat(mu, self.pair_offsets[:-1])

    def states_of(self, pairs: Bools) -> Bools:
        return np.logical_or.reduceat(pairs, self.pair_offsets[:-1])

    def entered(self, pairs: Bools) -> Bools:
        """The states that have inflow when ``pairs`` have mass."""
        states = nonzero(self.source)
        states[self.entry_state[pairs[self.entry_pair]]] = True
        return states

    def recurrent_classes(self, pairs: Bools) -> Ints:
        """Each state's recurrent class under a policy that takes ``pairs``, or −1."""
        leaking = self.states_of(pairs & nonzero(self.leaks)) | ~self.states_of(pairs)
        if leaking.all():
            return np.full(self.n_states, -1)
        used = pairs[self.entry_pair]
        origin, target = self.pair_state[self.entry_pair[used]], self.entry_state[used]
        graph = sparse.csr_array((np.ones(len(origin)), (origin, target)), (self.n_states,) * 2)
        label = csgraph.connected_components(graph, connection="strong")[1]
        leaking[origin[label[origin] != label[target]]] = True
        return np.where(np.isin(label, label[leaking]), -1, label)
