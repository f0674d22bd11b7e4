"""Ordinary NumPy on exact numbers gives what it gives on floats, and never rounds."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import special

from lpmdp.arithmetic.arrays import exact
from lpmdp.arithmetic.functions import FUNCTIONS
from lpmdp.arithmetic.obstacles import NotRunnable, Undecided, recording
from lpmdp.arithmetic.precision import working_precision
from lpmdp.arithmetic.reals import real
from lpmdp.claims.exact.generic import floats

X = np.array([[0.5, -1.25, 2], [0.75, 0, -3], [1, 4, 0.125]])


@pytest.fixture(autouse=True)
def _precision():
    with working_precision(200):
        yield


def updated(x):
    y = x.copy()
    y += 1
    y[0] *= 2
    np.add.at(y, ([0, 0], [1, 1]), x[1, :2])
    return y


EXPRESSIONS = [
    updated,
    lambda x: x @ x.T - 3 * x / 7,
    lambda x: np.kron(x, x) @ np.kron(x.T, x),
    lambda x: np.einsum("ij,j->i", x, x[0]) + x.dot(x[1]),
    lambda x: [x.max(), x.min(), x.sum(), x.mean(), x.var(), x.std(), np.ptp(x), np.median(x), x.trace()],
    lambda x: [x.argmax(1), x.argmin(0), np.argsort(x[0]), (x > 0).sum(1), np.count_nonzero(x, axis=0)],
    lambda x: np.where(x > 0, x, -np.inf).max(axis=1, keepdims=True),
    lambda x: np.max(x, axis=(0, 1), where=np.eye(3) == 0, initial=-9),
    lambda x: np.linalg.solve(x, x[0]) + np.linalg.inv(x) * np.linalg.det(x),
    lambda x: np.linalg.lstsq(x[:, [0, 1, 0]], x[2])[0] + np.linalg.pinv(x[:2])[:, 0],
    lambda x: np.linalg.matrix_power(x, 3),
    lambda x: [np.linalg.norm(y, p) for y in (x, x[0]) for p in (None, 1, np.inf)],
    lambda x: np.exp(x) + np.log1p(abs(x)) + np.sqrt(x * x) + 2**x + abs(x) ** 1.5 + np.tanh(x),
    lambda x: np.log(x),
    lambda x: np.nanmax(np.log(x), 1) + np.nanmin(np.sqrt(x)) + np.linspace(0, x[0, 0], 3) + special.erf(x),
    lambda x: np.linalg.solve(np.stack([x, x.T]), x[0]) + np.vdot(x, x) + np.isscalar(x[0, 0]),
    lambda x: [1 / x, x / abs(0 * x), x * np.inf, np.inf - x, (x - np.inf) ** 2, np.exp(x - np.inf), x**0],
    lambda x: np.nan_to_num(x / abs(0 * x), posinf=1, neginf=-1),
    lambda x: np.divide(1, x, out=np.zeros_like(x), where=x != 0),
    lambda x: [np.sort(x), np.sort(x, axis=0), x.clip(0, 1), x.cumsum(1), np.sign(x), np.minimum(x, x.T)],
    lambda x: [np.floor(x), np.ceil(x), x.round(1), np.round(x), x.astype(int), x // 2, x % 2],
    lambda x: [np.isclose(x, x.T), np.isfinite(np.log(x)), np.isneginf(np.log(x)), np.isnan(np.log(x))],
    lambda x: [x.any(), x.all(), np.allclose(x, x + 1e-12), np.array_equal(x, x.T)],
    lambda x: [special.rel_entr(x, x.T), special.entr(x), special.xlogy(x, abs(x)), special.expit(x)],
    lambda x: np.logaddexp.reduce(np.where(x > 0, x, -np.inf), axis=1),
    lambda x: np.add.reduceat(x.ravel(), [0, 2]) + np.bincount([0, 1, 0], x[0]),
    lambda x: np.vstack([np.diag(x), np.diff(x, axis=0), np.outer(x[0], x[1]), np.average(x, 0, x[2])]),
    lambda x: x[0, 0] * np.ones(2) + np.float64(2) * x[0, 1] - np.max(x[2, 2]) + x[1, 0][..., None],
]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_exact_numbers_agree_with_floats(expression):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(floats(expression(exact(X))), expression(X), atol=1e-12)


@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax"])
def test_scipy_functions_take_a_mask_of_minus_infinity(name):
    masked = np.where(X > 0, X, -np.inf)
    found = FUNCTIONS[f"scipy.special.{name}"](masked, axis=1)
    np.testing.assert_allclose(floats(found), getattr(special, name)(masked, axis=1), atol=1e-14)


@pytest.mark.parametrize("text", ["2/3", "0.1", "1e-300", "-22/7", "1/99991", "0.999", "123456.789"])
def test_a_constant_is_the_simple_fraction_that_was_meant(text):
    assert real(float(Fraction(text))).enclosure() == (Fraction(text),) * 2


def test_a_rounded_constant_is_a_ball_around_the_true_one():
    with pytest.raises(Undecided):
        assert real(math.log(2)) < np.log(real(2))
    assert real(math.log(2), is_data=True) < np.log(real(2))


def test_masses_far_below_the_smallest_float_are_positive():
    tiny = np.exp(real(-4704))
    assert tiny > 0 and tiny * tiny < tiny
    assert np.exp(real(-1e15)).enclosure()[0] == 0 < np.exp(real(-1e15)).enclosure()[1]
    assert np.exp(real(1e15)).enclosure()[1] == math.inf


def test_overlapping_balls_are_never_compared():
    almost_one = np.exp(np.log(real(3))) / 3
    for compare in (np.less, np.greater_equal, np.equal, np.not_equal):
        with pytest.raises(Undecided):
            compare(almost_one, 1)
    low, high = np.maximum(almost_one, 1).enclosure()
    assert low <= 1 <= high < low + Fraction(1, 10**50)


def test_endless_work_is_stopped():
    with recording(1e4), pytest.raises(NotRunnable, match="too long"):
        x = real(1)
        while x > 0:
            x = x / 3
