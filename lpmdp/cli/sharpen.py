"""``lpmdp sharpen``."""

import io
from pathlib import Path

import click

from lpmdp.claims.constants.sharpen import SECONDS, BestConstant, sharpen
from lpmdp.cli.outputs import FILE, check_outputs
from lpmdp.cli.running import (
    chosen_claim,
    claim_argument,
    drop_option,
    seed_option,
    timeout_option,
    trials_option,
)
from lpmdp.formats.files import write_atomically


@click.command()
@claim_argument
@click.option("--seconds", type=click.FloatRange(0), help=f"How long to take. Default: {SECONDS:g}.")
@trials_option
@click.option(
    "--by", metavar="NAME", help="Draw the worst case against discount, states, actions or a parameter."
)
@click.option("--plot", type=FILE, help="Save that curve as .png, .svg or .pdf.")
@drop_option
@seed_option
@timeout_option
def command(
    target: str,
    seconds: float | None,
    trials: int | None,
    by: str | None,
    plot: str | None,
    drop: tuple[str, ...],
    seed: int,
    timeout: float | None,
) -> None:
    """Find the largest left ÷ right of a claim, and a small instance that attains it.

    Exit status: 0 a constant was found, 2 bad input, 3 no positive ratio was found.
    """
    if plot is not None and (by is None or Path(plot).suffix not in (".png", ".svg", ".pdf")):
        raise click.UsageError("--plot needs --by, and a file name that ends in .png, .svg or .pdf.")
    claim = chosen_claim(target, drop)
    check_outputs([], [plot])
    best = sharpen(claim, seconds=seconds, trials=trials, seed=seed, by=by, timeout=timeout, isolate=True)
    click.echo(best)
    if plot is not None:
        write_atomically(plot, _picture(best, Path(plot).suffix[1:]))


def _picture(best: BestConstant, kind: str) -> bytes:
    from matplotlib.figure import Figure

    figure, picture = Figure((5, 3.5), layout="constrained"), io.BytesIO()
    axes = figure.add_subplot(ylabel="largest left ÷ right")
    axes.plot(*zip(*best.curve, strict=True), "o-")
    axes.set_xlabel(best.by, parse_math=False)
    axes.set_title(best.claim.id + f" (a guess: {best.formula})" * bool(best.formula), parse_math=False)
    figure.savefig(picture, format=kind)
    return picture.getvalue()
