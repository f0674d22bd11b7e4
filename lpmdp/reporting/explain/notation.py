"""How numbers, variables and blocks of formulas are written, in plain text and in LaTeX."""

import re
import textwrap
from fractions import Fraction

from lpmdp.certify.intervals import scientific
from lpmdp.model.checks import printable
from lpmdp.model.mdp import MDP
from lpmdp.reporting.explain.programs import Sum, Variable
from lpmdp.reporting.text import action_names, latex, state_names

LONGEST = 16  # digits in a fraction's numerator or denominator
_WIDTH = 100

Line = tuple[str, list[str]]  # a caption, and the pieces of a formula, between which it may be broken


def is_long(number: Fraction) -> bool:
    return max(abs(number.numerator), number.denominator) >= 10**LONGEST


class PlainText:
    def __init__(self, mdp: MDP) -> None:
        self.states, self.actions = state_names(mdp), action_names(mdp)

    def words(self, text: str) -> str:
        return printable(text)

    def symbol(self, text: str) -> str:
        return text

    def number(self, number: Fraction) -> str:
        return f"≈{scientific(number, 10)}" if is_long(number) else str(number)

    def names(self, variable: Variable) -> str:
        indices = zip((self.states, self.actions), variable[1:3], strict=True)
        step = [] if variable.step is None else [f"step {variable.step}"]
        return ", ".join(step + [names[i] for names, i in indices if i is not None])

    def variable(self, variable: Variable) -> str:
        indices = "" if variable.state is None else f"({self.words(self.names(variable))})"
        return self.symbol(variable.letter) + indices

    def sum(self, terms: Sum) -> list[str]:
        pieces = [
            ("- " if weight < 0 else "+ ")
            + f"{self.number(abs(weight))} " * (abs(weight) != 1)
            + self.variable(x)
            for x, weight in terms.items()
            if weight
        ]
        return [pieces[0].removeprefix("+ "), *pieces[1:]] if pieces else ["0"]

    def paragraph(self, text: str) -> str:
        return textwrap.fill(printable(text), _WIDTH)

    def heading(self, text: str) -> str:
        return text

    def block(self, lines: list[Line]) -> str:
        margin = min(max(len(self.words(caption)) for caption, _ in lines), 30)
        return "\n".join(
            f"  {self.words(caption) * (i == 0):{margin}}  {'    ' * (i > 0)}{part}"
            for caption, pieces in lines
            for i, part in enumerate(_wrapped(pieces, _WIDTH - margin - 8))
        )


class Latex(PlainText):
    """Needs amsmath. Labels outside Latin scripts need a Unicode engine too."""

    _SYMBOLS = str.maketrans({"μ": r"\mu", "γ": r"\gamma", "×": r"\times", "≥": r"\ge", "≤": r"\le"})

    def words(self, text: str) -> str:
        return rf"\text{{{latex(text)}}}"

    def symbol(self, text: str) -> str:
        return text.translate(self._SYMBOLS)

    def number(self, number: Fraction) -> str:
        if is_long(number):
            digits, _, power = scientific(number, 10).lower().partition("e")
            return rf"{{\approx}}{digits}" + (rf" \cdot 10^{{{int(power)}}}" if power else "")
        top, bottom = abs(number.numerator), number.denominator
        return "-" * (number < 0) + (str(top) if bottom == 1 else rf"\tfrac{{{top}}}{{{bottom}}}")

    def paragraph(self, text: str) -> str:
        return (
            re.sub("[μγ×]", lambda found: f"${self.symbol(found[0])}$", latex(text.replace("−", "-"))) + "\n"
        )

    def heading(self, text: str) -> str:
        return rf"\subsection*{{{text}}}"

    def block(self, lines: list[Line]) -> str:
        rows = [
            rf"&{self.words(caption)} \quad &&{part}" if i == 0 else rf"& &&\qquad {part}"
            for caption, pieces in lines
            for i, part in enumerate(_wrapped(pieces, 115))
        ]
        return "{\\allowdisplaybreaks\\begin{alignat*}{2}\n" + " \\\\\n".join(rows) + "\n\\end{alignat*}}"


def _wrapped(pieces: list[str], width: int) -> list[str]:
    lines = pieces[:1]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) < width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines
