"""Rounding never refutes, and a real violation is seen in any units."""

import functools
import json
import re
import warnings
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import lpmdp
from lpmdp import at_most, claim, draws, equal, families
from lpmdp.claims.search.verify import verify_claim
from lpmdp.claims.statements.relations import assume
from lpmdp.errors import ConfirmsOnly, WrongAnswer
from lpmdp.quantities import backup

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


def in_floats(function):
    """The same function, made impossible to run exactly."""

    def rounded(mdp):
        np.zeros(1)[0] = mdp.discount
        return function(mdp)

    return functools.wraps(function)(lambda mdp: rounded(mdp))


@pytest.mark.parametrize("function", [root_of_a_rounding_error, amplified_rounding])
def test_a_violation_that_is_only_noise_holds_in_exact_arithmetic(function):
    result = lpmdp.falsify(claim(over=MODELS)(function), trials=60, jobs=1)
    assert (result.verdict, result.inconclusive) == ("held", 0)


@pytest.mark.parametrize("function", [root_of_a_rounding_error, amplified_rounding, zero_over_zero])
def test_in_floats_alone_it_is_inconclusive(function):
    result = lpmdp.falsify(claim(over=MODELS)(in_floats(function)), trials=400, jobs=1)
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


def test_enclosures_that_only_touch_do_not_make_an_equality_hold():
    assert verdict(lambda mdp: equal(0, 2), rigorous=lambda mdp: ((0, 1), (1, 2))).certified


def test_a_refutation_is_certified_or_names_the_line_that_prevented_it():
    def false(mdp):
        return at_most(2 + mdp.discount, 1)

    assert verdict(false).certified
    found = verdict(in_floats(false)).counterexample
    assert found.check == "rechecked" and "np.zeros(1)[0] = mdp.discount" in str(found)


def test_exact_arithmetic_settles_what_lies_inside_the_tolerance_or_is_infinite():
    assert verdict(lambda mdp: at_most(1e-20, mdp.discount * 1e-30)).certified
    assert verdict(lambda mdp: at_most(1e-20, mdp.discount * 1e-30, tolerance=1e-9)).verdict == "held"
    assert verdict(lambda mdp: at_most(np.inf, 1)).certified
    assert (
        verdict(lambda mdp: at_most(np.exp(800 + mdp.discount) / np.exp(700), np.exp(102))).verdict == "held"
    )


def test_a_solver_that_warns_makes_the_trial_inconclusive():
    def stopped_early(mdp):
        x = cp.Variable(3)
        return at_most(
            cp.Problem(cp.Minimize(cp.log_sum_exp(x) + cp.sum_squares(x - 1))).solve("SCS", max_iters=3), -9
        )

    def deprecated(mdp):
        warnings.warn("old", DeprecationWarning, stacklevel=1)
        return at_most(0, 1)

    result = verdict(stopped_early)
    assert result.verdict == "inconclusive" and "a solver warned" in result.reason
    assert verdict(deprecated).verdict == "held"


def test_only_relations_after_an_outside_solver_get_its_allowance():
    def relations(mdp, before, after):
        yield equal(1 + before, 1)
        x = cp.Variable()
        cp.Problem(cp.Minimize(cp.exp(x) - x)).solve()
        yield equal(1 + after, 1)

    def judged(before, after):
        over = families.mdps(discount=0.5, rewards=1, parameters={"before": [before], "after": [after]})
        return verify_claim(claim(over=over)(relations), instances=1).verdict

    assert (judged(0, 1e-5), judged(1e-5, 0), judged(0, 1e-2)) == ("held", "refuted", "refuted")


def test_a_solution_stands_for_its_objective_and_is_held_to_its_solvers_accuracy():
    def off_by(error):
        def same(mdp):
            return equal(lpmdp.solve(lpmdp.LP(mdp), "primal"), lpmdp.solve(lpmdp.LP(mdp)).objective + error)

        return verify_claim(claim(over=families.mdps(rewards=(0.5, 1)))(same), instances=3).verdict

    assert (off_by(0), off_by(1e-7), off_by(1e-5)) == ("held", "inconclusive", "refuted")


def test_a_wrong_answer_refutes_the_claim_that_met_it(tmp_path):
    def faulty(mdp):
        if mdp.n_states > 1:
            raise WrongAnswer("the dual route is wrong")
        return at_most(0, 1)

    found = lpmdp.falsify(claim(over=MODELS)(faulty), trials=20, jobs=1).counterexample
    assert found.instance.n_states == 2 and "the dual route is wrong" in str(found)
    assert json.dumps(found.to_document(), allow_nan=False)


def test_a_catalogue_claim_allows_only_the_inconclusive_trials_that_it_declares():
    def hard(mdp):
        if mdp.n_states == 6:
            raise lpmdp.NotConverged("too hard")
        return at_most(0, 1)

    for declared, expected in ((None, "inconclusive"), (0.01, "inconclusive"), (0.3, "held")):
        assert (
            verify_claim(claim(over=MODELS, source="derived", inconclusive=declared)(hard)).verdict
            == expected
        )


def test_a_claim_that_seldom_applies_is_not_plainly_held():
    def seldom(mdp):
        assume(0.3 < mdp.discount < 0.35)
        return at_most(0, 1)

    few, many = (verify_claim(claim(over=MODELS)(seldom), instances=n) for n in (300, 3000))
    assert (few.verdict, many.verdict) == ("inconclusive", "held")
    assert "applied on only" in str(few) and "applied on only" in str(many)


def test_a_counterexample_shows_why_and_leaves_out_what_was_not_read():
    @claim(over=families.qreps_problems(min_states=2, parameters={"V": draws.values(), "unused": (1, 2)}))
    def every_V_is_an_upper_bound(problem, V, unused):
        backed_up = backup(problem.mdp, V)
        return at_most(backed_up, V[:, None])

    found = lpmdp.falsify(every_V_is_an_upper_bound, trials=50, jobs=1).counterexample
    relation = every_V_is_an_upper_bound(found.instance, **found.parameters)
    state, action = map(int, re.fullmatch(r"state (\d), action (\d)", found.label).groups())
    assert relation.excess[state, action] > 0 and "backed_up = " in str(found) and "V = " in str(found)
    assert {"unused", "η", "α", "ν₀", "π_ref"} == set(found.unread) and "unused" not in str(found)


def test_a_list_as_long_as_the_states_is_not_taken_for_them():
    over = families.mdps(min_states=2)
    found = lpmdp.falsify(claim(over=over)(lambda mdp: at_most([0, 2], 1)), trials=5, jobs=1).counterexample
    assert (found.instance.n_states, found.label) == (2, "entry [1]")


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


def test_one_poor_solve_on_a_large_model_gets_a_second_instance():
    failures = [lpmdp.NotConverged("too hard")]

    @claim(over=families.mdps(parameters={"V": draws.values()}), source="derived", inconclusive=0.05)
    def hard_at_first(mdp, V):
        if failures:
            raise failures.pop()
        return at_most(0, 1)

    result = verify_claim(hard_at_first, model=lpmdp.models.riverswim(400, discount=0.9))
    assert (result.verdict, result.instances, result.inconclusive) == ("held", 2, 1)


def test_a_discount_near_1_does_not_let_everything_hold():
    mdp = lpmdp.MDP([[[1.0]]], [[100.0]], discount=1 - 1e-7)
    slightly_off = claim(over=MODELS, source="derived")(lambda mdp: equal(mdp.rewards + 1e-3, mdp.rewards))
    assert verify_claim(slightly_off, model=mdp).certified


@pytest.mark.parametrize(("right", "verdict"), [(2.0, "held"), (0.0, "inconclusive")])
def test_an_inaccurate_solve_may_confirm_but_not_refute(right, verdict):
    @lpmdp.claim(over=lpmdp.families.mdps())
    def doubtful(mdp):
        warnings.warn("The least error was 4e-6.", ConfirmsOnly, stacklevel=1)
        return lpmdp.at_most(1.0, right, scale=1.0)

    assert lpmdp.verify_claim(doubtful, instances=3).verdict == verdict
