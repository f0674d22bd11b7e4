"""Exact optima, and the exact loss of anyone's policy."""

from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb, fmpq
from numpy.typing import ArrayLike

from lpmdp.certify.balls import ZERO, Balls, balls, interval, largest, midpoints, precision, total
from lpmdp.certify.intervals import Bound, difference, scientific
from lpmdp.certify.problem.flow import BallFlow
from lpmdp.certify.rational.guess import best_pairs, discounted_moves, float_optimum
from lpmdp.certify.rational.optimum import ExactEvaluation, ExactOptimum
from lpmdp.certify.rational.policy_iteration import Policy, rational
from lpmdp.errors import InvalidProblem
from lpmdp.model import policies
from lpmdp.model.criteria import Discounted
from lpmdp.model.entries import fraction
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Frozen, Ints

_BALLS_FROM = 40  # states; from here a verdict in balls is much quicker than the exact values


def exact_optimum(mdp: MDP) -> ExactOptimum:
    """Solve ``mdp.exact`` by policy iteration in rational arithmetic."""
    return ExactOptimum(_checked(mdp))


def exact_evaluation(mdp: MDP, policy: ArrayLike) -> ExactEvaluation:
    """The values, gains and occupancy of a policy, [S] actions or [S, A] probabilities, as fractions."""
    return ExactEvaluation(mdp, exact_policy(_checked(mdp), policy))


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
    given, flow = by_pair, mdp.flow
    if table.shape[-2:] == mdp.available.shape and np.asarray(policy).dtype.kind not in "iu":
        given = np.resize(table[..., mdp.available], flow.n_pairs)
    rows: list[dict[int, fmpq]] = [{} for _ in range(flow.n_states)]
    for pair, (x, number) in enumerate(zip(flow.pair_state.tolist(), given, strict=True)):
        if weight := fraction(number):
            rows[x][pair] = rational(weight)
    totals = [sum(row.values()) for row in rows]
    return [{pair: p / total for pair, p in row.items()} for row, total in zip(rows, totals, strict=True)]


class Witness(NamedTuple):
    """A state where a policy loses most, and an optimal action there, which is better."""

    state: int
    action: int


class _Verdict(NamedTuple):
    pair: int | None  # an optimal pair at a state where the policy loses most
    loss: Bound
    return_loss: Bound


_OPTIMAL = _Verdict(None, Fraction(0), Fraction(0))


class PolicyCertificate(Frozen):
    """What a policy loses in ``mdp.exact``.

    On a large model the exact losses have many thousands of digits, and are computed on first use.
    """

    mdp: MDP
    witness: Witness | None  # None if the policy is optimal
    step: int | None  # under a horizon, the step of the witness
    _policy: Policy
    _shown: _Verdict  # its losses are close, and may not be exact

    def __init__(self, mdp: MDP, policy: Policy) -> None:
        self._set(mdp=mdp, _policy=policy)
        verdict: _Verdict | None
        if mdp.n_states < _BALLS_FROM or not isinstance(mdp.flow, Discounted):
            verdict = self._exact
        elif (verdict := _in_balls(mdp, policy)) is None:  # so near optimal that it is the best start
            verdict = _in_rationals(mdp, policy, np.array([next(iter(row)) for row in policy]))
            self._set(_exact=verdict)
        self._set(witness=None, step=None, _shown=verdict)
        if verdict.pair is not None:
            step, pair = divmod(verdict.pair, mdp.n_pairs)
            witness = Witness(int(mdp.pair_state[pair]), int(mdp.pair_action[pair]))
            self._set(witness=witness, step=step if mdp.horizon else None)

    @property
    def optimal(self) -> bool:
        """Whether the policy is optimal at every state, reachable or not."""
        return self.witness is None

    @property
    def loss(self) -> Bound:
        """The largest V* − V^π over states; under average reward, of the gain."""
        return (_OPTIMAL if self.optimal else self._exact).loss

    @property
    def return_loss(self) -> Bound:
        """R* − R(π)."""
        return (_OPTIMAL if self.optimal else self._exact).return_loss

    @cached_property
    def _exact(self) -> _Verdict:
        return _in_rationals(self.mdp, self._policy)

    def __repr__(self) -> str:
        (pair, loss, return_loss), flow = self._shown, self.mdp.flow
        if pair is None or self.witness is None:
            return "PolicyCertificate(optimal at every state)"
        state, action = flow.state_name(flow.pair_state[pair]), self.mdp.action_name(self.witness.action)
        return (
            f"PolicyCertificate(loses {scientific(loss)} in state {state}, where action {action} is better; "
            f"the return loses {scientific(return_loss)})"
        )


def _in_rationals(mdp: MDP, policy: Policy, start: Ints | None = None) -> _Verdict:
    best = ExactOptimum(mdp, start)
    model, ranks = best.model, best.ranks
    greedy = all(
        ranks[pair] == ranks[top] for row, top in zip(policy, best.pairs, strict=True) for pair in row
    )
    if greedy and model.greedy_is_optimal:
        return _OPTIMAL
    worth = model.evaluate(policy)
    losses = list(map(difference, model.returns(best.worth), model.returns(worth)))
    if not (loss := max(losses)):
        return _OPTIMAL
    # Where the policy loops for ever under total reward, one step of the optimal action may only tie with it.
    merits = {
        pair: (model.score(worth, pair) > (worth.gains[x], worth.values[x]), policy[x] != best.choices[x])
        for x, pair in enumerate(best.pairs)
        if losses[x] == loss
    }
    return _Verdict(
        max(merits, key=merits.__getitem__), loss, difference(best.objective, model.expected_return(worth))
    )


def _evaluated(flow: BallFlow, policy: Balls) -> tuple[Balls, Balls]:
    """V^π and Q^π − V^π. Any V is within max |T^π V − V|/(1−γ) of V^π, which float solves make tiny."""
    values, errors = np.full(flow.n_states, ZERO, object), flow.rewards
    for _ in range(4):
        residual = flow.outflow(policy * errors).astype(float)[flow.pair_state]
        values = midpoints(values + balls(flow.mdp.flow.evaluate(policy.astype(float), residual)))
        errors = flow.rewards + flow.ahead(values) - values[flow.pair_state]
    error = arb(0, (largest(np.abs(flow.outflow(policy * errors))) / flow.leaks[0]).upper())
    return values + error, errors + 2 * error


def _in_balls(mdp: MDP, policy: Policy) -> _Verdict | None:
    """The verdict on a discounted model, or None where only exact arithmetic can tell a tie from a loss."""
    with precision():
        flow, shares = BallFlow(mdp), np.full(mdp.n_pairs, ZERO, object)
        for pair, share in (item for row in policy for item in row.items()):
            shares[pair] = arb(share)
        values, advantages = _evaluated(flow, shares)
        if not any(advantage > 0 for advantage in advantages):
            close = [pair for pair, advantage in enumerate(advantages) if not advantage < 0]
            tied = all(_same(mdp, pair, used) for pair in close for used in policy[mdp.pair_state[pair]])
            return _OPTIMAL if tied else None
        chosen = float_optimum(flow, discounted_moves(flow), mdp.rewards)[0]
        negligible = 1e-12 * flow.leaks[0] * largest(advantages)  # beside the loss
        for _ in range(50):
            ideal, gaps = _evaluated(flow, balls(np.bincount(chosen, minlength=mdp.n_pairs) * 1.0))
            best = best_pairs(flow, gaps.astype(float))
            if not (better := gaps[best] > negligible).any():
                state = int(np.argmax(midpoints(ideal - values)))
                if not advantages[chosen[state]] > 0:
                    return None
                losses = (ideal - values)[state], total(flow.source * (ideal - values))
                return _Verdict(
                    int(chosen[state]), *(Fraction(max(0, interval(loss).lower)) for loss in losses)
                )
            chosen = np.where(better, best, chosen)
    return None


def _same(mdp: MDP, first: int, second: int) -> bool:
    """Whether two pairs have the same exact reward and successors, as the actions of a terminal state do."""
    return first == second or all(
        part[first] == part[second] for part in (mdp.exact.rewards, mdp.exact.transitions)
    )
