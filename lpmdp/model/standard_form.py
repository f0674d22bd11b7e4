"""The feasible set of any of the four problems, as Ax = b with x ≥ 0 and entries near 1 in size.

x holds μ; then d of a Q-form with features, or y of the multichain LP; then each budget's slack.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.model.flow import copy_matrix
from lpmdp.model.point import column_scales
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Floats, Matrix, dense

_SMALL = 20_000  # cells up to which dense blocks beat the overhead of sparse ones


class StandardForm(NamedTuple):
    """The rows are the flow; the features of a Q-form; Σμ = 1, or the start of the multichain LP; budgets."""

    matrix: Matrix
    right: Floats
    feature_scales: Floats  # what the rows of each feature were divided by
    cost_scales: Floats  # likewise for each budget


def standard_form(problem: Problem, multichain: bool = False) -> StandardForm:
    mdp, basis, k = problem.mdp, problem.basis, len(problem.budgets)
    S, n = mdp.n_states, mdp.n_pairs
    out, into = copy_matrix(mdp).T, mdp.discount * mdp.transitions.T
    if small := n * S <= _SMALL:
        out, into = dense(out), dense(into)
    start, feature_scales = (1 - mdp.discount) * mdp.initial, np.ones(0)
    if basis is not None:
        feature_scales = column_scales(basis)
        # As Σμ = 1, a constant added to a feature changes nothing. A constant feature becomes exactly zero.
        basis = (basis - basis[0] if isinstance(basis, np.ndarray) else basis) / feature_scales
    # As Σμ = 1, a budget says ⟨μ, cost − budget⟩ ≤ 0, in which a constant added to both does not show.
    excess = problem.costs - problem.budgets[:, None]
    cost_scales = column_scales(excess.T)

    rows: list[tuple[Any, Any, Floats]]  # the blocks of μ and of d or y, and the right side
    if multichain:
        rows = [(out - into, None, start), (out, out - into, mdp.initial)]
    elif basis is None:
        rows = [(out - into, None, start)]
    elif problem.q_form:
        rows = [(-into, out, start), (basis.T, -basis.T, np.zeros(basis.shape[1]))]
    else:
        rows = [(basis.T @ (out - into), None, basis.T @ start)]
    if not multichain:
        rows.append((np.ones((1, n)), None, np.ones(1)))
    rows.append((excess / cost_scales[:, None], None, np.zeros(k)))

    second = n if any(block is not None for _, block, _ in rows) else 0
    blocks = [
        [first, sparse.coo_array((len(b), second)) if other is None else other, sparse.coo_array((len(b), k))]
        for first, other, b in rows
    ]
    blocks[-1][2] = np.eye(k)
    if small:
        matrix = np.block([[dense(block) for block in row] for row in blocks])
    else:
        matrix = sparse.block_array(
            [[sparse.coo_array(block) for block in row] for row in blocks], format="csr"
        )
    return StandardForm(matrix, np.concatenate([b for _, _, b in rows]), feature_scales, cost_scales)
