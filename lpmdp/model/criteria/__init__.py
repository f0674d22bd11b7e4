"""The criteria, one a file. Each is a ``Flow``: the constraint that it puts on occupancies."""

from typing import Any

from lpmdp.errors import InvalidModel
from lpmdp.model.checks import check_choice
from lpmdp.model.criteria.average import Average
from lpmdp.model.criteria.discounted import Discounted
from lpmdp.model.criteria.flow import Flow
from lpmdp.model.criteria.horizon import Horizon
from lpmdp.model.criteria.total import Total
from lpmdp.model.dynamics import Dynamics
from lpmdp.numerics.arrays import Floats

__all__ = ["CRITERIA", "Average", "Discounted", "Flow", "Horizon", "Total", "changed", "flow_of"]

# Where no criterion is named, the first that takes all the keywords given is meant.
CRITERIA: dict[str, type[Flow]] = {kind.name: kind for kind in (Discounted, Average, Horizon, Total)}
_KEYWORDS = {keyword for kind in CRITERIA.values() for keyword in kind.keywords}


def flow_of(
    name: str | None,
    stages: tuple[Dynamics, ...],
    initial: Floats,
    given_initial: Any,
    options: dict[str, Any],
) -> Flow:
    """The flow of a model. ``options`` are the keywords of ``MDP`` that belong to a criterion."""
    options = {keyword: value for keyword, value in options.items() if value is not None}
    kind = _named(_implied(set(options)) if name is None else name)
    for keyword in options.keys() - set(kind.keywords):
        if keyword == "discount":
            raise InvalidModel(f'criterion="{kind.name}" replaces the discount. Give only one of the two.')
        if keyword not in _KEYWORDS:
            raise InvalidModel(f"A model has no keyword {keyword!r} to set here.")
        raise InvalidModel(f'{keyword} belongs to criterion="{_implied({keyword})}", not "{kind.name}".')
    if len(stages) not in (1, options.get("horizon")):
        raise InvalidModel(
            f"The model varies over {len(stages)} steps, so it needs a horizon of {len(stages)}."
        )
    return kind(stages, initial, given_initial, **options)


def changed(flow: Flow, changes: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The criterion after ``mdp.replace(**changes)``, and those of the old keywords that it still takes."""
    given = {keyword for keyword in changes.keys() & _KEYWORDS if changes[keyword] is not None}
    stays = given <= set(flow.keywords) and changes.get("horizon", True) is not None
    name = changes.get("criterion") or (flow.name if stays else _implied(given))
    return name, {
        keyword: value for keyword, value in flow.options.items() if keyword in _named(name).keywords
    }


def _implied(keywords: set[str]) -> str:
    return next((name for name, kind in CRITERIA.items() if keywords <= set(kind.keywords)), Discounted.name)


def _named(name: Any) -> type[Flow]:
    check_choice(name, "The criterion", CRITERIA, InvalidModel)
    return CRITERIA[name]
