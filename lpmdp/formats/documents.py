"""lpmdp's own format: a model or a problem as plain data, from which it is rebuilt bit for bit.

A record is a document whose long lists are still arrays.
"""

from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.errors import InvalidModel, LpmdpError
from lpmdp.formats import limits
from lpmdp.formats.model_documents import Document, integers, model_fields, read_model
from lpmdp.formats.objective import Objective
from lpmdp.model import checks
from lpmdp.model.convex import Convex
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem, Regularised
from lpmdp.model.terms import PENALTIES
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import log_sum, segment_log_sum

FORMAT = 1

_PROBLEMS: dict[str, type[Problem]] = {kind.__name__: kind for kind in (LP, QLP, REPS, QREPS, Convex)}


def to_document(instance: MDP | Problem) -> Document:
    """A dictionary that ``json.dumps`` takes, with no NaN or infinity in it."""
    return _plain(to_record(instance))


def to_record(instance: MDP | Problem) -> Document:
    if not isinstance(instance, MDP | Problem):
        raise InvalidModel(f"Only a model or a problem can be stored, not a {type(instance).__name__}.")
    fields = model_fields(instance) if isinstance(instance, MDP) else _problem_fields(instance)
    return {"format": FORMAT, "kind": type(instance).__name__} | {
        name: value for name, value in fields.items() if value is not None
    }


def from_document(document: Any, objective: Objective | None = None) -> MDP | Problem:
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
        return (read_model if document["kind"] == "MDP" else _problem)(document, objective or Objective())
    except LpmdpError:
        raise
    except KeyError as field:
        raise InvalidModel(f'The field "{field.args[0]}" is missing.') from None
    except (TypeError, ValueError, AttributeError, OverflowError) as cause:
        raise InvalidModel(f"A field is malformed: {checks.quoted(str(cause)[:200])}.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    if isinstance(value, np.ndarray):
        return (np.where(np.isinf(value), np.array(None), value) if np.isinf(value).any() else value).tolist()
    return value


def _problem_fields(problem: Problem) -> Document:
    fields = problem._arguments()
    fields["mdp"] = to_record(problem.mdp)
    fields["constraints"] = tuple({"cost": c, "budget": b} for c, b in problem.constraints) or None
    if "penalty" in fields:
        fields["penalty"] = _penalty_fields(fields["penalty"])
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


def _penalty_fields(penalty: Any) -> Any:
    if isinstance(penalty, tuple):
        return tuple(map(_penalty_fields, penalty))
    if type(penalty) not in PENALTIES.values():
        raise InvalidModel(
            "A penalty of your own is code, which a file never holds. Save the model, and build the problem "
            "in Python."
        )
    return {"name": penalty.name} | {name: x for name, x in penalty.arguments().items() if x is not None}


def _penalty(fields: Any) -> Any:
    if not isinstance(fields, dict):
        return [_penalty(dict(one)) for one in fields]
    if fields["name"] not in PENALTIES:
        raise InvalidModel(f"A penalty's name must be one of {', '.join(PENALTIES)}.")
    return PENALTIES[fields["name"]](
        **{name: np.array(x, float) for name, x in fields.items() if name != "name"}
    )


def _problem(document: Document, objective: Objective) -> Problem:
    fields = {name: value for name, value in document.items() if name not in ("format", "kind")}
    mdp, logs = from_document(fields.pop("mdp"), objective), fields.pop("log_reference", None)
    budgets = [(np.array(c["cost"], float), float(c["budget"])) for c in fields.pop("constraints", ())]
    arguments: dict[str, Any] = {
        name: _sparse(value) if name == "features" and isinstance(value, dict) else np.array(value, float)
        for name, value in fields.items()
        if name != "penalty"
    }
    arguments |= {"penalty": _penalty(fields["penalty"])} if "penalty" in fields else {}
    problem = _PROBLEMS[document["kind"]](mdp, constraints=budgets, **arguments)  # type: ignore[arg-type]
    if logs is None:
        return problem
    if not isinstance(problem, Regularised):
        raise InvalidModel("Only REPS and QREPS have a reference.")
    flow = problem.mdp.flow
    policy, occupancy = (_logs(logs[name], flow.n_pairs) for name in ("policy", "occupancy"))
    totals = np.append(
        segment_log_sum(policy, flow.pair_offsets), log_sum(occupancy) if flow.is_distribution else 0
    )
    if not np.abs(totals).max() < 1e-6:
        raise InvalidModel('"log_reference" must hold the logarithms of distributions.')
    return problem.with_reference(policy, occupancy, on_policy=logs["on_policy"] is True)


def _sparse(fields: Document) -> sparse.coo_array:
    shape, row, column = (integers(fields[name], name) for name in ("shape", "row", "column"))
    limits.check_expansion(int(shape.max()), "The shape of the features", len(row))
    limits.check_declared(int(shape[-1]), "features", len(row))
    return sparse.coo_array((np.array(fields["value"], float), (row, column)), tuple(shape))


def _logs(given: Any, size: int) -> Floats:
    """null stands for log 0, which JSON cannot write."""
    logs = np.array(given, float)
    if logs.shape != (size,) or (logs > 700).any():
        raise InvalidModel(f'"log_reference" must hold {size} logarithms, one for each pair.')
    return np.where(np.isnan(logs), -np.inf, logs)
