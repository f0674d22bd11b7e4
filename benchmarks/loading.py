"""Loading a CSV transition list, beside ``pandas.read_csv`` on the same file and with ten times the rows.

    python benchmarks/loading.py [--rows 1000000] [--no-growth]

Each measurement has its own process, which first reads a small file so that imports are left out. Time is the
best of three, and memory is the growth of the peak resident size. The exit status is 1 if the cost grows
faster than the file.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import lpmdp

STYLES = {
    "full digits": {},
    "short decimals": {},
    "rounded": {"float_format": "%.6f"},
    "shuffled": {},
    "names": {},
    "semicolons": {"sep": ";", "decimal": ",", "lineterminator": "\r\n"},
}
GROWTH_TARGET = 13  # what ten times the rows may cost
PAIR_SIZE, ACTIONS = 5, 4


def write(path: Path, rows: int, style: str) -> None:
    mdp = lpmdp.models.garnet(rows // (PAIR_SIZE * ACTIONS), ACTIONS, PAIR_SIZE)
    headings = ("idstatefrom", "idaction", "idstateto", "probability", "reward")
    frame = pd.DataFrame(dict(zip(headings, mdp.entries, strict=False)))
    if style == "short decimals":
        frame["probability"] = np.tile([0.1, 0.2, 0.3, 0.15, 0.25], mdp.n_pairs)
        frame["reward"] = (10 * frame["reward"]).astype(int)
    if style == "shuffled":
        frame = frame.sample(frac=1, random_state=0)
    if style == "names":
        for heading in headings[:3]:
            frame[heading] = heading[2] + frame[heading].astype(str)
    frame.to_csv(path, index=False, **STYLES[style])


def count_rows(reader: str, path: Path, style: str) -> int:
    if reader == "pandas":
        return len(pd.read_csv(path, **{k: v for k, v in STYLES[style].items() if k in ("sep", "decimal")}))
    return len(lpmdp.load(path, discount=0.9).successors.states)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(reader: str, small: Path, path: Path, rows: int, style: str) -> tuple[float, float]:
    count_rows(reader, small, style)
    before, seconds, peaks = peak_megabytes(), [], []
    for _ in range(3):
        start = time.perf_counter()
        found = count_rows(reader, path, style)
        seconds.append(time.perf_counter() - start)
        peaks.append(peak_megabytes())
        if not 0.999 * rows <= found <= rows:  # a probability that rounds to 0 is dropped
            raise SystemExit(f"{reader} read {found:,} of {rows:,} rows.")
    return min(seconds), peaks[0] - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-growth", action="store_true", help="skip the file with ten times the rows")
    options, missed = parser.parse_args(), False
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, pool:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")

        def run(rows: int, style: str, *readers: str) -> list[tuple[float, float]]:
            write(small, 1000, style)
            pool.submit(write, large, rows, style).result()
            return [pool.submit(measure, reader, small, large, rows, style).result() for reader in readers]

        print(f"| {options.rows:,} rows | lpmdp | pandas | ratio |\n|---|---|---|---|")
        ours = {}
        for style in STYLES:
            ours[style], theirs = run(options.rows, style, "lpmdp", "pandas")
            ratio = ours[style][0] / theirs[0]
            cells = (f"{seconds:.3f} s, {memory:.0f} MB" for seconds, memory in (ours[style], theirs))
            print(f"| {style} | {' | '.join(cells)} | {ratio:.2f}× |", flush=True)
        if not options.no_growth:
            seconds, memory = np.divide(
                run(10 * options.rows, "full digits", "lpmdp")[0], ours["full digits"]
            )
            missed |= max(seconds, memory) > GROWTH_TARGET
            print(f"\nTen times the rows cost {seconds:.1f}× the time and {memory:.1f}× the memory.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
