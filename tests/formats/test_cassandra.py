import tracemalloc
from fractions import Fraction

import pytest

import lpmdp
from tests.formats import fuzzing
from tests.formats.samples import load_text, optimal_values

PREAMBLE = "discount: 0.5\nvalues: reward\nstates: low mid high\nactions: L R\n"
STAY = PREAMBLE + "T: * identity\n"


def load(folder, text, **options):
    return load_text(folder, text, "model.POMDP", **{"discount": None} | options)


def test_random_files_agree_with_dense_tables_and_mangled_ones_are_refused_cleanly():
    for seed in range(400):
        fuzzing.check(seed)


def test_rewards_are_averaged_over_observations_and_costs_negated(tmp_path):
    text = """
        discount: 0.5  values: cost  states: 2  actions: wait  observations: quiet loud
        T:wait
        0 1
        0 1
        O: wait : 0 uniform
        O: wait : 1  0.1 0.9
        R: * : * : * : * 1      # overridden below for one observation
        R: wait : 0 : 1 : loud
        11
    """
    mdp = load(tmp_path, text)
    assert mdp.exact.rewards == (-10, -1)
    assert mdp.costs
    assert optimal_values(mdp) == pytest.approx([-11, -2])
    assert "fully observed" in mdp.notes[0]


def test_the_reward_forms_of_an_mdp(tmp_path):
    mdp = load(tmp_path, STAY + "R: L  1 0 0  0 2 0  0 0 3\nR: R : mid 7 - 8 9\nR: R : high : high +4.5")
    assert mdp.to_arrays()[1].tolist() == [[1, 0], [2, -8], [3, 4.5]]
    assert (mdp.state_labels, mdp.action_labels, mdp.notes) == (("low", "mid", "high"), ("L", "R"), ())


@pytest.mark.parametrize(
    ("start", "weights"),
    [
        ("", [1, 1, 1]),
        ("start: uniform", [1, 1, 1]),
        ("start: mid", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: 1 0 0", [1, 0, 0]),
        ("start: 0.333 0.333 0.333", [1, 1, 1]),
        ("start: low high", [1, 0, 1]),
        ("start include: 0 mid", [1, 1, 0]),
        ("start exclude: low", [0, 1, 1]),
    ],
)
def test_start_and_reset(tmp_path, start, weights):
    mdp = load(tmp_path, f"{PREAMBLE}{start}\nT: * : * reset")
    expected = [Fraction(w, sum(weights)) for w in weights]
    assert list(mdp.exact.initial) == expected
    assert mdp.exact.transitions[3] == {y: p for y, p in enumerate(expected) if p}


def test_the_files_discount_is_only_the_default(tmp_path):
    undiscounted = STAY.replace("0.5", "1.0")
    assert load(tmp_path, STAY.replace("0.5", "0.95")).exact.discount == Fraction(19, 20)
    assert load(tmp_path, undiscounted, discount=0.25).discount == 0.25
    assert load(tmp_path, STAY, criterion="average").criterion == "average"
    assert load(tmp_path, undiscounted).criterion == "total"
    assert (load(tmp_path, undiscounted, horizon=3).discount, load(tmp_path, STAY, horizon=3).discount) == (
        1,
        0.5,
    )


@pytest.mark.parametrize(
    "text",
    [
        "values: rewards states: a b actions: go T: go identity R: go : b : * 2",
        "states: a b actions: go observations: o T: go : a : a : 1 T: go : b : b : 1 R: go : b : * : * : 2",
        "states: a b actions: go T: go identity R: go : b : b : 2",
        "states: 2 1 actions: 0 1 start: 1 T: * identity R: * : 1 : * 2",
        "states: 2 actions: 1 T: 0 0.99999 0 -1e-17 1.00001 R: 0 : 1 : * 2",
    ],
)
def test_files_as_their_writers_emit_them(tmp_path, text):
    assert optimal_values(load(tmp_path, text, discount=0.5)) == pytest.approx([0, 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            STAY + "T: R : mid : low 0.1",
            'line 6: the transition probabilities of state "mid", action "R" sum to 1.1',
        ),
        (STAY + "T: L\n1 0 0\n0 0.9 0\n0 0 1", 'line 8: .* state "mid", action "L" sum to 0.9'),
        (STAY + "T: L : low 0.99998 0 0", "line 6: .* sum to 0.99998"),
        (STAY + "T: L : low 1.5 -0.5 0", "line 6: .* cannot be negative"),
        (STAY + "T: L : top : low 1", 'line 6: expected a declared state, but found "top"'),
        (STAY + "T: 2 identity", "line 6: expected a declared action"),
        (STAY + "T: L : low 1 0", "line 6: this entry needs 3 numbers, and has 2"),
        (STAY + "T: L : low 1 0 0 0", "needs 3 numbers, and has 4"),
        (STAY + "T: L : low 0,5 0,5 0", 'expected a number, but found "0,5"'),
        (STAY + "T: L : low identity", "identity is for a square matrix"),
        (STAY + "R: L : low : low 1e999", "line 6: .* range of a float"),
        (STAY + "O: * uniform", 'needs "observations:"'),
        (STAY + "start: low", "come before them"),
        (PREAMBLE + "T: L identity", 'state "low", action "R" are all 0'),
        (
            PREAMBLE + "observations: 2\nT: * identity\nO: * : * 0.5 0.4",
            "line 7: the observation probabilities",
        ),
        (PREAMBLE + "start: 0.5 0.4 0\nT: * identity", "line 5: the start probabilities sum to 0.9"),
        (PREAMBLE + "start exclude: 0 1 2", "every state is excluded"),
        (PREAMBLE + "states: 2", '"states" is given twice'),
        (STAY.replace("high", "low"), 'two states are named "low"'),
        (STAY.replace("discount: 0.5", ""), "no discount of its own"),
        ("", 'no "states:"'),
    ],
)
def test_errors_name_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(lpmdp.InvalidModel, match=f"model.POMDP.*{message}"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("states: 1000000000000 actions: 1", "the limit"),
        ("states: 10000000 actions: 10000000", "the limit"),
        ("states: 9999 actions: 1 T: * uniform", "the limit"),
        ("states: 2 actions: 1 observations: 49000000 T: * identity O: * uniform", "the limit"),
        ("states: 1000000 actions: 2 T: * : * : * 0.000001", "the limit"),
        ("states: 1000000 actions: 2 T: * : * reset", "the limit"),
        ("states: 40000000 actions: 3 T: 0 identity T: 1 identity T: 2 identity", "the limit"),
        ("states: 1000 actions: 1 observations: 10000000 T: * identity O: * uniform", "the limit"),
        ("states: 40000000 actions: 40 T: * : * : * 0 T: 0 : 0 : 0 1", "state 1, action 0 are all 0"),
        ("states: 4000000 actions: 2 T: 0 identity", "too few"),
    ],
)
def test_huge_declarations_are_refused_before_memory_is_taken(tmp_path, text, message):
    load(tmp_path, STAY)
    tracemalloc.start()
    try:
        with pytest.raises(lpmdp.InvalidModel, match=message):
            load(tmp_path, text, discount=0.5)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_a_zero_wildcard_is_not_expanded(tmp_path):
    mdp = load(
        tmp_path, "discount: 0.5 states: 50000 actions: 2 T: * : * : * 0 T: * : * : 7 1 R: 1 : * : * 2"
    )
    assert mdp.successors.states.tolist() == [7] * 100_000
    assert mdp.rewards.sum() == 100_000
