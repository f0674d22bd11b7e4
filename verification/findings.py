"""Rewrites the tables of claims in README.md from the catalogue and the measurements of measure_claims.py."""

import argparse
import re
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

import lpmdp
from lpmdp.theorems.measurements import measured, record_of
from lpmdp.theorems.source import credit

PAGE = Path(__file__).parent / "README.md"
START, END = "<!-- findings.py writes from here -->", "<!-- to here -->"
HEADER = ("id", "Statement", "Source", "Verdict", "Best constant", "Proved", "Assumptions")
SOURCES = {"talk": "T", "derived": "D", "literature": ""}


def row(claim: Any, record: dict[str, Any]) -> list[str]:
    needed, facts = record.get("drop", {}).get("needed", {}), measured(claim)
    marks = {True: " (needed)", False: " (not shown to be needed)", None: ""}
    assumptions = {**claim.family.bounds.assumptions, **{name: name for name in claim.assumes}}
    states = record.get("prove", {}).get("states")
    return [
        f"`{claim.id}`",
        escaped(claim.statement),
        ", ".join(filter(None, [SOURCES[claim.source], credit(claim)])),
        facts.get("Long runs", "not measured").replace("refuted", "**refuted**"),
        facts.get("Best constant", ""),
        f"{states} states" if states else "",
        "; ".join(words + marks[needed.get(name)] for name, words in assumptions.items()),
    ]


def escaped(text: str) -> str:
    return re.sub(r"([|*_\\<\[])", r"\\\1", text)


def budgets(measurements: dict[str, dict[str, Any]]) -> str:
    """What the tables rest on, which may differ from claim to claim."""
    names = {
        "seeds": ("`lpmdp verify`", "seeds"),
        "search": ("`lpmdp falsify`", "trials, or a minute"),
        "sharpen": ("`lpmdp sharpen`", "trials, or a minute"),
        "prove": ("`lpmdp prove`, for each size", "s"),
        "drop": ("`lpmdp falsify --drop`, for each assumption", "trials, or a minute"),
    }
    rows = []
    for kind, (command, unit) in names.items():
        spent = sorted({one[kind]["budget"] for one in measurements.values() if kind in one})
        each = " to ".join(f"{n:,}" for n in sorted({spent[0], spent[-1]})) + f" {unit}" if spent else ""
        rows.append([command, str(sum(kind in one for one in measurements.values())), each])
    return table(("Measurement", f"Claims measured, of {len(measurements)}", "Budget for each"), rows)


def table(header: tuple[str, ...], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *rows])


def page() -> str:
    """The page as it should be. What lies outside the two marks is kept."""
    measurements = {name: record_of(claim) for name, claim in lpmdp.catalogue().items()}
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
