"""Keeps users' text as text in terminals, LaTeX and CSV. For generated Python use ``repr``."""

import re

from rich.table import Column, Table
from rich.text import Text

from lpmdp.model.checks import printable
from lpmdp.model.mdp import MDP

_LATEX = str.maketrans(
    {c: "\\" + c for c in "#$%&_{}"}
    | {c: "{" + c + "}" for c in "[]*-`'"}  # these form options and ligatures with their neighbours
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")


def terminal(text: str, style: str = "") -> Text:
    """A cell or line for rich, in which no markup, emoji code or control character is read."""
    return Text(printable(text), style)


def facts_table(facts: dict[str, str]) -> Table:
    """A row for each fact that is not empty, with its name in bold."""
    grid = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, text in facts.items():
        if text:
            grid.add_row(name, terminal(text))
    return grid


def latex(text: str) -> str:
    r"""For text mode; in a formula, wrap it in ``\text{}``."""
    return printable(text).translate(_LATEX)


def csv_cell(text: str) -> str:
    """A cell that a spreadsheet will not run as a formula. Quoting is left to ``csv.writer``."""
    text = printable(text)
    is_formula = text.lstrip().startswith(tuple("=+-@")) and not _SIGNED_NUMBER.fullmatch(text)
    return "'" + text if is_formula else text


def state_names(mdp: MDP) -> tuple[str, ...]:
    """Each state's label or number, not yet escaped."""
    return mdp.state_labels or tuple(map(str, range(mdp.n_states)))


def action_names(mdp: MDP) -> tuple[str, ...]:
    return mdp.action_labels or tuple(map(str, range(mdp.n_actions)))
