"""``lpmdp claims``."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby

import click
from rich.console import Console
from rich.table import Column, Table

from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.errors import InvalidProblem
from lpmdp.reporting.text import facts_table, terminal
from lpmdp.reporting.verdicts import SOURCES
from lpmdp.theorems import catalogue
from lpmdp.theorems.lookup import select
from lpmdp.theorems.measurements import measured
from lpmdp.theorems.source import credit, script


@click.command()
@click.argument("words", metavar="[ID | WORD...]", nargs=-1)
@click.option("--code", is_flag=True, help="Print only the claim's code, to redirect into a file.")
def command(words: tuple[str, ...], code: bool) -> None:
    """List the catalogue by topic, search it, or show one claim with its code.

    ID may be a glob such as 'lp.*', or FILE.py:NAME. Words are looked for in the ids, statements, topics and
    authors, as in `lpmdp claims greedy singh`.
    """
    claims, console = _matching(words), Console(highlight=False)
    built_in = len(claims) == 1 and claims[0] is catalogue().get(claims[0].id)
    if code and not built_in:
        raise InvalidProblem("--code takes the id of one claim of the catalogue, such as greedy.value-error.")
    if code:
        click.echo(script(claims[0]), nl=False)
    elif len(claims) > 1:
        _print_topics(console, claims)
    else:
        console.print(
            terminal(claims[0].id, "bold"), terminal(claims[0].statement), "", _facts(claims[0]), sep="\n"
        )
        if built_in:  # not through the console, which would break long lines
            click.echo(f"\n{script(claims[0])}", nl=False)


def _matching(words: Sequence[str]) -> list[Claim]:
    """The claim with that id; or those that mention every word; or what a glob or a file stands for."""
    query = " ".join(words)
    if query in catalogue():
        return [catalogue()[query]]
    wanted = _folded(query).replace(",", " ").split()
    found = [claim for claim in catalogue().values() if all(word in _searchable(claim) for word in wanted)]
    return found or select(query)


def _searchable(claim: Claim) -> str:
    tight = "tight" * claim.tight
    return _folded(
        " ".join([claim.id, claim.statement, claim.topic, claim.after, claim.source, claim.expected, tight])
    )


def _folded(text: str) -> str:
    """Without case or accents, so that "gomez" finds Gómez."""
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


def _print_topics(console: Console, claims: Sequence[Claim]) -> None:
    width = max(len(claim.id) for claim in claims)
    for topic, group in groupby(claims, lambda claim: claim.topic):
        grid = Table.grid(Column(width=width, no_wrap=True), Column(overflow="fold"), padding=(0, 2))
        for claim in group:
            refuted = terminal("Refuted: " * (claim.expected == Verdict.REFUTED), "cyan")
            after = terminal(f" ({credit(claim)})" * bool(claim.after), "dim")
            grid.add_row(terminal(claim.id), refuted + terminal(claim.statement) + after)
        console.print(terminal(topic or "Your claims", "bold"), grid, "", sep="\n")
    console.print(f"{len(claims)} claims. `lpmdp claims ID` shows one with its code.")


def _facts(claim: Claim) -> Table:
    facts = {
        "Topic": claim.topic,
        "Source": SOURCES.get(claim.source, claim.address) + f", {credit(claim)}" * bool(claim.after),
        "Expected": claim.expected + ", and tight" * claim.tight,
        "Over": repr(claim.family),
        "Assumes": "; ".join(claim.assumptions),
        "Test": claim.test,
        "False alarms": f"at most {claim.false_alarm:g} a run" if claim.false_alarm else "",
        "Instances": f"{claim.instances:,} drawn and {len(claim.stored_cases())} stored",
        **measured(claim),
        "LaTeX": claim.latex,
    }
    return facts_table(facts)
