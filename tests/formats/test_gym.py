import sys

import numpy as np
import pytest

import lpmdp
from tests.formats.samples import optimal_values

gymnasium = pytest.importorskip("gymnasium")
FrozenLakeEnv = pytest.importorskip("gymnasium.envs.toy_text").FrozenLakeEnv


@pytest.mark.parametrize(
    ("name", "states", "value"),
    [("FrozenLake-v1", 17, 0.542), ("CliffWalking-v1", 49, -(1 - 0.99**13) / 0.01), ("Taxi-v4", 501, 6.327)],
)
def test_values_from_the_start(name, states, value):
    mdp = lpmdp.from_gymnasium(gymnasium.make(name), discount=0.99)
    values = lpmdp.solve(lpmdp.LP(mdp)).values
    assert (mdp.n_states, values[-1], mdp.initial[-1]) == (states, pytest.approx(0, abs=1e-9), 0)
    assert mdp.initial @ values == pytest.approx(value, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "options"),
    [("FrozenLake-v1", {}), ("CliffWalking-v1", {"is_slippery": True}), ("Taxi-v4", {"is_rainy": True})],
)
def test_the_model_predicts_the_steps(name, options):
    env, rng = gymnasium.make(name, **options).unwrapped, np.random.default_rng(0)
    P, r = lpmdp.from_gymnasium(env, 0.9).to_arrays()
    env.reset(seed=0)
    for x, a in rng.integers([len(r) - 1, r.shape[1]], size=(12, 2)):
        counts, paid = np.zeros(len(r)), []
        for _ in range(400):
            env.s = x
            y, reward, terminated, _, _ = env.step(a)
            counts[-1 if terminated else y] += 1 / 400
            paid.append(reward)
        assert counts == pytest.approx(P[x, a], abs=0.1)
        assert np.mean(paid) == pytest.approx(r[x, a], abs=0.1 * np.ptp(paid) + 1e-12)


def test_an_id_takes_settings():
    mdp = lpmdp.from_gymnasium("FrozenLake-v1,map_name=8x8,is_slippery=false", 0.9)
    assert optimal_values(mdp)[0] == pytest.approx(0.9**13)


def test_a_subclass_is_compared_with_its_table():
    class Unchanged(FrozenLakeEnv):
        def step(self, a):
            return super().step(a)

    class Shaped(FrozenLakeEnv):
        def step(self, a):
            y, reward, *rest = super().step(a)
            return y, reward - 0.01, *rest

    class Displaced(FrozenLakeEnv):
        def reset(self, **options):
            super().reset(**options)
            self.s = 2
            return 2, {}

    assert lpmdp.from_gymnasium(Unchanged(), 0.9).n_states == 17
    assert lpmdp.from_gymnasium(Displaced(), 0.9, initial=np.arange(16) == 2).initial[2] == 1
    for env, message in ((Shaped(), "not the dynamics"), (Displaced(), "reset gave state 2")):
        with pytest.raises(lpmdp.InvalidModel, match=message):
            lpmdp.from_gymnasium(env, 0.9)


def test_a_start_that_is_not_listed_must_be_one_state():
    class Unlisted(FrozenLakeEnv):
        def __init__(self, starts):
            super().__init__()
            self.starts = starts
            del self.initial_state_distrib

        def reset(self, seed=None):
            self.s = self.np_random.choice(self.starts)
            return self.s, {}

    assert lpmdp.from_gymnasium(Unlisted([2]), 0.9).initial[2] == 1
    with pytest.raises(lpmdp.InvalidModel, match="initial="):
        lpmdp.from_gymnasium(Unlisted([0, 2]), 0.9)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Taxi-v4,fickle_passenger=True", "fickle"),
        ("CartPole-v1", "no transition table"),
        ("Blackjack-v1", "no transition table"),
        ("Nothing-v0", "cannot make"),
        ("FrozenLake-v1,is_slippery=no", "True or False"),
        (gymnasium.wrappers.TransformReward(FrozenLakeEnv(), abs), "wrapper TransformReward"),
        (gymnasium.wrappers.StickyAction(FrozenLakeEnv(), 0.5), "wrapper StickyAction"),
        (3, "one Gymnasium environment"),
    ],
)
def test_what_is_not_a_table_is_refused(env, message):
    with pytest.raises(lpmdp.InvalidModel, match=message):
        lpmdp.from_gymnasium(env, 0.9)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(lpmdp.MissingExtra, match='"gym" extra'):
        lpmdp.from_gymnasium("Taxi-v4", 0.9)


def test_settings_may_hold_commas():
    mdp = lpmdp.from_gymnasium(
        "FrozenLake-v1,desc=['SF','HG'],is_slippery=False,reward_schedule=(7, 0, 0)", horizon=2
    )
    assert lpmdp.expected_return(mdp, [2, 1, 0, 0, 0]) == 7
