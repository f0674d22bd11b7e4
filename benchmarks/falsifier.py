"""Measures the search: python benchmarks/falsifier.py [PART ...]

refuted   each false claim of the catalogue is found again, with no stored example, and shrunk to 3 states
cut       ten tight bounds fall when their right sides are cut by 5%
true      those bounds uncut, and the true claims of the catalogue, are never refuted
scaling   two workers make at least 1.7 times the trials of one
baselines false conjectures fall as soon as by plain draws or Hypothesis, and in half the time
sharpen   ten known constants are reached to within 1%, in 30 s each
trial     a trial on a cheap claim costs at most 4 times a bare NumPy loop
"""

import fnmatch
import math
import statistics
import time

import baselines
import click
import numpy as np
from conjectures import TIGHT, step_gain
from constants import KNOWN
from false_conjectures import TUNING
from held_out_conjectures import HELD_OUT

import lpmdp
from lpmdp.claims.constants.sharpen import sharpen
from lpmdp.claims.search.episodes import Episode, take_turn
from lpmdp.claims.search.tally import Tally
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
        f"{claim.id:32} {result.verdict}: {result.trials} trials, {result.inconclusive} inconclusive{closest}"
    )
    if result.verdict != "held":
        click.echo(result)
    return result.verdict != "refuted"


def scales(seconds):
    lpmdp.falsify(step_gain, trials=20, jobs=1)  # compiling is no part of the search
    one, two = (lpmdp.falsify(step_gain, seconds=seconds, jobs=jobs).trials for jobs in (1, 2))
    click.echo(f"one worker {one} trials, two workers {two}, their start included: {two / one:.2f} times")
    return two >= 1.7 * one


def searched(claim, seed, trials):
    """The trials until a counterexample is confirmed. The baselines do not shrink, so that is left out."""
    episodes = [Episode(number) for number in range(trials) if Episode(number).allowed(trials)]
    tally = Tally.of(one.tally for one in take_turn(claim, episodes, seed, trials, math.inf))
    return tally.counterexample and tally.counts.total()


def race(finder, claim, seeds, trials):
    """Seeds that succeed, and the median trials and seconds. A failure counts as its whole budget."""
    counts, seconds = [], []
    for seed in seeds:
        began = time.process_time()
        counts.append(finder(claim, seed, trials))
        seconds.append(time.process_time() - began)
    return sum(map(bool, counts)), statistics.median(x or trials for x in counts), statistics.median(seconds)


def races(claims, seeds, trials):
    finders = {"lpmdp": searched, "plain": baselines.plain_draws, "Hypothesis": baselines.with_hypothesis}
    outcomes, speedups = [], []
    for claim in claims:
        searched(claim, 0, 300)  # imports and compiling are no part of the search
        ours, plain, other = rows = [race(finder, claim, seeds, trials) for finder in finders.values()]
        cells = (
            f"{name} {row[0]}/{len(seeds)}, {row[1]:.0f} trials, {row[2]:.3f} s"
            for name, row in zip(finders, rows, strict=True)
        )
        click.echo(f"{claim.id}{' (held out)' * (claim in HELD_OUT)}: {'; '.join(cells)}")
        outcomes.append((ours[0] > 0 or not plain[0] + other[0]) and ours[1] <= 2 * plain[1])
        speedups.append((plain[2] / ours[2], other[2] / ours[2]))
    means = np.exp(np.log(speedups).mean(axis=0))
    click.echo(
        f"geometric mean of seconds: {means[0]:.1f} times plain draws, {means[1]:.1f} times Hypothesis"
    )
    return [*outcomes, bool(means.min() >= 2)]


def reaches(claim, constant, seed):
    began = time.monotonic()
    best = sharpen(claim, seconds=20, seed=seed)
    seconds = time.monotonic() - began
    click.echo(f"{claim.id:32} {best.constant / constant:.3%}, {best.witness.check}, {seconds:.0f} s")
    return best.certified and best.constant >= 0.99 * constant and seconds <= 30


def is_cheap(trials=20_000):
    def sides(P, r, discount):
        V = np.linalg.solve(np.eye(len(P)) - discount * P[:, 0], r[:, 0])
        return np.abs(V).max(), 2 * np.abs(r).max() / (1 - discount)

    cheap = lpmdp.claim(over=lpmdp.families.mdps())(
        lambda m: lpmdp.at_most(*sides(*m.to_arrays(), m.discount))
    )
    rng, began = np.random.default_rng(0), time.process_time()
    for _ in range(trials):
        S, A = rng.integers(1, 7), rng.integers(1, 4)
        sides(rng.dirichlet(np.ones(S), (S, A)), rng.uniform(-1, 1, (S, A)), rng.random())
    bare = time.process_time() - began
    lpmdp.falsify(cheap, trials=trials, jobs=1)
    ours = time.process_time() - began - bare
    click.echo(f"a trial takes {1e6 * ours / trials:.0f} µs, {ours / bare:.1f} times the bare loop")
    return ours <= 4 * bare


@click.command(help=__doc__.replace("\n\n", "\n\n\b\n"))
@click.argument(
    "parts",
    nargs=-1,
    type=click.Choice(["refuted", "cut", "true", "scaling", "baselines", "sharpen", "trial"]),
)
@click.option("--seeds", default=10, show_default=True, help="How many, for refuted, cut and baselines.")
@click.option("--first-seed", default=0, show_default=True)
@click.option("--seconds", default=60.0, show_default=True, help="For each search.")
@click.option("--trials", type=int, help="For each search, in place of seconds.")
@click.option("--jobs", type=int)
@click.option("--claim", "pattern", default="*", metavar="GLOB")
def main(parts, seeds, first_seed, seconds, trials, jobs, pattern):
    budget = {"jobs": jobs} | ({"trials": trials} if trials else {"seconds": seconds})
    seeds = range(first_seed, first_seed + seeds)
    tight, listed, false = (
        [c for c in claims if fnmatch.fnmatch(c.id, pattern)]
        for claims in (TIGHT, catalogue().values(), TUNING + HELD_OUT)
    )
    measures = {
        "refuted": lambda: [falls(c, seeds, 0.9, budget) for c in listed if c.expected == "refuted"],
        "cut": lambda: [falls(c.altered(right=lambda x: 0.95 * x), seeds, 1, budget) for c in tight],
        "true": lambda: [stands(c, first_seed, budget) for c in tight + listed if c.expected == "held"],
        "scaling": lambda: [scales(seconds)],
        "baselines": lambda: races(false, seeds, trials or 10_000),
        "sharpen": lambda: [reaches(c, constant, first_seed) for c, constant in KNOWN.items()],
        "trial": lambda: [is_cheap()],
    }
    met = True
    for part in parts or measures:
        outcomes = measures[part]()
        click.echo(f"{part}: {sum(outcomes)} of {len(outcomes)} met\n")
        met &= all(outcomes)
    raise SystemExit(0 if met else 1)


if __name__ == "__main__":
    main()
