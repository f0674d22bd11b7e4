"""Total reward in rational arithmetic: cycles that pay nothing, goals, and states that are worth −∞."""

import itertools
import math
from typing import Any

import numpy as np
from flint import fmpq

from lpmdp.certify.intervals import Bound
from lpmdp.certify.rational.guess import best_pairs
from lpmdp.certify.rational.policy_iteration import (
    Evaluation,
    Policy,
    RationalModel,
    Row,
    deterministic,
    rational,
    rational_rows,
)
from lpmdp.model import graphs
from lpmdp.model.criteria import Total
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Bools


class TotalRewardModel(RationalModel):
    """A negative gain marks a state from which a policy may never end, and so is worth −∞."""

    greedy_is_optimal = False  # a greedy policy may loop for ever and collect nothing
    flow: Total

    def __init__(self, mdp: MDP) -> None:
        super().__init__(mdp)
        self.mdp, flow = mdp, self.flow
        # The flow leaves out the moves into terminal states, but a poor policy may leave such a state again.
        self._going = ~flow.at_goal[flow.pair_state]
        self.moves = rational_rows(
            row if going else {} for row, going in zip(mdp.exact.transitions, self._going, strict=True)
        )
        self.start = [rational(p) for p in mdp.exact.initial]
        self.choices = self._by_state(flow.usable)

    def _by_state(self, pairs: Bools) -> list[Any]:
        return [list(itertools.compress(own, pairs[own])) for own in self.pairs]

    def _class_gain(self, policy: Policy, block: list[int], gain: fmpq) -> fmpq:
        cycle = np.array([pair for x in block for pair in policy[x]])
        if self.flow.idle[cycle].all():
            return fmpq(0)
        if gain >= 0 and not self.flow.has_goal:
            raise self.flow.unbounded(cycle, gains=gain > 0)
        return fmpq(-1)

    def _class_masses(self, policy: Policy, shares: Row, entering: fmpq) -> list[Any]:
        idle = all(self.flow.idle[pair] for x in shares for pair in policy[x])
        return [fmpq(0) if idle or not entering else math.inf] * len(shares)

    def occupancy(self, policy: Policy) -> list[Any]:
        return [
            m if going else fmpq(0) for m, going in zip(super().occupancy(policy), self._going, strict=True)
        ]

    def returns(self, worth: Evaluation) -> list[Bound]:
        return [-math.inf if g else v for g, v in zip(worth.gains, super().returns(worth), strict=True)]

    def expected_return(self, worth: Evaluation) -> Bound:
        lost = any(p and gain for p, gain in zip(self.start, worth.gains, strict=True))
        return -math.inf if lost else super().expected_return(worth)

    def q_value(self, worth: Evaluation, pair: int) -> Bound:
        return -math.inf if self.score(worth, pair)[0] else super().q_value(worth, pair)

    def _first_policy(self, guess: list[int]) -> tuple[list[int], Evaluation]:
        """The guess, except where it is worth −∞ or less than staying unpaid. Improvement keeps both away."""
        self._require_bounded()
        flow, mdp, worth = self.flow, self.mdp, self.evaluate(deterministic(guess))
        can_idle = graphs.states_of(mdp, flow.idle)
        poor = np.array([gain < 0 for gain in worth.gains]) | (can_idle & [v < 0 for v in worth.values])
        poor &= graphs.states_of(mdp, flow.usable)
        if not poor.any():
            return guess, worth
        steps = graphs.steps_to(mdp, flow.at_goal | can_idle, flow.usable)
        nearest = np.minimum.reduceat(steps[mdp.successors.states], mdp.successors.offsets[:-1])
        safe = best_pairs(flow, np.where(flow.idle, 1, np.where(flow.usable, -nearest, -np.inf)))
        return super()._first_policy(np.where(poor, safe, guess).tolist())

    def _require_bounded(self) -> None:
        """Raise ``Unbounded`` if a cycle gains, or if without a goal its rewards cancel and do not vanish."""
        flow, mdp = self.flow, self.mdp
        staying = graphs.end_components(mdp, self._going & (flow.usable | (not flow.has_goal)))[1]
        if not any(self.rewards[pair] > 0 for pair in np.flatnonzero(staying)):
            return
        average = RationalModel(mdp)
        average.moves = [row if stays else {} for row, stays in zip(self.moves, staying, strict=True)]
        average.choices = self._by_state(staying)
        chosen, worth, ranks = average.optimise(
            best_pairs(flow, np.where(staying, flow.rewards, -np.inf)).tolist()
        )
        tied = staying & [rank == ranks[chosen[x]] for rank, x in zip(ranks, flow.pair_state, strict=True)]
        for gains in (True,) if flow.has_goal else (True, False):
            states = np.array([gain > 0 if gains else gain == 0 for gain in worth.gains])
            label, cycles = graphs.end_components(mdp, tied & states[flow.pair_state])
            if paying := [pair for pair in np.flatnonzero(cycles) if self.rewards[pair]]:
                cycles &= label[flow.pair_state] == label[flow.pair_state[paying[0]]]
                raise flow.unbounded(np.flatnonzero(cycles), gains)
