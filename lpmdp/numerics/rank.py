"""Which columns of a matrix count as independent, of each other and of the constant."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from lpmdp.numerics.arrays import Floats, Ints

_DEPENDENT = 1e-13  # features that are meant to be dependent are so only to rounding error


class Independent(NamedTuple):
    """The ``kept`` columns, divided by their ``units`` and centred, are ``q @ r``."""

    kept: Ints
    dependent: Ints
    q: Floats
    r: Floats
    units: Floats  # of every column


def independent_columns(matrix: Floats) -> Independent:
    units = np.abs(matrix).max(axis=0).clip(1e-300)
    columns = matrix / units
    lengths = np.linalg.norm(columns, axis=0).clip(1)
    q, r, order = linalg.qr((columns - columns.mean(axis=0)) / lengths, mode="economic", pivoting=True)
    rank = int((np.abs(r.diagonal()) > _DEPENDENT).sum())
    return Independent(order[:rank], np.sort(order[rank:]), q[:, :rank], r[:rank, :rank], units * lengths)
