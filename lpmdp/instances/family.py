"""A family of instances: a recipe, its bounds, and the parameters that go with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from lpmdp.errors import InvalidProblem
from lpmdp.instances.bounds import Bounds
from lpmdp.instances.cases import Case, NotApplicable, model_of
from lpmdp.instances.draws import as_parameter
from lpmdp.instances.parameters import Context, Parameter
from lpmdp.instances.recipes.dynamics import reward_scale
from lpmdp.instances.record import Draws
from lpmdp.instances.sources import Seeded, Source
from lpmdp.model.mdp import MDP

Recipe = Callable[[Draws, Bounds, MDP | None], Case]
Parameters = Mapping[str, Any] | None
_CRITERIA = {"horizon": "finite horizon"}


@dataclass(frozen=True, repr=False)
class Family:
    """Instances that can be sampled, searched and shrunk. The functions of ``lpmdp.families`` make one."""

    name: str
    recipe: Recipe
    bounds: Bounds
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    model: MDP | None = None

    def build(self, draws: Draws) -> Case:
        instance, given = self.recipe(draws, self.bounds, self.model)
        if not self.parameters:
            return Case(instance, given)
        scale = reward_scale(draws, self.bounds) if self.model is None else self.model.reward_scale
        context = Context(draws, model_of(instance), self.bounds, scale)
        drawn = {name: kind.draw(context, f"parameter {name}") for name, kind in self.parameters.items()}
        return Case(instance, {**given, **drawn})

    def draw(self, source: Source) -> Case:
        return self.build(Draws(source))

    def sample(self, count: int, seed: int = 0) -> list[Any]:
        """``count`` instances, without their parameters."""
        return [self.draw(Seeded([seed, index])).instance for index in range(count)]

    def with_parameters(self, **parameters: Any) -> "Family":
        """Add keywords for the claim: ``lpmdp.draws``, tuples ``(low, high)``, ranges or lists of options."""
        added = {name: as_parameter(given, f"The parameter {name}") for name, given in parameters.items()}
        return replace(self, parameters={**self.parameters, **added})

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
        parts = [self.name, sizes if self.model is None else f"on {self.model!r}"]
        if bounds.criteria != ("discounted",):
            parts.append(" or ".join(_CRITERIA.get(x, f"{x} reward") for x in bounds.criteria))
        return ", ".join([*parts, *bounds.assumptions.values()])
