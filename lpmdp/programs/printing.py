"""Prints a program as CVXPY holds it, one line for each constraint."""

import re
from collections.abc import Iterable, Mapping

import cvxpy as cp


def listing(
    objective: cp.Maximize | cp.Minimize,
    constraints: Mapping[str, cp.Constraint],
    variables: Iterable[cp.Variable],
    notes: Iterable[str],
) -> str:
    over = ", ".join(f"{v.name()} ({v.size}){' ≥ 0' * bool(v.is_nonneg())}" for v in variables)
    lines = [(objective.NAME, objective.expr.format_labeled())]
    lines += [(name, _relation(one)) for name, one in constraints.items()]
    lines += [("over", over), *(("where", note) for note in notes)]
    width = max(len(name) for name, _ in lines)
    return "\n".join(f"{name:{width}}  {_tidied(text)}" for name, text in lines)


def defined(name: str, expression: cp.Expression, notes: list[str]) -> cp.Expression:
    """An expression that prints as ``name``, with its definition added to the notes."""
    notes.append(f"{name} = {expression.format_labeled()}")
    return expression.set_label(name)


def _relation(constraint: cp.Constraint) -> str:
    sign = {cp.constraints.Equality: "==", cp.constraints.Inequality: "<="}.get(type(constraint))
    return f" {sign} ".join(side.format_labeled() for side in constraint.args) if sign else str(constraint)


def _tidied(text: str) -> str:
    """Drop the marks of CVXPY's internals: broadcasts, default arguments and needless brackets."""
    text = re.sub(r"Promote\((\S+), \(\d+,\)\)", r"\1", re.sub(r"\s*\n\s*", " ", text))
    text = text.replace(", None, False)", ")").replace("Sum(", "sum(").replace("+ -", "- ")
    product = r"(?:[^()+-]|\((?:[^()]|\([^()]*\))*\))+"  # it has no + or − outside brackets
    for _ in range(2):
        text = re.sub(rf"(-\s?)\(({product})\)", r"\1\2", text)
    return text
