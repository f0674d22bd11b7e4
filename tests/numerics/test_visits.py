import numpy as np
import pytest

import lpmdp
from lpmdp import models
from lpmdp.numerics import thresholds, visits
from lpmdp.numerics.elimination import fundamental_matrix


def uniform_occupancy(mdp):
    return mdp.flow.log_occupancy(np.full(mdp.n_pairs, -np.log(mdp.n_actions)))


def two_clusters(states, coupling, **criterion):
    """Two copies of one model. The second is left three times as readily, so it holds a quarter."""
    P, r = models.garnet(states, 2, 4).to_arrays()
    between = [[1 - coupling, coupling], [3 * coupling, 1 - 3 * coupling]]
    joined = np.einsum("ij,xay->ixajy", between, P).reshape(2 * states, 2, 2 * states)
    return lpmdp.MDP(joined, np.vstack([r, r]), **criterion)


def test_a_forest_started_at_one_state():
    # Half the time the forest is cut, and otherwise it burns one time in ten.
    mdp = models.forest(1500, fire=0.1, discount=0.9, initial=np.eye(1, 1500)[0])
    log_nu = uniform_occupancy(mdp)[::2]
    assert np.diff(log_nu)[:-1] == pytest.approx(np.log(0.9 * 0.45), rel=1e-11)
    assert 2 * np.exp(log_nu).sum() == pytest.approx(1, abs=1e-13)


@pytest.mark.parametrize("coupling", [1e-3, 1e-9, 1e-30])
@pytest.mark.parametrize("dense_states", [thresholds.DENSE_ELIMINATION, 0])
def test_weakly_coupled_clusters_share_the_mass_by_their_exits(monkeypatch, coupling, dense_states):
    monkeypatch.setattr(thresholds, "DENSE_ELIMINATION", dense_states)
    mu = np.exp(uniform_occupancy(two_clusters(40, coupling, criterion="average")))
    assert mu[:80].sum() == pytest.approx(0.75, abs=1e-11)


def test_a_coupling_past_every_method_is_refused(monkeypatch):
    monkeypatch.setattr(thresholds, "DENSE_ELIMINATION", 0)
    monkeypatch.setattr(thresholds, "AFFORDABLE_ELIMINATION", 0)
    with pytest.raises(lpmdp.NotConverged, match="nearly decomposable"):
        uniform_occupancy(two_clusters(40, 1e-14, criterion="average"))


@pytest.mark.parametrize("discount", [0.9, 1 - 1e-9])
@pytest.mark.parametrize("method", ["newton", "dense"])
def test_each_method_agrees_with_elimination_on_states_below_the_smallest_float(
    monkeypatch, discount, method
):
    mdp = models.garnet(60, 3, 1, discount=discount, initial=np.eye(60)[0])
    log_policy = np.tile([0.0, -900, -2000], 60)
    monkeypatch.setattr(thresholds, "CHEAP_ELIMINATION", np.inf)
    expected = mdp.flow.log_occupancy(log_policy)
    monkeypatch.setattr(thresholds, "CHEAP_ELIMINATION", 0)
    if method == "dense":
        monkeypatch.setattr(visits, "_WANTED", -1)
    assert expected[np.isfinite(expected)][::3].min() < -1000
    assert mdp.flow.log_occupancy(log_policy) == pytest.approx(expected, rel=1e-11, abs=1e-11)


def test_the_power_method_agrees_with_a_linear_solve():
    mdp = models.garnet(300, discount=0.99)
    chain = mdp.to_arrays()[0].mean(axis=1)
    nu = np.linalg.solve(np.eye(300) - 0.99 * chain.T, 0.01 * mdp.initial)
    assert 5 * np.exp(uniform_occupancy(mdp)[::5]) == pytest.approx(nu, rel=1e-12)


def test_the_fundamental_matrix_keeps_a_leak_below_rounding_error():
    assert fundamental_matrix(np.array([[0, 1.0], [1, 0]]), np.array([0, 1e-40])) == pytest.approx(1e40)
