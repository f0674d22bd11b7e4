"""``lpmdp explain``."""

import click

from lpmdp.cli.inputs import MODEL_HELP, model_options, read_model
from lpmdp.reporting.explain import explain


@click.command(epilog=MODEL_HELP)
@model_options()
@click.option("--latex", is_flag=True, help="Write LaTeX, for a document that loads amsmath.")
def command(
    model: str, discount: str | None, criterion: str | None, outcome: str | None, latex: bool
) -> None:
    """Write out and solve a small model's primal and dual LPs in fractions, and say what is tight."""
    explanation = explain(read_model(model, discount, criterion, outcome))
    click.echo(explanation.to_latex() if latex else explanation)
