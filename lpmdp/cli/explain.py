"""``lpmdp explain``."""

import click

from lpmdp.cli.inputs import MODEL_HELP, ModelArgument, model_argument
from lpmdp.reporting.explain import explain


@click.command(epilog=MODEL_HELP)
@model_argument()
@click.option("--latex", is_flag=True, help="Write LaTeX, for a document that loads amsmath.")
def command(model: ModelArgument, latex: bool) -> None:
    """Write out and solve a small model's primal and dual LPs in fractions, and say what is tight."""
    explanation = explain(model.model())
    click.echo(explanation.to_latex() if latex else explanation)
