"""Rewrites the tables of claims in README.md from the catalogue and the measurements of measure_claims.py."""

import argparse
import re
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

from measure_claims import stored

import lpmdp

PAGE = Path(__file__).parent / "README.md"
START, END = "<!-- findings.py writes from here -->", "<!-- to here -->"
HEADER = ("id", "Statement", "Source", "Verdict", "Best constant", "Proved", "Assumptions")
SOURCES = {"talk": "T", "derived": "D", "literature": ""}


def row(claim: Any, measured: dict[str, Any]) -> list[str]:
    needed = measured.get("drop", {}).get("needed", {})
    marks = {True: " (needed)", False: " (not shown to be needed)", None: ""}
    assumptions = {**claim.family.bounds.assumptions, **{name: name for name in claim.assumes}}
    states = measured.get("prove", {}).get("states")
    return [
        f"`{claim.id}`",
        escaped(claim.statement),
        ", ".join(filter(None, [SOURCES[claim.source], claim.after and f"after {claim.after}"])),
        verdict(measured),
        constant(claim, measured),
        f"{states} states" if states else "",
        "; ".join(words + marks[needed.get(name)] for name, words in assumptions.items()),
    ]


def verdict(measured: dict[str, Any]) -> str:
    if "seeds" not in measured:
        return "not measured"
    runs = [measured[kind] for kind in ("seeds", "search") if kind in measured]
    verdicts = {*measured["seeds"]["verdicts"], *(run["verdict"] for run in runs[1:])}
    if "refuted" in verdicts:
        return "**refuted**" + ", certified" * measured["seeds"]["certified"]
    trials, inconclusive = (sum(run[count] for run in runs) for count in ("trials", "inconclusive"))
    return f"{' or '.join(sorted(verdicts))}, {trials:,} trials" + f" ({inconclusive:,} inconclusive)" * bool(
        inconclusive
    )


def constant(claim: Any, measured: dict[str, Any]) -> str:
    """The largest left ÷ right of a bound, or the largest relative residual of an equality."""
    seeds = measured.get("seeds", {})
    ratios = [x for x in (seeds.get("closest"), measured.get("sharpen", {}).get("constant")) if x is not None]
    if claim.expected == "refuted":
        return ""
    parts = [f"{max(ratios):.3f}" + ", tight" * claim.tight] if ratios else []
    if seeds.get("residual") is not None:
        parts.append(f"residual {seeds['residual']:.0e}")
    return "; ".join(parts)


def escaped(text: str) -> str:
    return re.sub(r"([|*_\\<\[])", r"\\\1", text)


def budgets(measurements: dict[str, dict[str, Any]]) -> str:
    """What the tables rest on, which may differ from claim to claim."""
    names = {
        "seeds": ("`lpmdp verify`", "seeds"),
        "search": ("`lpmdp falsify`, up to 20,000 trials", "s"),
        "sharpen": ("`lpmdp sharpen`", "s"),
        "prove": ("`lpmdp prove`, for each size", "s"),
        "drop": ("`lpmdp falsify --drop`, for each assumption", "s"),
    }
    rows = []
    for kind, (command, unit) in names.items():
        spent = sorted({one[kind]["budget"] for one in measurements.values() if kind in one})
        each = " to ".join(map(str, sorted({spent[0], spent[-1]}))) + f" {unit}" if spent else ""
        rows.append([command, str(sum(kind in one for one in measurements.values())), each])
    return table(("Measurement", f"Claims measured, of {len(measurements)}", "Budget for each"), rows)


def table(header: tuple[str, ...], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *rows])


def page() -> str:
    """The page as it should be. What lies outside the two marks is kept."""
    measurements = stored()
    sections = [budgets(measurements)]
    for topic, claims in groupby(lpmdp.catalogue().values(), lambda claim: claim.topic):
        sections += [f"### {topic}", table(HEADER, [row(claim, measurements[claim.id]) for claim in claims])]
    text = PAGE.read_text(encoding="utf-8")
    return "\n\n".join([text[: text.index(START)] + START, *sections, text[text.index(END) :]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the page is stale")
    if not parser.parse_args().check:
        PAGE.write_text(page(), encoding="utf-8")
    elif page() != PAGE.read_text(encoding="utf-8"):
        sys.exit("verification/README.md is stale. Run python verification/findings.py.")
