"""Claims and their verdicts, on the terminal and as JSON."""

from collections import Counter
from typing import Any

from rich.text import Text

from lpmdp.claims.search.result import Report, Result, Verdict, versions
from lpmdp.formats.numbers import finite_or_none
from lpmdp.model.checks import printable
from lpmdp.reporting.text import terminal

FORMAT = 1
SOURCES = {"talk": "the talk's statement", "derived": "derived here", "literature": "the literature"}


def lines(text: str) -> Text:
    """Several lines of plain text, the first in bold."""
    return Text("\n").join(terminal(line, "bold" * (i == 0)) for i, line in enumerate(text.split("\n")))


def table(report: Report) -> Text:
    """One line for each claim, under the heading of its topic."""
    topics: dict[str, list[Result]] = {}
    for result in report.results:
        topics.setdefault(result.claim.topic, []).append(result)
    indent = "  " * (len(topics) > 1)
    width = max(len(printable(name)) for name in ("claim", *(result.claim.id for result in report.results)))
    verdict_width = max(len(result.verdict) for result in report.results)

    def cells(name: str, verdict: str, trials: str, style: str) -> Text:
        first = f"{indent}{printable(name):{width}} "
        return Text.assemble(first, (f"{verdict:{max(verdict_width, 7)}}", style), f" {trials:>6} ")

    rows = [cells("claim", "verdict", "trials", "").append("closest")]
    rows[0].stylize("bold")
    for topic, results in topics.items():
        rows += [Text(), terminal(topic or "Your claims", "bold")] if indent else []
        for result in results:
            ran = result.verdict != Verdict.NOT_APPLICABLE
            row = cells(result.claim.id, result.verdict, f"{result.instances:,}" * ran, _style(result))
            notes = [terminal(remark(result), "" if ran else "dim")]
            notes += [terminal(f"{result.inconclusive:,} inconclusive", "yellow")] * bool(result.inconclusive)
            rows.append(row + Text("; ").join(filter(None, notes)))
    return Text("\n").join(rows)


def _style(result: Result) -> str:
    if result.verdict == Verdict.INCONCLUSIVE:
        return "yellow"
    if not result.as_expected:
        return "bold red"
    return {Verdict.HELD: "green", Verdict.REFUTED: "cyan"}.get(result.verdict, "dim")


def remark(result: Result) -> str:
    if result.counterexample is not None:
        return f"{result.counterexample.check}, {'as' if result.as_expected else 'NOT'} expected"
    if result.verdict != Verdict.HELD:
        return result.reason
    if result.claim.expected == Verdict.REFUTED:
        return "false in general"
    if result.instances < result.not_applicable:
        return f"applied on {result.instances / result.trials:.0%} of {result.trials:,}"
    if result.residual is not None and not result.claim.tight:
        return f"residual {result.residual:.0e}".replace("0e+00", "0")
    return "" if result.tightness is None else f"{max(result.tightness, 0):.1%} of the bound"


def summary(report: Report) -> Text:
    counts = Counter(result.verdict for result in report.results)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict])
    surprises = [result.claim.id for result in report.results if not result.as_expected]
    ending = f"Not as expected: {', '.join(surprises)}." if surprises else "Every verdict is as expected."
    if not any(result.instances for result in report.results):
        return terminal(f"{tally}. No claim applied, so nothing was checked.", "bold yellow")
    return terminal(f"{tally}; seed {report.seed}. {ending}", "bold red" if surprises else "bold green")


def to_json(report: Report) -> dict[str, Any]:
    model = report.model and {
        "name": report.model_name,
        "summary": repr(report.model),
        "notes": report.model.notes,
    }
    return {
        "format": FORMAT,
        "seed": report.seed,
        "command": report.command,
        "versions": versions(),
        "model": model,
        "claims": list(map(_result_json, report.results)),
    }


def _result_json(result: Result) -> dict[str, Any]:
    claim, found = result.claim, result.counterexample
    return {
        "id": claim.id,
        "expected": claim.expected,
        "verdict": result.verdict,
        "as_expected": result.as_expected,
        "instances": result.instances,
        "inconclusive": result.inconclusive,
        "not_applicable": result.not_applicable,
        "certified": result.certified,
        "reason": result.reason,
        "tightness": finite_or_none(result.tightness),
        "residual": finite_or_none(result.residual),
        "statement": claim.statement,
        "source": claim.source,
        "topic": claim.topic,
        "after": claim.after,
        "coverage": vars(result.coverage),
        "assumptions": claim.assumptions,
        "tight": claim.tight,
        "test": claim.test,
        "false_alarm": claim.false_alarm,
        "command": result.command,
        "error": result.error and result.error.traceback,
        "counterexample": found and found.to_document(),
    }
