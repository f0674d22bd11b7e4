import numpy as np
import pytest
from scipy import linalg, sparse

from lpmdp.numerics import products
from lpmdp.numerics.bands import factor_band, solve_band
from lpmdp.numerics.elementary import exponentiate, take_logs


def applied(function, numbers):
    numbers = np.array(numbers, float)
    function(numbers)
    return numbers


def test_exp_and_log_are_right_to_two_units_in_the_last_place():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-700, 700, 5000), rng.normal(size=5000), rng.normal(size=500) * 1e-9])
    np.testing.assert_array_max_ulp(applied(exponentiate, x), np.exp(x), 2)
    np.testing.assert_array_max_ulp(applied(take_logs, np.exp(x)), np.log(np.exp(x)), 2)


def test_exp_and_log_at_the_ends():
    found = applied(exponentiate, [-np.inf, -1e300, 0, 1e300, np.inf, np.nan])
    np.testing.assert_array_equal(found, [0, 0, 1, np.inf, np.inf, np.nan])
    np.testing.assert_array_equal(applied(take_logs, [0, 1, np.inf, np.nan]), [-np.inf, 0, np.inf, np.nan])


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_products_with_an_empty_row(kind):
    matrix, right, left = products.packed(kind([[1.0, 2], [0, 0], [0, 3]])), np.ones(3), np.ones(2)
    products.multiply(matrix, np.array([1.0, 10]), right)
    products.multiply_left(np.array([1.0, 10, 100]), matrix, left)
    assert (right.tolist(), left.tolist()) == ([21, 0, 30], [1, 302])


def test_the_largest_size_passes_nan_on():
    assert products.largest_size(np.array([1.0, -3, 2])) == 3
    assert np.isnan(products.largest_size(np.array([1.0, np.nan, np.inf])))


def test_a_wide_band_against_lapack():
    rng = np.random.default_rng(0)
    band, vector = rng.normal(size=(40, 11)) + 30 * (np.arange(11) == 0), rng.normal(size=40)
    band[np.arange(40)[:, None] + np.arange(11) >= 40] = 0
    expected = linalg.solveh_banded(band.T, vector, lower=True)
    factor_band(band)
    solve_band(band, vector)
    assert vector == pytest.approx(expected, abs=1e-14)


def test_a_banded_solve():
    vector = np.array([0.0, 0, 0, 5])  # the second difference of 1, 2, 3, 4 between two zeros
    factor_band(band := np.tile([2.0, -1], (4, 1)))
    solve_band(band, vector)
    assert vector == pytest.approx([1, 2, 3, 4])
