"""The catalogue as a whole: its verdicts, its tight bounds, its code as examples, and the findings page."""

import ast
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import lpmdp
from lpmdp.cli.main import main
from lpmdp.instances.sources import Seeded
from lpmdp.theorems.source import script

CLAIMS = lpmdp.catalogue()
PUBLIC = {"lpmdp", "lpmdp.losses", "lpmdp.quantities"}


@pytest.mark.parametrize("name", CLAIMS)
def test_the_verdict_is_as_expected(name):
    claim = CLAIMS[name]
    result = lpmdp.verify_claim(claim, instances=min(8, claim.instances // 4))
    assert (result.verdict, result.inconclusive) == (claim.expected, 0), str(result)
    assert bool(result.certified) == (claim.expected == "refuted")


@pytest.mark.parametrize("name", [name for name, claim in CLAIMS.items() if claim.tight])
def test_a_tight_bound_cannot_lose_five_percent(name):
    cut = CLAIMS[name].altered(right=lambda bound: 0.95 * bound)
    for case in cut.stored_cases():
        assert all(CLAIMS[name].relations(case))
        assert not cut.relations(case)[-1]
    assert lpmdp.verify_claim(cut, instances=0).verdict == "refuted"


@pytest.mark.parametrize(
    ("name", "left", "right"),
    [
        ("sbe.convex", 4, 3.25),  # errors (−2, −2) at Q = 0, and (−2.5, −0.5) at Q = ±(1, −1)
        ("propagation.on-policy-factored", 3.0038, 2.0435),
        ("propagation.on-policy-inexact", 99.99, 20.3708),
        ("policy.concave", 1 / 4, 1 / 6),  # the mixture spends 1/3 of its time in state 1
        ("saddle.realisable", 1, 1 / 2),
        ("td.off-policy", 8.5**0.5, (0.4 / (7 / 16)) ** 0.5),  # V = (1, 0), and the fixed point is (2, 4)
        ("soft.boltzmann", 4 / (1 + np.exp(-4)) - 1 - 2 / (1 + np.exp(-2)), 1),
        ("convex.deterministic", -1 / 4, -1 / 2),
        ("horizon.stationary", 3, 2),
        ("total.greedy", 1, 0),
    ],
)
def test_a_stored_counterexample_has_the_sides_worked_out_by_hand(name, left, right):
    found = lpmdp.verify_claim(CLAIMS[name], instances=0).counterexample
    assert (found.left, found.right) == pytest.approx((left, right), abs=1e-4)


@pytest.mark.parametrize("name", CLAIMS)
def test_the_printed_code_uses_public_names_and_is_the_same_claim(name, tmp_path):
    claim, code = CLAIMS[name], script(CLAIMS[name])
    nodes = list(ast.walk(ast.parse(code)))
    assert {n.module for n in nodes if isinstance(n, ast.ImportFrom) and "lpmdp" in n.module} <= PUBLIC
    assert not [n.attr for n in nodes if isinstance(n, ast.Attribute) and re.match("_(?!_|replace)", n.attr)]
    assert not {n.arg for n in nodes if isinstance(n, ast.keyword)} & {"tolerance", "doubt", "scale"}

    (tmp_path / "mine.py").write_text(code, encoding="utf-8")
    pasted = runpy.run_path(str(tmp_path / "mine.py"))[claim.function.__name__]
    assert (pasted.statement, pasted.assumptions) == (claim.statement, claim.assumptions)
    for case in [*claim.stored_cases(), *(claim.family.draw(Seeded(seed)) for seed in range(10))]:
        with np.errstate(all="ignore"):
            try:
                ours, theirs = claim.relations(case), pasted.relations(case)
            except lpmdp.NotApplicable:
                continue
        for one, other in zip(ours, theirs, strict=True):
            np.testing.assert_allclose([one.left, one.right], [other.left, other.right], rtol=1e-4, atol=1e-4)
        return
    pytest.fail("No instance was applicable.")


def claims(arguments, status=0):
    result = CliRunner().invoke(main, ["claims", *arguments.split()])
    assert result.exit_code == status, result.output
    return result.output


def test_the_listing_goes_by_topic():
    listing = claims("")
    assert all(name in listing for name in CLAIMS)
    assert listing.index("Linear programs") < listing.index("lp.vertices") < listing.index("Total reward")


def test_a_search_takes_words_and_authors():
    assert "soft.duality" in claims("GOMEZ") and "sparse.duality" not in claims("gomez")
    assert "2 claims" in claims("greedy singh")
    assert "No claim matches" in claims("unicorn", 2)


def test_one_claim_is_shown_with_its_source_and_code():
    page, code = claims("model.simulation"), claims("model.simulation --code")
    assert all(text in page for text in ("Lobel, Parr", "rewards in [0, 1]", "tight", code))
    assert code == script(CLAIMS["model.simulation"])
    assert "one claim" in claims("model.* --code", 2)


def test_listing_the_catalogue_does_not_load_cvxpy():
    code = "import sys, lpmdp; lpmdp.catalogue(); sys.exit('cvxpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_findings_page_is_up_to_date():
    findings = Path(__file__).parents[2] / "verification" / "findings.py"
    assert subprocess.run([sys.executable, findings, "--check"]).returncode == 0


@pytest.mark.parametrize(
    "model, name",
    [("forest", "lp.vertices"), ("forest", "constrained.duality"), ("queue", "divergence.bias")],
)
def test_claims_hold_where_far_states_are_all_but_never_reached(model, name):
    arguments = ["verify", f"{model},states=1000", "--start", "0", "--claim", name, "--jobs", "1"]
    result = CliRunner().invoke(main, [*arguments, "--seed", "0"])
    assert result.exit_code == 0 and "1 held" in result.output, result.output
