"""Asks z3 whether a formula has a solution, within a time limit."""

import threading
from typing import Any, Literal, NamedTuple

from lpmdp.errors import require

_GRACE = 0.5  # seconds that an interrupted solver is given to stop


class SmtAnswer(NamedTuple):
    status: Literal["sat", "unsat", "unknown"]
    values: dict[str, float]  # of a solution, by name


def check(text: str, seconds: float, with_values: bool = False) -> SmtAnswer:
    """z3 works in a thread, so that neither the limit nor Ctrl-C depends on its looking up from its work."""
    if seconds <= 0:
        return SmtAnswer("unknown", {})
    z3 = require("z3", "prove")
    context, answers, errors = z3.Context(), [SmtAnswer("unknown", {})], []

    def work() -> None:
        try:
            solver = z3.Solver(ctx=context)
            solver.set(ctrl_c=False, timeout=max(1, int(1000 * min(seconds, 1e6))))
            solver.from_string(text)
            status: Any = str(solver.check())
            model = solver.model() if with_values and status == "sat" else ()
            answers.append(
                SmtAnswer(
                    status, {name.name(): _float(z3, model[name]) for name in model if not name.arity()}
                )
            )
        except z3.Z3Exception as error:
            errors.append(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        thread.join(min(seconds, 1e6))
        if errors:
            raise errors[0]
    finally:
        if thread.is_alive():
            context.interrupt()
            thread.join(_GRACE)
    return answers[-1]


def _float(z3: Any, value: Any) -> float:
    return float((value.approx(20) if z3.is_algebraic_value(value) else value).as_fraction())
