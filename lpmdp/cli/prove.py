"""``lpmdp prove``."""

import functools

import click

from lpmdp.claims.proof.prove import SECONDS, prove
from lpmdp.claims.proof.result import ProofVerdict, size_in_words
from lpmdp.claims.statements.claim import Claim
from lpmdp.cli.main import Exit
from lpmdp.cli.outputs import check_outputs, check_reports
from lpmdp.cli.running import drop_option, progress_bar, save_counterexample, show_option
from lpmdp.model.checks import printable
from lpmdp.theorems.lookup import find

_FILE = click.Path(dir_okay=False, writable=True)


@click.command()
@click.argument("target", metavar="ID|FILE.py:NAME")
@click.option("--states", type=click.IntRange(1), default=2, metavar="N", help="At most. Default: 2.")
@click.option("--actions", type=click.IntRange(1), default=2, metavar="N", help="At most. Default: 2.")
@click.option("--seconds", type=float, default=SECONDS, help=f"The time limit. Default: {SECONDS:g}.")
@drop_option
@click.option("--smtlib", type=_FILE, help="Save the proof here, for another solver to check.")
@click.option("--output", "-o", type=_FILE, help="Where to save a counterexample. Default: a new file.")
@show_option
def command(
    target: str,
    states: int,
    actions: int,
    seconds: float,
    drop: tuple[str, ...],
    smtlib: str | None,
    output: str | None,
    show: tuple[str, ...],
) -> None:
    """Prove a claim for every model up to a size, with every discount and every reward.

    Exit status: 0 proved, or refuted as expected; 1 a claim that should hold is refuted; 2 bad input;
    3 inconclusive, or a claim known to be false was not refuted.
    """
    claim = functools.reduce(Claim.without, drop, find(target))
    check_outputs([claim.address.rpartition(":")[0]], [smtlib, output])
    check_reports([smtlib])
    with progress_bar() as bar:
        task = bar.add_task("Proving", total=None)
        proof = prove(
            claim,
            states=states,
            actions=actions,
            seconds=seconds,
            progress=lambda size: bar.update(task, description=f"Proving it for {size_in_words(*size)}"),
        )
    click.echo(proof)
    if found := proof.counterexample:
        for form in show:
            click.echo("\n" + (found.to_latex() if form == "latex" else found.to_python()))
        save_counterexample(found, output, [smtlib])
    if smtlib is not None and proof.proved:
        proof.save(smtlib)
        click.echo(f"Saved the proof in {printable(smtlib)}.")
    if proof.verdict == (ProofVerdict.REFUTED if claim.expected == "refuted" else ProofVerdict.PROVED):
        raise SystemExit(Exit.AS_EXPECTED)
    raise SystemExit(Exit.CONTRADICTED if found else Exit.INCONCLUSIVE)
