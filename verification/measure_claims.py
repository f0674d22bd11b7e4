"""Measures the catalogue, and stores the results in lpmdp/theorems/measurements.json.

Each result is saved as soon as it is known, so a run can be interrupted and continued. A measurement is made
again only if the claim's code has changed, or if the budget is larger than the one that it was made with.
"""

import argparse
import json
from typing import Any

import lpmdp
from lpmdp.theorems.lookup import select
from lpmdp.theorems.measurements import FORMAT, STORE, record_of

SIZES = (2, 3, 4)  # the numbers of states to prove a claim for, with two actions


def summary(results: list[Any]) -> dict[str, Any]:
    return {
        "verdicts": sorted({str(result.verdict) for result in results}),
        "certified": all(result.certified for result in results),
        "trials": sum(result.trials for result in results),
        "inconclusive": sum(result.inconclusive for result in results),
        "constant": max((round(r.tightness, 6) for r in results if r.tightness is not None), default=None),
    }


def seeds(claim: Any, count: int) -> dict[str, Any]:
    """What ``lpmdp verify`` finds on the first seeds."""
    return summary([lpmdp.verify_claim(claim, seed=seed) for seed in range(count)])


def search(claim: Any, trials: int) -> dict[str, Any]:
    """What ``lpmdp falsify`` finds in so many trials, or in a minute where they are slow."""
    return summary([lpmdp.falsify(claim, trials=trials, seconds=60, jobs=1)])


def sharpen(claim: Any, trials: int) -> dict[str, Any]:
    """The largest left ÷ right that ``lpmdp sharpen`` finds, for a true claim that is a bound."""
    if claim.expected != "held" or lpmdp.verify_claim(claim, instances=10).tightness is None:
        return {}
    try:
        return {"constant": round(lpmdp.sharpen(claim, trials=trials, seconds=60).constant, 6)}
    except lpmdp.NotConverged:  # no left side was positive, so there is no ratio
        return {}


def prove(claim: Any, seconds: int) -> dict[str, Any]:
    """The most states for which ``lpmdp prove`` covers every model with two actions."""
    proved = {}
    for states in SIZES if claim.expected == "held" else ():
        if lpmdp.prove(claim, states=states, actions=2, seconds=seconds).verdict != "proved":
            break
        proved = {"states": states}
    return proved


def drop(claim: Any, trials: int) -> dict[str, Any]:
    """Whether a search refutes the claim without each of its assumptions."""
    names = claim.assumption_names if claim.expected == "held" else []
    searches = {name: lpmdp.falsify(claim.without(name), trials=trials, seconds=60, jobs=1) for name in names}
    return {"needed": {name: result.verdict == "refuted" for name, result in searches.items()}}


# Each with its full budget: a number of seeds, of trials, or for a proof of seconds.
MEASUREMENTS = {
    "seeds": (seeds, 20),
    "search": (search, 20_000),
    "sharpen": (sharpen, 20_000),
    "prove": (prove, 60),
    "drop": (drop, 5_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="+", choices=MEASUREMENTS)
    parser.add_argument("--claim", nargs="+", default=["*"], help="ids, or globs of ids")
    parser.add_argument("--budget", type=int, help="seeds, trials, or the seconds for each proof")
    options = parser.parse_args()
    claims = {name: record_of(claim) for name, claim in lpmdp.catalogue().items()}
    for kind in options.kinds:
        measure, usual = MEASUREMENTS[kind]
        budget = options.budget or usual
        for claim in (claim for pattern in options.claim for claim in select(pattern)):
            if claims[claim.id].get(kind, {}).get("budget", 0) < budget:
                claims[claim.id][kind] = {"budget": budget, **measure(claim, budget)}
                print(claim.id, kind, claims[claim.id][kind], flush=True)
                lines = ",\n".join(
                    f"{json.dumps(name)}: {json.dumps(found)}" for name, found in claims.items()
                )
                draft = STORE.with_suffix(".partial")
                draft.write_text(f'{{"format": {FORMAT}, "claims": {{\n{lines}\n}}}}\n', encoding="utf-8")
                draft.replace(STORE)


if __name__ == "__main__":
    main()
