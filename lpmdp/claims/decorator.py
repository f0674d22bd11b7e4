"""``@lpmdp.claim``, which turns a function into a claim."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lpmdp.arithmetic.number import Enclosure
from lpmdp.claims.search.result import Result
from lpmdp.claims.search.verify import verify_claim
from lpmdp.claims.statements.claim import Claim, Sides
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.errors import InvalidProblem
from lpmdp.instances.bounds import checked_range
from lpmdp.instances.family import Family
from lpmdp.model.checks import checked_count
from lpmdp.model.mdp import MDP


class CheckableClaim(Claim):
    """A claim that a test can run on its own."""

    def check(self, **options: Any) -> Result:
        """For a test: ``lpmdp.verify_claim``, and an AssertionError unless the verdict is as expected."""
        result = verify_claim(self, **options)
        if not result.as_expected or not result.instances:
            raise AssertionError(str(result))
        return result


def claim(
    id: str | None = None,
    *,
    over: Family,
    statement: str | None = None,
    latex: str = "",
    source: str = "user",
    topic: str = "",
    after: str = "",
    expected: str = "held",
    tight: bool = False,
    assumes: Mapping[str, Callable[[Any], Any]] | None = None,
    examples: Callable[[], Sequence[Any]] = tuple,
    rigorous: Callable[..., tuple[Enclosure, Enclosure]] | None = None,
    instances: int = 100,
    inconclusive: float | None = None,
    max_pairs: int = 100_000,
    too_costly: Callable[[MDP], str | None] | None = None,
    false_alarm: float | None = None,
    test: str = "",
) -> Callable[[Sides], CheckableClaim]:
    """Turn a function from an instance to one relation, or to several, into a claim.

    Args:
        id: by default the function's name.
        over: a family from ``lpmdp.families``. Its parameters reach the function as keywords.
        statement: in plain text, by default the docstring's first paragraph. ``latex`` is its formula.
        source: "talk", "derived", "literature" or "user". ``after`` names the authors of the statement.
        topic: the heading under which ``lpmdp verify`` and ``lpmdp claims`` list it.
        expected: "held" or "refuted".
        tight: whether some instance should bring the sides within 5% of each other.
        assumes: tests of an instance, by name. One that fails any is not applicable.
        examples: returns stored instances or ``Case``s: counterexamples, or witnesses of tightness.
        rigorous: for a function that cannot be run exactly. It takes what the function takes, and returns
            Fractions (lower, upper) around each side.
        instances: how many ``verify`` draws.
        inconclusive: the share of trials that may be inconclusive while the claim still counts as held.
            By default it is a quarter for a user's claim, and none for any other.
        max_pairs: the size of a user's model past which the claim is too costly to run.
        too_costly: gives the reason if a user's model is too costly in another way, and otherwise None.
        false_alarm: for a statistical claim, the chance of a false refutation in a run. Its randomness
            should come from a parameter named ``seed``.
        test: for a claim about a rate or a limit, the explicit test that it applies.
    """
    if not isinstance(over, Family):
        raise InvalidProblem("over= takes a family, such as lpmdp.families.mdps(), with its brackets.")
    if expected not in ("held", "refuted"):
        raise InvalidProblem(f'expected is {expected!r}. It must be "held" or "refuted".')
    if inconclusive is None:
        inconclusive = 0.25 if source == "user" else 0.0
    allowed = checked_range(inconclusive, "inconclusive", 0, 0.5)[1]
    if source == "user" and over.bounds.masks is None:
        # Code written for full [S, A] arrays would be refuted by the zeros that stand for missing actions.
        over = replace(over, bounds=replace(over.bounds, masks=False))

    def decorate(function: Sides) -> CheckableClaim:
        name = id or getattr(function, "__name__", "claim")
        module = getattr(function, "__module__", None) or ""
        summary = " ".join(inspect.cleandoc(function.__doc__ or "").split("\n\n")[0].split())
        return CheckableClaim(
            id=name,
            function=function,
            family=over,
            statement=statement or summary or name.replace("_", " "),
            latex=latex,
            source=source,
            topic=topic,
            after=after,
            expected=Verdict(expected),
            tight=tight,
            assumes=dict(assumes or {}),
            examples=examples,
            rigorous=rigorous,
            instances=checked_count(instances, "instances"),
            inconclusive=allowed,
            max_pairs=checked_count(max_pairs, "max_pairs"),
            too_costly=too_costly,
            false_alarm=false_alarm,
            test=test,
            module=module,
            address=name if module.startswith("lpmdp.") else _address(function),
        )

    return decorate


def _address(function: Sides) -> str:
    """Empty unless the function stands at the top level of a file."""
    if not inspect.isfunction(function) or not function.__qualname__.isidentifier():
        return ""
    path = Path(function.__code__.co_filename)
    return f"{path.resolve()}:{function.__name__}" if path.is_file() else ""
