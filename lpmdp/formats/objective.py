"""What a user asks to optimise, and how that combines with what a source says of itself."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lpmdp.errors import InvalidModel
from lpmdp.formats import numbers
from lpmdp.model.criteria import CRITERIA


@dataclass(frozen=True)
class Objective:
    """The keywords of ``load`` that every format takes."""

    discount: Any = None
    criterion: str | None = None
    horizon: int | None = None
    goal: Any = None
    minimise: bool = False

    def keywords(self, defaults: Mapping[str, Any] = {}) -> dict[str, Any]:
        """The keywords of ``MDP``. The source's ``defaults`` fill in what the criterion still lacks."""
        given = {name: vars(self)[name] for name in ("discount", "horizon", "goal")}
        given = {name: value for name, value in given.items() if value is not None}
        defaults = {name: value for name, value in defaults.items() if value is not None}
        criterion = self.criterion or _implied(given, defaults)
        taken = CRITERIA[criterion].keywords if isinstance(criterion, str) and criterion in CRITERIA else ()
        chosen = {name: value for name, value in defaults.items() if name in taken} | given
        if isinstance(discount := chosen.get("discount"), str):
            discount = numbers.exact(discount, "The discount")
        if discount == 1 and (criterion == "total" or (criterion == "discounted" and not self.criterion)):
            criterion, chosen["discount"] = "total", None
        elif discount is None and criterion == "discounted":
            raise InvalidModel(
                "The model has no discount of its own. Give one (--discount 0.95, or discount=0.95 in "
                "Python) or a number of steps (--horizon 20), or choose the sum of rewards until the end "
                "(--criterion total) or the long-run reward per step (--criterion average)."
            )
        return chosen | {"criterion": criterion}


def _implied(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> Any:
    if "goal" in given:
        return "total"
    if "horizon" in given or "horizon" in defaults:
        return "horizon"
    return "discounted" if given else defaults.get("criterion", "discounted")


def goal_states(goal: Any, labels: Sequence[str] | None) -> list[Any]:
    """A goal as a user names it. Where a file numbers its states, a number is the file's and not an index."""
    states = list(goal) if isinstance(goal, Iterable) and not isinstance(goal, str) else [goal]
    if labels is None:
        return [int(state) if isinstance(state, str) and state.isdecimal() else state for state in states]
    return list(map(str, states)) if any(map(str.isdecimal, labels)) else states
