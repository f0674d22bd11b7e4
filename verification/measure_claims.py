"""Measures the catalogue for the findings page, and stores the results in results/claims.json.

Each result is saved as soon as it is known, so a run can be interrupted and continued. A measurement is made
again only if the claim's code has changed, or if the budget is larger than the one that it was made with.
"""

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any

import lpmdp
from lpmdp.theorems.lookup import select
from lpmdp.theorems.source import script

STORE = Path(__file__).parent / "results" / "claims.json"
FORMAT = 1
SIZES = (2, 3, 4)  # the numbers of states to prove a claim for, with two actions


def seeds(claim: Any, count: int) -> dict[str, Any]:
    """What ``lpmdp verify`` finds on the first seeds."""
    results = [lpmdp.verify_claim(claim, seed=seed) for seed in range(count)]
    return {
        "verdicts": sorted({str(result.verdict) for result in results}),
        "certified": all(result.certified for result in results),
        "trials": sum(result.instances for result in results),
        "inconclusive": sum(result.inconclusive for result in results),
        "closest": max((r.tightness for r in results if r.tightness is not None), default=None),
        "residual": max((r.residual for r in results if r.residual is not None), default=None),
    }


def search(claim: Any, seconds: int) -> dict[str, Any]:
    """Up to 20,000 trials of ``lpmdp falsify``."""
    result = lpmdp.falsify(claim, trials=20_000, seconds=seconds, jobs=1)
    return {"verdict": str(result.verdict), "trials": result.trials, "inconclusive": result.inconclusive}


def sharpen(claim: Any, seconds: int) -> dict[str, Any]:
    """The largest left ÷ right that ``lpmdp sharpen`` finds, for a claim that is a bound."""
    if claim.expected != "held" or lpmdp.verify_claim(claim, instances=10).tightness is None:
        return {}
    return {"constant": float(lpmdp.sharpen(claim, seconds=seconds, jobs=1).constant)}


def prove(claim: Any, seconds: int) -> dict[str, Any]:
    """The most states for which ``lpmdp prove`` covers every model with two actions."""
    proved = {}
    for states in SIZES if claim.expected == "held" else ():
        if lpmdp.prove(claim, states=states, actions=2, seconds=seconds).verdict != "proved":
            break
        proved = {"states": states}
    return proved


def drop(claim: Any, seconds: int) -> dict[str, Any]:
    """Whether a search refutes the claim without each of its assumptions."""
    names = [*claim.family.bounds.assumptions, *claim.assumes] if claim.expected == "held" else []
    searches = {name: lpmdp.falsify(claim.without(name), seconds=seconds, jobs=1) for name in names}
    return {"needed": {name: result.verdict == "refuted" for name, result in searches.items()}}


MEASUREMENTS = {"seeds": (seeds, 20), "search": (search, 60), "sharpen": (sharpen, 30)}
MEASUREMENTS |= {"prove": (prove, 60), "drop": (drop, 20)}


def stored() -> dict[str, dict[str, Any]]:
    """The measurements of each claim, without those made on an earlier version of its code."""
    claims = json.loads(STORE.read_text(encoding="utf-8"))["claims"] if STORE.exists() else {}
    current = {}
    for name, claim in lpmdp.catalogue().items():
        code = hashlib.sha256("".join(script(claim).split()).encode()).hexdigest()[:12]
        current[name] = claims[name] if claims.get(name, {}).get("code") == code else {"code": code}
    return current


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="+", choices=MEASUREMENTS)
    parser.add_argument("--claim", default="*", help="an id, or a glob of ids")
    parser.add_argument(
        "--budget", type=int, help="the number of seeds, or the seconds for each search or proof"
    )
    options, claims = parser.parse_args(), stored()
    for kind in options.kinds:
        measure, usual = MEASUREMENTS[kind]
        budget = options.budget or usual
        for claim in select(options.claim):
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
