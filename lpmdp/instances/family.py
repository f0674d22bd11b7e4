"""A family of instances: a recipe, its bounds, and the parameters that go with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lpmdp.errors import InvalidProblem
from lpmdp.instances.bounds import Bounds, checked_range
from lpmdp.instances.cases import Case, NotApplicable
from lpmdp.instances.draws import Draws
from lpmdp.instances.sources import Seeded, Source
from lpmdp.model.mdp import MDP

Recipe = Callable[[Draws, Bounds, MDP | None], Case]
Parameters = Mapping[str, Any] | None


@dataclass(frozen=True, repr=False)
class Family:
    """Instances that can be sampled, searched and shrunk. The functions of ``lpmdp.families`` make one."""

    name: str
    recipe: Recipe
    bounds: Bounds
    parameters: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    model: MDP | None = None

    def build(self, draws: Draws) -> Case:
        instance, given = self.recipe(draws, self.bounds, self.model)
        drawn = {name: _parameter(draws, name, values) for name, values in self.parameters.items()}
        return Case(instance, {**given, **drawn})

    def draw(self, source: Source) -> Case:
        return self.build(Draws(source))

    def sample(self, count: int, seed: int = 0) -> list[Any]:
        """``count`` instances, without their parameters."""
        return [self.draw(Seeded([seed, index])).instance for index in range(count)]

    def with_parameters(self, **parameters: Any) -> "Family":
        """Add keywords for the claim: a tuple ``(low, high)`` of reals, a ``range``, or a list of options."""
        for name, values in parameters.items():
            if not isinstance(values, range | list):
                parameters[name] = checked_range(values, f"The parameter {name}")
            elif not values or not all(isinstance(x, str | int | float | None) for x in values[:1000]):
                raise InvalidProblem(f"The parameter {name} needs options that are numbers or text.")
        return replace(self, parameters={**self.parameters, **parameters})

    def around(self, model: MDP) -> "Family":
        """The instances on one model. Raises ``NotApplicable`` if it fails an assumption."""
        if not isinstance(model, MDP):
            raise InvalidProblem(f"The model must be an lpmdp.MDP, not a {type(model).__name__}.")
        if reason := self.bounds.unmet(model):
            raise NotApplicable(reason)
        return replace(self, model=model)

    def without(self, assumption: str) -> "Family":
        """The wider family in which one assumption is dropped."""
        if assumption not in self.bounds.assumptions:
            known = ", ".join(self.bounds.assumptions) or "none"
            raise InvalidProblem(f"There is no assumption {assumption!r} to drop. The family has: {known}.")
        return replace(self, bounds=self.bounds.without(assumption))

    def __repr__(self) -> str:
        bounds = self.bounds
        sizes = f"at most {bounds.max_states} states and {bounds.max_actions} actions"
        criterion = {"average": ["average reward"], "both": ["both criteria"]}.get(bounds.criterion, [])
        where = sizes if self.model is None else f"on {self.model!r}"
        return ", ".join([self.name, where, *criterion, *bounds.assumptions.values()])


def _parameter(draws: Draws, name: str, values: Sequence[Any]) -> Any:
    key = f"parameter {name}"
    if isinstance(values, tuple):
        low, high = values
        return draws.number(key, low, high, "log" if 0 < 100 * low <= high else "linear")
    return draws.option(key, values)
