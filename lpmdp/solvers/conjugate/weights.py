"""Independent combinations of a problem's features, which serve as the dual's variables."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix, dense
from lpmdp.numerics.compensated import accurate_product
from lpmdp.numerics.rank import orthonormal_basis, resolved_columns

_LEAST_SPREAD = 1e-6  # a combination that varies less than this where the mass lies is not magnified further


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


def fitted_to(masses: Floats, basis: Matrix, old: Combinations, steps: int, fixed_mass: bool) -> Combinations:
    """Combinations with the same span that are orthonormal where these ``masses`` of the basis's rows lie.

    Smooth features are nearly dependent on a few neighbouring states, however well they suit the whole model.
    """
    rows, size = basis.shape[0] // steps, basis.shape[1] // steps
    features = np.column_stack([np.full(rows, 1.0 * fixed_mass), dense(basis[:rows, :size])])
    columns, weights = [], []
    for step, shares in enumerate(masses.reshape(steps, rows)):
        own = old.weights[step * size : (step + 1) * size][:, np.flatnonzero(old.step == step)].toarray()
        own, shares = np.vstack([np.zeros(own.shape[1]), own]), shares / max(shares.sum(), 1e-300)
        own[0] = -shares @ accurate_product(features, own)
        weighted = np.sqrt(shares)[:, None] * accurate_product(features, own)
        triangle = np.linalg.qr(np.vstack([weighted, _LEAST_SPREAD * np.eye(own.shape[1])])).R
        own = np.linalg.solve(triangle.T, own.T).T
        columns.append(sparse.coo_array(accurate_product(features, own)))
        weights.append(sparse.coo_array(own[1:]))
    return old._replace(
        columns=sparse.block_diag(columns, format="csr"),
        weights=sparse.block_diag(weights, format="csr"),
        constant=0 * old.constant,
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
