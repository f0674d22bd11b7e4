"""A model as the plain data of lpmdp's own format. A number is a float, and text such as "1/3" is exact."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import limits, numbers
from lpmdp.formats.listing import negated
from lpmdp.formats.objective import Objective, goal_states
from lpmdp.model import checks
from lpmdp.model.dynamics import Dynamics
from lpmdp.model.entries import Entries, fraction
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, Ints

Document = dict[str, Any]

_INDICES = ("state", "action", "next_state")
_OBJECTIVE = ("criterion", "discount", "horizon", "terminal", "goal")
_HEADER = ("format", "kind", "states", "actions", "state_labels", "action_labels", "notes", "rounded")
_FIELDS = {*_HEADER, *_OBJECTIVE, "initial", "transitions", "later_steps"}


def model_fields(mdp: MDP) -> Document:
    first, *later = mdp.flow.stages[: None if mdp.varies else 1]
    options, initial = dict(mdp.flow.options), mdp._given["initial"]
    if isinstance(options.get("discount"), int | np.generic | np.ndarray):
        options["discount"] = mdp.discount
    elif "discount" in options:
        (options["discount"],) = _written([options["discount"]])
    if "terminal" in options:
        options["terminal"] = _written(_negated(options["terminal"]) if mdp.costs else options["terminal"])
    is_uniform = initial.dtype != object and (initial == 1 / mdp.n_states).all()
    return {
        "states": mdp.n_states,
        "actions": mdp.n_actions,
        "state_labels": mdp.state_labels,
        "action_labels": mdp.action_labels,
        "criterion": mdp.criterion,
        **options,
        "initial": None if is_uniform else _written(initial) if initial.dtype == object else initial,
        "notes": mdp.notes or None,
        "rounded": any(map(_is_rounded, (first, *later))) or None,
        "transitions": _table(first, mdp.costs),
        "later_steps": tuple(_later_step(mdp, step) for step in range(1, 1 + len(later))) or None,
    }


def _written(given: Iterable[Any]) -> list[float | str]:
    """Floats stay floats, and every other kind of number becomes text."""
    return [
        float(x) if isinstance(x, float) else str(x if isinstance(x, str) else fraction(x)) for x in given
    ]


def _negated(given: Iterable[Any]) -> list[Any]:
    return list(map(numbers.negated, given))


def _is_rounded(stage: Dynamics) -> bool:
    x, a, _, p = stage.exact_entries[:4]
    pair = np.unique(x.astype(np.int64) * stage.n_actions + a, return_inverse=True)[1]
    return bool(np.abs(np.bincount(pair, p) - 1).max() > 1e-10)


def _table(stage: Dynamics, costs: bool) -> Document:
    entries = negated(stage.exact_entries) if costs else stage.exact_entries
    p, r = entries.exact_probability, entries.exact_reward
    return {
        **dict(zip(_INDICES, entries, strict=False)),
        "probability": entries.probability if p is None else _written(p),
        "cost" if costs else "reward": entries.reward if r is None else _written(r),
    }


def _later_step(mdp: MDP, step: int) -> Document:
    """A step that shares the first one's transitions has only its rewards, by pair."""
    stage = mdp.flow.stages[step]
    if (
        stage.successors.probabilities is not mdp.successors.probabilities
        or stage.successors.rewards is not None
    ):
        return _table(stage, mdp.costs)
    paid = stage.rewards if stage.exact_entries.exact_reward is None else mdp.flow.exact_stage(step).rewards
    return {"cost": _written(_negated(paid))} if mdp.costs else {"reward": _written(paid)}


def read_model(document: Document, objective: Objective) -> MDP:
    if unknown := sorted(document.keys() - _FIELDS):
        raise InvalidModel(f"The field {numbers.excerpt(unknown[0])} is unknown. Check its spelling.")
    S, A = (int(integers(document[name], name, 0)) for name in ("states", "actions"))
    checks.check_size(S, A)
    labels: dict[str, Any] = {name: _texts(document, name) for name in ("state_labels", "action_labels")}
    name = "cost" if "cost" in document["transitions"] else "reward"
    costs = name == "cost" or objective.minimise
    notes = _texts(document, "notes") or []
    stages: list[Dynamics] = []
    for table in (document["transitions"], *document.get("later_steps", ())):
        if stages and table.keys() == {name}:
            stages.append(_with_rewards(stages[0], table[name], name, costs))
            continue
        entries = _entries(table, name, S, A)
        if not document.get("rounded"):
            notes = notes + _rounding_note(entries, A)
        entries = negated(entries) if costs else entries
        stage = MDP.from_entries(
            entries, (S, A), tolerance=numbers.MAX_MISS, discount=0.0, **labels
        ).flow.model
        if stages and not np.array_equal(stage.available, stages[0].available):
            raise InvalidModel('"later_steps" must have the same available actions as the first step.')
        stages.append(stage)

    defaults = {name: document.get(name) for name in _OBJECTIVE}
    if defaults["terminal"] is not None:
        defaults["terminal"] = _as_given(defaults["terminal"], "terminal", costs)
    H = 0 if defaults["horizon"] is None else int(integers(defaults["horizon"], "horizon", 0))
    if H > limits.MAX_UNUSED:
        limits.check_expansion(H * stages[0].n_pairs, "The horizon", len(stages) * stages[0].n_pairs)
    keywords = objective.keywords(defaults)
    if objective.goal is not None:
        keywords["goal"] = goal_states(objective.goal, labels["state_labels"])
    if keywords["criterion"] != "horizon" and defaults["terminal"] is not None:
        notes = [*notes, "The terminal rewards belong to the horizon, and are left out."]
    initial = None if document.get("initial") is None else _as_given(document["initial"], "initial")
    return MDP.from_stages(stages, initial=initial, costs=costs, notes=notes, **keywords)


def _entries(table: Document, paid: str, S: int, A: int) -> Entries:
    x, a, y = (integers(table[name], name) for name in _INDICES)
    (p, exact_p), (r, exact_r) = _reals(table["probability"], "probability"), _reals(table[paid], paid)
    if len({len(column) for column in (x, a, y, p, r)}) > 1 or len(table) > 5:
        raise InvalidModel('"transitions" must hold five lists of one length.')
    if len(x) < S:
        raise InvalidModel(f"There are {len(x):,} transitions for {S:,} states. Each state needs an action.")
    limits.check_shape(S, A, len(x))
    return Entries(x, a, y, p, r, exact_p, exact_r)


def _with_rewards(first: Dynamics, given: Any, name: str, costs: bool) -> Dynamics:
    floats, exact = checks.as_numbers(_as_given(given, name, costs), name)
    if len(floats) != first.n_pairs:
        raise InvalidModel(
            f'A step with only "{name}" must list {first.n_pairs:,}, one for each available pair.'
        )
    return first.with_rewards(floats, exact)


def _rounding_note(entries: Entries, n_actions: int) -> list[str]:
    """Apply the rounding rule to a document that a person typed. "rounded" marks one that has passed it."""
    x, a, _, p, _, given, _ = entries

    def last_places(rows: Ints) -> Ints:
        printed = np.array(p if given is None else given, object)[rows]
        return np.array([numbers.last_place(str(number)) for number in printed])

    row = np.abs(x * n_actions + a)  # a negative index is refused later, with the other indices out of range
    return numbers.check_rows(
        row, p, last_places, lambda what, i: f"The {what} of state {x[i]}, action {a[i]}"
    )


def integers(given: Any, name: str, ndim: int = 1) -> Ints:
    array = np.asarray(given)
    if array.ndim != ndim or (array.size and array.dtype.kind not in "iu"):
        raise InvalidModel(f'"{name}" must be {"a list of whole numbers" if ndim else "a whole number"}.')
    return array.astype(np.int64)


def _reals(given: Any, name: str) -> tuple[Floats, list[Any] | None]:
    """A list as floats, and as it is if some of it is exact."""
    texts = {x for x in given if isinstance(x, str)} if isinstance(given, list) else set()
    value = {text: numbers.nearest_float(text, f'An entry of "{name}"') for text in texts}
    floats = np.array([value.get(x, x) for x in given] if texts else given, float)
    if floats.ndim != 1:
        raise InvalidModel(f'"{name}" must be a list of numbers.')
    return floats, list(given) if texts else None


def _as_given(given: Any, name: str, costs: bool = False) -> Any:
    floats, exact = _reals(given, name)
    amounts = exact or floats
    return _negated(amounts) if costs else amounts


def _texts(document: Document, name: str) -> list[str] | None:
    given = document.get(name)
    if given is not None and not (isinstance(given, list) and all(isinstance(x, str) for x in given)):
        raise InvalidModel(f'"{name}" must be a list of texts.')
    return given
