import numpy as np
import pytest

import lpmdp
from lpmdp import models


def frequencies(samples):
    mdp = samples.mdp
    counts = np.zeros((mdp.n_states, mdp.n_actions, mdp.n_states))
    np.add.at(counts, (samples.states, samples.actions, samples.next_states), 1)
    return counts / len(samples)


@pytest.mark.parametrize("objective", [{"discount": 0.0}, {"discount": 0.7}, {"criterion": "average"}])
def test_both_samplers_follow_the_occupancy_and_the_transitions(objective):
    mdp, policy = models.riverswim(4, **objective), [[0.3, 0.7], [0.0, 1.0], [0.5, 0.5], [0.9, 0.1]]
    occupancy = lpmdp.occupancy(mdp, policy)
    expected = occupancy[:, :, None] * mdp.to_arrays()[0]
    for samples in (
        lpmdp.sample_transitions(mdp, occupancy, 400_000),
        lpmdp.sample_trajectory(mdp, policy, 400_000),
    ):
        assert frequencies(samples) == pytest.approx(expected, abs=0.005)
        assert not frequencies(samples)[expected == 0].any()


def test_an_average_reward_trajectory_is_one_path_with_next_state_rewards():
    samples = lpmdp.sample_trajectory(models.fast_riverswim(), [0] * 6, 500)
    assert samples.states[0] == 0
    assert (samples.states[1:] == samples.next_states[:-1]).all()
    assert (samples.rewards == ((samples.states == 5) & (samples.next_states == 5))).all()


def test_the_seed_decides_the_samples():
    mdp = models.garnet()
    first, again, other = (lpmdp.sample_transitions(mdp, np.ones((20, 5)), 50, seed=s) for s in (1, 1, 2))
    assert (first.next_states == again.next_states).all()
    assert (first.next_states != other.next_states).any()


MASKED = lpmdp.MDP(np.full((2, 2, 2), 0.5), np.eye(2), 0.5, available=[[1, 0], [1, 1]])


def test_recorded_samples_are_kept_by_available_pair():
    samples = lpmdp.Samples(MASKED, [1, 0], [1, 0], [0, 1], [2.5, 0])
    assert samples.pairs.tolist() == [2, 0]
    assert repr(samples).startswith("Samples(2 transitions")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lpmdp.Samples(MASKED, [0], [1], [0], [0]), "not available"),
        (lambda: lpmdp.Samples(MASKED, [0], [0], [-1], [0]), r"next_states\[0\] is -1"),
        (lambda: lpmdp.Samples(MASKED, [0.5], [0], [0], [0]), "whole number"),
        (lambda: lpmdp.Samples(MASKED, [0, 0], [0], [0], [0]), "shape"),
        (lambda: lpmdp.Samples(MASKED, [], [], [], []), "one or more"),
        (lambda: lpmdp.Samples(MASKED, [0], [0], [0], [np.nan]), "finite"),
        (lambda: lpmdp.sample_transitions(MASKED, np.zeros((2, 2)), 5), "zero everywhere"),
        (lambda: lpmdp.sample_transitions(lpmdp.REPS(MASKED), np.eye(2), 5), "lpmdp.MDP"),
        (lambda: lpmdp.sample_trajectory(MASKED, [0, 0], 0), "at least 1"),
        (lambda: lpmdp.sample_trajectory(MASKED, [0, 0], 2.5), "integer"),
        (lambda: lpmdp.sample_trajectory(MASKED, [0, 0], 10**12), "limit"),
        (lambda: lpmdp.sample_trajectory(MASKED, [0, 0], 5, seed=-1), "seed"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(lpmdp.LpmdpError, match=message):
        call()
