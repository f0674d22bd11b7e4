"""The two programs as rows of fractions, with their solutions. A model of costs keeps the user's sign."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from lpmdp.certify.policy import exact_optimum
from lpmdp.errors import UnsupportedChain
from lpmdp.model.mdp import MDP


class Variable(NamedTuple):
    """μ(x, a), V(x), or the gain g. Under a horizon the first two have a step."""

    letter: str
    state: int | None = None
    action: int | None = None
    step: int | None = None


Sum = dict[Variable, Fraction]
GAIN = Variable("g")


class Row(NamedTuple):
    terms: Sum
    relation: str
    right: Fraction


class ExactProgram(NamedTuple):
    goal: str
    objective: Sum
    rows: list[Row]
    solution: Sum

    def value(self, terms: Sum) -> Fraction:
        return sum((weight * self.solution[variable] for variable, weight in terms.items()), Fraction(0))

    def slack(self, row: Row) -> Fraction:
        return (self.value(row.terms) - row.right) * (-1 if row.relation == "≤" else 1)


def written_out(mdp: MDP) -> tuple[ExactProgram, ExactProgram]:
    """The primal, with a row for each state of the flow, and the dual, with a row for each pair.

    Terminal states are left out, and so are the states and pairs that are worth −∞.
    """
    flow, optimum, sign = mdp.flow, exact_optimum(mdp), -1 if mdp.costs else 1
    pairs = np.flatnonzero(flow.usable & ~flow.terminal[flow.pair_state]).tolist()
    if not pairs or abs(optimum.objective) == np.inf:
        raise UnsupportedChain(
            "There is no LP to write out: from the start the run is over at once, or no policy has a finite "
            "total. Give the model another start or a discount, or use lpmdp solve."
        )
    V = {x: _state_variable(mdp, x) for x in np.unique(flow.pair_state[pairs]).tolist()}
    own = [V[flow.pair_state[pair]] for pair in pairs]
    mu = [
        v._replace(letter="μ", action=int(mdp.pair_action[i % mdp.n_pairs]))
        for v, i in zip(own, pairs, strict=True)
    ]

    # One matrix, E − M, serves both: its rows are the dual's constraints, and its columns the primal's.
    matrix = [
        {v: Fraction(1)} | {V[y]: (V[y] == v) - p for y, p in flow.exact.M[pair].items()}
        for v, pair in zip(own, pairs, strict=True)
    ]
    supply = {v: flow.exact.source[x] for x, v in V.items()}
    values = {v: sign * optimum.values.flat[x] for x, v in V.items()}
    if flow.has_gain:
        if len(set(optimum.gains)) > 1:
            raise UnsupportedChain(
                "The optimal gain differs between states, so the LP with one gain does not describe this "
                "model. Give it a discount, or use lpmdp solve, which serves multichain models."
            )
        matrix = [{GAIN: Fraction(1)} | row for row in matrix]
        supply[GAIN], values[GAIN] = Fraction(1), sign * optimum.objective

    rewards = [sign * flow.exact.rewards[pair] for pair in pairs]
    stops = [v for x, v in V.items() if flow.may_stop[x]]
    goals = ("minimise", "maximise") if mdp.costs else ("maximise", "minimise")
    relation = "≤" if mdp.costs else "≥"
    balance = [
        Row(
            {m: row[v] for m, row in zip(mu, matrix, strict=True) if v in row},
            "≤" if v in stops else "=",
            amount,
        )
        for v, amount in supply.items()
    ]
    bellman = [Row(row, relation, r) for row, r in zip(matrix, rewards, strict=True)]
    bellman += [Row({v: Fraction(1)}, relation, Fraction(0)) for v in stops]
    visits = optimum.occupancy[..., mdp.available].ravel()[pairs]
    # Infinitely many visits are those of a run that has stopped, and the LP does not count them.
    masses = {m: Fraction(0) if mass == np.inf else mass for m, mass in zip(mu, visits, strict=True)}
    primal = ExactProgram(goals[0], dict(zip(mu, rewards, strict=True)), balance, masses)
    return primal, ExactProgram(goals[1], supply, bellman, values)


def _state_variable(mdp: MDP, state: int) -> Variable:
    step, x = divmod(state, mdp.n_states)
    return Variable("V", x, step=step if mdp.flow.steps else None)
