"""Keeps users' text as text in terminals, LaTeX and CSV. For generated Python use ``repr``."""

import re
import unicodedata

from rich.text import Text

from lpmdp.model.mdp import MDP

_JOINERS = "\u200c\u200d"  # invisible, but part of ordinary spelling in Persian and Indic scripts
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


def printable(text: str) -> str:
    """One line, with everything that a terminal could act on written as an escape."""
    return "".join(
        c
        if c.isprintable() or c in _JOINERS or unicodedata.category(c) == "Zs"
        else c.encode("unicode_escape").decode()
        for c in text
    )


def terminal(text: str, style: str = "") -> Text:
    """A cell or line for rich, in which no markup, emoji code or control character is read."""
    return Text(printable(text), style)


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
