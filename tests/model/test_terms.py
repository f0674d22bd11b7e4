"""Each penalty's formulas, against its own function f."""

import cvxpy as cp
import numpy as np
import pytest

from lpmdp import penalties

DIVERGENCES = [penalties.kl, penalties.chi_squared, penalties.reverse_kl, penalties.hellinger]
POLICY_PENALTIES = [penalties.entropy, penalties.sparse]
GRID = np.exp(np.linspace(-30, 6, 400_001))


def formulas(kind):
    """The term, and the further argument that its formulas take."""
    return kind(1.0), (0.3,) if kind.acts_on_policy else ()


@pytest.mark.parametrize("kind", DIVERGENCES + POLICY_PENALTIES)
def test_the_conjugate_and_the_maximiser_are_those_of_f(kind):
    term, ref = formulas(kind)
    for y in np.array([-7.0, -1.0, -0.4, 0.0, 0.2, 0.9]):
        gains = GRID * y - term.f(GRID, *ref)
        assert term.conjugate(y, *ref) == pytest.approx(gains.max(), abs=1e-7)
        assert term.maximiser(y, *ref) == pytest.approx(GRID[gains.argmax()], rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("kind", DIVERGENCES + POLICY_PENALTIES)
def test_the_slope_and_the_curvature_are_derivatives(kind):
    (term, ref), w, h = formulas(kind), np.array([0.05, 0.3, 1.0, 4.0]), 1e-6
    for function, derivative in ((term.f, term.slope), (term.slope, term.curvature)):
        difference = (function(w + h, *ref) - function(w - h, *ref)) / (2 * h)
        assert derivative(w, *ref) == pytest.approx(difference, rel=1e-7, abs=1e-8)


@pytest.mark.parametrize("kind", DIVERGENCES)
def test_the_cvxpy_forms_of_a_divergence(kind):
    term, mu, ref, y = kind(1.0), np.array([0.1, 0.7]), np.array([0.4, 0.2]), np.array([-3.0, 0.5])
    assert term.primal_form(cp, cp.Constant(mu), ref).value == pytest.approx(ref * term.f(mu / ref))
    assert term.dual_form(cp, cp.Constant(y)).value == pytest.approx(term.conjugate(y))
    assert term.primal_form(cp, cp.Variable(2), ref).is_convex()
    assert term.dual_form(cp, cp.Variable(2)).is_convex()


@pytest.mark.parametrize("kind", POLICY_PENALTIES)
def test_the_cvxpy_forms_of_a_policy_penalty(kind):
    term, d, ref, y = kind(1.0), np.array([0.1, 0.4]), np.array([0.7, 0.3]), np.array([-3.0, 0.5])
    mass = cp.Variable(2)
    cost, cones = term.primal_form(cp, mass, np.full(2, 0.5), ref)
    least = cp.Problem(cp.Minimize(cp.sum(cost)), [*cones, mass == d]).solve(cp.CLARABEL)
    assert least == pytest.approx(0.5 * term.f(d / 0.5, ref).sum(), abs=1e-7)
    assert term.dual_form(cp, cp.Constant(y), ref).value == pytest.approx(term.conjugate(y, ref))
