"""True claims, written carelessly on purpose. With ``wrong`` set, each is its own false twin.

They divide by what may be a rounding error, compare the results of ``argmax``, count non-zeros and take
logarithms of tiny masses. Each is true in exact arithmetic wherever it is defined. None states a tolerance.
"""

from . import dynamic_programming, regularised
from .twins import PAIRS

__all__ = ["PAIRS", "dynamic_programming", "regularised"]  # importing the two modules fills PAIRS
