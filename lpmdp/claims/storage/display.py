"""A case laid out for a person: a few facts, and a table with one row for each state and action."""

import re
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from lpmdp.instances.cases import Case, LossPoint, PolicyPoint, Run, model_of, subject_of
from lpmdp.model.checks import printable
from lpmdp.model.display import html_table
from lpmdp.model.problems import Problem, Regularised
from lpmdp.numerics.arrays import dense

_MAX_ROWS, _MAX_ENTRIES = 30, 12
_SYMBOLS = {"γ": r"\gamma", "η": r"\eta", "α": r"\alpha", "θ": r"\theta", "ν₀": r"\nu_0", "φ": r"\varphi"}
_SYMBOLS |= {"ψ": r"\psi", "π": r"\pi", "π_ref": r"\pi_{\mathrm{ref}}", "μ_ref": r"\mu_{\mathrm{ref}}"}
_SYMBOLS |= {"x": "x", "a": "a", "r": "r", "P(·|x,a)": r"P(\cdot \mid x,a)"}


class Layout(NamedTuple):
    """Raw text: whoever shows it escapes it. The first two columns number the state and the action."""

    facts: dict[str, str]
    header: list[str]
    rows: list[list[str]]
    left_out: int


def number(value: Any) -> str:
    """A small fraction where the float is one, and otherwise six digits. Vectors go in brackets."""
    if np.ndim(value):
        shown = [*map(number, value[:_MAX_ENTRIES]), *["..."] * (len(value) > _MAX_ENTRIES)]
        return f"({', '.join(shown)})"
    if not isinstance(value, float):
        return str(value)
    if np.isfinite(value) and abs(value) < 1e6:
        near = Fraction(value).limit_denominator(16)
        if abs(near - value) <= 1e-14 * abs(value):
            return str(near)
    return f"{value:.6g}"


def layout(case: Case) -> Layout:
    instance, mdp, subject = case.instance, model_of(case.instance), subject_of(case.instance)
    shown = slice(_MAX_ROWS)
    facts: dict[str, Any] = {"γ": mdp.discount} if mdp.discount < 1 else {"criterion": "average reward"}
    facts["ν₀"] = mdp.initial
    columns: dict[str, Any] = {"x": mdp.pair_state, "a": mdp.pair_action}
    columns |= {"cost": 0.0 - mdp.rewards} if mdp.costs else {"r": mdp.rewards}
    columns["P(·|x,a)"] = mdp.sparse_transitions[shown, : _MAX_ENTRIES + 1].toarray()
    if mdp.successors.rewards is not None:
        paid = mdp.sparse_transitions.copy()
        paid.data = mdp.successors.rewards * (-1 if mdp.costs else 1)
        columns["by next state"] = paid[shown, : _MAX_ENTRIES + 1].toarray()
    if isinstance(subject, Problem):
        if subject.basis is not None:
            rows = shown if subject.q_form else mdp.pair_state[shown]
            columns["φ" if subject.q_form else "ψ"] = dense(subject.basis[rows])
        for j, (cost, budget) in enumerate(zip(subject.costs, subject.budgets, strict=True)):
            columns[f"cost {j}"], facts[f"budget {j}"] = cost, budget
    if isinstance(subject, Regularised):
        facts |= {"η": subject.eta} | ({"α": subject.alpha} if hasattr(subject, "alpha") else {})
        columns["π_ref"] = mdp.to_pairs(subject.ref_policy)
        columns |= {} if subject.on_policy else {"μ_ref": mdp.to_pairs(subject.ref_occupancy)}
    if isinstance(instance, PolicyPoint):
        columns["π"] = mdp.to_pairs(instance.policy)
    elif isinstance(instance, LossPoint):
        facts["θ"] = instance.theta
    elif isinstance(instance, Run):
        facts["steps"], errors = instance.steps, instance.errors
        if errors.any():
            period = next(
                k for k in range(1, len(errors) + 1) if (errors[k:] == errors[: len(errors) - k]).all()
            )
            facts["errors" if period == len(errors) else "errors, repeating"] = errors[:period]
    cells = [list(map(number, row)) for row in zip(*(x[shown] for x in columns.values()), strict=True)]
    facts |= case.parameters
    return Layout(
        {name: number(x) for name, x in facts.items()}, list(columns), cells, mdp.n_pairs - len(cells)
    )


def text(case: Case) -> str:
    facts, header, rows, left_out = layout(case)
    mdp = model_of(case.instance)
    for row in rows:
        row[:2] = mdp.state_name(int(row[0])), mdp.action_name(int(row[1]))
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ["   ".join(printable(f"{name} = {value}") for name, value in facts.items())]
    lines += ["   ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)]
    lines += [f"... and {left_out:,} more pairs"] if left_out else []
    return "\n".join("  " + one for one in lines)


def html(title: str, case: Case) -> str:
    facts, header, rows, left_out = layout(case)
    notes = [", ".join(f"{name} = {value}" for name, value in facts.items())]
    return html_table(title, header, rows, notes + [f"... and {left_out:,} more pairs"] * bool(left_out))


def latex(case: Case, violation: tuple[float, str, float]) -> str:
    """Displayed formulas that need no package."""
    facts, header, rows, left_out = layout(case)
    values = r",\quad ".join(f"{_symbol(name)} = {_formula(value)}" for name, value in facts.items())
    body = [" & ".join(map(_formula, row)) + r" \\" for row in rows] + [r"\vdots \\"] * bool(left_out)
    left, right = (_formula(f"{side:.8g}") for side in (violation[0], violation[2]))
    lines = [
        rf"\[ {values} \]",
        rf"\[ \begin{{array}}{{{'c' * len(header)}}}",
        " & ".join(map(_symbol, header)) + r" \\ \hline",
        *body,
        r"\end{array} \]",
        rf"\[ \mathrm{{left}} = {left} {violation[1]} {right} = \mathrm{{right}} \]",
    ]
    return "\n".join(lines) + "\n"


def _symbol(name: str) -> str:
    """Names come from users, so all but letters, digits and plain punctuation is dropped."""
    return _SYMBOLS.get(name) or rf"\mbox{{{re.sub(r'[^A-Za-z0-9.,()=+-]+', ' ', name)}}}"


def _formula(value: str) -> str:
    if not re.fullmatch(r"[-+0-9e./(), ]+", value):
        return _symbol(value)
    value = re.sub(r"(\d+)/(\d+)", r"\\frac{\1}{\2}", value)
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", value)
