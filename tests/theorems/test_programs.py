"""The claims that go through CVXPY, on awkward instances and on ordinary models."""

from dataclasses import replace

import numpy as np
import pytest

import lpmdp
from lpmdp.claims.confirmation.judge import judge
from lpmdp.instances.cases import Case

CLAIMS = lpmdp.catalogue()


def test_the_update_with_eta_has_the_odds_worked_out_by_hand():
    claim = CLAIMS["qreps.update-with-eta"]
    relation = claim(*claim.examples())
    odds = [side[0] / side[1] for side in (relation.left, relation.right)]
    assert odds == pytest.approx(np.exp([1 / 3, 2 / 3]))


def test_the_update_with_alpha_holds():
    claim = CLAIMS["qreps.update-with-eta"]
    mended = replace(claim, function=lambda problem: claim(problem.replace(alpha=problem.eta)))
    assert lpmdp.verify_claim(mended, instances=20).verdict == "held"


def test_a_densely_linked_model_is_too_costly():
    result = lpmdp.verify_claim(CLAIMS["qreps.duality"], model=lpmdp.models.garnet(1000))
    assert result.verdict == "not-applicable" and "densely linked" in result.reason


def test_nearly_equal_features_fake_no_refutation():
    mdp = lpmdp.MDP([[[0, 1], [1, 0]], [[1, 0], [1, 0]]], [[0, 0], [0, 1]], 0.25, [1, 0])
    problem = lpmdp.REPS(mdp, features=[[1, 1 - 3.1e-7], [1, 1 - 2.9e-7]])
    assert judge(CLAIMS["variant.trust-region"], Case(problem)).verdict == "held"


@pytest.mark.parametrize("difference", [1e-8, 1e-9])
def test_features_that_are_nearly_equal_only_where_there_is_mass(difference):
    moves = np.eye(4)[[[3, 3], [3, 2], [2, 1], [1, 1]]]  # state 0 is never entered
    mdp = lpmdp.MDP(moves, [[0, 0], [-1, 1], [0, 0], [0, 0]], 0.3, [0, 1, 0, 0])
    problem = lpmdp.REPS(mdp, features=[[0, 5], [1, 1], [0, difference], [0, 0]])
    assert judge(CLAIMS["variant.trust-region"], Case(problem)).verdict == "held"
    tabular = lpmdp.solve(lpmdp.REPS(mdp)).objective
    assert lpmdp.solve(problem, "primal", tolerance=1e-5).objective == pytest.approx(tabular, abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [{"discount": 0.9}, {"criterion": "average"}, {"horizon": 4}, {"criterion": "total", "goal": [11]}],
    ids=["discounted", "average", "horizon", "total"],
)
def test_every_claim_runs_on_a_river_that_starts_at_one_end(options):
    P, r = lpmdp.models.riverswim(12).to_arrays()
    mdp = lpmdp.MDP(P, r - (1 if "goal" in options else 0), initial=np.eye(12)[0], **options)
    results = [lpmdp.verify_claim(claim, model=mdp, instances=1) for claim in CLAIMS.values()]
    assert [str(result) for result in results if result.inconclusive or not result.as_expected] == []
    assert sum(result.verdict == "held" for result in results) >= 1
