from fractions import Fraction

import numpy as np
import pytest

import lpmdp
from lpmdp.certify.balls import balls, conditional, from_logs, interval, precision
from lpmdp.certify.policy import exact_policy
from lpmdp.certify.problem.flow import BallFlow
from lpmdp.certify.problem.occupancy import occupancy
from lpmdp.certify.rational import RationalModel, to_fraction


@pytest.mark.parametrize("objective", [{"discount": 0.5}, {"discount": 1 - 1e-7}, {"criterion": "average"}])
@pytest.mark.parametrize("successors", [1, 3])
@pytest.mark.parametrize("states", [8, 40])
def test_balls_hold_the_rational_occupancy(states, successors, objective):
    mdp, rng = lpmdp.models.garnet(states, 2, successors, **objective), np.random.default_rng(0)
    policy = np.where(rng.random((states, 1)) < 0.8, [1.0, 0.0], rng.dirichlet([0.1, 0.1], states))
    exact = RationalModel(mdp).occupancy(exact_policy(mdp, policy))
    with precision():
        found = occupancy(BallFlow(mdp), conditional(balls(policy.ravel()), mdp.pair_state))
        for bounds, mass in zip(map(interval, found), map(to_fraction, exact), strict=True):
            assert bounds.lower <= mass <= bounds.upper
            assert bounds.width <= mass * Fraction(1, 10**30)


@pytest.mark.parametrize("states", [8, 40])
def test_masses_far_below_the_smallest_float(states):
    # By detailed balance, each state of a walk that steps up with odds e^(−10¹⁵) is that much rarer.
    eye, x = np.eye(states), np.arange(states)
    P = np.stack([eye[(x - 1).clip(0)], eye[(x + 1).clip(max=states - 1)]], axis=1)
    mdp = lpmdp.MDP(P, np.zeros((states, 2)), criterion="average")
    with precision():
        policy = conditional(from_logs(np.tile([0, -1e15], states)), mdp.pair_state)
        log_mass = interval(occupancy(BallFlow(mdp), policy)[-2].log())
    assert max(abs(end + (states - 1) * 10**15) for end in log_mass) < 1e-25
