"""Times lpmdp beside its peers, on one thread and at equal accuracy, and prints Markdown tables.

The exit status is 1 if a target is missed or an answer is wrong. docs/performance.md gives the method.
"""

import argparse
import importlib
import os
import platform
import sys
from importlib.metadata import version

from harness import Options, Table, in_child

# section → module and function
SECTIONS = {
    "qreps": ("regularised", "tabular"),
    "features": ("regularised", "featured"),
    "iterate": ("regularised", "iteration"),
    "optimal": ("optimal", "large"),
    "small": ("optimal", "small"),
    "unseen": ("optimal", "unseen"),
    "average": ("criteria", "average"),
    "total": ("criteria", "total"),
    "horizon": ("criteria", "horizon"),
    "budgets": ("criteria", "budgets"),
    "evaluation": ("criteria", "evaluation"),
    "step-budgets": ("regularised", "budgets"),
    "penalties": ("penalties", "built_in"),
    "penalties-horizon": ("penalties", "horizons"),
    "game": ("regularised", "game"),
    "cvxpy": ("programs", "routes"),
    "cold": ("cold_start", "first_runs"),
    "scaling": ("alone", "scaling"),
    "growth": ("alone", "growth_by_criterion"),
    "others": ("alone", "others"),
    "commands": ("alone", "commands"),
}
LIBRARIES = "numpy", "scipy", "numba", "cvxpy", "clarabel", "scs", "quantecon", "mdpsolver", "stormpy"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default all"
    )
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--full", dest="size", action="store_const", const="full", help="more and larger cases")
    size.add_argument("--tiny", dest="size", action="store_const", const="tiny", help="only see that it runs")
    given = parser.parse_args()
    for name in set(given.sections) - set(SECTIONS):
        parser.error(f"there is no section {name!r}. Choose from {', '.join(SECTIONS)}.")
    for library in "OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON":  # before any of them is imported
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["LPMDP_COMPILE"] = "always"  # the sections that time a cold start undo this
    print(f"{platform.system()} {platform.machine()}, one thread, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES), flush=True)
    options = Options(given.size or "default")
    Table.judges_speed = options.size != "tiny"
    failures = sum(_run(name, options) for name in given.sections or SECTIONS)
    print(f"\nTargets missed and answers wrong: {failures}.")
    return int(failures > 0)


def _run(name, options):
    """In its own process, so that one section's memory or failure is not the next one's."""
    module, function = SECTIONS[name]

    def section():
        getattr(importlib.import_module(module), function)(options)
        return Table.failures

    try:
        return in_child(section)
    except RuntimeError:
        print(f"\nThe section {name} FAILED.", flush=True)
        return 1


if __name__ == "__main__":
    sys.exit(main())
