"""The exact values and occupancy of a policy, and a model's exact optimum."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from lpmdp.certify.intervals import Bound, scientific
from lpmdp.certify.rational.guess import best_pairs, discounted_moves, float_optimum
from lpmdp.certify.rational.policy_iteration import (
    Evaluation,
    Policy,
    RationalModel,
    deterministic,
    to_fraction,
)
from lpmdp.certify.rational.total_reward import TotalRewardModel
from lpmdp.model.criteria import Total
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Frozen, Ints, read_only

_GUESS_FROM = 12  # states; below this, exact steps are cheaper than a float start


def rational_model(mdp: MDP) -> RationalModel:
    return TotalRewardModel(mdp) if isinstance(mdp.flow, Total) else RationalModel(mdp)


def _fractions(numbers: Iterable[Any]) -> Any:
    return np.array([to_fraction(x) if isinstance(x, fmpq) else x for x in numbers], object)


class ExactEvaluation(Frozen):
    """What a policy is worth. Arrays hold ``Fraction``s, or a float where a number is infinite.

    Each is computed on first use, and under a horizon has a first axis of H steps.
    """

    mdp: MDP
    model: RationalModel
    choices: Policy

    def __init__(self, mdp: MDP, choices: Policy) -> None:
        self._set(mdp=mdp, model=rational_model(mdp), choices=choices)

    @cached_property
    def worth(self) -> Evaluation:
        return self.model.evaluate(self.choices)

    @cached_property
    def objective(self) -> Bound:
        """(1−γ)⟨ν₀, V⟩, the gain from the start distribution, or the expected sum of rewards."""
        return self.model.expected_return(self.worth)

    @cached_property
    def values(self) -> Any:
        """V, or under average reward the bias, [S]."""
        by_state = self.worth.values if self.mdp.flow.has_gain else self.model.returns(self.worth)
        return read_only(self.mdp.flow.to_state_table(_fractions(by_state)))

    @cached_property
    def gains(self) -> Any:
        """The gain, [S]; None unless the criterion is average reward."""
        return read_only(_fractions(self.worth.gains)) if self.mdp.flow.has_gain else None

    @cached_property
    def q_values(self) -> Any:
        """Q, or r − P·gains + P·bias, [S, A], with None at unavailable pairs."""
        flow = self.mdp.flow
        by_pair = _fractions(self.model.q_value(self.worth, pair) for pair in range(flow.n_pairs))
        return read_only(flow.to_table(by_pair, None))

    @cached_property
    def occupancy(self) -> Any:
        """[S, A]."""
        return read_only(self.mdp.flow.to_table(_fractions(self.model.occupancy(self.choices)), Fraction(0)))


class ExactOptimum(ExactEvaluation):
    """An optimal ``policy``, and what it is worth.

    ``optimal_actions`` are those that attain the optimality equations, and any policy made of them is
    optimal. Under average reward, other actions may be optimal too in transient states. Under total reward,
    such a policy must also not loop for ever where V* is not 0.
    """

    pairs: tuple[int, ...]  # an optimal pair in each state
    ranks: list[tuple[fmpq, fmpq]]  # equal for the equally good pairs of a state

    def __init__(self, mdp: MDP, start: Ints | None = None) -> None:
        model, flow = rational_model(mdp), mdp.flow
        if start is None:
            rewards = np.where(flow.usable, flow.rewards, -np.inf)
            small = flow.n_states < _GUESS_FROM
            start = (
                best_pairs(flow, rewards)
                if small
                else float_optimum(flow, discounted_moves(flow), rewards)[0]
            )
        pairs, worth, ranks = model.optimise(start.tolist())
        self._set(
            mdp=mdp, model=model, choices=deterministic(pairs), worth=worth, pairs=tuple(pairs), ranks=ranks
        )

    @cached_property
    def _actions(self) -> Ints:
        return np.resize(self.mdp.pair_action, self.mdp.flow.n_pairs)

    @cached_property
    def optimal_actions(self) -> tuple[Any, ...]:
        """A tuple of actions for each state; under a horizon, for each step and state."""
        actions, ranks, S = self._actions.tolist(), self.ranks, self.mdp.n_states
        by_state = tuple(
            tuple(actions[pair] for pair in own if ranks[pair] == ranks[best] or not choices)
            for own, choices, best in zip(self.model.pairs, self.model.choices, self.pairs, strict=True)
        )
        return (
            tuple(by_state[x : x + S] for x in range(0, len(by_state), S)) if self.mdp.horizon else by_state
        )

    @cached_property
    def policy(self) -> Ints:
        """One optimal action for each state."""
        return read_only(self.mdp.flow.to_state_table(self._actions[list(self.pairs)]))

    def __repr__(self) -> str:
        name, sign = ("cost", -1) if self.mdp.costs else ("objective", 1)
        return f"ExactOptimum({name} {scientific(sign * self.objective, 17)}, of {self.mdp!r})"
