"""Independent combinations of a problem's features, which serve as the dual's variables."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix, dense
from lpmdp.numerics.rank import orthonormal_basis, resolved_columns


class Combinations(NamedTuple):
    """``columns`` is ``basis @ weights``, up to a constant at each step where the mass is fixed."""

    columns: Matrix
    weights: Matrix
    constant: Floats  # the combination of a step's columns that is 1, if there is one, and otherwise zeros
    step: Floats  # of each column
    one: Floats  # likewise for the features themselves


def combinations(basis: Matrix, active: Bools, steps: int, fixed_mass: bool) -> Combinations:
    """Only the ``active`` rows of the basis, which has one diagonal block for each step, decide the rank."""
    rows, size = basis.shape[0] // steps, basis.shape[1] // steps
    features, masks = basis[:rows, :size], active.reshape(steps, rows)
    found = {mask.tobytes(): mask for mask in masks}
    blocks = {key: _block(features, mask, fixed_mass) for key, mask in found.items()}
    columns, weights, constants, ones = zip(*(blocks[mask.tobytes()] for mask in masks), strict=True)
    return Combinations(
        sparse.block_diag([sparse.coo_array(block) for block in columns], format="csr"),
        sparse.block_diag([sparse.coo_array(block) for block in weights], format="csr"),
        np.concatenate(constants),
        np.repeat(np.arange(steps), [len(constant) for constant in constants]),
        np.concatenate(ones),
    )


def _block(features: Matrix, active: Bools, fixed_mass: bool) -> tuple[Matrix, Matrix, Floats, Floats]:
    """Local features stay as they are, so that one of a rare region keeps an equation of its own.

    Global ones, such as monomials, may be very ill-conditioned, and are made orthonormal.
    """
    seen, size = sparse.csr_array(features[np.flatnonzero(active)]), features.shape[1]
    seen.eliminate_zeros()
    if not seen.nnz:
        return np.zeros((len(active), 0)), np.zeros((size, 0)), np.zeros(0), np.zeros(size)
    units, one = dense(abs(seen).max(axis=0)).ravel(), np.zeros(size)
    if np.diff(seen.indptr).max() == 1:  # no two features overlap
        kept: Ints = np.flatnonzero(units)
        one[kept] = np.sign(seen.sum(axis=0))[kept] / units[kept]
    else:
        # With a row of zeros, only what is zero counts as constant.
        kept = resolved_columns(np.vstack([dense(seen), np.zeros(size)]))
        one[kept] = (
            np.linalg.lstsq(dense(seen)[:, kept] / units[kept], np.ones(seen.shape[0]))[0] / units[kept]
        )
    if not (fixed_mass and np.abs(seen @ one - 1).max() < 1e-13):
        one = np.zeros(size)
    if 2 * seen.nnz <= seen.shape[0] * np.count_nonzero(units):
        weights = sparse.csr_array((1 / units[kept], (kept, np.arange(len(kept)))), (size, len(kept)))
        return features @ weights, weights, (one * units)[kept], one
    padded = np.vstack([dense(features), np.zeros(size)])
    columns, weights = orthonormal_basis(padded, np.append(active, not fixed_mass))
    columns = columns[:-1] if fixed_mass else columns[:-1] - columns[-1]
    units = np.abs(columns[active]).max(axis=0)
    return columns / units, weights / units, np.zeros(len(units)), one
