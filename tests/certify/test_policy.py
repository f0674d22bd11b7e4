import itertools
from fractions import Fraction

import numpy as np
import pytest

import lpmdp
from lpmdp.certify.policy import exact_optimum
from tests.cases import AVERAGE, DISCOUNTED, SMALL, small_model

exactly = np.vectorize(lambda x: None if x is None else Fraction(x), otypes=[object])


@pytest.mark.parametrize("name", DISCOUNTED)
def test_known_discounted_optima(name):
    optimum, expected = exact_optimum(small_model(name)), SMALL[name]["expected"]
    assert optimum.values.tolist() == exactly(expected["V"]).tolist()
    assert optimum.q_values.tolist() == exactly(expected["Q"]).tolist()
    assert list(map(list, optimum.optimal_actions)) == expected["optimal_actions"]
    if "occupancy" in expected and max(map(len, expected["optimal_actions"][:1])) == 1:
        assert optimum.occupancy.tolist() == exactly(expected["occupancy"]).tolist()
        assert optimum.objective == Fraction(expected["normalised_return"])


@pytest.mark.parametrize("name", AVERAGE)
def test_known_gains(name):
    assert (
        exact_optimum(small_model(name)).gains.tolist() == exactly(SMALL[name]["expected"]["gain"]).tolist()
    )


@pytest.mark.parametrize("objective", [{"discount": 0.9}, {"criterion": "average"}])
@pytest.mark.parametrize("seed", range(12))
def test_losses_match_enumeration_in_floats(seed, objective):
    rng = np.random.default_rng(seed)
    P = rng.multinomial(1 + seed % 2, np.full(4, 0.25), (4, 2)) / (1 + seed % 2)
    mdp = lpmdp.MDP(P, rng.integers(0, 4, (4, 2)), **objective)
    candidates = list(itertools.product(range(2), repeat=4))
    starts = [mdp.replace(initial=row) for row in np.eye(4)]
    returns = np.array([[lpmdp.expected_return(start, pi) for start in starts] for pi in candidates])
    for pi, losses in zip(candidates, returns.max(axis=0) - returns, strict=True):
        certificate = lpmdp.certify_policy(mdp, pi)
        assert float(certificate.loss) * (1 - mdp.discount or 1) == pytest.approx(losses.max(), abs=1e-12)
        assert float(certificate.return_loss) == pytest.approx(losses.mean(), abs=1e-12)
        assert certificate.optimal == (losses.max() < 1e-12)
        if not certificate.optimal:
            assert pi[certificate.witness.state] != certificate.witness.action
    optimum = exact_optimum(mdp)
    assert optimum.occupancy.astype(float) == pytest.approx(lpmdp.occupancy(mdp, optimum.policy))


def test_a_loss_of_two_to_the_minus_fifty_is_found():
    mdp = lpmdp.MDP([[[1], [1]]], [[1, 1 - 2.0**-51]], 0.5)
    certificate = lpmdp.certify_policy(mdp, [1])
    assert (certificate.optimal, certificate.loss, certificate.witness) == (False, Fraction(1, 2**50), (0, 0))
    assert "8.88178e-16" in repr(certificate)
    assert lpmdp.certify_policy(mdp, [["2/3", "1/3"]]).loss == Fraction(1, 3 * 2**50)
    assert lpmdp.certify_policy(mdp, [0]).optimal


def test_an_unreachable_state_counts_for_optimality_but_not_for_the_return():
    certificate = lpmdp.certify_policy(small_model("unreachable_state"), [0, 1])
    assert (certificate.loss, certificate.return_loss, certificate.witness) == (1, 0, (0, 1))


@pytest.mark.parametrize("policy", [[2, 0], [[0.5, 0.4], [1, 0]], [0], [[np.nan, 1], [1, 0]]])
def test_bad_policies_are_refused(policy):
    with pytest.raises(lpmdp.InvalidProblem):
        lpmdp.certify_policy(small_model("unreachable_state"), policy)


def test_the_verdict_in_balls_agrees_with_the_exact_losses():
    P, r = lpmdp.models.garnet(45, 3, 3, discount=0.99).to_arrays()
    best = exact_optimum(lpmdp.MDP(P, r, 0.99)).policy
    twin = (best[7] + 1) % 3
    P[7, twin], r[7, twin] = P[7, best[7]], r[7, best[7]]
    other = np.where(np.arange(45) == 7, twin, best)
    assert lpmdp.certify_policy(lpmdp.MDP(P, r, 0.99), other).optimal
    r[7, twin] -= 2.0**-50
    mdp = lpmdp.MDP(P, r, 0.99)
    assert lpmdp.certify_policy(mdp, best).optimal
    certificate = lpmdp.certify_policy(mdp, other)
    assert certificate.witness == (7, best[7])
    assert 2.0**-50 <= certificate.loss <= 100 * 2.0**-50
    assert f"{float(certificate.loss):.5e}" in repr(certificate)


def test_a_model_past_the_limit_has_a_verdict_but_no_exact_loss():
    certificate = lpmdp.certify_policy(
        lpmdp.models.garnet(1300, 2, 10, discount=0.5), np.full((1300, 2), 0.5)
    )
    assert not certificate.optimal
    with pytest.raises(lpmdp.TooLarge, match="certify_solution"):
        _ = certificate.loss
