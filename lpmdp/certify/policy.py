"""Exact optima, and the exact loss of anyone's policy."""

from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq
from numpy.typing import ArrayLike

from lpmdp.certify.balls import ZERO, Balls, balls, interval, largest, midpoints, precision, total
from lpmdp.certify.intervals import scientific
from lpmdp.certify.numbers import Numbers
from lpmdp.certify.optimum import Optimum, best_pairs, float_optimum
from lpmdp.certify.rational import Policy, rational, to_fraction
from lpmdp.errors import InvalidProblem
from lpmdp.model import policies
from lpmdp.model.entries import fraction
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Frozen, Ints

_BALLS_FROM = 40  # states; from here a verdict in balls is much quicker than the exact values


def exact_optimum(mdp: MDP) -> Optimum:
    """Solve ``mdp.exact`` by policy iteration in rational arithmetic."""
    return Optimum(_checked(mdp))


def certify_policy(mdp: MDP, policy: ArrayLike) -> "PolicyCertificate":
    """Decide whether a policy, [S] actions or [S, A] probabilities, is optimal, and what it loses."""
    return PolicyCertificate(mdp, exact_policy(_checked(mdp), policy))


def _checked(mdp: MDP) -> MDP:
    if not isinstance(mdp, MDP):
        raise InvalidProblem(f"Exact policies belong to an lpmdp.MDP, not a {type(mdp).__name__}.")
    return mdp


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


class Witness(NamedTuple):
    """A state where a policy loses most, and the best action there, which is proved to improve on it."""

    state: int
    action: int


class _Verdict(NamedTuple):
    witness: Witness | None
    loss: Fraction
    return_loss: Fraction


_OPTIMAL = _Verdict(None, Fraction(0), Fraction(0))


class PolicyCertificate(Frozen):
    """What a policy loses in ``mdp.exact``.

    On a large model the exact losses have many thousands of digits, and are computed on first use.
    """

    mdp: MDP
    witness: Witness | None  # None if the policy is optimal
    _policy: Policy
    _shown: _Verdict  # its losses are close, and may not be exact

    def __init__(self, mdp: MDP, policy: Policy) -> None:
        self._set(mdp=mdp, _policy=policy)
        verdict: _Verdict | None
        if mdp.n_states < _BALLS_FROM or mdp.criterion == "average":
            verdict = self._exact
        elif (verdict := _in_balls(mdp, policy)) is None:  # so near optimal that it is the best start
            verdict = _in_rationals(mdp, policy, np.array([next(iter(row)) for row in policy]))
            self._set(_exact=verdict)
        self._set(witness=verdict.witness, _shown=verdict)

    @property
    def optimal(self) -> bool:
        """Whether the policy is optimal at every state, reachable or not."""
        return self.witness is None

    @property
    def loss(self) -> Fraction:
        """The largest V* − V^π over states; under average reward, of the gain."""
        return (_OPTIMAL if self.optimal else self._exact).loss

    @property
    def return_loss(self) -> Fraction:
        """R* − R(π)."""
        return (_OPTIMAL if self.optimal else self._exact).return_loss

    @cached_property
    def _exact(self) -> _Verdict:
        return _in_rationals(self.mdp, self._policy)

    def __repr__(self) -> str:
        witness, loss, return_loss = self._shown
        if witness is None:
            return "PolicyCertificate(optimal at every state)"
        state, action = self.mdp.state_name(witness.state), self.mdp.action_name(witness.action)
        return (
            f"PolicyCertificate(loses {scientific(loss)} in state {state}, where action {action} is better; "
            f"the return loses {scientific(return_loss)})"
        )


def _in_rationals(mdp: MDP, policy: Policy, start: Ints | None = None) -> _Verdict:
    best = Optimum(mdp, start)
    model, ranks = best.model, best.ranks
    if all(ranks[pair] == ranks[top] for row, top in zip(policy, best.pairs, strict=True) for pair in row):
        return _OPTIMAL
    worth = model.evaluate(policy)
    ideal, actual = (best.worth.gains, worth.gains) if model.average else (best.worth.values, worth.values)
    losses = [high - low for high, low in zip(ideal, actual, strict=True)]
    if not (loss := max(losses)):
        return _OPTIMAL
    state = next(
        x
        for x, pair in enumerate(best.pairs)
        if losses[x] == loss and model.score(worth, pair) > (worth.gains[x], worth.values[x])
    )
    return_loss = model.expected_return(best.worth) - model.expected_return(worth)
    return _Verdict(Witness(state, int(best.policy[state])), to_fraction(loss), to_fraction(return_loss))


def _evaluated(model: Numbers, policy: Balls) -> tuple[Balls, Balls]:
    """V^π and Q^π − V^π. Any V is within max |T^π V − V|/(1−γ) of V^π, which float solves make tiny."""
    mdp, values = model.mdp, np.full(model.mdp.n_states, ZERO, object)
    errors = model.rewards
    for _ in range(4):
        residual = model.by_state(policy * errors).astype(float)
        values = midpoints(
            values + balls(policies.evaluate(mdp, policy.astype(float), residual[mdp.pair_state]))
        )
        errors = model.rewards + model.ahead(values) - values[mdp.pair_state]
    doubt = arb(0, (largest(np.abs(model.by_state(policy * errors))) / (1 - model.discount)).upper())
    return values + doubt, errors + 2 * doubt


def _in_balls(mdp: MDP, policy: Policy) -> _Verdict | None:
    """The verdict on a discounted model, or None where only exact arithmetic can tell a tie from a loss."""
    with precision():
        model, shares = Numbers(mdp, balls), np.full(mdp.n_pairs, ZERO, object)
        for pair, share in (item for row in policy for item in row.items()):
            shares[pair] = arb(share)
        values, advantages = _evaluated(model, shares)
        if not any(advantage > 0 for advantage in advantages):
            doubtful = [pair for pair, advantage in enumerate(advantages) if not advantage < 0]
            tied = all(_same(mdp, pair, used) for pair in doubtful for used in policy[mdp.pair_state[pair]])
            return _OPTIMAL if tied else None
        chosen = float_optimum(mdp, mdp.rewards)[0]
        negligible = 1e-12 * (1 - model.discount) * largest(advantages)  # beside the loss
        for _ in range(50):
            ideal, gaps = _evaluated(model, balls(np.bincount(chosen, minlength=mdp.n_pairs) * 1.0))
            best = best_pairs(mdp, gaps.astype(float))
            if not (better := gaps[best] > negligible).any():
                state = int(np.argmax(midpoints(ideal - values)))
                if not advantages[chosen[state]] > 0:
                    return None
                losses = (
                    (ideal - values)[state],
                    (1 - model.discount) * total(model.initial * (ideal - values)),
                )
                shown = (Fraction(max(0, interval(loss).lower)) for loss in losses)
                return _Verdict(Witness(state, int(mdp.pair_action[chosen[state]])), *shown)
            chosen = np.where(better, best, chosen)
    return None


def _same(mdp: MDP, first: int, second: int) -> bool:
    """Whether two pairs have the same exact reward and successors, as the actions of a terminal state do."""
    return first == second or all(
        part[first] == part[second] for part in (mdp.exact.rewards, mdp.exact.transitions)
    )
