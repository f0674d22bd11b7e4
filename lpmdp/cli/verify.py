"""``lpmdp verify``."""

import shlex
from dataclasses import replace

import click
from rich.console import Console

from lpmdp.claims.search.result import Report
from lpmdp.claims.search.verify import verify
from lpmdp.claims.storage.counterexample import relative
from lpmdp.claims.storage.fingerprints import run_key
from lpmdp.cli.inputs import MODEL_HELP, ModelArgument, model_argument
from lpmdp.cli.outputs import FILE_OR_STDOUT, check_outputs, check_reports, write, write_json
from lpmdp.cli.running import exit_status, file_of, progress_bar, resumable, run_options
from lpmdp.reporting import verdicts
from lpmdp.reporting.text import terminal
from lpmdp.theorems.lookup import from_source, select


@click.command(epilog=MODEL_HELP)
@model_argument(required=False)
@click.option(
    "--claim",
    "patterns",
    multiple=True,
    metavar="GLOB",
    help="Ids such as 'lp.*', or your own FILE.py:NAME or FILE.py. May be repeated. Default: all ids.",
)
@click.option("--source", metavar="WORD", help="Only the claims of talk, literature, an author or a topic.")
@click.option(
    "--instances", type=click.IntRange(0), metavar="N", help="For each claim. Default: its own number."
)
@run_options
@click.option("--json", "json_path", type=FILE_OR_STDOUT, help="Write the results; - is standard output.")
@click.option("--html", "html_path", type=FILE_OR_STDOUT, help="Write a page; - is standard output.")
def command(
    model: ModelArgument | None,
    patterns: tuple[str, ...],
    source: str | None,
    instances: int | None,
    seed: int,
    timeout: float | None,
    jobs: int | None,
    scheduler: str | None,
    checkpoint: str | None,
    json_path: str | None,
    html_path: str | None,
) -> None:
    """Run claims on their families of instances, or on MODEL.

    Exit status: 0 every verdict is as expected, 1 one is contradicted, 2 bad input, 3 inconclusive.
    """
    claims = list({claim.address: claim for x in patterns or ("*",) for claim in select(x)}.values())
    claims = claims if source is None else from_source(claims, source)
    inputs = [*(model.files if model else ()), *(file_of(claim.address) for claim in claims)]
    check_outputs(inputs, [json_path, html_path, checkpoint])
    check_reports([json_path, html_path])
    mdp = None if model is None else model.model()
    console = Console(stderr="-" in (json_path, html_path), highlight=False)
    if model is not None and mdp is not None:
        console.print(
            terminal(f"{model.name}: {mdp!r}", "bold"), *(terminal(x, "dim") for x in mdp.notes), sep="\n"
        )

    key = run_key(claims, "verify", [claim.address for claim in claims], seed, instances, mdp=mdp)
    with resumable(checkpoint, key) as path, progress_bar() as bar:
        task = bar.add_task("Verifying", total=None)
        results = verify(
            claims,
            seed=seed,
            instances=instances,
            model=mdp,
            jobs=jobs,
            scheduler=scheduler,
            checkpoint=path,
            timeout=timeout,
            isolate=True,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )

    words = ["lpmdp", "verify", *([model.name] if model else [])]
    given = (model.options if model else {}) | {"instances": instances, "seed": seed, "source": source}
    for name, value in given.items():
        for one in value if isinstance(value, tuple) else [value] * (value is not None):
            words += [f"--{name}"] if one is True else [f"--{name}", str(one)]

    def again(*names: str) -> str:
        return shlex.join([*words, *(word for name in names for word in ("--claim", name))])

    results = [replace(result, command=again(relative(result.claim.address))) for result in results]
    report = Report(tuple(results), seed, mdp, model.name if model else "", again(*patterns))
    try:
        console.print(verdicts.table(report), soft_wrap=True)
        for result in results:
            if not result.as_expected or (len(results) == 1 and result.instances):
                console.print(
                    "", verdicts.lines(f"{result}\nAgain: {result.command}"), sep="\n", soft_wrap=True
                )
        console.print("", verdicts.summary(report), sep="\n")
    finally:  # neither a closed pipe nor a full disk may lose the other copy of the verdicts
        if json_path is not None:
            write_json(json_path, verdicts.to_json(report))
        if html_path is not None:
            from lpmdp.reporting.html.page import to_html

            write(html_path, to_html(report))
    raise SystemExit(exit_status(results))
