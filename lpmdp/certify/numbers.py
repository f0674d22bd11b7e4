"""The numbers of ``mdp.exact`` as vectors, in rationals or in balls."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.certify.balls import Balls, group_sum
from lpmdp.certify.rational import check_size
from lpmdp.errors import InvalidProblem
from lpmdp.model.mdp import MDP


class Numbers:
    """A model in the arithmetic of ``convert``: ``balls.balls`` or ``balls.rationals``."""

    def __init__(self, mdp: MDP, convert: Callable[[Any], Any]) -> None:
        check_size(mdp)
        self.mdp, self.convert = mdp, convert
        offsets, states, probabilities, paid = mdp.successors
        if mdp.given_exactly:
            exact = mdp.exact
            _require_same_graph(mdp)
            rows = zip(mdp.entry_pair.tolist(), states.tolist(), strict=True)
            self.probabilities = convert(np.array([exact.transitions[i][y] for i, y in rows], object))
            self.rewards, self.initial = convert(np.array(exact.rewards)), convert(np.array(exact.initial))
            self.discount = convert(exact.discount)
            return
        # The same rule without the detour through Fraction, which would take most of a certificate's time.
        weights, start = convert(probabilities), convert(mdp.initial)
        self.probabilities = weights / np.add.reduceat(weights, offsets[:-1])[mdp.entry_pair]
        self.initial, self.discount = start / start.sum(), convert(mdp.discount)
        self.rewards = convert(mdp.rewards)
        if paid is not None:
            self.rewards = np.add.reduceat(self.probabilities * convert(paid), offsets[:-1])

    def ahead(self, values: Balls) -> Balls:
        """γPV."""
        offsets, states, _, _ = self.mdp.successors
        return self.discount * np.add.reduceat(self.probabilities * values[states], offsets[:-1])

    def inflow(self, mu: Balls) -> Balls:
        """γPᵀμ + (1−γ)ν₀, in balls."""
        mdp = self.mdp
        arriving = group_sum(self.probabilities * mu[mdp.entry_pair], mdp.successors.states, mdp.n_states)
        return self.discount * arriving + (1 - self.discount) * self.initial

    def by_state(self, by_pair: Balls) -> Balls:
        """Eᵀμ."""
        return np.add.reduceat(by_pair, self.mdp.pair_offsets[:-1])


def _require_same_graph(mdp: MDP) -> None:
    """What can be reached is read from the floats, so none of them may be a positive number rounded to 0."""
    exact = mdp.exact
    counts = sum(map(len, exact.transitions)), sum(map(bool, exact.initial)), exact.discount > 0
    if counts != (len(mdp.successors.states), np.count_nonzero(mdp.initial), mdp.discount > 0):
        raise InvalidProblem(
            "The model holds a probability below the smallest float, so solutions are about another model. "
            "Make it 0, or use lpmdp.certify_policy, which takes it exactly."
        )
