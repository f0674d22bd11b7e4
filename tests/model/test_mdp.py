import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp.model.entries import Entries

P = np.array([[[1.0, 0.0], [0.25, 0.75]], [[0.0, 1.0], [0.5, 0.5]]])
R = np.array([[1.0, 0.0], [2.0, -1.0]])


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


@pytest.mark.parametrize(
    "given", [P, P.tolist(), sparse.csr_matrix(P.reshape(4, 2)), sparse.coo_array(P.reshape(4, 2))]
)
def test_every_form_of_the_transitions_reads_back_the_same(given):
    transitions, rewards = lpmdp.MDP(given, R, 0.9).to_arrays()
    assert (transitions == P).all() and (rewards == R).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"transitions": changed(P, (1, 1, 0), 0.4)},
            "state 1, action 1 sum to 0.9, not 1. Add the missing 0.1",
        ),
        ({"transitions": changed(P, (0, 0), [1.5, -0.5])}, "state 0, action 0, next state 1 is -0.5"),
        ({"transitions": changed(P, (0, 1, 0), np.nan)}, "state 0, action 1, next state 0 is nan"),
        ({"transitions": changed(P, (0, 1), 0)}, "state 0, action 1 sum to 0"),
        ({"transitions": np.full((3, 2, 2), 0.5)}, r"\[A, S, S\] layout"),
        ({"transitions": [[[1, 0], [1]], [[1, 0], [1, 0]]]}, "regular shape"),
        ({"transitions": P * 1j}, "real numbers"),
        ({"rewards": changed(R, (1, 0), np.inf)}, "reward of state 1, action 0 is inf"),
        ({"rewards": np.zeros(2)}, r"must be \(2, 2\) or \(2, 2, 2\)"),
        ({"available": [[True, True], [False, False]]}, "State 1 has no available action"),
        ({"initial": [0.5, 0.4]}, "initial probabilities sum to 0.9"),
        ({"discount": 1}, 'criterion="total".*criterion="average".*horizon'),
        ({"discount": -0.1}, r"\[0, 1\)"),
        ({"discount": np.nan}, r"\[0, 1\)"),
        ({"discount": None}, "needs a discount"),
        ({"criterion": "average"}, "only one of the two"),
        ({"state_labels": ["a", "a"]}, 'Two states have the label "a"'),
    ],
)
def test_bad_input_names_its_place_and_cause(arguments, message):
    with pytest.raises(lpmdp.InvalidModel, match=message):
        lpmdp.MDP(**{"transitions": P, "rewards": R, "discount": 0.9} | arguments)


def test_errors_use_labels_and_escape_them():
    with pytest.raises(ValueError, match=r'state "worn\\u001b", action "repair" sum to 0.9'):
        lpmdp.MDP([[[0.9]]], [[0]], 0.5, state_labels=["worn\x1b"], action_labels=["repair"])


def test_unavailable_pairs_may_hold_anything():
    mdp = lpmdp.MDP(changed(P, (0, 1), np.nan), changed(R, (0, 1), -np.inf), 0.9, available=[[1, 0], [1, 1]])
    assert mdp.n_pairs == 3
    assert mdp.rewards.tolist() == [1, 2, -1]


def test_a_model_shares_nothing_with_its_input_and_cannot_be_changed():
    transitions, rewards, initial = P.copy(), R.copy(), np.array([0.5, 0.5])
    mdp = lpmdp.MDP(transitions, rewards, 0.9, initial)
    transitions[:], rewards[:], initial[:] = 0, 0, 0
    for model in (mdp, pickle.loads(pickle.dumps(mdp))):
        assert (model.to_arrays()[0] == P).all() and model.rewards[0] == 1 and model.initial[0] == 0.5
        with pytest.raises(AttributeError):
            model.discount = 0.5
        with pytest.raises(ValueError, match="read-only"):
            model.rewards[0] = 5


def test_next_state_rewards_are_kept_and_averaged():
    mdp = lpmdp.MDP(P, np.broadcast_to([4.0, 8.0], (2, 2, 2)), 0.9)
    assert mdp.rewards.tolist() == [4, 7, 8, 6]
    assert mdp.entries.reward.tolist() == [4, 4, 8, 8, 4, 8]


def test_repeated_entries_add_up():
    zeros = np.zeros(2, int)
    entries = Entries(zeros, zeros, zeros, np.array([2 / 3, 1 / 3]), np.array([-1.0, -10.0]), ["2/3", "1/3"])
    mdp = lpmdp.MDP.from_entries(entries, (1, 1), discount=0.5)
    assert mdp.rewards == pytest.approx([-4])
    assert mdp.exact.rewards == (-4,)


def test_fractions_stay_exact_and_floats_are_their_binary_values():
    exact = lpmdp.MDP([[["1/3", "2/3"]], [[0, 1]]], [[Fraction(1, 7)], [0.1]], "9/10").exact
    assert exact.transitions[0] == {0: Fraction(1, 3), 1: Fraction(2, 3)}
    assert exact.rewards == (Fraction(1, 7), Fraction(0.1))
    assert exact.discount == Fraction(9, 10)
    rounded = lpmdp.MDP(np.tile([0.1, 0.2, 0.7], (3, 1, 1)), np.zeros((3, 1)), 0.9).exact
    assert sum(rounded.transitions[0].values()) == sum(rounded.initial) == 1


def test_replace_changes_only_what_it_names():
    mdp = lpmdp.MDP(P, R, 0.9, [1, 0], state_labels="ab").replace(criterion="average").replace(rewards=2 * R)
    assert (mdp.discount, mdp.state_labels, mdp.initial.tolist()) == (1, ("a", "b"), [1, 0])
    assert (mdp.to_arrays()[1] == 2 * R).all()
    assert mdp.replace(discount=0.5).criterion == "discounted"
