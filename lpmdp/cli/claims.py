"""``lpmdp claims``."""

import click
from rich.console import Console

from lpmdp.reporting import verdicts
from lpmdp.theorems.lookup import select


@click.command()
@click.argument("pattern", metavar="[ID]", default="*")
def command(pattern: str) -> None:
    """List the catalogue, or explain one claim. ID may be a glob such as 'lp.*', or FILE.py:NAME."""
    claims = select(pattern)
    Console(highlight=False).print(verdicts.page(claims[0]) if len(claims) == 1 else verdicts.listing(claims))
