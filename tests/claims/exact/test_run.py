"""What the exact run certifies, what it acquits, and what it refuses to judge."""

import functools
import math
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize
from scipy.special import logsumexp

import lpmdp
from lpmdp import LP, QREPS, assume, at_most, claim, equal, families, solve
from lpmdp.claims.exact.run import run_exactly
from lpmdp.instances.cases import Case
from lpmdp.instances.sources import Seeded
from lpmdp.quantities import optimal_values

# One state, where the first action pays 1/3: V* = (1/3)/(1 − 0.9) = 10/3.
BANDIT = lpmdp.MDP(np.ones((1, 2, 1)), [[1 / 3, 0]], 0.9)


def run(function, instance=BANDIT, **parameters):
    return run_exactly(claim(over=families.mdps())(function), Case(instance, parameters))


def test_a_violation_far_below_rounding_error_is_certified():
    found = run(lambda mdp: at_most(optimal_values(mdp) + 1e-40, 10 / 3, label="V"))
    left, right = Fraction(10, 3) + Fraction("1e-40"), Fraction(10, 3)
    assert (found.outcome, found.label, found.entry) == ("violated", "V", (0,))
    assert found.enclosures == ((left, left), (right, right))


def test_an_equality_that_floats_miss_holds():
    assert optimal_values(BANDIT) != 10 / 3
    assert run(lambda mdp: equal(optimal_values(mdp), 10 / 3)).outcome == "holds"


def stored(x):
    V = np.zeros(1)
    V[0] = x
    return V


def added_in_place(x):
    V = np.zeros(1)
    V += x
    return V


def swallowed(x):
    with suppress(Exception):
        return float(x)
    return x


ROUNDINGS = [
    float,
    stored,
    added_in_place,
    swallowed,
    math.exp,
    np.float32,
    lambda x: np.array([x], float),
    lambda x: np.array([x]).astype(float),
    lambda x: np.sum([x, x], dtype=float),
    lambda x: np.fromiter([x], float),
    lambda x: np.full(1, x, float),
    lambda x: float(f"{x:.3f}"),
    lambda x: np.linalg.eigvals(np.array([[x]])),
    lambda x: np.interp(x, [0, 5], [0, 5]),
    lambda x: optimize.brentq(lambda y: y - 3, 0, 5),
    lambda x: solve(LP(BANDIT), "primal").values,
]


@pytest.mark.parametrize("rounded", ROUNDINGS)
def test_rounding_anywhere_prevents_a_certificate(rounded):
    def false(mdp):
        value = optimal_values(mdp)[0]
        rounded(value)  # the result is not even used
        return at_most(value, 0)

    found = run(false)
    assert found.outcome == "not-runnable" and found.place.startswith("test_run.py, line ")


def test_the_line_that_rounds_is_named():
    found = run(lambda mdp: at_most(stored(mdp.discount), 0))
    assert found.place.endswith(": V[0] = x") and found.reason == "a number is rounded to a float"


@pytest.mark.parametrize("log", [math.log, np.log])
def test_a_rounded_constant_refutes_no_tight_bound(log):
    """math.log(2) is a little below log 2."""
    assert run(lambda mdp: at_most(logsumexp(0 * mdp.rewards), log(mdp.n_actions))).outcome == "undecided"
    assert run(lambda mdp: at_most(logsumexp(0 * mdp.rewards), 0.999 * log(2))).outcome == "violated"


@functools.cache
def cached_value(mdp):
    from lpmdp import solve as imported

    return imported(LP(mdp)).objective


def test_helpers_imports_and_models_from_outside_the_function_are_exact_too():
    helpers = {"value": functools.partial(cached_value, BANDIT)}
    cached_value(BANDIT)
    assert run(lambda mdp: equal(helpers["value"](), 1 / 3)).outcome == "holds"
    assert isinstance(cached_value(BANDIT), float)


def test_code_that_cannot_be_copied_is_not_taken_for_doubt():
    class Helper:
        def value(self, mdp):
            return solve(LP(mdp)).objective

    assert run(lambda mdp: at_most(Helper().value(mdp), 0)).outcome == "not-runnable"


def test_an_assumption_is_judged_exactly():
    def needs_a_gap(mdp):
        assume(optimal_values(mdp)[0] != 10 / 3)
        return at_most(1, 0)

    assert run(needs_a_gap).outcome == "not-applicable"


def test_infinite_and_undefined_sides():
    assert run(lambda mdp: at_most(1 / mdp.rewards, 1e300)).outcome == "violated"
    assert run(lambda mdp: at_most(np.log(mdp.rewards), 0)).outcome == "holds"
    assert run(lambda mdp: at_most(mdp.rewards / mdp.rewards, 2)).outcome == "undecided"


def test_precision_is_raised_until_a_comparison_is_decided():
    def near_tie(mdp):
        return at_most(np.argmax([np.exp(mdp.discount), np.exp(mdp.discount + 1e-200)]), 0)

    assert run(near_tie).outcome == "violated"
    assert run(lambda mdp: at_most(np.argmax([np.exp(mdp.discount), np.exp(0.9)]), 0)).outcome == "undecided"


def test_a_stated_tolerance_is_honoured():
    assert run(lambda mdp: equal(mdp.discount, 0.9001, tolerance=1e-3)).outcome == "holds"
    assert run(lambda mdp: equal(mdp.discount, 0.905, tolerance=1e-3)).outcome == "undecided"
    assert run(lambda mdp: equal(mdp.discount, 0.95, tolerance=1e-3)).outcome == "violated"


def test_a_mass_that_underflows_is_enclosed_to_many_digits():
    """With one state, π ∝ e^{βr} with β = 1/(1/η + 1/α)."""
    problem = QREPS(BANDIT, 12000, 12000)
    assert solve(problem).policy[0, 1] == 0
    found = run(lambda problem: at_most(-1999, np.log(solve(problem).policy[0, 1])), problem)
    assert found.outcome == "violated" and all(abs(end + 2000) < 1e-50 for end in found.enclosures[1])


def test_a_model_that_is_factored_up_to_rounding_is_read_as_factored():
    def relaxation_is_exact(problem):
        return equal(solve(problem).objective, solve(LP(problem.mdp)).objective)

    family = families.qlp_problems("factored", min_states=3, min_actions=2, max_states=4)
    assert {run(relaxation_is_exact, family.draw(Seeded([k])).instance).outcome for k in range(20)} == {
        "holds"
    }


def test_a_model_given_in_fractions_is_taken_as_given():
    tiny = Fraction(1, 10**30)
    mdp = lpmdp.MDP(np.ones((1, 1, 1)), [[1 + tiny]], Fraction(1, 2) + tiny)
    found = run(lambda mdp: at_most(mdp.rewards + mdp.discount, 1.5), mdp)
    assert found.enclosures[0][0] == Fraction(3, 2) + 2 * tiny
