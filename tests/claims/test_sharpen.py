import numpy as np
import pytest

from benchmarks.constants import KNOWN, popoviciu, residual, value_span
from lpmdp import InvalidProblem, NotConverged, at_most, claim, draws, equal, families
from lpmdp.claims.constants.formulas import guess_formula
from lpmdp.claims.constants.sharpen import sharpen
from lpmdp.quantities import norm, optimal_values, span

MODELS = families.mdps()


@claim(over=MODELS)
def values_by_rewards(mdp):
    return at_most(span(optimal_values(mdp)), norm(mdp.rewards))


@pytest.mark.parametrize("bound", [popoviciu, residual, value_span], ids=lambda bound: bound.id)
def test_a_known_constant_is_reached_from_below_on_a_small_instance(bound):
    best = sharpen(bound, trials=1200)
    assert 0.99 * KNOWN[bound] <= best.constant <= KNOWN[bound] * (1 + 1e-15)
    assert best.certified and not best.unbounded and best.instance.n_states <= 2
    again = bound(best.instance, **best.parameters)
    assert np.max(again.left / again.right) == pytest.approx(best.constant)


def test_a_curve_by_discount_gets_its_formula():
    best = sharpen(values_by_rewards, trials=4000, by="discount")
    assert best.formula == "2/(1−γ)" and "guess" in str(best)
    assert dict(best.curve)[0.5] == pytest.approx(4, rel=0.01)


def test_a_curve_by_size_or_parameter():
    @claim(over=families.mdps(parameters={"x": draws.values(-1, 1), "k": [1, 2, 3, 5]}))
    def sum_by_maximum(mdp, x, k):
        return at_most(k * k * x.sum(), norm(x))

    assert sharpen(sum_by_maximum, trials=2000, by="states").formula == "25S"
    assert sharpen(sum_by_maximum, trials=2000, by="k").formula == "6k²"
    with pytest.raises(InvalidProblem, match="numeric parameter"):
        sharpen(sum_by_maximum, by="x")


def test_an_unbounded_ratio_is_reported():
    assert "discount" in sharpen(values_by_rewards, trials=1500).unbounded
    by_span = claim(over=MODELS)(lambda mdp: at_most(norm(mdp.rewards), span(mdp.rewards)))
    assert sharpen(by_span, trials=200).constant == np.inf


def test_rounding_errors_set_no_record():
    @claim(over=MODELS)
    def noisy(mdp):
        return at_most(1 + 1e16 * abs((0.1 + mdp.discount) - mdp.discount - 0.1), 4)

    assert sharpen(noisy, trials=100).constant == 0.25


def test_an_equality_has_no_constant():
    with pytest.raises(NotConverged, match="No inequality"):
        sharpen(claim(over=MODELS)(lambda mdp: equal(2, 1)), trials=20)


def test_no_formula_is_guessed_for_a_curve_that_has_none():
    x = np.linspace(0.1, 0.9, 8)
    assert guess_formula(list(zip(x, 2 * x / (1 - x), strict=True)), "γ") == "2γ/(1−γ)"
    assert guess_formula(list(zip(x, 2 + np.sin(9 * x), strict=True)), "γ") == ""
