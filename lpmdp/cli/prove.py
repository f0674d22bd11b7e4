"""``lpmdp prove``."""

import click

from lpmdp.claims.proof.prove import SECONDS, prove
from lpmdp.claims.proof.result import ProofVerdict, size_in_words
from lpmdp.cli.main import Exit
from lpmdp.cli.outputs import FILE, check_outputs, check_reports
from lpmdp.cli.running import (
    chosen_claim,
    claim_argument,
    drop_option,
    file_of,
    print_forms,
    progress_bar,
    save_counterexample,
    show_option,
)
from lpmdp.model.checks import printable


@click.command()
@claim_argument
@click.option("--states", type=click.IntRange(1), default=2, metavar="N", help="At most. Default: 2.")
@click.option("--actions", type=click.IntRange(1), default=2, metavar="N", help="At most. Default: 2.")
@click.option("--seconds", type=float, default=SECONDS, help=f"The time limit. Default: {SECONDS:g}.")
@drop_option
@click.option("--smtlib", type=FILE, help="Save the proof here, for another solver to check.")
@click.option("--output", "-o", type=FILE, help="Where to save a counterexample. Default: a new file.")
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
    claim = chosen_claim(target, drop)
    check_outputs([file_of(claim.address)], [smtlib, output])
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
        print_forms(found, show)
        save_counterexample(found, output, [smtlib])
    if smtlib is not None and proof.proved:
        proof.save(smtlib)
        click.echo(f"Saved the proof in {printable(smtlib)}.")
    if proof.verdict == (ProofVerdict.REFUTED if claim.expected == "refuted" else ProofVerdict.PROVED):
        raise SystemExit(Exit.AS_EXPECTED)
    raise SystemExit(Exit.CONTRADICTED if found else Exit.INCONCLUSIVE)
