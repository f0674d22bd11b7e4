"""The two programs as rows of fractions, with their solutions. A model of costs keeps the user's sign."""

from fractions import Fraction
from typing import NamedTuple

from lpmdp.certify.policy import exact_optimum
from lpmdp.errors import UnsupportedChain
from lpmdp.model.mdp import MDP


class Variable(NamedTuple):
    """μ(x, a), V(x), or the gain g."""

    letter: str
    state: int | None = None
    action: int | None = None


Sum = dict[Variable, Fraction]
GAIN = Variable("g")


class Row(NamedTuple):
    terms: Sum
    relation: str
    right: Fraction


class Program(NamedTuple):
    goal: str
    objective: Sum
    rows: list[Row]
    solution: Sum

    def value(self, terms: Sum) -> Fraction:
        return sum((weight * self.solution[variable] for variable, weight in terms.items()), Fraction(0))

    def slack(self, row: Row) -> Fraction:
        return (self.value(row.terms) - row.right) * (-1 if row.relation == "≤" else 1)


def written_out(mdp: MDP) -> tuple[Program, Program]:
    """The primal, with a row for each state, and the dual, with a row for each pair."""
    exact, optimum, sign = mdp.exact, exact_optimum(mdp), -1 if mdp.costs else 1
    pairs = list(zip(mdp.pair_state.tolist(), mdp.pair_action.tolist(), strict=True))
    mu, V = [Variable("μ", *pair) for pair in pairs], [Variable("V", x) for x in range(mdp.n_states)]

    # One matrix, E − γP, serves both: its rows are the dual's constraints, and its columns the primal's.
    matrix = [
        {V[x]: Fraction(1)} | {V[y]: (y == x) - exact.discount * p for y, p in row.items()}
        for (x, _), row in zip(pairs, exact.transitions, strict=True)
    ]
    supply = {v: (1 - exact.discount) * p for v, p in zip(V, exact.initial, strict=True)}
    values = dict(zip(V, sign * optimum.values, strict=True))
    if mdp.criterion == "average":
        if len(set(optimum.gains)) > 1:
            raise UnsupportedChain(
                "The optimal gain differs between states, so the LP with one gain does not describe this "
                "model. Give it a discount, or use lpmdp solve, which serves multichain models."
            )
        matrix = [{GAIN: Fraction(1)} | row for row in matrix]
        supply[GAIN], values[GAIN] = Fraction(1), sign * optimum.objective

    rewards, goals = [sign * r for r in exact.rewards], ("maximise", "minimise")[::sign]
    flow = [
        Row({m: row[v] for m, row in zip(mu, matrix, strict=True) if v in row}, "=", amount)
        for v, amount in supply.items()
    ]
    bellman = [Row(row, "≤" if mdp.costs else "≥", r) for row, r in zip(matrix, rewards, strict=True)]
    masses = {m: optimum.occupancy[pair] for m, pair in zip(mu, pairs, strict=True)}
    return Program(goals[0], dict(zip(mu, rewards, strict=True)), flow, masses), Program(
        goals[1], supply, bellman, values
    )
