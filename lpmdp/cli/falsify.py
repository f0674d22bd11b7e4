"""``lpmdp falsify``."""

import shlex
import time
from dataclasses import replace

import click

from lpmdp.claims.search.falsify import SECONDS, falsify
from lpmdp.claims.search.result import Report, Result, Verdict
from lpmdp.claims.storage.fingerprints import run_key
from lpmdp.cli.main import Exit
from lpmdp.cli.outputs import FILE, FILE_OR_STDOUT, check_outputs, check_reports, write_json
from lpmdp.cli.running import (
    chosen_claim,
    claim_argument,
    drop_option,
    exit_status,
    file_of,
    print_result,
    progress_bar,
    resumable,
    run_options,
    save_counterexample,
    show_option,
    trials_option,
)
from lpmdp.reporting import verdicts


@click.command()
@claim_argument
@click.option("--seconds", type=click.FloatRange(0), help=f"How long to search. Default: {SECONDS:g}.")
@trials_option
@drop_option
@run_options
@click.option(
    "--output", "-o", type=FILE, help="Where to save a counterexample. Default: a new ID.counterexample.json."
)
@click.option("--json", "json_path", type=FILE_OR_STDOUT, help="Write the result; - is standard output.")
@show_option
def command(
    target: str,
    seconds: float | None,
    trials: int | None,
    drop: tuple[str, ...],
    seed: int,
    timeout: float | None,
    jobs: int | None,
    scheduler: str | None,
    checkpoint: str | None,
    output: str | None,
    json_path: str | None,
    show: tuple[str, ...],
) -> None:
    """Search for a counterexample, shrink it, certify it and save it.

    Exit status: 0 the verdict is as expected, 1 a claim that should hold is refuted, 2 bad input,
    3 inconclusive, or a claim known to be false was not refuted.
    """
    claim = chosen_claim(target, drop)
    check_outputs([file_of(claim.address)], [output, json_path, checkpoint])
    check_reports([json_path])
    began = time.monotonic()
    with resumable(checkpoint, run_key([claim], "falsify", claim.address, seed, trials)) as path:
        with progress_bar() as bar:
            task = bar.add_task("Searching", total=trials or seconds or SECONDS)

            def update(so_far: Result) -> None:
                closest = f", {so_far.tightness:.1%} of the bound" if so_far.tightness else ""
                doing = "Shrinking" if so_far.counterexample else f"{so_far.trials:,} trials{closest}"
                bar.update(
                    task, description=doing, completed=so_far.trials if trials else time.monotonic() - began
                )

            result = falsify(
                claim,
                seconds=seconds,
                trials=trials,
                seed=seed,
                jobs=jobs,
                scheduler=scheduler,
                checkpoint=path,
                timeout=timeout,
                isolate=True,
                progress=update,
            )
        try:
            print_result(result, show, err=json_path == "-")
        finally:  # a closed pipe must not lose it
            if result.counterexample is not None:
                save_counterexample(
                    result.counterexample, output, [json_path, checkpoint], err=json_path == "-"
                )
    if json_path is not None:
        budget = ["--trials", str(trials)] if trials else ["--seconds", str(seconds or SECONDS)]
        again = shlex.join(
            ["lpmdp", "falsify", target, *budget, f"--seed={seed}", *(f"--drop={x}" for x in drop)]
        )
        report = Report((replace(result, command=again),), seed, command=again)
        write_json(json_path, verdicts.to_json(report))
    missed = result.verdict == Verdict.HELD and not result.as_expected
    raise SystemExit(Exit.INCONCLUSIVE if missed else exit_status([result]))
