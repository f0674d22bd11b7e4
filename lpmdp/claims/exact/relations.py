"""Relations between exact sides, and whether they hold."""

from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import Array, exact, objects
from lpmdp.claims.exact.solutions import GenericSolution
from lpmdp.claims.statements import relations


class GenericRelation(relations.Relation):
    """Its sides are ``Array``s of one shape."""

    def allowance(self, unit: Any) -> Any:
        """The error that the claim itself allows for, by entry. It is 0 unless the claim gave a keyword.

        ``unit`` is the size of the instance's numbers, which serves where no scale was given.
        """
        if self.scale is None and self.tolerance is None:
            return self.doubt + np.zeros(self.left.shape, int)
        sides = (np.where(np.isfinite(side), np.abs(side), 0) for side in (self.left, self.right))
        size = np.maximum(np.maximum(*sides), unit if self.scale is None else self.scale)
        return self.doubt + size * (relations.TOLERANCE if self.tolerance is None else self.tolerance)

    def __bool__(self) -> bool:
        """As in floats, a claim that tests a relation allows for the usual tolerance."""
        tolerance = relations.TOLERANCE if self.tolerance is None else self.tolerance
        pairs = np.broadcast(self.left, self.right, objects(tolerance * self.size + self.doubt))
        return all(excess(left, right, self.equality) <= limit for left, right, limit in pairs)


def excess(left: Any, right: Any, equality: bool) -> Any:
    """left − right, or its size. Equal infinities do not differ."""
    difference = exact(0) if left.special is not None and left.special == right.special else left - right
    return abs(difference) if equality else difference


def _relation(equality: bool) -> Any:
    def relation(
        left: Any, right: Any, *, scale: Any = None, tolerance: Any = None, doubt: Any = 0, label: str = ""
    ) -> GenericRelation:
        sides = (objects(x.objective if isinstance(x, GenericSolution) else x) for x in (left, right))
        left, right = (side.view(Array) for side in np.broadcast_arrays(*sides))
        scale = None if scale is None else abs(exact(scale))
        return GenericRelation(
            left, right, equality, scale=scale, tolerance=tolerance, doubt=abs(exact(doubt)), label=label
        )

    return relation


at_most, equal = _relation(equality=False), _relation(equality=True)
