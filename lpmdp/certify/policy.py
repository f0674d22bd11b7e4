"""Exact optima, and the exact loss of anyone's policy."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from lpmdp.certify.intervals import scientific
from lpmdp.certify.rational import Evaluation, Policy, RationalModel, rational, to_fraction
from lpmdp.errors import InvalidProblem
from lpmdp.model import policies
from lpmdp.model.entries import fraction
from lpmdp.model.flow import backup
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, Frozen, Ints, read_only

_GUESS_FROM = 12  # states; below this, exact steps are cheaper than a float start


def best_pairs(mdp: MDP, scores: Floats) -> Ints:
    """Each state's first pair with the highest score."""
    return np.lexsort((-scores, mdp.pair_state))[mdp.pair_offsets[:-1]]


def float_optimum(mdp: MDP) -> tuple[Ints, Floats]:
    """A starting guess by policy iteration in floats: a pair and a value for each state."""
    nearby = mdp if mdp.criterion == "discounted" else mdp.replace(discount=1 - 1e-6)
    chosen = best_pairs(mdp, mdp.rewards)
    for _ in range(mdp.n_states + 20):
        values = policies.evaluate(nearby, np.bincount(chosen, minlength=mdp.n_pairs) * 1.0)
        q = backup(nearby, values)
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
    _scores: list[tuple[fmpq, fmpq]]

    def __init__(self, mdp: MDP) -> None:
        model = RationalModel(mdp)
        start = best_pairs(mdp, mdp.rewards) if mdp.n_states < _GUESS_FROM else float_optimum(mdp)[0]
        pairs, worth, scores = model.optimise(start.tolist())
        self._set(mdp=mdp, model=model, worth=worth, pairs=tuple(pairs), _scores=scores)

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
        return read_only(self.mdp.to_table(_fractions(q for _, q in self._scores), None))

    @cached_property
    def optimal_actions(self) -> tuple[tuple[int, ...], ...]:
        actions, scores = self.mdp.pair_action.tolist(), self._scores
        return tuple(
            tuple(actions[pair] for pair in pairs if scores[pair] == scores[best])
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


def exact_optimum(mdp: MDP) -> Optimum:
    """Solve ``mdp.exact`` by policy iteration in rational arithmetic."""
    return Optimum(_checked(mdp))


def _checked(mdp: MDP) -> MDP:
    if not isinstance(mdp, MDP):
        raise InvalidProblem(f"Exact policies belong to an lpmdp.MDP, not a {type(mdp).__name__}.")
    return mdp


class Witness(NamedTuple):
    """A state where a policy loses most, and an optimal action there that improves on it."""

    state: int
    action: int


@dataclass(frozen=True, eq=False, repr=False)
class PolicyCertificate:
    """What a policy loses in ``mdp.exact``."""

    mdp: MDP
    loss: Fraction  # the largest V* − V^π over states; under average reward, of the gain
    return_loss: Fraction  # R* − R(π)
    witness: Witness | None

    @property
    def optimal(self) -> bool:
        """Whether the policy is optimal at every state, reachable or not."""
        return self.witness is None

    def __repr__(self) -> str:
        if self.witness is None:
            return "PolicyCertificate(optimal at every state)"
        state, action = self.mdp.state_name(self.witness.state), self.mdp.action_name(self.witness.action)
        return (
            f"PolicyCertificate(loses {scientific(self.loss)} in state {state}, where action {action} is "
            f"better; the return loses {scientific(self.return_loss)})"
        )


def exact_policy(mdp: MDP, policy: ArrayLike) -> Policy:
    """A user's policy in rationals. Like a row of P, each state's row is divided by its exact sum."""
    by_pair, table = policies.pair_policy(mdp, policy), np.asarray(policy, object)
    given = table[mdp.available] if table.ndim == 2 else by_pair
    rows: list[dict[int, fmpq]] = [{} for _ in range(mdp.n_states)]
    for pair, (x, number) in enumerate(zip(mdp.pair_state.tolist(), given, strict=True)):
        if weight := fraction(number):
            rows[x][pair] = rational(weight)
    totals = [sum(row.values()) for row in rows]
    return [{pair: p / total for pair, p in row.items()} for row, total in zip(rows, totals, strict=True)]


def certify_policy(mdp: MDP, policy: ArrayLike) -> PolicyCertificate:
    """Decide whether a policy, [S] actions or [S, A] probabilities, is optimal, and what it loses."""
    rows = exact_policy(_checked(mdp), policy)
    best = Optimum(mdp)
    model, scores = best.model, best._scores
    if all(scores[pair] == scores[top] for row, top in zip(rows, best.pairs, strict=True) for pair in row):
        return PolicyCertificate(mdp, Fraction(0), Fraction(0), None)
    worth = model.evaluate(rows)
    ideal, actual = (best.worth.gains, worth.gains) if model.average else (best.worth.values, worth.values)
    losses = [high - low for high, low in zip(ideal, actual, strict=True)]
    loss, witness = max(losses), None
    if loss > 0:
        state = next(
            x
            for x, pair in enumerate(best.pairs)
            if losses[x] == loss and model.score(worth, pair) > (worth.gains[x], worth.values[x])
        )
        witness = Witness(state, int(best.policy[state]))
    return_loss = best.objective - to_fraction(model.expected_return(worth))
    return PolicyCertificate(mdp, to_fraction(loss), return_loss, witness)
