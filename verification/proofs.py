"""Which statements of the catalogue are proved, at which sizes, and what becomes of tight bounds cut by 0.1%.

No cut bound may be proved, and at least 90% of those that proofs cover must be refuted.

    python verification/proofs.py --output verification/results/proofs.md
"""

import argparse
import fnmatch
import time
from pathlib import Path

from restated import RESTATED

import lpmdp


def outcome(claim, states, seconds):
    began = time.monotonic()
    proof = lpmdp.prove(claim, states=states, actions=2, seconds=seconds)
    return proof, f"{proof.verdict} ({time.monotonic() - began:.1f} s)"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--states", type=int, default=3, help="the largest number tried")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns for the ids")
    parser.add_argument("--output", type=Path)
    given = parser.parse_args()

    sizes = range(2, given.states + 1)
    columns = ["Claim", *(f"{states} states" for states in sizes), "Cut by 0.1%"]
    lines = [
        "# Proofs\n",
        f"Made by `python verification/proofs.py --seconds {given.seconds:g}`, with two actions. Claims that "
        "proofs do not cover are left out.\n",
        f"| {' | '.join(columns)} |",
        "|---" * len(columns) + "|",
    ]
    proved, cuts = dict.fromkeys(sizes, 0), []
    for name, claim in (lpmdp.catalogue() | {claim.id: claim for claim in RESTATED}).items():
        if (
            not any(fnmatch.fnmatch(name, pattern) for pattern in given.only)
            or claim.family.bounds.min_states > 2
        ):
            continue
        cells = dict.fromkeys(sizes, "")
        for states in sizes:
            proof, cells[states] = outcome(claim, states, given.seconds)
            if proof.verdict != "proved":
                break
            proved[states] += 1
        if not proof.in_scope:
            continue
        cut = ""
        if claim.tight:
            twin, cut = outcome(claim.altered(right=lambda side: 0.999 * side), 2, given.seconds)
            cuts.append(twin.verdict)
        lines.append(
            f"| {' | '.join([f'`{name}`' + ' (restated)' * (claim in RESTATED), *cells.values(), cut])} |"
        )
        print(lines[-1], flush=True)

    counts = ", and ".join(f"{count} for {states} states" for states, count in proved.items())
    lines.append(
        f"\nProved: {counts}. Of {len(cuts)} cut bounds, {cuts.count('refuted')} were refuted and "
        f"{cuts.count('proved')} proved."
    )
    print(lines[-1])
    if given.output:
        given.output.write_text("\n".join(lines) + "\n", encoding="utf-8")
    raise SystemExit("proved" in cuts or cuts.count("refuted") < 0.9 * len(cuts))


if __name__ == "__main__":
    main()
