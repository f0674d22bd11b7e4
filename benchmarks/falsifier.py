"""Measures the falsifier: python benchmarks/falsifier.py [refuted] [cut] [true] [scaling]

refuted   each false claim of the catalogue is found again, with no stored example, and shrunk to 3 states
cut       ten tight bounds fall when their right sides are cut by 5%
true      those bounds uncut, and the true claims of the catalogue, are never refuted
scaling   two workers make at least 1.7 times the trials of one
"""

import fnmatch
import statistics
import time

import click
from conjectures import TIGHT, step_gain

import lpmdp
from lpmdp.instances.cases import model_of
from lpmdp.theorems import catalogue


def falls(claim, seeds, share, budget):
    """Whether at least ``share`` of the seeds give a counterexample of at most 3 states."""
    found, slowest = [], 0.0
    for seed in seeds:
        began = time.monotonic()
        result = lpmdp.falsify(claim, seed=seed, **budget)
        slowest = max(slowest, time.monotonic() - began)
        found += [result] if result.counterexample else []
    states = [model_of(result.counterexample.instance).n_states for result in found]
    trials = [result.trials for result in found] or [0]
    certified = sum(result.certified for result in found)
    click.echo(
        f"{claim.id:32} found {len(found)}/{len(seeds)}, {certified} certified; slowest {slowest:.1f} s; "
        f"trials {statistics.median(trials):.0f} median, {max(trials)} most; states {states}"
    )
    return sum(count <= 3 for count in states) >= share * len(seeds)


def stands(claim, seed, budget):
    result = lpmdp.falsify(claim, seed=seed, **budget)
    closest = "" if result.tightness is None else f", {result.tightness:.2%} of the bound"
    click.echo(
        f"{claim.id:32} {result.verdict}: {result.trials} trials, {result.inconclusive} unsure{closest}"
    )
    if result.verdict != "held":
        click.echo(result)
    return result.verdict != "refuted"


def scales(seconds):
    lpmdp.falsify(step_gain, trials=20, jobs=1)  # compiling is no part of the search
    one, two = (lpmdp.falsify(step_gain, seconds=seconds, jobs=jobs).trials for jobs in (1, 2))
    click.echo(f"one worker {one} trials, two workers {two}, their start included: {two / one:.2f} times")
    return two >= 1.7 * one


@click.command(help=__doc__.replace("\n\n", "\n\n\b\n"))
@click.argument("parts", nargs=-1, type=click.Choice(["refuted", "cut", "true", "scaling"]))
@click.option("--seeds", default=10, show_default=True, help="How many, for refuted and cut.")
@click.option("--first-seed", default=0, show_default=True)
@click.option("--seconds", default=60.0, show_default=True, help="For each search.")
@click.option("--trials", type=int, help="For each search, in place of seconds.")
@click.option("--jobs", type=int)
@click.option("--claim", "pattern", default="*", metavar="GLOB")
def main(parts, seeds, first_seed, seconds, trials, jobs, pattern):
    budget = {"jobs": jobs} | ({"trials": trials} if trials else {"seconds": seconds})
    seeds = range(first_seed, first_seed + seeds)
    tight, listed = (
        [c for c in claims if fnmatch.fnmatch(c.id, pattern)] for claims in (TIGHT, catalogue().values())
    )
    measures = {
        "refuted": lambda: [falls(c, seeds, 0.9, budget) for c in listed if c.expected == "refuted"],
        "cut": lambda: [falls(c.altered(right=lambda x: 0.95 * x), seeds, 1, budget) for c in tight],
        "true": lambda: [stands(c, first_seed, budget) for c in tight + listed if c.expected == "held"],
        "scaling": lambda: [scales(seconds)],
    }
    met = True
    for part in parts or measures:
        outcomes = measures[part]()
        click.echo(f"{part}: {sum(outcomes)} of {len(outcomes)} met\n")
        met &= all(outcomes)
    raise SystemExit(0 if met else 1)


if __name__ == "__main__":
    main()
