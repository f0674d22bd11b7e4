"""What every method of dynamic programming hands back."""

from typing import NamedTuple

from lpmdp.numerics.arrays import Floats, Ints


TOLERANCE = 1e-11  # of max |V*|, by default


class Result(NamedTuple):
    method: str
    values: Floats
    choice: Ints  # the pair that each state takes
    iterations: int
    error: float  # a bound on |V − V*|, or on the error of the gains
    converged: bool
    gains: Floats | None = None
