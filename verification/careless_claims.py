"""Searches true claims that were written carelessly, and their false twins.

No true claim may be refuted, and at least 95% of the twins must be refuted with a certificate.

    python verification/careless_claims.py --output verification/results/careless_claims.md
"""

import argparse
import fnmatch
from pathlib import Path

from careless import PAIRS

import lpmdp


def is_certified(result):
    return result.counterexample is not None and result.counterexample.certified


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--only", default="*", help="a pattern for the names")
    parser.add_argument("--output", type=Path)
    given = parser.parse_args()

    lines = [
        "# Careless claims\n",
        f"Made by `python verification/careless_claims.py --trials {given.trials} --seed {given.seed}`.\n",
        "| Claim | Verdict | Inconclusive trials | Its false twin | Trials |",
        "|---|---|---|---|---|",
    ]
    names, refuted, certified = fnmatch.filter(PAIRS, given.only), 0, 0
    for name in names:
        options = {"trials": given.trials, "seed": given.seed, "jobs": given.jobs}
        true, twin = (lpmdp.falsify(claim, **options) for claim in PAIRS[name])
        refuted, certified = refuted + (true.verdict == "refuted"), certified + is_certified(twin)
        fate = twin.counterexample.check if twin.counterexample else twin.verdict
        lines.append(f"| `{name}` | {true.verdict} | {true.inconclusive:,} | {fate} | {twin.trials:,} |")
        print(lines[-1], flush=True)
    lines.append(f"\n{refuted} of {len(names)} true claims were refuted. {certified} twins were certified.")
    print(lines[-1])
    if given.output:
        given.output.write_text("\n".join(lines) + "\n", encoding="utf-8")
    raise SystemExit(refuted > 0 or certified < 0.95 * len(names))


if __name__ == "__main__":
    main()
