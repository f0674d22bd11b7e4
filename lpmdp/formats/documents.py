"""lpmdp's own format: a model or a problem as plain data, from which it is rebuilt bit for bit.

A number is a float, and text such as "1/3" or "0.1" is exact. A record is a document whose long lists are
still arrays.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.errors import InvalidModel, LpmdpError
from lpmdp.formats import numbers
from lpmdp.model import checks
from lpmdp.model.entries import Entries, fraction
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem, Regularised
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.logspace import log_sum, segment_log_sum

FORMAT = 1
Document = dict[str, Any]

_PROBLEMS: dict[str, type[Problem]] = {kind.__name__: kind for kind in (LP, QLP, REPS, QREPS)}
_INDICES = ("state", "action", "next_state")
_MODEL_FIELDS = {"states", "actions", "state_labels", "action_labels", "criterion", "discount", "initial"}
_MODEL_FIELDS |= {"format", "kind", "notes", "rounded", "transitions"}


def to_document(instance: MDP | Problem) -> Document:
    """A dictionary that ``json.dumps`` takes, with no NaN or infinity in it."""
    return _plain(to_record(instance))


def to_record(instance: MDP | Problem) -> Document:
    if not isinstance(instance, MDP | Problem):
        raise InvalidModel(f"Only a model or a problem can be stored, not a {type(instance).__name__}.")
    fields = _model_fields(instance) if isinstance(instance, MDP) else _problem_fields(instance)
    return {"format": FORMAT, "kind": type(instance).__name__} | {
        name: value for name, value in fields.items() if value is not None
    }


def from_document(document: Any) -> MDP | Problem:
    """Rebuild a model or a problem from a document or a record. Anything else raises ``InvalidModel``."""
    if not isinstance(document, dict) or not {"format", "kind"} <= document.keys():
        raise InvalidModel('This is not a stored lpmdp model, which has the fields "format" and "kind".')
    if document["format"] != FORMAT:
        version = document["format"]
        if isinstance(version, int) and version > FORMAT:
            raise InvalidModel(
                f"The format is {version}, and this lpmdp reads format {FORMAT}. Upgrade lpmdp."
            )
        raise InvalidModel(f'"format" must be the number {FORMAT}.')
    if document["kind"] not in ("MDP", *_PROBLEMS):
        raise InvalidModel(f'"kind" must be one of MDP, {", ".join(_PROBLEMS)}.')
    try:
        return _model(document) if document["kind"] == "MDP" else _problem(document)
    except LpmdpError:
        raise
    except KeyError as field:
        raise InvalidModel(f'The field "{field.args[0]}" is missing.') from None
    except (TypeError, ValueError, OverflowError) as cause:
        raise InvalidModel(f"A field is malformed: {checks.quoted(str(cause)[:200])}.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    if isinstance(value, np.ndarray):
        return (np.where(np.isinf(value), np.array(None), value) if np.isinf(value).any() else value).tolist()
    return value


def _written(given: Iterable[Any], negated: bool = False) -> list[float | str]:
    """Floats stay floats, and every other kind of number becomes text."""
    written = [x if isinstance(x, float | str) else str(fraction(x)) for x in given]
    if negated:
        return [numbers.negated(x) if isinstance(x, str) else -float(x) for x in written]
    return [str(x) if isinstance(x, str) else float(x) for x in written]


def _model_fields(mdp: MDP) -> Document:
    entries = mdp._tables.exact or mdp.entries
    discount, initial = mdp._given["discount"], mdp._given["initial"]
    if initial.dtype == object:
        initial = _written(initial)
    elif (initial == 1 / mdp.n_states).all():
        initial = None
    if isinstance(discount, int | np.generic | np.ndarray):
        discount = mdp.discount
    p, r = entries.exact_probability, entries.exact_reward
    paid = 0.0 - entries.reward if mdp.costs else entries.reward
    pair = np.unique(entries.state.astype(np.int64) * mdp.n_actions + entries.action, return_inverse=True)[1]
    return {
        "states": mdp.n_states,
        "actions": mdp.n_actions,
        "state_labels": mdp.state_labels,
        "action_labels": mdp.action_labels,
        "criterion": mdp.criterion,
        "discount": None if discount is None else _written([discount])[0],
        "initial": initial,
        "notes": mdp.notes or None,
        "rounded": bool(np.abs(np.bincount(pair, entries.probability) - 1).max() > 1e-10) or None,
        "transitions": {
            **dict(zip(_INDICES, entries, strict=False)),
            "probability": entries.probability if p is None else _written(p),
            "cost" if mdp.costs else "reward": paid if r is None else _written(r, mdp.costs),
        },
    }


def _problem_fields(problem: Problem) -> Document:
    fields = problem._arguments()
    fields["mdp"] = to_record(problem.mdp)
    fields["constraints"] = tuple({"cost": c, "budget": b} for c, b in problem.constraints) or None
    if sparse.issparse(problem.features):
        matrix = sparse.coo_array(fields["features"])
        fields["features"] = {
            "shape": matrix.shape,
            "row": matrix.row,
            "column": matrix.col,
            "value": matrix.data,
        }
    if isinstance(problem, Regularised) and "logs" in problem._given:
        fields["log_reference"] = {
            "policy": problem.log_ref_policy,
            "occupancy": problem.log_ref_occupancy,
            "on_policy": bool(problem.on_policy),
        }
    return fields


def _integers(given: Any, name: str, ndim: int = 1) -> Ints:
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


def _texts(document: Document, name: str) -> list[str] | None:
    given = document.get(name)
    if given is not None and not (isinstance(given, list) and all(isinstance(x, str) for x in given)):
        raise InvalidModel(f'"{name}" must be a list of texts.')
    return given


def _model(document: Document) -> MDP:
    if unknown := sorted(document.keys() - _MODEL_FIELDS):
        raise InvalidModel(f"The field {numbers.excerpt(unknown[0])} is unknown. Check its spelling.")
    S, A = (int(_integers(document[name], name, 0)) for name in ("states", "actions"))
    checks.check_size(S, A)
    table, initial, discount = document["transitions"], document.get("initial"), document.get("discount")
    x, a, y = (_integers(table[name], name) for name in _INDICES)
    costs = "cost" in table
    p, exact_p = _reals(table["probability"], "probability")
    r, exact_r = _reals(table["cost" if costs else "reward"], "cost" if costs else "reward")
    if len({len(column) for column in (x, a, y, p, r)}) > 1 or len(table) > 5:
        raise InvalidModel('"transitions" must hold five lists of one length.')
    if len(x) < S:
        raise InvalidModel(f"There are {len(x):,} transitions for {S:,} states. Each state needs an action.")
    if costs:
        r, exact_r = 0.0 - r, exact_r and _written(exact_r, negated=True)
    if initial is not None:
        floats, exact_initial = _reals(initial, "initial")
        initial = exact_initial or floats
    if isinstance(discount, str):
        numbers.exact(discount, "The discount")
    entries, notes = Entries(x, a, y, p, r, exact_p, exact_r), _texts(document, "notes") or []
    if not document.get("rounded"):
        notes = notes + numbers.rounding_note(_rounded_rows(entries, A))
    return MDP.from_entries(
        entries,
        (S, A),
        tolerance=numbers.MAX_MISS,
        state_labels=_texts(document, "state_labels"),
        action_labels=_texts(document, "action_labels"),
        discount=discount,
        criterion=document.get("criterion", "discounted"),
        initial=initial,
        costs=costs,
        notes=notes,
    )


def _rounded_rows(entries: Entries, n_actions: int) -> int:
    """Apply the rounding rule to a document that a person typed. "rounded" marks one that has passed it."""
    x, a, _, p, _, given, _ = entries
    checks.check_masses(p, lambda i: f"The probability of transition {i}")

    def last_places(rows: Ints) -> Ints:
        printed = np.array(p if given is None else given, object)[rows]
        return np.array([numbers.last_place(str(number)) for number in printed])

    row = np.abs(x * n_actions + a)  # a negative index is refused later, with the other indices out of range
    return numbers.check_sums(
        row, p, last_places, lambda i: f"The probabilities of state {x[i]}, action {a[i]}"
    )


def _problem(document: Document) -> Problem:
    fields = {name: value for name, value in document.items() if name not in ("format", "kind")}
    mdp, logs = from_document(fields.pop("mdp")), fields.pop("log_reference", None)
    limits = [(np.array(c["cost"], float), float(c["budget"])) for c in fields.pop("constraints", ())]
    arguments: dict[str, Any] = {
        name: _sparse(value) if name == "features" and isinstance(value, dict) else np.array(value, float)
        for name, value in fields.items()
    }
    problem = _PROBLEMS[document["kind"]](mdp, constraints=limits, **arguments)  # type: ignore[arg-type]
    if logs is None:
        return problem
    if not isinstance(problem, Regularised):
        raise InvalidModel("Only REPS and QREPS have a reference.")
    policy, occupancy = (_logs(logs[name], problem.mdp.n_pairs) for name in ("policy", "occupancy"))
    totals = np.append(segment_log_sum(policy, problem.mdp.pair_offsets), log_sum(occupancy))
    if not np.abs(totals).max() < 1e-6:
        raise InvalidModel('"log_reference" must hold the logarithms of distributions.')
    return problem.with_reference(policy, occupancy, on_policy=logs["on_policy"] is True)


def _sparse(fields: Document) -> sparse.coo_array:
    shape, row, column = (_integers(fields[name], name) for name in ("shape", "row", "column"))
    if shape.max() > checks.MAX_ENTRIES:
        raise InvalidModel(f"features may have {checks.MAX_ENTRIES:,} rows and columns at most.")
    return sparse.coo_array((np.array(fields["value"], float), (row, column)), tuple(shape))


def _logs(given: Any, size: int) -> Floats:
    """null stands for log 0, which JSON cannot write."""
    logs = np.array(given, float)
    if logs.shape != (size,) or (logs > 1e-6).any():
        raise InvalidModel(
            f'"log_reference" must hold {size} logarithms of probabilities, one for each pair.'
        )
    return np.where(np.isnan(logs), -np.inf, logs)
