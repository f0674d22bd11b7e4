"""A claim: a function that gives the two sides of a relation, and the family that it is about."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np

from lpmdp.arithmetic.number import Enclosure
from lpmdp.claims.statements.relations import Relation
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.errors import InvalidProblem
from lpmdp.instances.cases import Case, NotApplicable
from lpmdp.instances.family import Family
from lpmdp.model.mdp import MDP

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
    topic: str = ""
    after: str = ""
    expected: Verdict = Verdict.HELD
    tight: bool = False
    assumes: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    examples: Callable[[], Sequence[Any]] = tuple
    rigorous: Callable[..., tuple[Enclosure, Enclosure]] | None = None
    instances: int = 100
    inconclusive: float = 0.0
    max_pairs: int = 100_000
    too_costly: Callable[[MDP], str | None] | None = None
    false_alarm: float | None = None
    test: str = ""
    dropped: tuple[str, ...] = ()
    module: str = ""  # where the function was written
    address: str = ""  # what the command line calls it: its id, or FILE.py:NAME

    def __call__(self, instance: Any, **parameters: Any) -> Any:
        return self.function(instance, **parameters)

    @property
    def by_user(self) -> bool:
        """Otherwise it belongs to the catalogue, and is a test of lpmdp's own code as well."""
        return self.source == "user"

    def check_assumes(self, instance: Any) -> None:
        """Raises ``NotApplicable`` if the instance fails one of the tests in ``assumes``."""
        for name, test in self.assumes.items():
            if not test(instance):
                raise NotApplicable(f"needs {name}")

    def each_relation(self, case: Case) -> Iterator[Relation]:
        for relation in several(self.function(case.instance, **case.parameters)):
            if not isinstance(relation, Relation):
                raise InvalidProblem(
                    f"The claim returned a {type(relation).__name__}. It must return lpmdp.at_most(left, "
                    "right) or lpmdp.equal(left, right), or several of them."
                )
            yield relation

    def relations(self, case: Case) -> list[Relation]:
        return list(self.each_relation(case))

    @property
    def assumptions(self) -> list[str]:
        return [*self.family.bounds.assumptions.values(), *self.assumes]

    @property
    def assumption_names(self) -> list[str]:
        """The names that ``without`` takes."""
        return [*self.family.bounds.assumptions, *self.assumes]

    def stored_cases(self) -> list[Case]:
        return [given if isinstance(given, Case) else Case(given) for given in self.examples()]

    def without(self, assumption: str) -> Self:
        """The same claim with one assumption dropped. Searching it shows whether that one is needed."""
        if assumption not in self.assumption_names:
            known = ", ".join(map(repr, self.assumption_names)) or "none"
            raise InvalidProblem(f"{self.id} has no assumption {assumption!r} to drop. It has: {known}.")
        assumes = {name: test for name, test in self.assumes.items() if name != assumption}
        family = self.family if assumption in self.assumes else self.family.without(assumption)
        return replace(self, family=family, assumes=assumes, dropped=(*self.dropped, assumption))

    def altered(
        self, left: Callable[[Any], Any] = lambda x: x, right: Callable[[Any], Any] = lambda x: x
    ) -> Self:
        """The claim with its sides passed through functions: to sharpen a constant, or to plant a fault."""
        return self._mapped(lambda one: [replace(one, left=left(one.left), right=right(one.right))])

    def with_constant(self, constant: Fraction) -> Self:
        """Its inequalities as left ≤ constant × right. Refuting that shows the best constant to be larger."""
        above, below = constant.as_integer_ratio()
        return self._mapped(
            lambda one: [] if one.equality else [replace(one, right=np.maximum(one.right, 0) * above / below)]
        )

    def _mapped(self, change: Callable[[Relation], list[Relation]]) -> Self:
        function = self.function

        @functools.wraps(function)
        def sides(instance: Any, **parameters: Any) -> list[Relation]:
            return [new for one in several(function(instance, **parameters)) for new in change(one)]

        return replace(self, function=sides, rigorous=None, address="")

    def __repr__(self) -> str:
        return f"Claim({self.id!r}, over {self.family!r})"


def several(given: Any) -> Iterable[Any]:
    """What a claim's function returned, as one or more relations."""
    return given if isinstance(given, Iterable) else [given]


def checked_claim(given: Any) -> Claim:
    if not isinstance(given, Claim):
        raise InvalidProblem(
            f"A {type(given).__name__} is not a claim. Decorate it with @lpmdp.claim(over=...)."
        )
    return given
