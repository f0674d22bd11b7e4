import random
from fractions import Fraction

import numpy as np
import pytest

import lpmdp
from lpmdp.formats import course
from tests.formats.fuzzing import mangled
from tests.formats.samples import SAVED_AS, assert_same_model, load_text, optimal_values

COIN = """numStates 3
numActions 2
start 1
end 2
transition 0 0 0 1 0.5
transition 0 0 2 1 0.5
transition 1 1 0 -0.1 1.0
mdptype episodic
discount  0.9
"""


def load(folder, text):
    return load_text(folder, text, "model.txt", None)


def test_values_start_and_exact_numbers(tmp_path):
    mdp = load(tmp_path, COIN)
    assert optimal_values(mdp) == pytest.approx([20 / 11, 18 / 11 - 0.1, 0])
    assert (mdp.exact.initial, mdp.exact.rewards[1]) == ((0, 1, 0), Fraction(-1, 10))
    assert load(tmp_path, COIN.replace("0.9", "1")).criterion == "total"


@pytest.mark.parametrize("change", [*SAVED_AS, lambda text: text.replace("mdptype ", "")])
def test_it_reads_the_same_however_it_is_saved(tmp_path, change):
    assert_same_model(load(tmp_path, change(COIN)), load(tmp_path, COIN))


def test_an_end_state_pays_nothing_whatever_its_rows_say(tmp_path):
    mdp = load(tmp_path, COIN + "transition 2 0 0 50 1\n")
    assert (optimal_values(mdp)[2], "left out" in mdp.notes[0]) == (0, True)


def test_written_models_come_back(tmp_path):
    for mdp in lpmdp.families.mdps(criterion=["discounted", "total"], transition_rewards=True).sample(40):
        again, going = load(tmp_path, course.written(mdp)), ~mdp.flow.terminal
        for ours, theirs in zip(mdp.to_arrays(), again.to_arrays(), strict=True):
            np.testing.assert_allclose(ours[going], theirs[going], rtol=1e-14)
        assert again.discount == mdp.discount


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0 0 2 1", "0 0 3 1", "line 6: the next state .* from 0 to 2"),
        ("-0.1 1.0", "1.0 -0.1", "line 7: the probability .* negative"),
        ("-0.1 1.0", "1.0", "line 7: a transition has five numbers"),
        ("2 1 0.5", "2 1 0.4", "line 5: .* sum to 0.9"),
        ("numActions 2", "", "no line numActions"),
        ("discount  0.9", "", "no discount"),
        ("end", "stop", 'line 4: expected .* "stop"'),
        ("numStates 3", "numStates 40000000", "declares 40,000,000 states"),
        ("numActions 2", "numActions 400000000", "declares 400,000,000 actions"),
    ],
)
def test_errors_name_the_place_and_the_cause(tmp_path, old, new, message):
    with pytest.raises(lpmdp.InvalidModel, match=message):
        load(tmp_path, COIN.replace(old, new))


def test_mangled_files_give_a_model_or_invalid_model(tmp_path):
    rng = random.Random(0)
    for _ in range(400):
        try:
            mdp = load(tmp_path, mangled(COIN, rng))
        except lpmdp.InvalidModel as error:
            assert str(error).isprintable()
        else:
            assert mdp.rewards == pytest.approx(np.array(mdp.exact.rewards, float))
