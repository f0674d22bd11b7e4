"""A model's exact optimum, by rational policy iteration from a float guess."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from lpmdp.certify.intervals import scientific
from lpmdp.certify.rational import Evaluation, RationalModel, to_fraction
from lpmdp.model import policies
from lpmdp.model.flow import backup
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, Frozen, Ints, read_only
from lpmdp.numerics.logspace import finite_or_zero

_GUESS_FROM = 12  # states; below this, exact steps are cheaper than a float start


def best_pairs(mdp: MDP, scores: Floats) -> Ints:
    """Each state's first pair with the highest score."""
    return np.lexsort((-scores, mdp.pair_state))[mdp.pair_offsets[:-1]]


def float_optimum(mdp: MDP, rewards: Floats) -> tuple[Ints, Floats]:
    """A pair and a value for each state, by policy iteration in floats. A reward of −∞ bars a pair."""
    nearby = mdp if mdp.criterion == "discounted" else mdp.replace(discount=1 - 1e-8)
    chosen, paid = best_pairs(mdp, rewards), finite_or_zero(rewards)
    for _ in range(mdp.n_states + 20):
        values = policies.evaluate(nearby, np.bincount(chosen, minlength=mdp.n_pairs).astype(float), paid)
        q = backup(nearby, values, rewards)
        best = best_pairs(mdp, q)
        better = q[best] > q[chosen] + 1e-15 * np.abs(values).max()
        if not better.any():
            break
        chosen = np.where(better, best, chosen)
    return chosen, values


def _fractions(numbers: Iterable[fmpq]) -> Any:
    return read_only(np.array([to_fraction(number) for number in numbers], object))


class Optimum(Frozen):
    """A model's optimum. Arrays hold ``Fraction``s, and each is computed on first use.

    Under average reward ``values`` is the bias of ``policy``, and ``optimal_actions`` are those that attain
    both optimality equations. Any policy made of them is optimal; in transient states others may be too.
    """

    mdp: MDP
    model: RationalModel
    worth: Evaluation
    pairs: tuple[int, ...]  # an optimal pair in each state
    ranks: list[tuple[fmpq, fmpq]]  # equal for the equally good pairs of a state

    def __init__(self, mdp: MDP, start: Ints | None = None) -> None:
        model = RationalModel(mdp)
        if start is None:
            small = mdp.n_states < _GUESS_FROM
            start = best_pairs(mdp, mdp.rewards) if small else float_optimum(mdp, mdp.rewards)[0]
        pairs, worth, ranks = model.optimise(start.tolist())
        self._set(mdp=mdp, model=model, worth=worth, pairs=tuple(pairs), ranks=ranks)

    @cached_property
    def objective(self) -> Fraction:
        """R*: (1−γ)⟨ν₀, V*⟩, or the gain from the start distribution."""
        return to_fraction(self.model.expected_return(self.worth))

    @cached_property
    def values(self) -> Any:
        """V*, or a bias, [S]."""
        return _fractions(self.worth.values)

    @cached_property
    def gains(self) -> Any:
        """The optimal gain, [S]; None for a discounted model."""
        return _fractions(self.worth.gains) if self.model.average else None

    @cached_property
    def q_values(self) -> Any:
        """Q*, or r − P·gains + P·bias, [S, A], with None at unavailable pairs."""
        return read_only(
            self.mdp.to_table(
                _fractions(self.model.score(self.worth, i)[1] for i in range(self.mdp.n_pairs)), None
            )
        )

    @cached_property
    def optimal_actions(self) -> tuple[tuple[int, ...], ...]:
        actions, ranks = self.mdp.pair_action.tolist(), self.ranks
        return tuple(
            tuple(actions[pair] for pair in pairs if ranks[pair] == ranks[best])
            for pairs, best in zip(self.model.pairs, self.pairs, strict=True)
        )

    @cached_property
    def policy(self) -> Ints:
        """One optimal action for each state."""
        return read_only(self.mdp.pair_action[list(self.pairs)])

    @cached_property
    def occupancy(self) -> Any:
        """The occupancy of ``policy``, [S, A]."""
        masses = self.model.occupancy([{pair: fmpq(1)} for pair in self.pairs])
        return read_only(self.mdp.to_table(_fractions(masses), Fraction(0)))

    def __repr__(self) -> str:
        name, sign = ("cost", -1) if self.mdp.costs else ("objective", 1)
        return f"Optimum({name} {scientific(sign * self.objective, 17)}, of {self.mdp!r})"
