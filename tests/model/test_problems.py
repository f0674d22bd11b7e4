import numpy as np
import pytest

import lpmdp
from tests import cases

MDP = lpmdp.models.forest()


def test_defaults_are_filled_in():
    problem = lpmdp.QREPS(MDP)
    assert (problem.eta, problem.alpha, problem.features, problem.constraints) == (1, 1, None, ())
    assert problem.ref_policy == pytest.approx(np.full((3, 2), 0.5))
    assert problem.ref_occupancy == pytest.approx(lpmdp.occupancy(MDP, problem.ref_policy))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"eta": 0}, "eta is 0"),
        ({"alpha": np.inf}, "alpha is inf"),
        ({"features": np.ones((3, 2))}, "with 6 rows"),
        ({"features": np.full((6, 2), np.nan)}, "finite"),
        ({"ref_policy": np.full((3, 2), 0.4)}, "ref_policy.*state 0 sum to 0.8"),
        ({"ref_occupancy": -np.ones((3, 2))}, "cannot be negative"),
        ({"ref_occupancy": np.zeros((3, 2))}, "zero everywhere"),
        ({"constraints": [np.ones((3, 2))]}, "not a pair"),
        ({"constraints": [(np.ones((3, 2)), np.nan)]}, "budget of constraint 0 is nan"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(lpmdp.InvalidProblem, match=message):
        lpmdp.QREPS(MDP, **arguments)


def test_a_reference_in_logarithms_survives_replace():
    logs = np.tile([-2000.0, 0.0], 3)
    problem = lpmdp.QREPS(MDP).with_reference(logs).replace(eta=3)
    assert problem.eta == 3 and problem.on_policy
    assert (problem.log_ref_policy == logs).all()


def test_a_multichain_model_is_refused_by_name():
    with pytest.raises(lpmdp.UnsupportedChain, match="not weakly communicating: states 0 and 1"):
        lpmdp.REPS(cases.small_model("multichain_gain"))
    with pytest.raises(lpmdp.UnsupportedChain, match="reference is multichain"):
        lpmdp.QREPS(lpmdp.models.two_state_deterministic(), ref_policy=np.eye(2))


def test_features_are_copied_unless_they_are_read_only():
    mdp, given = lpmdp.models.garnet(400, 2), lpmdp.features.random(400, 100)
    problem = lpmdp.REPS(mdp, features=given)
    view = given[:]
    view.flags.writeable = False
    assert given.flags.writeable
    assert np.array_equal(problem.features, given)
    assert not np.shares_memory(problem.features, given)
    assert not np.shares_memory(lpmdp.REPS(mdp, features=view).features, given)
    assert problem.replace(eta=2).features is problem.features
    given[-1, -1] = np.nan
    with pytest.raises(lpmdp.InvalidProblem, match="Entry 39999"):
        lpmdp.REPS(mdp, features=given)
