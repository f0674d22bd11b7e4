"""Rounding never refutes, and a real violation is seen in any units."""

from fractions import Fraction

import numpy as np
import pytest

import lpmdp
from lpmdp import at_most, claim, equal, families
from lpmdp.claims.search.verify import verify_claim
from lpmdp.claims.statements.relations import assume

MODELS = families.mdps()


def verdict(function, **options):
    return verify_claim(claim(over=MODELS, **options)(function), instances=2)


def values(mdp):
    return lpmdp.solve(lpmdp.LP(mdp)).values


@pytest.mark.parametrize(
    ("relation", "expected"),
    [
        (at_most(1 + 1e-12, 1, scale=1), "held"),
        (at_most(1 + 1e-7, 1, scale=1), "inconclusive"),
        (at_most(1.001, 1, scale=1), "refuted"),
        (at_most(1.001, 1, scale=1, doubt=0.01), "inconclusive"),
        (at_most(0.999, 1, scale=1, doubt=0.01), "inconclusive"),
        (equal(1, 1.001, scale=1, tolerance=0.01), "held"),
        (equal([1, 2], [1, 3], scale=1), "refuted"),
        (equal([1, -np.inf], [1, -np.inf]), "held"),
        (at_most(1, np.inf), "held"),
        (at_most(np.inf, 1), "inconclusive"),
        (at_most(np.nan, 1), "inconclusive"),
        (at_most([], []), "not-applicable"),
        ([at_most(0, 1), at_most(2, 1, scale=1)], "refuted"),
    ],
)
def test_verdicts(relation, expected):
    assert verdict(lambda mdp: relation).verdict == expected


def bellman_residual(mdp):
    q = mdp.to_table(mdp.rewards + mdp.discount * (mdp.transitions @ values(mdp)), -np.inf)
    return at_most(np.abs(q.max(axis=1) - values(mdp)).max(), 0)


def variance_by_cancellation(mdp):
    v = values(mdp)
    return at_most(0, mdp.transitions @ v**2 - (mdp.transitions @ v) ** 2)


def root_of_a_rounding_error(mdp):
    return at_most(np.sqrt(abs(lpmdp.solve(lpmdp.LP(mdp)).occupancy.sum() - 1)), 0)


def amplified_rounding(mdp):
    solution = lpmdp.solve(lpmdp.LP(mdp))
    return at_most(1e16 * abs(mdp.to_pairs(solution.occupancy) @ mdp.rewards - solution.objective), 0)


def zero_over_zero(mdp):
    best = lpmdp.solve(lpmdp.LP(mdp))
    gap = np.float64(best.objective - lpmdp.expected_return(mdp, best.policy))
    return at_most(gap / gap, 0.5)


@pytest.mark.parametrize("function", [bellman_residual, variance_by_cancellation])
def test_search_is_not_lured_by_rounding(function):
    assert lpmdp.falsify(claim(over=MODELS)(function), trials=300, jobs=1).verdict == "held"


@pytest.mark.parametrize("function", [root_of_a_rounding_error, amplified_rounding, zero_over_zero])
def test_a_violation_that_is_only_noise_is_inconclusive(function):
    result = lpmdp.falsify(claim(over=MODELS)(function), trials=400, jobs=1)
    assert result.verdict != "refuted" and result.inconclusive > 0


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
@pytest.mark.parametrize("side", ["value", "mass"])
def test_a_violation_is_seen_in_any_units(scale, side):
    mdp = lpmdp.MDP([[[1.0]]], [[scale]], discount=0.5)  # V = 2 × scale, and the occupancy is 1

    def too_small(mdp):
        if side == "value":
            return at_most(values(mdp), 1.99 * mdp.rewards)
        return at_most(lpmdp.solve(lpmdp.LP(mdp)).occupancy, 0.99)

    assert verify_claim(claim(over=MODELS)(too_small), model=mdp).verdict == "refuted"


def test_a_users_claim_meets_unavailable_actions_only_if_it_asks():
    def all_available(mdp):
        return equal(mdp.n_pairs, mdp.available.size, scale=1)

    assert verify_claim(claim(over=MODELS)(all_available)).verdict == "held"
    assert verify_claim(claim(over=families.mdps(masks=True))(all_available)).verdict == "refuted"
    assert verify_claim(claim(over=MODELS, source="derived")(all_available)).verdict == "refuted"


def test_cvxpy_answers_get_a_wider_allowance():
    @claim(over=families.reps_problems(max_states=3))
    def same(problem):
        return equal(lpmdp.solve(problem, method="primal").objective, lpmdp.solve(problem).objective)

    assert verify_claim(same, instances=15).verdict == "held"


def test_an_exception_is_shown_with_its_instance_and_refutes_nothing():
    result = lpmdp.falsify(claim(over=MODELS)(lambda mdp: at_most(1, 1 / mdp.discount)), trials=200, jobs=1)
    assert result.verdict == "inconclusive" and result.counterexample is None
    assert result.error.instance.discount == 0
    assert "ZeroDivisionError" in str(result) and "γ = 0" in str(result)


def test_a_claim_that_returns_no_relation_is_told_so():
    assert "at_most" in verdict(lambda mdp: True).reason


def test_failed_solves_and_assumptions_are_counted_apart():
    def picky(mdp):
        assume(mdp.n_states > 1, "needs two states")
        if mdp.n_states == 6:
            raise lpmdp.NotConverged("too hard")
        return at_most(0, 1)

    result = verify_claim(claim(over=MODELS)(picky), instances=100)
    assert result.verdict == "held" and result.trials == 100
    assert result.inconclusive > 0 and result.not_applicable > 0


def test_a_rigorous_form_certifies_or_overrules():
    def exactly(left):
        return lambda mdp: ((Fraction(left), Fraction(left)), (Fraction(1), Fraction(1)))

    assert verdict(lambda mdp: at_most(2, 1), rigorous=exactly(2)).certified
    assert verdict(lambda mdp: at_most(2, 1), rigorous=exactly(1)).verdict == "held"
    assert verdict(lambda mdp: at_most(2, 1)).counterexample.check == "rechecked"


def test_luck_does_not_refute_a_statistical_claim():
    @claim(over=families.mdps(parameters={"seed": range(2**31)}), false_alarm=0.01)
    def rarely_unlucky(mdp, seed):
        return at_most(np.random.default_rng(seed).random(), 0.99)

    result = verify_claim(rarely_unlucky, instances=400)
    assert result.verdict == "held" and result.inconclusive > 0


def test_on_a_users_model_cost_is_stated_and_a_false_claim_may_hold():
    mdp = lpmdp.models.riverswim(discount=0.9)
    costly = verify_claim(claim(over=MODELS, max_pairs=5)(lambda mdp: at_most(0, 1)), model=mdp)
    assert costly.verdict == "not-applicable" and "too costly" in costly.reason and costly.as_expected
    false = claim(over=MODELS, expected="refuted")(lambda mdp: at_most(0, 1))
    assert false.check(model=mdp).verdict == "held"
    with pytest.raises(AssertionError):
        false.check(instances=3)
