"""``lpmdp replay``."""

import click

from lpmdp.claims.search.result import Verdict
from lpmdp.cli.main import Exit
from lpmdp.cli.running import print_result, show_option
from lpmdp.theorems.lookup import find, replay


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--claim", metavar="ID|FILE.py:NAME", help="Needed unless the claim is in the catalogue.")
@show_option
def command(files: tuple[str, ...], claim: str | None, show: tuple[str, ...]) -> None:
    """Evaluate a claim afresh on a saved counterexample.

    Exit status: 0 it is still a counterexample, 1 it is not, 2 bad input, 3 inconclusive.
    """
    found = set()
    for file in files:
        result = replay(file, None if claim is None else find(claim), isolate=True)
        print_result(result, show)
        found.add(result.verdict)
    if found & {Verdict.HELD, Verdict.NOT_APPLICABLE}:
        raise SystemExit(Exit.CONTRADICTED)
    raise SystemExit(Exit.INCONCLUSIVE if Verdict.INCONCLUSIVE in found else Exit.AS_EXPECTED)
