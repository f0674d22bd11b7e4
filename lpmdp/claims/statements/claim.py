"""A claim: a function that gives the two sides of a relation, and the family that it is about."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lpmdp.claims.statements.relations import Relation
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.errors import InvalidProblem
from lpmdp.instances.cases import Case
from lpmdp.instances.family import Family
from lpmdp.model.checks import checked_count

if TYPE_CHECKING:
    from lpmdp.claims.search.result import Result

Enclosure = tuple[Fraction | float, Fraction | float]  # an end may be infinite
Sides = Callable[..., Relation | Iterable[Relation]]


@dataclass(frozen=True, eq=False, repr=False)
class Claim:
    """Calling a claim calls its function. The decorator ``claim`` explains the fields."""

    id: str
    function: Sides
    family: Family
    statement: str
    latex: str = ""
    source: str = "user"
    expected: Verdict = Verdict.HELD
    tight: bool = False
    assumes: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    examples: Callable[[], Sequence[Any]] = tuple
    rigorous: Callable[..., tuple[Enclosure, Enclosure]] | None = None
    instances: int = 100
    max_pairs: int = 100_000
    false_alarm: float | None = None
    test: str = ""
    dropped: tuple[str, ...] = ()
    module: str = ""  # where the function was written
    address: str = ""  # what the command line calls it: its id, or FILE.py:NAME

    def __call__(self, instance: Any, **parameters: Any) -> Any:
        return self.function(instance, **parameters)

    def relations(self, case: Case) -> list[Relation]:
        given = self.function(case.instance, **case.parameters)
        found = list(given) if isinstance(given, Iterable) else [given]
        for relation in found:
            if not isinstance(relation, Relation):
                raise InvalidProblem(
                    f"The claim returned a {type(relation).__name__}. It must return lpmdp.at_most(left, "
                    "right) or lpmdp.equal(left, right), or several of them."
                )
        return found

    @property
    def assumptions(self) -> list[str]:
        return [*self.family.bounds.assumptions.values(), *self.assumes]

    def stored_cases(self) -> list[Case]:
        return [given if isinstance(given, Case) else Case(given) for given in self.examples()]

    def without(self, assumption: str) -> "Claim":
        """The same claim with one assumption dropped. Searching it shows whether that one is needed."""
        names = [*self.family.bounds.assumptions, *self.assumes]
        if assumption not in names:
            known = ", ".join(map(repr, names)) or "none"
            raise InvalidProblem(f"{self.id} has no assumption {assumption!r} to drop. It has: {known}.")
        assumes = {name: test for name, test in self.assumes.items() if name != assumption}
        family = self.family if assumption in self.assumes else self.family.without(assumption)
        return replace(self, family=family, assumes=assumes, dropped=(*self.dropped, assumption))

    def altered(
        self, left: Callable[[Any], Any] = lambda x: x, right: Callable[[Any], Any] = lambda x: x
    ) -> "Claim":
        """The claim with its sides passed through functions: to sharpen a constant, or to plant a fault."""

        def sides(instance: Any, **parameters: Any) -> list[Relation]:
            found = self.relations(Case(instance, parameters))
            return [replace(one, left=left(one.left), right=right(one.right)) for one in found]

        return replace(self, function=sides, rigorous=None, address="")

    def check(self, **options: Any) -> "Result":
        """For a test: ``lpmdp.verify_claim``, and an AssertionError unless the verdict is as expected."""
        from lpmdp.claims.search.verify import verify_claim

        result = verify_claim(self, **options)
        if not result.as_expected or not result.instances:
            raise AssertionError(str(result))
        return result

    def __repr__(self) -> str:
        return f"Claim({self.id!r}, over {self.family!r})"


def claim(
    id: str | None = None,
    *,
    over: Family,
    statement: str | None = None,
    latex: str = "",
    source: str = "user",
    expected: str = "held",
    tight: bool = False,
    assumes: Mapping[str, Callable[[Any], Any]] | None = None,
    examples: Callable[[], Sequence[Any]] = tuple,
    rigorous: Callable[..., tuple[Enclosure, Enclosure]] | None = None,
    instances: int = 100,
    max_pairs: int = 100_000,
    false_alarm: float | None = None,
    test: str = "",
) -> Callable[[Sides], Claim]:
    """Turn a function from an instance to one relation, or to several, into a claim.

    Args:
        id: by default the function's name.
        over: a family from ``lpmdp.families``. Its parameters reach the function as keywords.
        statement: in plain text, by default the docstring's first paragraph. ``latex`` is its formula.
        source: "talk", "derived" or "user".
        expected: "held" or "refuted".
        tight: whether some instance should bring the sides within 5% of each other.
        assumes: tests of an instance, by name. One that fails any is not applicable.
        examples: returns stored instances or ``Case``s: counterexamples, or witnesses of tightness.
        rigorous: takes what the function takes, and returns Fractions (lower, upper) around each side.
        instances: how many ``verify`` draws.
        max_pairs: the size of a user's model past which the claim is too costly to run.
        false_alarm: for a statistical claim, the chance of a false refutation in a run. Its randomness
            should come from a parameter named ``seed``.
        test: for a claim about a rate or a limit, the explicit test that it applies.
    """
    if not isinstance(over, Family):
        raise InvalidProblem("over= takes a family, such as lpmdp.families.mdps(), with its brackets.")
    if expected not in ("held", "refuted"):
        raise InvalidProblem(f'expected is {expected!r}. It must be "held" or "refuted".')
    if source == "user" and over.bounds.masks is None:
        # Code written for full [S, A] arrays would be refuted by the zeros that stand for missing actions.
        over = replace(over, bounds=replace(over.bounds, masks=False))

    def decorate(function: Sides) -> Claim:
        name = id or getattr(function, "__name__", "claim")
        module = getattr(function, "__module__", None) or ""
        summary = " ".join(inspect.cleandoc(function.__doc__ or "").split("\n\n")[0].split())
        return Claim(
            id=name,
            function=function,
            family=over,
            statement=statement or summary or name.replace("_", " "),
            latex=latex,
            source=source,
            expected=Verdict(expected),
            tight=tight,
            assumes=dict(assumes or {}),
            examples=examples,
            rigorous=rigorous,
            instances=checked_count(instances, "instances"),
            max_pairs=checked_count(max_pairs, "max_pairs"),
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
