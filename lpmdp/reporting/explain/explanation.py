"""The programs, their solutions, and which constraints are tight and why."""

from dataclasses import dataclass

from lpmdp.errors import InvalidProblem, TooLarge
from lpmdp.model.mdp import MDP
from lpmdp.reporting.explain.notation import LONGEST, Latex, Line, PlainText, is_long
from lpmdp.reporting.explain.programs import GAIN, ExactProgram, Variable, written_out
from lpmdp.reporting.explain.simple_fractions import in_simple_fractions
from lpmdp.reporting.solutions import meaning

MAX_STATES, MAX_PAIRS = 30, 120
_REASONS = {
    "used": "The pair has mass, so complementary slackness makes its constraint tight.",
    "tied": "The pair has no mass here, but its action is as good as the one that is used.",
    "unvisited": "This μ never visits the state. V is optimal there too, so a best action is tight, "
    "although the dual may have other solutions in which it is not.",
    "worse": "The action loses this much against the best one, so no optimal μ gives the pair any mass.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """It prints as text. ``mdp`` is the model in the fractions that are shown."""

    mdp: MDP
    primal: ExactProgram
    dual: ExactProgram

    def reasons(self) -> list[str]:
        """By pair: "used", "tied" or "unvisited" if its constraint is tight, and otherwise "worse"."""
        masses = self.primal.solution
        visited = {(pair.step, pair.state) for pair, mass in masses.items() if mass}
        reasons = []
        for (pair, mass), row in zip(masses.items(), self.dual.rows, strict=False):
            if self.dual.slack(row):
                reasons.append("worse")
            elif mass:
                reasons.append("used")
            else:
                reasons.append("tied" if (pair.step, pair.state) in visited else "unvisited")
        return reasons

    def to_latex(self) -> str:
        """A fragment for a document that loads amsmath."""
        return self._written(Latex(self.mdp))

    def __repr__(self) -> str:
        return self._written(PlainText(self.mdp))

    def _written(self, write: PlainText) -> str:
        mdp, primal, dual = self.mdp, self.primal, self.dual
        pairs, flow = list(primal.solution), mdp.flow
        states = [write.names(x) if x != GAIN else "total" for x in dual.objective]
        discount = f"γ = {PlainText(mdp).number(mdp.exact.discount)}"
        criterion = discount if flow.is_distribution and not flow.has_gain else flow.description
        stops = [f"stay in {write.names(*row.terms)}" for row in dual.rows[len(pairs) :]]
        optimum = [
            (name, [write.number(program.value(program.objective))])
            for name, program in (("primal", primal), ("dual", dual))
        ]
        values = [("", [write.variable(x), "=", write.number(value)]) for x, value in dual.solution.items()]
        sections = [
            [f"{mdp.n_states} states and {mdp.n_pairs} state-action pairs, with {criterion}.", *mdp.notes],
            ["Primal", _about_primal(mdp)],
            ["Dual", "There is a variable for each row of the primal, and a row for each of its pairs."],
            ["Solution", f"Both programs have the same value, which is the optimal {meaning(mdp)}."],
            ["Tight constraints", "A row of the dual is tight if it holds with equality."],
        ]
        blocks = [
            [*_program(write, primal, states), ("", [write.symbol("μ ≥ 0")])],
            _program(write, dual, [*map(write.names, pairs), *stops]),
            optimum + values,
            [
                self._tightness(write, i, pair, reason)
                for i, (pair, reason) in enumerate(zip(pairs, self.reasons(), strict=True))
            ],
        ]
        parts = ["\n".join(map(write.paragraph, sections[0]))]
        for (heading, about), block in zip(sections[1:], blocks, strict=True):
            parts.append("\n".join([write.heading(heading), write.paragraph(about), write.block(block)]))
        key = [f"{name.capitalize()}: {text}" for name, text in _REASONS.items() if name in self.reasons()]
        sums = primal.solution, dual.solution, primal.objective, *(row.terms for row in dual.rows)
        if any(is_long(number) for terms in sums for number in terms.values()):
            key.append(f"Fractions of over {LONGEST} digits are shown rounded. Tightness is decided exactly.")
        return "\n\n".join([*parts, "\n".join(map(write.paragraph, key))])

    def _tightness(self, write: PlainText, row: int, pair: Variable, reason: str) -> Line:
        slack, mass = self.dual.slack(self.dual.rows[row]), self.primal.solution[pair]
        state = [write.words("slack by "), write.number(slack)] if slack else [write.words("tight")]
        return reason, [f"{write.variable(pair)} = {write.number(mass)}{write.words(', ')}{''.join(state)}"]


def _about_primal(mdp: MDP) -> str:
    flow = mdp.flow
    mass = "the share of time in" if flow.is_distribution else "the expected number of visits to"
    sentences = [f"μ is {mass} each pair. In each state, what leaves is what arrives."]
    if flow.may_stop.any():
        sentences.append("Where the run can stay for ever unpaid, less may leave.")
    if flow.terminal.any():
        sentences.append("Terminal states are worth 0, and are left out.")
    if not flow.usable.all():
        sentences.append("The pairs after which the total may not be finite are left out.")
    return " ".join(sentences)


def _program(write: PlainText, program: ExactProgram, captions: list[str]) -> list[Line]:
    rows = [
        (f"[{caption}]", [*write.sum(row.terms), f"{write.symbol(row.relation)} {write.number(row.right)}"])
        for caption, row in zip(captions, program.rows, strict=True)
    ]
    return [(program.goal, write.sum(program.objective)), *rows]


def explain(mdp: MDP) -> Explanation:
    """Write out and solve a small model's primal and dual LPs in fractions."""
    if not isinstance(mdp, MDP):
        raise InvalidProblem(f"explain takes an lpmdp.MDP, not a {type(mdp).__name__}.")
    if mdp.flow.n_states > MAX_STATES or mdp.flow.n_pairs > MAX_PAIRS:
        raise TooLarge(
            f"The model has {mdp.flow.n_states:,} states and {mdp.flow.n_pairs:,} "
            f"pairs{' over its steps' * len(mdp.flow.steps)}, and explain stops at {MAX_STATES} and "
            f"{MAX_PAIRS}. Use lpmdp solve."
        )
    shown = in_simple_fractions(mdp)
    return Explanation(shown, *written_out(shown))
