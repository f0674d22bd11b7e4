"""Tables for notebooks. Every cell is escaped here, so a user's labels stay text."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lpmdp.model.dynamics import Dynamics

MAX_ROWS = 20
_MAX_SUCCESSORS = 4
_CELL = '"padding-inline: .6em; text-align: left"'


def _escaped(cell: Any) -> str:
    return html.escape(f"{cell + 0.0:.6g}" if isinstance(cell, float) else str(cell))


def html_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], notes: Iterable[str] = ()
) -> str:
    """For ``_repr_html_``. Floats get six digits."""

    def line(tag: str, cells: Sequence[Any]) -> str:
        return f"<tr>{''.join(f'<{tag} style={_CELL}>{_escaped(x)}</{tag}>' for x in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    table = f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
    after = "".join(f"<p><small>{_escaped(note)}</small></p>" for note in notes)
    # The classes keep Jupyter from typesetting whatever lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_escaped(title)}</b></p>{table}{after}</div>'


def _label(labels: Sequence[str] | None, index: int) -> str:
    return str(index) if labels is None else labels[index]


def pair_table(title: str, mdp: Dynamics, columns: dict[str, Any], notes: Iterable[str] = ()) -> str:
    """A row for each of the first pairs. ``columns`` are by pair."""
    states = (_label(mdp.state_labels, x) for x in mdp.pair_state[:MAX_ROWS])
    actions = (_label(mdp.action_labels, a) for a in mdp.pair_action[:MAX_ROWS])
    rest = [f"… and {mdp.n_pairs - MAX_ROWS:,} more pairs"] * (mdp.n_pairs > MAX_ROWS)
    rows = zip(states, actions, *columns.values(), strict=False)
    return html_table(title, ["state", "action", *columns], rows, [*rest, *notes])


def model_columns(mdp: Dynamics, costs: bool) -> dict[str, Any]:
    offsets, targets, probabilities, _ = mdp.successors

    def successors(first: int, end: int) -> str:
        shown = first + np.argsort(-probabilities[first:end], kind="stable")[:_MAX_SUCCESSORS]
        parts = [f"{_label(mdp.state_labels, targets[i])} ({probabilities[i]:.4g})" for i in shown]
        return ", ".join(parts + (["…"] if len(shown) < end - first else []))

    paid = {"cost": -mdp.rewards[:MAX_ROWS]} if costs else {"reward": mdp.rewards}
    return paid | {"next states": map(successors, offsets[:MAX_ROWS], offsets[1:])}
