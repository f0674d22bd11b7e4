import numpy as np
import pytest

import lpmdp

# The optimal gain and the uniform policy's, of the Q-REPS authors' environments.
GAINS = {
    "two-state-deterministic": (2, 0.75),
    "two-state-stochastic": (1, 0.25),
    "single-chain": (10, 1.3125),
    "double-chain": (10, 1.3125),
    "fast-riverswim": (0.805263, 0.047879),
    "wide-tree": (1 / 3, 1 / 6),
    "windy-grid": (50, 2),
}


@pytest.mark.parametrize("name", lpmdp.models.AUTHORS)
def test_the_authors_environments_have_their_gains(name):
    mdp = lpmdp.models.NAMED[name]()
    uniform = np.full(mdp.available.shape, 1 / mdp.n_actions)
    gains = lpmdp.solve(lpmdp.LP(mdp)).objective, lpmdp.expected_return(mdp, uniform)
    assert gains == pytest.approx(GAINS[name], abs=5e-7)


def test_the_forest_has_the_values_that_pymdptoolbox_publishes():
    assert lpmdp.solve(lpmdp.LP(lpmdp.models.forest())).values == pytest.approx([26.244, 29.484, 33.484])


@pytest.mark.parametrize("name", lpmdp.models.NAMED)
def test_every_model_takes_either_criterion(name):
    build = lpmdp.models.NAMED[name]
    assert (build(discount=0.5).discount, build(criterion="average").criterion) == (0.5, "average")


def test_garnet_has_distinct_successors_and_follows_its_seed():
    first, again, other = (lpmdp.models.garnet(7, 2, 3, seed=seed).to_arrays()[0] for seed in (1, 1, 2))
    assert ((first > 0).sum(axis=2) == 3).all()
    assert (first == again).all() and (first != other).any()
