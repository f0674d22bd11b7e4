"""The terms of the talk's bound and the stored counterexamples, against reference values and other routes."""

import itertools
import math

import numpy as np
import pytest

import lpmdp
from lpmdp.certify.runs import concentrability
from lpmdp.claims.sweep import verify_claim
from lpmdp.instances.cases import Run
from lpmdp.theorems import catalogue, witnesses
from lpmdp.theorems.inexact import ERRORS, marginal_ratio, run_with, talks_bound
from tests.cases import RUNS


@pytest.mark.parametrize(
    ("id", "left", "right"),
    [
        ("sbe.convex", 4, 3.25),  # errors (−2, −2) at Q = 0, and (−2.5, −0.5) at Q = ±(1, −1)
        ("propagation.on-policy-factored", 3.0038, 2.0435),
        ("propagation.on-policy-inexact", 99.99, 20.3708),
    ],
)
def test_a_counterexample_has_its_published_sides_in_floats_and_in_balls(id, left, right):
    claim = catalogue()[id]
    (case,) = claim.stored_cases()
    (relation,) = claim.relations(case)
    assert np.ravel([relation.left, relation.right]) == pytest.approx([left, right], abs=1e-4)
    enclosures = np.array(claim.rigorous(case.instance, **case.parameters), float)
    assert enclosures.ravel() == pytest.approx([left, left, right, right], abs=1e-4)


def test_the_biased_step_is_the_reference_runs():
    run = RUNS["policy_direction"]["runs"][-1]
    exact, biased = run["exact_loss"] - 0.5, run["limit_loss"] - 0.5
    relation = catalogue()["bias.policy-direction"](*witnesses.risky_action())
    assert relation.left / relation.right == pytest.approx(
        (exact - biased) ** 2 / (exact**2 + biased**2), rel=1e-4
    )


def test_the_marginal_ratio_by_listing_every_policy():
    mdp = witnesses.factored_run().problem.mdp
    masses = [lpmdp.occupancy(mdp, policy).sum(axis=1) for policy in itertools.product((0, 1), repeat=2)]
    assert marginal_ratio(mdp) == pytest.approx((np.max(masses, axis=0) / np.min(masses, axis=0)).max())


def test_the_marginal_ratio_against_rational_arithmetic():
    mdps = lpmdp.families.mdps().sample(60)
    exact = [float(concentrability(mdp)) for mdp in mdps]
    assert {1.0, math.inf} < set(exact)
    assert [marginal_ratio(mdp) for mdp in mdps] == pytest.approx(exact, rel=1e-6)


def test_the_talks_bound_on_the_lazy_run_by_hand():
    error = RUNS["lazy_counterexample"]["error_of_theta_zero"]
    steps = run_with(witnesses.lazy_run()[0].instance, "on-policy", "lazy")
    by_hand = 2 * math.log(1e4) + np.arange(1, 101) * (error + 7 * (2 + 1) * math.sqrt(error))
    assert talks_bound(steps, 7.0) == pytest.approx(by_hand)


def test_each_kind_of_error_makes_a_different_run():
    run = Run(witnesses.factored_run().problem, 3, np.full((3, 3), [0.1, 0, -0.1]))
    errors = {kind: sum(step.error for step in run_with(run, "mirror", kind)) for kind in ERRORS}
    assert len(set(errors.values())) == len(ERRORS)
    assert errors.pop("none") == 0 < min(errors.values())
    assert errors["early stopping"] < errors["lazy"]


@pytest.mark.parametrize(
    "id", ["propagation.mirror", "propagation.mirror-sharp", "propagation.on-policy-drift"]
)
def test_every_run_of_a_bound_covers_every_kind_of_error(id):
    assert {case.parameters["error"] for case in catalogue()[id].stored_cases()} == set(ERRORS)


def test_a_model_whose_ratio_is_infinite_is_set_aside():
    result = verify_claim(catalogue()["propagation.on-policy-inexact"], model=lpmdp.models.riverswim())
    assert result.verdict == "not-applicable"
