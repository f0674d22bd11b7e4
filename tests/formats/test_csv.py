import pickle
import random
import re
from fractions import Fraction

import numpy as np
import pytest

import lpmdp
from tests.formats.fuzzing import mangled
from tests.formats.samples import MACHINE, assert_same_model, load_text, optimal_values

HEADER, BODY = MACHINE.split("\n", 1)
HEADER += "\n"
GERMAN = MACHINE.replace(",", ";").replace(".", ",")


def by_cell(change, text=MACHINE):
    return "".join(",".join(change(line.split(","))) + "\n" for line in text.splitlines())


def one_row(folder, *probabilities):
    return load_text(folder, HEADER + "".join(f"0,0,{y},{p},0\n" for y, p in enumerate(probabilities)))


def test_putermans_example(tmp_path):
    text = HEADER + "0,0,0,0.5,5\n0,0,1,0.5,5\n0,1,1,1,10\n1,0,1,1,-1\n"
    mdp = load_text(tmp_path, text, discount="0.95")
    assert optimal_values(mdp) == pytest.approx([-60 / 7, -20])
    assert mdp.available.tolist() == [[True, True], [True, False]]
    assert mdp.state_labels is None
    assert mdp.exact.discount == Fraction(19, 20)


VARIANTS = {
    "craam": "idstatefrom,idaction,idstateto,probability,reward\n" + BODY,
    "words": "From State,ACTION,To,Prob.,Reward (€)\n" + BODY,
    "symbols": "s,a,s',p,r\n" + BODY,
    "order": by_cell(lambda cells: cells[::-1]),
    "tabs": MACHINE.replace(",", "\t"),
    "semicolons": GERMAN,
    "semicolons and points": MACHINE.replace(",", ";"),
    "windows": "\ufeff" + MACHINE.replace("\n", "\r\n"),
    "old mac": MACHINE.replace("\n", "\r"),
    "quotes": by_cell(lambda cells: [f'"{c}"' for c in cells]),
    "spaces": by_cell(lambda cells: [f" {c}\u00a0" for c in cells]),
    "spaces before quotes": by_cell(lambda cells: [f'"{c}"' for c in cells]).replace(",", ", "),
    "empty rows": MACHINE.replace("\n", "\n\n,,,,\n  \n"),
    "title": 'Machine, "2nd draft\nsep=,\n,,,,\n' + MACHINE,
    "comments": MACHINE.replace("worn,repair", "# a fix, at last\n# two,,,,\nworn,repair"),
    "markdown": f"```csv\n{MACHINE}```\n",
    "sp": "s,a,sp,p,r\n" + BODY,
    "negative rounding": MACHINE + "good,run,good,-1.2e-16,1250.5\n",
    "no last newline": MACHINE.rstrip(),
    "index column": by_cell(lambda cells: ["" if cells[0] == "state" else "7", *cells]),
    "trailing commas": HEADER + BODY.replace("400\n", "400,,\n"),
    "notes on some rows": HEADER.replace("\n", ",note\n") + BODY.replace("400\n", '400,"two\nlines"\n'),
    "fractions": MACHINE.replace("0.75", "3/4").replace(",0.25", ",1 / 4").replace("1250.5", "2501/2"),
    "percentages": MACHINE.replace("0.75", "75%").replace(",0.25", ",25.0 %"),
    "percent heading": re.sub(r",0\.(\d)(\d?),", lambda m: f",{m[1]}{m[2] or 0},", MACHINE)
    .replace(",1,", ",100,")
    .replace("probability", "probability (%)"),
    "scientific": MACHINE.replace("0.75", "7.5E-01").replace("400", "+4e2"),
    "thousands": MACHINE.replace("1250.5", '"$1,250.50"').replace("-2000", '"(2,000)"'),
    "german thousands": GERMAN.replace("1250", "1.250").replace("-2000", "−2.000").replace("1500", "1 500"),
    "repeated rows": MACHINE.replace("0.5,400\n", "0.25,300\n") + "worn,run,worn,0.25,500\n",
    "one outcome": by_cell(lambda cells: ["idoutcome" if cells[0] == "state" else "3", *cells]),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_clean_model(tmp_path, name):
    mdp = load_text(tmp_path, VARIANTS[name])
    assert mdp.exact.rewards == (Fraction(2501, 2), -800, Fraction(-6001, 4))
    assert_same_model(mdp, load_text(tmp_path, MACHINE))


REFUSED = [
    (MACHINE.replace(",0.25", ",0.15"), 'line 2: the probabilities of state "good", action "run" sum to 0.9'),
    (MACHINE.replace("0.5,400", "-0.5,400"), 'line 4: the probability of state "worn", action "run" is -0.5'),
    ("title\n\n" + MACHINE.replace("worn,repair,good,1", "\nworn,repair,good,x"), 'line 9: .* is "x"'),
    (MACHINE.replace("good,run,good", 'good,run,"go\nod"').replace("400", "nan"), 'line 5: .* is "nan"'),
    (MACHINE.replace("400", "1e999"), "line 4: .* range of a float"),
    (MACHINE.replace("400", "1e-99999999999"), "line 4: .* range of a float"),
    (MACHINE.replace(",400", ""), "line 4: the reward .* is empty"),
    (MACHINE.replace("400", "400,5"), "line 4: the row has more cells"),
    (MACHINE.replace("\n", ",\n").replace("400,", "400,5"), "line 4: the row has more cells"),
    (MACHINE.replace("worn,repair", ",repair"), "line 6: the state is empty"),
    (MACHINE.replace("worn,repair", "#worn,repair"), "line 6: this is either a comment"),
    (
        MACHINE.replace("repair,good", "repair,Good"),
        'line 6: state "Good" has no rows, and looks like "good"',
    ),
    (MACHINE.replace("worn,repair", "Worn,repair"), 'line 6: state "Worn" is never entered'),
    (
        HEADER.replace("\n", ",note\n") + BODY.replace("\n", ",\n").replace("400,", '400,"a'),
        "line 4: a quote opens",
    ),
    (HEADER + '0,0,0,1,"1,000"\n', "line 2: .* two ways. Write 1000 or 1.0000"),
    (HEADER.replace(",", ";") + "0;0;0;1;1.000\n", "two ways"),
    (HEADER + "1,0,01,1,0\n", 'the next state is "01", and elsewhere there is "1"'),
    (MACHINE.replace("reward", "gain"), "line 1: the header has no column for reward"),
    (MACHINE.replace("reward", "reward,cost"), '"reward" and "cost" both give'),
    (MACHINE.replace("reward", "reward,done"), '"done" would change the model'),
    (HEADER + "a,go,b,1,0\nb,exit,b,0,10\n", "line 3: .* sum to 0, not 1. If the action ends the episode"),
    (MACHINE + BODY, "sum to 2, not 1. Look for rows that are repeated"),
    (BODY, "No header"),
    ("", "No header"),
    (HEADER, "no transitions"),
    (MACHINE.replace("worn", "usé").encode("cp1252"), "line 3: the text is not UTF-8. Save"),
    (MACHINE.encode("utf-16"), "not UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_errors_name_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(lpmdp.InvalidModel, match=f"model.csv.*{message}"):
        load_text(tmp_path, text)


@pytest.mark.parametrize(
    "row",
    [
        ["0.333"] * 3,
        ["0.33"] * 3,
        ["33.3%"] * 3,
        ["3.33e-1"] * 3,
        ["0.167"] * 6,
        ["0.5", "0.166667", "0.166667", "0.166667"],
        ["0.990099", "0.00990099"],
        ["1/3", "0.333", "0.333"],
    ],
)
def test_rounded_rows_are_renormalised_exactly(tmp_path, row):
    mdp = one_row(tmp_path, *row)
    printed = [Fraction(p.rstrip("%")) for p in row]
    expected = [p / sum(printed) for p in printed]
    assert list(mdp.exact.transitions[0].values()) == expected
    assert mdp.to_arrays()[0][0, 0] == pytest.approx(np.array(expected, float), rel=1e-15)
    assert "1 row misses 1 by the rounding" in mdp.notes[0]


@pytest.mark.parametrize(
    "row",
    [
        ["0.9"],
        ["0.999999"],
        ["0"],
        ["0.5", "0.4"],
        ["0.5", "0.49"],
        ["0.5", "0.499"],
        ["0.9", "0.09"],
        ["1", "0.001"],
        ["0.3"] * 3,
        ["0.330"] * 3,
        ["333/1000"] * 3,
        ["0.01"] * 90,
    ],
)
def test_other_rows_are_refused(tmp_path, row):
    with pytest.raises(lpmdp.InvalidModel, match="line 2: the probabilities of state 0, action 0 sum to"):
        one_row(tmp_path, *row)


@pytest.mark.parametrize(
    ("states", "labels"),
    [
        (["2", "0", "1"], None),
        (["2.0", "0.0", "1.0"], None),
        (["3", "1", "2"], ("1", "2", "3")),
        (["10", "0", "9"], ("0", "9", "10")),
        (["5000000000", "-1", "7"], ("-1", "7", "5000000000")),
        (["10", "00", "01"], ("00", "01", "10")),
        (["東", "NA", "0"], ("東", "NA", "0")),
    ],
)
def test_the_order_of_states(tmp_path, states, labels):
    mdp = load_text(tmp_path, HEADER + "".join(f"{x},go,{x},1,{i}\n" for i, x in enumerate(states)))
    assert mdp.state_labels == labels
    assert mdp.rewards.tolist() == ([0, 1, 2] if "NA" in states else [1, 2, 0])


def test_two_encodings_of_an_accent_are_one_name(tmp_path):
    assert load_text(tmp_path, HEADER + "us\u00e9,go,use\u0301,1,0\n").state_labels == ("us\u00e9",)


def test_a_state_that_is_only_entered_is_terminal(tmp_path):
    mdp = load_text(tmp_path, HEADER + "a,go,end,0.5,3\na,go,a,0.5,0\n")
    assert optimal_values(mdp) == pytest.approx([1.5 / 0.55, 0])
    assert mdp.exact.transitions[1] == {1: 1}
    assert 'Terminal: "end"' in mdp.notes[0]


def test_costs_are_negated_and_survive_pickling(tmp_path):
    mdp = pickle.loads(pickle.dumps(load_text(tmp_path, "s,a,next,p,cost\n0,0,0,1,0.1\n")))
    assert (mdp.costs, mdp.rewards[0], mdp.exact.rewards) == (True, -0.1, (Fraction(-1, 10),))


def test_a_goal_and_minimising(tmp_path):
    text = HEADER + "5,0,9,1,10\n5,1,7,1,1\n7,0,9,0.5,1\n7,0,7,0.5,1\n"
    for goal in (9, "9", [9]):
        mdp = load_text(tmp_path, text, discount=None, goal=goal, minimise=True)
        assert (mdp.goal, mdp.costs) == ((2,), True)
        assert lpmdp.policy_values(mdp, [1, 0, 0]) == pytest.approx([-3, -2, 0])
    assert load_text(tmp_path, text, discount="1.0").criterion == "total"


MOVES = "low,go,high,1\nhigh,go,high,0.5\nhigh,go,low,0.5\nhigh,stay,high,1\n"


@pytest.mark.parametrize("header", ["", "s,a,sp,p\n"])
@pytest.mark.parametrize(
    ("rewards", "expected"),
    [
        ("low,0\nhigh,1.5\n", [0, 1.5, 1.5]),
        ("\ufeffA title\r\nhigh ; 1,5\r\n\r\n", [0, 1.5, 1.5]),
        ("low,go,2\nhigh,stay,1/4\n", [2, 0, 0.25]),
        ("high,go,low,4\nlow,go,low,7\n", [0, 2, 0]),
        ("cost,next_state,state\n4,high,high\n", [0, -2, -4]),
    ],
)
def test_rewards_in_a_file_of_their_own(tmp_path, header, rewards, expected):
    (tmp_path / "paid.csv").write_bytes(rewards.encode())
    mdp = load_text(tmp_path, header + MOVES, rewards=tmp_path / "paid.csv")
    assert mdp.rewards.tolist() == list(mdp.exact.rewards) == expected


def test_a_terminal_state_pays_its_own_reward_once(tmp_path):
    (tmp_path / "paid.csv").write_text("start,-1\nwin,10\n")
    mdp = load_text(tmp_path, "start,go,win,1\n", rewards=tmp_path / "paid.csv")
    assert optimal_values(mdp) == pytest.approx([8, 10, 0])


@pytest.mark.parametrize(
    ("moves", "rewards", "message"),
    [
        (MOVES, "low,0\nhihg,1\n", 'line 2 of paid.csv: the state "hihg" is not in'),
        (MOVES, "low,high,1\n", 'the action "high" is not in'),
        (MOVES, "low,0\nlow,1\n", "line 2 of paid.csv: an earlier row"),
        (MOVES, "low,0\nhigh,x\n", 'line 2 of paid.csv: the reward is "x"'),
        (MOVES, "place,prize\nlow,0\n", "in paid.csv, line 1: this is neither"),
        (MOVES.replace("high,1", "high,", 1), "low,0\n", "line 1: this is neither a header nor a row"),
        (MACHINE, "good,0\n", "column of rewards already"),
        ("low,high,go,1\nhigh,low,go,1\n", "low,0\n", "no next state has rows"),
    ],
)
def test_errors_in_a_pair_of_files(tmp_path, moves, rewards, message):
    (tmp_path / "paid.csv").write_text(rewards)
    with pytest.raises(lpmdp.InvalidModel, match=message):
        load_text(tmp_path, moves, rewards=tmp_path / "paid.csv")


def test_several_models_need_a_choice(tmp_path):
    text = "from,action,to,idoutcome,probability,reward\n0,0,0,1,1,5\n0,0,0,2,1,7\n0,0,0,4,0.5,7\n"
    assert load_text(tmp_path, text, outcome=2).rewards == [7]
    for outcome, message in ((None, "holds 3 models.*--outcome"), (3, 'no outcome "3"'), ("4", "line 4")):
        with pytest.raises(lpmdp.InvalidModel, match=message):
            load_text(tmp_path, text, outcome=outcome)


def test_a_file_of_several_blocks_keeps_its_rows_and_lines(tmp_path):
    n = 60_000
    rows = [f"state {x};go;state {(x + 1) % n};100%;{x},5" + ";" * (x % 9999 == 0) for x in range(n)]
    mdp = load_text(tmp_path, "\n".join([HEADER.replace(",", ";"), *rows]))
    np.testing.assert_array_equal(mdp.rewards, np.arange(n) + 0.5)
    np.testing.assert_array_equal(mdp.successors.states, (np.arange(n) + 1) % n)
    rows[-2] += "x"
    with pytest.raises(lpmdp.InvalidModel, match=f"line {n + 1}: the reward"):
        load_text(tmp_path, "\n".join([HEADER.replace(",", ";"), *rows]))


def test_mangled_files_give_a_model_or_invalid_model(tmp_path):
    rng, models = random.Random(0), 0
    sources = [*VARIANTS.values(), HEADER + "0,0,0,0.333,1\n0,0,1,0.333,1\n0,0,2,0.333,1\n"]
    for _ in range(1000):
        try:
            mdp = load_text(tmp_path, mangled(rng.choice(sources), rng))
        except lpmdp.InvalidModel as error:
            assert str(error).isprintable()
        else:
            models += 1
            assert mdp.rewards == pytest.approx(np.array(mdp.exact.rewards, float))
    assert models > 30


def test_a_large_file_is_read_like_a_small_one(tmp_path):
    rows = [f"é{x},go,é{(x + 1) % 60_000},1,{x}" for x in range(60_000)]
    rows[40_000] += ",,"
    text = "\ufeffA title\n" + HEADER + "\n".join(rows)
    assert len(text) > 1.2e6
    mdp = load_text(tmp_path, text)
    assert mdp.rewards.tolist() == list(range(60_000)) and mdp.state_labels[-1] == "é59999"
    with pytest.raises(lpmdp.InvalidModel, match=r"line 50003.*sum to 0\.9"):
        load_text(tmp_path, text.replace("é50001,1,", "é50001,0.9,"))
