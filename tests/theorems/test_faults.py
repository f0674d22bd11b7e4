"""Every true claim notices a fault that is planted below it, in code that one of its sides rests on."""

import pytest

import lpmdp
from lpmdp.claims.confirmation.judge import judge
from lpmdp.claims.search import verify
from lpmdp.instances.sources import Seeded
from lpmdp.theorems import game
from tests.theorems.faults import FAULTS

CLAIMS = lpmdp.catalogue()
NOTICED_BY = {
    "wrong primal": "lp.strong-duality lp.q-form lp.relaxation reps.duality average.duality game.value "
    "variant.joint-kl variant.fully-relaxed variant.trust-region soft.duality divergence.duality "
    "total.duality optimism.duality",
    "wrong dual": "qlp.relaxation qreps.duality constrained.duality variant.no-entropy sparse.duality "
    "horizon.duality",
    "optimum too high": "propagation.exact-tabular reps.propagation npg.rate policy.gradient-domination "
    "saddle.gap convex.fenchel",
    "optimum too low": "lbe.error-identity bias.optimisation-error soft.bias convex.imitation",
    "optimal values too large": "reps.closed-form qreps.tabular-reduction bellman.sandwich avi.periodic "
    "alp.upper alp.error alp.policy horizon.truncation",
    "bias too large": "average.span",
    "bias too small": "average.discount-limit",
    "wrong policy": "propagation.monotone divergence.bias convex.frank-wolfe",
    "prices too high": "constrained.multiplier",
    "lookahead too far": "lp.complementary-slackness bellman.contraction bellman.span dice.doubly-robust",
    "inflow too large": "factored.primal-realisability",
    "lookahead too far, with no discount": "total.contraction",
    "lookahead squared": "factored.dual-realisability",
    "next states in reverse order": "divergence.sampling-bias total.stopping",
    "evaluation squared": "policy.line model.variance model.variance-sharp",
    "evaluation with the wrong sign": "greedy.value-error greedy.residual policy.improvement policy.gradient "
    "policy.trust-region model.difference pi.rate avi.propagation td.on-policy",
    "evaluation too large": "greedy.q-error model.simulation model.shaping api.propagation",
    "evaluation too large, over a horizon": "horizon.variance",
    "occupancy too large": "lp.occupancy-policy lp.vertices occupancy.rounding dice.ratio",
    "occupancy in reverse order": "policy.difference occupancy.shift",
    "entropy with the wrong sign": "propagation.telescoping npg.estimates soft.convex soft.limit "
    "soft.suboptimality online.reps",
    "loss with the wrong sign": "qreps.closed-form lbe.convex lbe.small-eta",
    "gradient too large": "lbe.gradient lbe.lipschitz",
    "Hessian too large": "lbe.smooth",
    "squared loss too large": "sbe.bias",
    "samples with the wrong successors": "bias.bound bias.leading-order",
    "samples of the first pair only": "bias.concentration",
    "game without rewards": "game.gradient game.convergence",
    "errors left out": "propagation.mirror propagation.mirror-sharp",
    "drift left out": "propagation.on-policy-drift",
    "regularised optimum too high": "sparse.bias",
}
FAULT_OF = {name: fault for fault, names in NOTICED_BY.items() for name in names.split()}


@pytest.mark.parametrize("name", [name for name, claim in CLAIMS.items() if claim.expected == "held"])
def test_a_planted_fault_breaks_the_claim(name, monkeypatch):
    monkeypatch.setattr(game, "PLAYS", 2)  # a faulty game would use them all
    claim = CLAIMS[name]
    cases = [*claim.stored_cases(), *(claim.family.draw(Seeded(seed)) for seed in range(20))]
    with monkeypatch.context() as patch:
        patch.setattr(*FAULTS[FAULT_OF[name]])
        broken = next((case for case in cases if judge(claim, case).verdict == "refuted"), None)
    assert broken is not None
    assert judge(claim, broken).verdict == "held"


@pytest.mark.parametrize("fault", ["wrong primal", "wrong dual", "optimum too high"])
@pytest.mark.parametrize(
    "name", [name for name in CLAIMS if name.endswith("duality") and "optimism" not in name]
)
def test_any_wrong_route_refutes_duality(name, fault, monkeypatch):
    monkeypatch.setattr(*FAULTS[fault])
    monkeypatch.setattr(verify, "shrink", lambda claim, draws, found, trials: found)  # to save time
    assert lpmdp.verify_claim(CLAIMS[name], instances=8).verdict == "refuted"


def test_a_fault_in_floating_point_alone_does_not_pass(monkeypatch):
    """The exact run finds that the claim is true here, so the fault is reported and not dismissed."""
    monkeypatch.setattr(*FAULTS["evaluation too large"])
    result = lpmdp.verify_claim(CLAIMS["model.shaping"], instances=3)
    assert result.verdict != "held"
