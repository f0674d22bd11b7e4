import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

import lpmdp
from lpmdp.claims.search.result import Report
from lpmdp.claims.search.verify import verify
from lpmdp.cli.main import main
from lpmdp.reporting.html import to_html, write_html
from lpmdp.reporting.html.formulas import Typesetter
from lpmdp.reporting.html.scatter import scatter

MARKUP = "<i id=x>$\\no$</i>中"
OFFLINE = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def report():
    mdp = lpmdp.MDP([[[1]]], [[1]], 0.5, state_labels=[MARKUP], action_labels=[MARKUP], notes=[MARKUP])

    @lpmdp.claim(MARKUP, over=lpmdp.families.mdps(), statement=MARKUP, latex=MARKUP + "x" * 200)
    def own(mdp):
        return lpmdp.at_most(2, 1, label=MARKUP)

    claims = [lpmdp.catalogue()[name] for name in ("lbe.lipschitz", "sbe.convex")]
    first, second = verify(claims, jobs=1, instances=3)
    (mine,) = verify([own], model=mdp, jobs=1, instances=1)
    mine = replace(mine, counterexample=replace(mine.counterexample, instance=mdp), command=MARKUP)
    longest = max(lpmdp.catalogue().values(), key=lambda claim: len(claim.latex))
    return Report((first, second, mine, replace(first, claim=longest)), 0, mdp, MARKUP, MARKUP)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE.split())


def test_the_page_in_a_browser(browser, report, tmp_path):
    write_html(report, path := tmp_path / "report.html")
    page, requests, messages = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(path.as_uri())
    assert page.locator("#summary .verdict").all_inner_texts() == ["held", "refuted", "refuted", "held"]
    assert page.locator("#summary .surprise").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.get_by_role("link", name="sbe.convex").click()
    section = page.locator("#claim-2")
    assert abs(section.bounding_box()["y"]) < 2
    assert "Counterexample, certified" in section.inner_text()
    for part in (".formula g", ".plot .broken", ".graph svg"):
        assert section.locator(part).first.bounding_box()["width"] > 5

    assert page.locator("#x, script").count() == 0
    assert page.locator("#claim-3 .source").inner_text().startswith(MARKUP)
    assert MARKUP in page.locator("#claim-3 .graph text").all_text_contents()
    assert page.pdf().startswith(b"%PDF")
    assert (requests, messages) == ([path.as_uri()], [])


def brightness(page, selector, style):
    colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{style}")
    return np.mean([*map(float, re.findall(r"[\d.]+", colour)[:3])])


@pytest.mark.parametrize("forced", ["none", "active"])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_drawings_stand_out_from_the_page(browser, report, scheme, forced):
    page = browser.new_page(color_scheme=scheme, forced_colors=forced)
    page.set_content(to_html(report))
    background = brightness(page, "body", "backgroundColor")
    assert (background < 60) == (scheme == "dark")
    for selector, style in (".formula use", "fill"), (".plot text", "fill"), (".plot .diagonal", "stroke"):
        assert abs(brightness(page, selector, style) - background) > 150


def warehouse_report():
    """A false claim on 50 states with long names and eight actions. It fails at the last state."""
    mdp = lpmdp.models.garnet(50, 8, 2)
    P, r = mdp.to_arrays()
    r[49] += 100
    states, actions = [f"warehouse-aisle-{x}" for x in range(50)], [f"reorder {a} pallets" for a in range(8)]
    mdp = lpmdp.MDP(P, r, 0.9999999, state_labels=states, action_labels=actions)

    @lpmdp.claim("warehouse.rewards-stay-small", over=lpmdp.families.mdps())
    def small(mdp):
        best = mdp.to_arrays()[1].max(axis=1)
        return lpmdp.at_most(best, 50)

    claims = [small, *(lpmdp.catalogue()[name] for name in ("lbe.error-identity", "lbe.lipschitz"))]
    return Report(tuple(verify(claims, model=mdp, jobs=1, instances=2)), 0, mdp, "warehouse")


def test_a_users_model_on_a_phone(browser):
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.set_content(to_html(warehouse_report()))
    text = page.locator("body").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "at most 6 states" not in text and "γ\xa0=\xa00.9999999" in text
    first_row = page.locator("#claim-1 .wide tr").nth(1).inner_text()
    assert first_row.startswith("warehouse-aisle-49") and first_row.count("warehouse-aisle") == 3
    assert set(
        page.locator(".word").evaluate_all("all => all.map(word => word.getClientRects().length)")
    ) == {1}
    assert "|left − right|" in page.locator("#claim-2 .plot").text_content()


def test_a_run_in_which_nothing_applied_is_not_green(report):
    idle = replace(report.results[0], verdict=lpmdp.Verdict.NOT_APPLICABLE, instances=0, own_model=True)
    assert '<strong class="inconclusive">' in to_html(replace(report, results=(idle,)))


def test_the_same_results_give_the_same_page(report):
    assert to_html(report) == to_html(report)


def test_every_formula_of_the_catalogue_is_typeset():
    typesetter = Typesetter()
    assert [name for name, claim in lpmdp.catalogue().items() if not typesetter.formula(claim.latex)] == []


@pytest.mark.parametrize("latex", [r"\nope", "x^", "{" * 400 + "x" + "}" * 400, "a$b$c", "中", r"\frac{a}{"])
def test_what_cannot_be_typeset_is_left_as_text(latex):
    assert Typesetter().formula(latex) == []


@pytest.mark.parametrize(
    "pairs",
    [
        [(1, 2), (3, 2)],
        [(0, 0)],
        [(5, 5)],
        [(-3, -2)],
        [(-1e-9, 1e3), (7, -2)],
        [(1e140, -1e140), (0, 1e-320)],
        [(0, 5e-324)],
    ],
)
def test_points_lie_in_the_frame_on_their_side_of_the_diagonal(report, pairs):
    drawn = scatter(replace(report.results[0], pairs=(*pairs, (np.inf, 0.0), (0, 1e308)), tightest=None))
    assert drawn.left_out == 2
    assert drawn.ticks_up
    for (left, right), (y, x) in zip(pairs, drawn.points, strict=True):
        assert 0 < x < 1 and 0 < y < 1
        assert y <= x if left <= right else y > x


def test_the_command_writes_the_page(tmp_path):
    arguments = ["verify", "forest", "--claim", "lbe.convex", "--instances", "2", "--jobs", "1"]
    assert CliRunner().invoke(main, [*arguments, "--html", str(tmp_path / "r.html")]).exit_code == 0
    assert "forest --instances 2 --seed 0 --claim lbe.convex" in (tmp_path / "r.html").read_text("utf-8")


def test_a_false_statement_is_not_attributed_to_the_authors_that_it_cites(report):
    refuted = report.results[1]
    cited = replace(refuted, claim=replace(refuted.claim, after="Baird"), counterexample=None)
    assert "<dd>see Baird</dd>" in to_html(replace(report, results=(cited,)))
