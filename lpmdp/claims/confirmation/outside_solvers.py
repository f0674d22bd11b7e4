"""Notices when a claim calls CVXPY or SciPy's optimisers itself, and when a solver warns of inaccuracy."""

import sys
import traceback
import warnings
from contextlib import suppress
from contextvars import ContextVar
from types import FrameType
from typing import Any

from lpmdp.claims.confirmation.tolerances import Accuracy
from lpmdp.claims.confirmation.variables import profiling
from lpmdp.claims.statements.claim import Claim
from lpmdp.instances.cases import Case

_heard: ContextVar[list[Warning | str]] = ContextVar("warnings")


class InaccuracyWarnings(warnings.catch_warnings):
    """A context that silences warnings, and collects those that cast doubt on a result."""

    def __enter__(self) -> list[Warning | str]:  # type: ignore[override]
        super().__enter__()
        warnings.resetwarnings()
        warnings.simplefilter("always")
        warnings.showwarning = _hear
        _heard.set([])
        return _heard.get()


def _hear(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
    # CVXPY also warns of style and speed, but speaks of accuracy only as it unpacks a solver's results.
    callers = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    in_cvxpy = [frame.f_code.co_name for frame in callers if _module(frame).startswith("cvxpy.")]
    if "unpack_results" in in_cvxpy if in_cvxpy else issubclass(category, UserWarning | RuntimeWarning):
        _heard.get([]).append(message)


def accuracies(claim: Claim, case: Case) -> list[Accuracy]:
    """Evaluate the claim under a profiler, to see which optimisers run before each of its relations."""
    found, accuracy = [], Accuracy.ROUNDING

    def notice(frame: FrameType, event: str, _: Any) -> None:
        nonlocal accuracy
        if event == "call":
            accuracy = max(accuracy, _accuracy_of_call(frame))
            if accuracy == Accuracy.CONE_PROGRAM:
                sys.setprofile(None)

    with profiling(notice), suppress(Exception):
        for _ in claim.each_relation(case):
            found.append(accuracy)
    return found


def _accuracy_of_call(frame: FrameType) -> Accuracy:
    module, name = _module(frame), frame.f_code.co_name
    if module == "cvxpy.problems.problem" and name in ("solve", "get_problem_data"):
        program = frame.f_locals["self"]
        linear = program.objective.expr.is_pwl() and program.is_qp()
    elif module.startswith("scipy.optimize.") and not _module(frame.f_back).startswith(("scipy.", "lpmdp.")):
        linear = name == "linprog"
    else:
        return Accuracy.ROUNDING
    return Accuracy.LINEAR_PROGRAM if linear else Accuracy.CONE_PROGRAM


def _module(frame: FrameType | None) -> str:
    return "" if frame is None else frame.f_globals.get("__name__") or ""
