"""What every method of dynamic programming hands back."""

from typing import NamedTuple

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints

TOLERANCE = 1e-11  # of max |V*|, by default

quietly = np.errstate(over="ignore", invalid="ignore")  # an overflow is reported once, from the result


class Plan(NamedTuple):
    """A deterministic policy and its values."""

    method: str
    values: Floats
    choice: Ints  # the pair that each state takes
    iterations: int
    error: float  # a bound on |V − V*|, or on the error of the gains
    converged: bool
    gains: Floats | None = None
