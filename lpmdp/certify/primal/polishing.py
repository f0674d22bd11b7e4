"""Brings the masses of all the steps of a horizon close to feasible at once, by iterative refinement.

A projection that takes the steps in turn hands each one's correction on to the next. With features that can
double it every step, so it must start from a residual far below rounding error. This is only a guess: the
projection still has to succeed.
"""

import numpy as np
from flint import arb, ctx
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from lpmdp.certify.balls import ZERO, Balls, balls, largest, midpoints
from lpmdp.certify.primal.flows import Masses, policy_flow
from lpmdp.certify.problem.polytope import Polytope
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.numerics.arrays import EPS, Floats, Matrix

_LIFTS = (1e-12, 1e-9)  # the share of a true flow that is mixed in, since a vertex has too few masses to move
_ROUNDS = 200
_RIDGE = 1e-26  # the rows may be dependent


def polished(problem: BallProblem, mu: Balls, policy: Balls) -> Masses | None:
    """(μ, d) near the guess, which meet every constraint but the budgets to nearly all the working digits."""
    flow, polytope = problem.flow, Polytope(problem)
    mu = np.where(problem.mu_support, mu, ZERO)
    guess = polytope.point(mu, policy * flow.inflow(mu)[flow.pair_state])
    inner = polytope.point(*[policy_flow(problem, problem.ref_policy)] * 2)
    for lift in _LIFTS:
        z = midpoints(guess + lift * (inner - guess))
        z[len(z) - len(problem.budgets) :] = ZERO
        if (found := _refined(polytope, z)) is not None:
            return polytope.split(found)
    return None


def _refined(polytope: Polytope, z: Balls) -> Balls | None:
    """Each round changes the masses by the least shares of themselves that remove the residual, in floats."""
    rows, roots = polytope.height - len(polytope.units), np.sqrt(z.astype(float))
    matrix = sparse.csr_array(polytope.floats[:rows, :-1] * roots)
    whitening = _whitening(polytope, matrix)
    matrix, size = whitening @ matrix, len(z)
    system = sparse.block_array(
        [[sparse.eye_array(size), matrix.T], [matrix, -_RIDGE * sparse.eye_array(rows)]]
    )
    try:
        factors, last = splu(system.tocsc()), arb.pos_inf()
    except RuntimeError:  # exactly singular
        return None
    for _ in range(_ROUNDS):
        residual = midpoints(polytope.residual(z)[:rows])
        unit = largest(np.abs(residual)).mid()
        if not arb(2) ** (40 - ctx.prec) < unit < last / 2:
            break
        right = np.append(np.zeros(size), whitening @ (residual / unit).astype(float))
        z, last = midpoints(z - unit * balls(roots * factors.solve(right)[:size])), unit
    return z if unit < EPS**2 and (z >= 0).all() else None


def _whitening(polytope: Polytope, matrix: Matrix) -> Matrix:
    """What makes each step's rows of the features orthonormal, and gives the other rows length 1."""
    blocks: list[Floats | Matrix] = []
    first = 0
    for features in polytope.problem.features:
        own, first = matrix[first : first + len(features.kept)], first + len(features.kept)
        if own.shape[0]:
            columns = np.pad(own[:, np.unique(own.indices)].toarray(), ((0, 0), (0, own.shape[0])))
            left, strengths, _ = linalg.svd(columns, full_matrices=False)
            blocks.append(left.T / np.where(strengths > 1e-14 * strengths[0], strengths, np.inf)[:, None])
    lengths = np.sqrt((matrix[first:] ** 2).sum(axis=1)).clip(1e-150)
    return sparse.block_diag([*map(sparse.coo_array, blocks), sparse.diags_array(1 / lengths)], format="csr")
