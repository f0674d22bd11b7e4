"""Runs `lpmdp verify` on ordinary models, and exits 1 unless every run exits 0.

The models are Gymnasium's toy-text tables, the files that are named, and every built-in model, from one state
and from a uniform start; those that have a size at about 10, 100 and 1,000 states. The `lpmdp` that runs is
the one installed for this Python, so use a wheel's environment to check the wheel.
"""

import argparse
import inspect
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator

from ordinary_models import TABLES

from lpmdp.instances.models import NAMED

SIZES = (10, 100, 1000)


def built_in() -> Iterator[str]:
    for name, build in NAMED.items():
        settings = inspect.signature(build).parameters
        if "states" in settings:
            yield from (f"{name},states={size}" for size in SIZES)
        elif "rows" in settings:
            yield from (f"{name},rows={round(size**0.5)}" for size in SIZES)
        else:
            yield name


def commands(files: list[str]) -> Iterator[list[str]]:
    yield from ([f"gym:{table}", "--discount", "0.9"] for table in TABLES)
    yield from map(shlex.split, files)
    yield from ([model, "--start", start] for model in built_in() for start in ("0", "uniform"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help='each with its options, such as "forest.csv --discount 0.9"')
    parser.add_argument("--only", default="", metavar="TEXT", help="keep the runs whose arguments hold this")
    parser.add_argument("--list", action="store_true", help="print the runs, and make none")
    parser.add_argument("--jobs", default="2", help="of each run")
    options = parser.parse_args()
    runs = [words for words in commands(options.files) if options.only in shlex.join(words)]
    if not runs:
        parser.error(f"No run's arguments hold {options.only!r}.")
    if options.list:
        print(*map(shlex.join, runs), sep="\n")
        return
    failures = 0
    for words in runs:
        command, started = [sys.executable, "-P", "-m", "lpmdp", "verify", *words], time.perf_counter()
        done = subprocess.run([*command, "--jobs", options.jobs], capture_output=True, encoding="utf-8")
        print(
            f"exit {done.returncode}  {time.perf_counter() - started:5.0f} s  {shlex.join(words)}", flush=True
        )
        if done.returncode:
            failures += 1
            print(done.stdout, done.stderr, flush=True)
    print(f"{len(runs) - failures} of {len(runs)} runs exited 0.")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
