"""A slice of the study of careless claims, and the manual's conjectures."""

import pytest

import lpmdp
from lpmdp.claims.exact.run import run_exactly
from lpmdp.instances.sources import Seeded
from verification.careless import PAIRS


@pytest.mark.parametrize("name", PAIRS)
def test_the_exact_run_never_contradicts_a_true_claim(name):
    claim = PAIRS[name][0]
    cases = (claim.family.draw(Seeded([seed])) for seed in range(4))
    assert not {run_exactly(claim, case).outcome for case in cases} & {"violated", "not-runnable"}


@pytest.mark.parametrize("name", list(PAIRS)[::8])
def test_only_the_twin_is_refuted(name):
    true, twin = (lpmdp.falsify(claim, trials=100, jobs=1) for claim in PAIRS[name])
    assert true.verdict == "held" and twin.counterexample.certified


def test_a_step_with_features_is_certified():
    @lpmdp.claim(over=lpmdp.families.qreps_problems(features="random", max_states=4))
    def a_step_never_hurts(problem):
        before = lpmdp.expected_return(problem.mdp, problem.ref_policy)
        return lpmdp.at_most(before, lpmdp.expected_return(problem.mdp, lpmdp.solve(problem).policy))

    assert lpmdp.falsify(a_step_never_hurts, trials=2000, jobs=1).counterexample.certified
