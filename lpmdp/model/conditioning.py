"""A well-conditioned basis of a problem's features, which states the same constraints."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from lpmdp.model.problems import Problem
from lpmdp.model.support import support_of
from lpmdp.numerics.arrays import Bools, Floats, Matrix, dense
from lpmdp.numerics.rank import ROUNDING, orthonormal_basis

NEARLY_DEPENDENT = (
    "Where the mass lies, the features are too nearly dependent for floats. Use fewer, or local ones."
)
_CONDITION = 1e3  # up to here the features are only scaled, which keeps their zeros
_MAX_WORK = 1e9  # rows × features², the cost of a decomposition


class Conditioned(NamedTuple):
    """``basis`` is ``problem.basis @ weights``, less a constant wherever the flow's total mass is fixed."""

    basis: Matrix
    weights: Matrix
    coordinates: Matrix  # turns weights θ of the features into those of ``basis``
    complete: bool  # whether the features are known to span everything, so that they relax nothing


def column_scales(matrix: Matrix) -> Floats:
    """The largest size in each column, or 1 for a column of zeros."""
    scales = dense(abs(matrix).max(axis=0)).ravel()
    return np.where(scales > 0, scales, 1.0)


def conditioned(problem: Problem) -> Conditioned:
    """Raises ``NotConverged`` if the features are too nearly dependent for floats to tell their span."""
    if "conditioned" not in problem.__dict__:
        problem.__dict__["conditioned"] = _conditioned(problem)
    return problem.__dict__["conditioned"]


def rows_with_mass(problem: Problem) -> Bools:
    """The rows of the features that enter a constraint."""
    flow, (mu, d) = problem.flow, support_of(problem)
    entered = flow.inflow(1.0 * mu) > 0
    return mu | (d & entered[flow.pair_state]) if problem.q_form else entered | flow.states_of(mu)


def with_constants(problem: Problem, columns: Floats) -> Floats:
    """Features, followed by the constants that a conditioned basis leaves out: one for each fixed mass."""
    if not (count := len(problem.flow.masses)):
        return columns
    return np.hstack([columns, np.repeat(np.eye(count), len(columns) // count, axis=0)])


def _conditioned(problem: Problem) -> Conditioned:
    basis, flow = problem.basis, problem.flow
    assert basis is not None
    steps = int(np.prod(flow.steps))
    rows, size = basis.shape[0] // steps, basis.shape[1] // steps
    if steps * rows * size**2 > _MAX_WORK:
        scales = column_scales(basis)
        weights = sparse.diags_array(1 / scales, format="csr")
        return Conditioned(basis @ weights, weights, sparse.diags_array(scales), False)
    features = dense(basis[:rows, :size])
    held = rows_with_mass(problem).reshape(steps, rows)
    distinct = {used.tobytes(): used for used in held}
    found = {key: _one_step(features, used, centred=flow.has_fixed_mass) for key, used in distinct.items()}
    parts = [found[used.tobytes()] for used in held]
    if steps == 1:
        return parts[0]
    *matrices, complete = zip(*parts, strict=True)
    columns, weights, coordinates = (sparse.csr_array(sparse.block_diag(one, "csr")) for one in matrices)
    return Conditioned(columns, weights, coordinates, all(complete))


def _one_step(features: Floats, used: Bools, centred: bool) -> Conditioned:
    # The span is taken up to a constant. Where a constant matters, a row of zeros pins it down.
    rows = features[used] if centred and used.any() else np.vstack([features[used], 0 * features[0]])
    scales = column_scales(rows)
    columns, weights, coordinates = (rows - rows[-1]) / scales, np.diag(1 / scales), np.diag(scales)
    strengths = linalg.svdvals(columns) / np.sqrt(len(rows))
    strengths = strengths[strengths > ROUNDING]
    rank = len(strengths)
    if rank and strengths[-1] * _CONDITION < max(strengths[0], 1.0):
        columns, weights = orthonormal_basis(rows)
        columns = columns if centred else columns - columns[-1]
        scales, rank = column_scales(columns), columns.shape[1]
        columns, weights = columns / scales, weights / scales
        coordinates = linalg.lstsq(columns - columns[-1], rows - rows[-1])[0]
    basis = np.zeros((len(features), columns.shape[1]))
    basis[used] = columns[: used.sum()]
    return Conditioned(basis, weights, coordinates, rank >= len(rows) - 1)
