"""What long runs of verify, falsify, sharpen and prove have found about each claim of the catalogue.

verification/measure_claims.py makes the measurements. Each lapses when the code of its claim changes.
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from lpmdp.claims.statements.claim import Claim
from lpmdp.theorems import catalogue
from lpmdp.theorems.source import script

STORE = Path(__file__).with_suffix(".json")
FORMAT = 1
Record = dict[str, Any]


def record_of(claim: Claim) -> Record:
    """The measurements of a catalogue claim by kind, and under "code" the digest of what was measured."""
    code = hashlib.sha256("".join(script(claim).split()).encode()).hexdigest()[:12]
    record = _stored().get(claim.id, {})
    return record if record.get("code") == code else {"code": code}


@cache
def _stored() -> dict[str, Record]:
    return json.loads(STORE.read_text(encoding="utf-8"))["claims"]


def measured(claim: Claim) -> dict[str, str]:
    """What is known of a claim, in words. It is empty for a user's claim, and for an altered one."""
    original = catalogue().get(claim.id)
    if original is None or claim.function is not original.function or claim.dropped:
        return {}
    record = record_of(claim)
    states = record.get("prove", {}).get("states")
    needed = [name for name, refuted in record.get("drop", {}).get("needed", {}).items() if refuted]
    facts = {
        "Long runs": _verdict(record),
        "Best constant": _constant(claim, record),
        "Proved": f"every model of up to {states} states and 2 actions" if states else "",
        "Fails without": "; ".join(needed),
    }
    return {name: text for name, text in facts.items() if text}


def _verdict(record: Record) -> str:
    runs = [record[kind] for kind in ("seeds", "search") if kind in record]
    verdicts = sorted({verdict for run in runs for verdict in run["verdicts"]})
    if not runs or verdicts == ["refuted"]:
        return "".join(verdicts) + ", certified" * any(run.get("certified", False) for run in runs)
    trials, inconclusive = (sum(run[count] for run in runs) for count in ("trials", "inconclusive"))
    text = f"{' or '.join(verdicts)}, {trials:,} trials"
    return f"{text} ({inconclusive:,} inconclusive)" if inconclusive else text


def _constant(claim: Claim, record: Record) -> str:
    """The largest left ÷ right of a bound."""
    found = [record[kind].get("constant") for kind in ("seeds", "search", "sharpen") if kind in record]
    ratios = [ratio for ratio in found if ratio is not None]
    return f"{max(ratios):.3f}" + ", tight" * claim.tight if ratios and claim.expected == "held" else ""
