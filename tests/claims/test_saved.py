import json
import math
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest

import lpmdp
from lpmdp import at_most, claim, draws, families
from lpmdp.claims.search.result import Report
from lpmdp.claims.storage import saved
from lpmdp.claims.storage.counterexample import Counterexample, from_document, load
from lpmdp.instances.cases import Case, model_of
from lpmdp.instances.sources import Seeded
from lpmdp.reporting.verdicts import to_json
from lpmdp.theorems import catalogue
from lpmdp.theorems.lookup import replay

FOLDER = Path(__file__).parents[2] / "verification" / "counterexamples"
RELEASED = Path(__file__).parents[1] / "data" / "released"
FAMILIES = [
    families.mdps(transition_rewards=True, criterion="both", parameters={"c": (0, 1), "k": ["a", None]}),
    families.mdps(
        parameters={
            "V": draws.values(),
            "other": draws.model(),
            "errors": draws.sequence(draws.table(), (1, 3)),
            "models": draws.sequence(draws.model(), 2),
        }
    ),
    families.policies(criterion=["horizon", "total"], terminal_rewards=True, time_varying=True),
    families.qreps_problems("any", criterion="any", constraints=(0, 1)),
    families.convex_problems(),
    families.policies(others=["other"]),
    families.lp_problems("any", constraints=(0, 2)),
    families.loss_points("any", reference="any", others=["u"]),
    families.runs("any", kind=lpmdp.REPS),
]


def counterexample(case, name="c"):
    return Counterexample(name, "s", *case, 2.0, 1.0, False, name, None)


@pytest.mark.parametrize(
    "false", [c for c in catalogue().values() if c.expected == "refuted"], ids=lambda c: c.id
)
def test_every_refuted_claim_has_a_small_saved_counterexample_that_certifies(false):
    result = replay(FOLDER / f"{false.id}.json")
    assert result.claim is false and result.certified
    assert model_of(result.counterexample.instance).n_states <= 3


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_json_and_python_rebuild_the_case_exactly(family, tmp_path):
    for seed in range(10):
        case = family.draw(Seeded(seed))
        found, names = counterexample(case), {"parameters": {}}
        found.save(tmp_path / "c.json")
        exec(found.to_python(), names)
        for again in (load(tmp_path / "c.json").case, Case(names["instance"], names["parameters"])):
            assert saved.case_document(again) == saved.case_document(case)
        assert "P(·|x,a)" in str(found) and found.to_latex().isascii()


def test_enclosures_are_saved_rounded_outward(tmp_path):
    third, case = Fraction(1, 3), Case(lpmdp.MDP([[[1.0]]], [[1.0]], discount=0.5))
    replace(counterexample(case), enclosures=((2, math.inf), (third, third))).save(tmp_path / "c.json")
    left, (lower, upper) = load(tmp_path / "c.json").enclosures
    assert left == (2, math.inf) and lower < third < upper and upper - lower < 1e-35


def test_users_text_stays_text():
    hostile = '\x1b[2J\n"""); raise SystemExit # \\input{x} <input>'
    mdp = lpmdp.MDP([[[1.0]]], [[1.0]], discount=0.5, state_labels=[hostile])
    found, names = counterexample(Case(mdp, {hostile: hostile}), hostile), {}
    exec(found.to_python(), names)
    assert names["instance"].state_labels == (hostile,)
    assert "\x1b" not in str(found) and r"\input" not in found.to_latex()
    assert "<input>" not in found._repr_html_() and "&lt;input&gt;" in found._repr_html_()


def test_replay_trusts_the_instance_alone(tmp_path):
    counterexample(Case(lpmdp.MDP([[[1.0]]], [[1.0]], discount=0.5))).save(tmp_path / "c.json")
    true = claim(over=families.mdps())(lambda mdp: at_most(mdp.discount, 1))
    assert replay(tmp_path / "c.json", true).verdict == "held"


def test_replay_runs_no_file_that_the_user_did_not_name(tmp_path):
    (tmp_path / "other.py").write_text(
        f"open({str(tmp_path / 'ran')!r}, 'w').close()\nif False: claim(over=0)"
    )
    document = json.loads((FOLDER / "sbe.convex.json").read_text())
    for address in ("other.py:name", str(tmp_path / "other.py")):
        (tmp_path / "c.json").write_text(json.dumps(document | {"address": address}))
        with pytest.raises(lpmdp.InvalidProblem, match="--claim"):
            replay(tmp_path / "c.json")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change", [{"format": 2}, {"kind": "MDP"}, {"instance": 3}, {"left": None}, {"parameters": []}]
)
def test_a_damaged_file_is_refused(change, tmp_path):
    document = json.loads((FOLDER / "sbe.convex.json").read_text())
    (tmp_path / "c.json").write_text(json.dumps(document | change))
    with pytest.raises(lpmdp.InvalidModel, match=r"c\.json"):
        replay(tmp_path / "c.json")


def test_the_released_counterexample_and_report_open_whole():
    report = json.loads((RELEASED / "report.json").read_text())
    saved_alone = json.loads((RELEASED / "sbe.counterexample.json").read_text())
    for document in (saved_alone, report["claims"][0]["counterexample"]):
        found = from_document(document)
        assert document.items() <= json.loads(json.dumps(found.to_document())).items()
    assert replay(RELEASED / "sbe.counterexample.json").certified
    now = to_json(Report((lpmdp.verify_claim(catalogue()["sbe.convex"]),), 0))
    assert report.keys() <= now.keys() and report["claims"][0].keys() <= now["claims"][0].keys()


def test_a_released_checkpoint_starts_afresh_and_its_counterexample_is_evaluated_again(tmp_path, caplog):
    document, path = json.loads((RELEASED / "search.checkpoint").read_text()), tmp_path / "kept"
    path.write_text(json.dumps(document))
    result = lpmdp.falsify(catalogue()["lbe.lipschitz"], trials=20, jobs=1, checkpoint=path)
    assert (result.verdict, result.trials) == ("held", 20) and "Starting afresh" in caplog.text

    found = json.loads((RELEASED / "sbe.counterexample.json").read_text())
    document["state"]["begun"][0][2]["counterexample"] = found
    path.write_text(json.dumps(document))
    result = lpmdp.falsify(catalogue()["sbe.convex"], trials=1, jobs=1, checkpoint=path)
    assert result.certified and result.counterexample.left == pytest.approx(found["left"])


def test_a_large_counterexample_leads_with_the_state_at_fault():
    names = [f"bank {x}" for x in range(50)]
    river = lpmdp.MDP(*lpmdp.models.riverswim(50, discount=0.9).to_arrays(), 0.9, state_labels=names)

    @claim(over=families.mdps())
    def little_is_paid(mdp):
        best_reward = mdp.to_arrays()[1].max(axis=1)
        return at_most(best_reward, 0.5)

    found = lpmdp.verify_claim(little_is_paid, model=river).counterexample
    assert found.label == 'state "bank 49"' and found.layout.rows[0][0] == "49"
    assert found.layout.rows[0][3] == '("bank 48": 1)'
    assert found.variables["best_reward"].startswith('("bank 49": 1, "bank 0": ')
