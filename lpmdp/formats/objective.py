"""Chooses between the discount that a user gives and the one that a source holds."""

from typing import Any

from lpmdp.errors import InvalidModel
from lpmdp.formats import numbers
from lpmdp.model.checks import checked_discount


def choose(
    discount: Any, criterion: str | None, own: Any = None, own_criterion: Any = None
) -> dict[str, Any]:
    """``MDP``'s keywords ``discount`` and ``criterion``. What the user gives comes first."""
    if discount is None and criterion != "average":
        discount, criterion = own, criterion or own_criterion
        if discount is None and criterion in (None, "discounted"):
            raise InvalidModel(
                "The model has no discount of its own. Give one (--discount 0.95, or discount=0.95 in "
                "Python), or choose the long-run reward per step (--criterion average)."
            )
    if isinstance(discount, str):
        numbers.exact(discount, "The discount")
    checked_discount(discount, criterion or "discounted")
    return {"discount": discount, "criterion": criterion or "discounted"}
