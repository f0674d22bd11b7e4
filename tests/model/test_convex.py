import pickle

import numpy as np
import pytest

import lpmdp
from lpmdp import penalties
from lpmdp.model.convex import Convex

P = np.array([[[0.5, 0.5], [0.0, 1.0]], [[1.0, 0.0], [0.2, 0.8]]])
MDP = lpmdp.MDP(P, np.array([[0.0, 1.0], [2.0, 0.5]]), discount=0.9)


def test_default_references_are_the_uniform_policy_and_its_occupancy():
    divergence, distance = Convex(MDP, [penalties.hellinger(2.0), penalties.sparse([1.0, 3.0])]).penalties
    assert np.exp(divergence.log_reference) == pytest.approx(
        lpmdp.occupancy(MDP, np.full((2, 2), 0.5)).ravel()
    )
    assert np.exp(distance.log_reference) == pytest.approx(0.5)
    # State 0 has mass 0.4 and is 1/4 from uniform on each action. State 1 has 0.6, and is 1/2 from it.
    with np.errstate(divide="ignore"):
        assert distance.value(np.log([0.1, 0.3, 0.6, 0.0])) == pytest.approx(0.4 / 16 + 0.6 / 4 / 3)


def test_a_problem_survives_pickling_and_follows_a_new_model():
    problem = pickle.loads(pickle.dumps(Convex(MDP, penalties.chi_squared(2.0), features=np.eye(4))))
    assert problem.q_form and "chi_squared(eta=2), 4 features" in repr(problem)
    episodic = problem.replace(mdp=MDP.replace(horizon=3, discount=1), features=np.eye(2))
    assert not episodic.q_form
    assert np.exp(episodic.penalties[0].log_reference).sum() == pytest.approx(3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Convex(MDP, []), "empty"),
        (lambda: Convex(MDP, "kl"), "not a str"),
        (lambda: Convex(MDP, penalties.kl), "needs its rate"),
        (lambda: Convex(MDP, penalties.kl(0)), "positive"),
        (lambda: Convex(MDP, penalties.entropy([1, np.nan])), "positive"),
        (lambda: Convex(MDP, penalties.entropy([1, 2, 3])), "each of the 2 states"),
        (lambda: Convex(MDP, penalties.kl(1, np.zeros((2, 2)))), "zero everywhere"),
        (lambda: Convex(MDP, penalties.sparse(1, np.ones((2, 2)))), "sum to 2"),
        (lambda: Convex(MDP, penalties.kl(1), features=np.ones((3, 1))), "S = 2, and pair features"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(lpmdp.InvalidProblem, match=message):
        make()
