from fractions import Fraction

import numpy as np
import pytest

import lpmdp
from lpmdp.numerics.compensated import accurate_product
from lpmdp.numerics.rank import column_rank, orthonormal_basis, resolved_columns

X = np.linspace(0, 1, 60)
exactly = np.vectorize(Fraction, otypes=[object])


def test_features_that_are_dependent_up_to_rounding_are_dropped():
    shares = np.random.default_rng(0).dirichlet(np.ones(4), 60)
    rank = column_rank(np.column_stack([shares, shares[:, 0] / 3, 0 * X, 1 + 0 * X]))
    assert (len(rank.kept), len(rank.dependent), rank.ambiguous) == (3, 4, False)


def test_more_features_than_rows_span_everything():
    rank = column_rank(lpmdp.features.random(5, 9))
    assert (len(rank.kept), rank.ambiguous) == (4, False)


@pytest.mark.parametrize("matrix", [np.vander(X, 25), np.exp(-8 * (X[:, None] - X[::2]) ** 2)])
def test_singular_values_with_no_gap_drop_nothing_but_a_constant(matrix):
    rank = column_rank(matrix)
    assert rank.ambiguous
    assert rank.dependent.tolist() == np.flatnonzero(np.ptp(matrix, axis=0) == 0).tolist()
    with pytest.raises(lpmdp.NotConverged, match="orthogonal polynomials"):
        resolved_columns(matrix)


def test_an_orthonormal_basis_keeps_the_span_of_ill_conditioned_features():
    matrix = np.vander(X, 16)
    columns, weights = orthonormal_basis(matrix)
    assert columns.T @ columns == pytest.approx(np.eye(15), abs=1e-3)
    missed = exactly(matrix) @ exactly(weights) - exactly(columns)
    assert np.abs((missed - missed[0]).astype(float)).max() < 1e-15


def test_a_product_survives_cancellation():
    left = np.vander(X[::6], 10)
    right = np.linalg.inv(left)
    expected = (exactly(left) @ exactly(right)).astype(float)
    assert accurate_product(left, right) == pytest.approx(expected, rel=1e-15, abs=1e-20)
