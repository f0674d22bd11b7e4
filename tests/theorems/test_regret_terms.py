"""The terms of the talk's bound and the stored counterexamples, against reference values and other routes."""

import itertools
import math

import numpy as np
import pytest

import lpmdp
from lpmdp.claims.confirmation.judge import judge
from lpmdp.instances.cases import Case, LossPoint, NotApplicable, Run
from lpmdp.theorems import catalogue
from lpmdp.theorems.inexact import ERRORS, marginal_ratio, run_with, shortened, talks_bound
from lpmdp.theorems.witnesses import factored_run, lazy_run
from tests.cases import RUNS


def test_the_biased_step_is_the_reference_runs():
    run = RUNS["policy_direction"]["runs"][-1]
    exact, biased = run["exact_loss"] - 0.5, run["limit_loss"] - 0.5
    claim = catalogue()["bias.policy-direction"]
    (problem,) = claim.examples()
    visits = problem.ref_occupancy[0].sum()  # only the first state has a choice that matters
    assert claim(problem).right == pytest.approx(visits * 2 * exact * biased / problem.eta**2, rel=1e-3)


def test_the_marginal_ratio_by_listing_every_policy():
    def listed(mdp):
        policies = itertools.product(*map(np.flatnonzero, mdp.available))
        masses = np.array([lpmdp.occupancy(mdp, policy).sum(axis=1) for policy in policies])
        most, least = masses.max(axis=0), masses.min(axis=0)
        return max(high / low if low else math.inf for high, low in zip(most, least, strict=True) if high)

    mdps = lpmdp.families.mdps(max_states=4).sample(40)
    assert {1.0, math.inf} < set(map(listed, mdps))
    assert [marginal_ratio(mdp) for mdp in mdps] == pytest.approx([listed(mdp) for mdp in mdps], rel=1e-6)


def test_the_talks_bound_on_the_lazy_run_by_hand():
    error = RUNS["lazy_counterexample"]["error_of_theta_zero"]
    steps = run_with(lazy_run()[0].instance, "on-policy", "lazy")
    by_hand = 2 * math.log(1e4) + np.arange(1, 101) * (error + 7 * (2 + 1) * math.sqrt(error))
    assert talks_bound(steps, 7.0) == pytest.approx(by_hand)


def test_each_kind_of_error_makes_a_different_run():
    run = Run(factored_run().problem, 3, np.full((3, 3), [0.1, 0, -0.1]))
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
    result = lpmdp.verify_claim(catalogue()["propagation.on-policy-inexact"], model=lpmdp.models.riverswim())
    assert result.verdict == "not-applicable"


def test_a_large_model_gets_a_short_run_or_is_refused():
    def run_on(mdp):
        return Run(lpmdp.QREPS(mdp), 20, np.zeros((20, mdp.n_pairs)))

    assert shortened(run_on(lpmdp.models.garnet(20))).steps == 20
    assert shortened(run_on(lpmdp.models.garnet(2000))).errors.shape == (2, 10_000)
    result = lpmdp.verify_claim(catalogue()["propagation.mirror"], model=lpmdp.models.garnet(720, 1, 720))
    assert result.verdict == "not-applicable" and "transitions" in result.reason


@pytest.mark.parametrize("discount", [0.0, 0.9])
def test_claims_at_a_point_hold_with_zeros_in_the_reference(discount):
    """The reference never swims past state 2, and the rewards depend on the next state."""
    P, r = lpmdp.models.riverswim(5).to_arrays()
    mdp = lpmdp.MDP(P, r[:, :, None] + np.arange(5) / 4, discount, np.eye(5)[1])
    problem = lpmdp.QREPS(mdp, 2.0, 0.5, ref_policy=[[0.5, 0.5]] * 2 + [[1, 0]] * 3)
    point = LossPoint(problem, np.cos(np.arange(10)))
    for id in ("lbe.small-eta", "lbe.error-identity", "sbe.bias", "bias.bound", "bias.leading-order"):
        assert judge(catalogue()[id], Case(point)).verdict == "held", id
    assert judge(catalogue()["bias.optimisation-error"], Case(problem)).verdict == "held"
    if discount:
        with pytest.raises(NotApplicable, match="no mass"):
            catalogue()["propagation.telescoping"](point)
        with pytest.raises(NotApplicable, match="infinite"):
            catalogue()["propagation.mirror-sharp"](Run(problem, 2, np.zeros((2, 10))), error="lazy", seed=0)
