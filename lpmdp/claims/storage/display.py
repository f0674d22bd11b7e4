"""A case laid out for a person: a few facts, and a table with one row for each state and action."""

from collections.abc import Collection, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from lpmdp.instances.cases import Case, LossPoint, PolicyPoint, Run, model_of, subject_of
from lpmdp.model.checks import printable
from lpmdp.model.display import html_table
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem, Regularised
from lpmdp.numerics.arrays import Ints, dense

_MAX_ROWS, _MAX_ENTRIES = 30, 12


class Layout(NamedTuple):
    """Raw text: whoever shows it escapes it. The first two columns number the state and the action."""

    facts: dict[str, str]
    header: list[str]
    rows: list[list[str]]
    left_out: int

    @property
    def footnotes(self) -> list[str]:
        return [f"... and {self.left_out:,} more pairs"] if self.left_out else []


def number(value: Any) -> str:
    """A small fraction where the float is one, and otherwise six digits. Vectors go in brackets."""
    if isinstance(value, tuple) or np.ndim(value):
        return _bracketed(map(number, value[:_MAX_ENTRIES]), len(value))
    if not isinstance(value, float):
        return str(value)
    if np.isfinite(value) and abs(value) < 1e6:
        near = Fraction(value).limit_denominator(16)
        if abs(near - value) <= 1e-14 * abs(value):
            return str(near)
    short = f"{value:.6g}"
    return f"{value:.15g}" if short == "1" else short  # a discount of 0.9999999 is not 1


def by_state(value: Any, mdp: MDP, first: int | None = None) -> str:
    """Like ``number``, but a long vector over the states names its largest entries, after ``first``."""
    if mdp.n_states <= _MAX_ENTRIES or np.shape(value)[:1] != (mdp.n_states,):
        return number(value)
    sizes = np.abs(np.reshape(value, (mdp.n_states, -1)).astype(float)).max(axis=1)
    states = [int(x) for x in np.argsort(-sizes, kind="stable") if sizes[x] and x != first]
    states = states if first is None else [first, *states]
    return _named(mdp, states, [value[x] for x in states[:_MAX_ENTRIES]]) if states else "0 everywhere"


def _named(mdp: MDP, states: Any, values: Any) -> str:
    pairs = zip(states[:_MAX_ENTRIES], values, strict=False)
    return _bracketed((f"{mdp.state_name(int(x))}: {number(value)}" for x, value in pairs), len(states))


def _bracketed(shown: Iterable[str], count: int) -> str:
    return f"({', '.join([*shown, *['...'] * (count > _MAX_ENTRIES)])})"


def layout(case: Case, state: int | None = None, unread: Collection[str] = ()) -> Layout:
    """A long table begins at ``state``, or else where the model starts. What is ``unread`` is left out."""
    mdp = model_of(case.instance)
    pairs = _pairs_near(mdp, int(mdp.initial.argmax()) if state is None else state)
    facts: dict[str, Any] = {"γ": mdp.discount} if mdp.discount < 1 else {}
    facts |= {} if facts and not mdp.horizon else {"criterion": mdp.flow.description}
    facts |= {"ν₀": mdp.initial, "terminal": mdp.terminal, "goal": mdp.goal}
    facts = {name: value for name, value in facts.items() if value is not None}
    columns = {"x": mdp.pair_state[pairs], "a": mdp.pair_action[pairs], **_model_columns(mdp, pairs)}

    more_facts, by_pair = _problem_parts(case.instance)
    for name, value in (more_facts | dict(case.parameters)).items():
        several = isinstance(value, tuple) and all(isinstance(one, MDP) for one in value)
        if name in unread:
            continue
        if isinstance(value, MDP) or several:
            for title, other in (
                ((f"{name}[{k}]", one) for k, one in enumerate(value)) if several else [(name, value)]
            ):
                columns |= {f"{title}: {key}": x for key, x in _model_columns(other, pairs).items()}
        elif mdp.n_states > _MAX_ENTRIES and np.shape(value) == mdp.available.shape:
            by_pair[name] = mdp.to_pairs(value)
        elif mdp.n_states > _MAX_ENTRIES and np.shape(value) == (mdp.n_states,):
            by_pair[name] = value[mdp.pair_state]
        else:
            facts[name] = value
    columns |= {name: dense(column[pairs]) for name, column in by_pair.items()}
    columns = {name: column for name, column in columns.items() if name not in unread}
    rows = [list(map(number, row)) for row in zip(*columns.values(), strict=True)]
    shown = {name: by_state(value, mdp) for name, value in facts.items() if name not in unread}
    return Layout(shown, list(columns), rows, mdp.n_pairs - len(rows))


def _pairs_near(mdp: MDP, state: int) -> Ints:
    """Every pair of a small model. Of a larger one, those of a state, then of its successors, and so on."""
    if mdp.n_pairs <= _MAX_ROWS:
        return np.arange(mdp.n_pairs)
    states, (offsets, successors, *_) = [state], mdp.successors
    pairs: list[int] = []
    for x in states:
        first, last = mdp.pair_offsets[x : x + 2]
        pairs += range(first, last)
        if len(pairs) >= _MAX_ROWS:
            break
        ahead = np.unique(successors[offsets[first] : offsets[last]])[: 2 * _MAX_ROWS].tolist()
        states += [y for y in ahead if y not in states]
    return np.array(list(dict.fromkeys([*pairs, *range(_MAX_ROWS)]))[:_MAX_ROWS])


def _model_columns(mdp: MDP, pairs: Ints) -> dict[str, Any]:
    """Rewards and transitions, for each step if they vary."""
    columns: dict[str, Any] = {}
    for step, stage in enumerate(mdp.flow.stages[:_MAX_ENTRIES] if mdp.varies else [mdp]):
        offsets, states, probabilities, paid = stage.successors
        sign, when = -1 if mdp.costs else 1, f" at step {step}" * mdp.varies
        spans = [slice(*offsets[pair : pair + 2]) for pair in pairs]
        columns[("cost" if mdp.costs else "r") + when] = sign * stage.rewards[pairs] + 0.0
        columns["P(·|x,a)" + when] = [_row(mdp, states[span], probabilities[span]) for span in spans]
        if paid is not None:
            columns["by next state" + when] = [_row(mdp, states[span], sign * paid[span]) for span in spans]
    return columns


def _row(mdp: MDP, states: Ints, values: Any) -> str:
    if mdp.n_states > _MAX_ENTRIES:
        order = np.argsort(-np.abs(values), kind="stable")
        return _named(mdp, states[order], values[order])
    return number(np.bincount(states, values, mdp.n_states))


def _problem_parts(instance: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """What an instance holds beside its model: facts, and columns by pair. Of a horizon, the first step."""
    mdp, subject = model_of(instance), subject_of(instance)
    facts: dict[str, Any] = {}
    columns: dict[str, Any] = {}
    if isinstance(subject, Problem):
        if subject.basis is not None:
            width = subject.basis.shape[1] // (mdp.horizon or 1)
            rows = np.arange(mdp.n_pairs) if subject.q_form else mdp.pair_state
            columns["φ" if subject.q_form else "ψ"] = subject.basis[rows][:, :width]
        for j, (cost, budget) in enumerate(zip(subject.costs, subject.budgets, strict=True)):
            columns[f"cost {j}"], facts[f"budget {j}"] = cost, budget
        if isinstance(subject, Regularised):
            facts |= {"η": subject.eta} | ({"α": subject.alpha} if subject.q_form else {})
            columns["π_ref"] = np.exp(subject.log_ref_policy)
            columns |= {} if subject.on_policy else {"μ_ref": mdp.flow.to_pairs(subject.ref_occupancy)}
        else:
            for penalty in subject.penalties:
                facts["penalty" if len(subject.penalties) == 1 else f"penalty {penalty.name}"] = repr(penalty)
                columns[f"reference of {penalty.name}"] = np.exp(penalty.log_reference)
    if isinstance(instance, PolicyPoint):
        steps = np.reshape(instance.policy, (-1, *mdp.available.shape))
        columns["π"] = np.squeeze(steps[:, mdp.available].T, axis=(1,) * (len(steps) == 1))
    elif isinstance(instance, LossPoint):
        facts["θ"] = instance.theta
    elif isinstance(instance, Run):
        facts["steps"], errors = instance.steps, instance.errors
        if errors.any():
            period = next(
                k for k in range(1, len(errors) + 1) if (errors[k:] == errors[: len(errors) - k]).all()
            )
            facts["errors" if period == len(errors) else "errors, repeating"] = errors[:period]
    return facts, columns


def text(table: Layout, mdp: MDP) -> str:
    rows = [[mdp.state_name(int(x)), mdp.action_name(int(a)), *rest] for x, a, *rest in table.rows]
    widths = [max(map(len, column)) for column in zip(table.header, *rows, strict=True)]
    lines = ["   ".join(f"{name} = {value}" for name, value in table.facts.items())]
    lines += ["   ".join(map(str.ljust, row, widths)).rstrip() for row in (table.header, *rows)]
    return "\n".join("  " + printable(line) for line in (*lines, *table.footnotes))


def case_text(case: Case) -> str:
    return text(layout(case), model_of(case.instance))


def html(title: str, table: Layout, notes: Iterable[str] = ()) -> str:
    facts = ", ".join(f"{name} = {value}" for name, value in table.facts.items())
    return html_table(title, table.header, table.rows, [facts, *table.footnotes, *notes])
