"""Ten true duals, each of which should hold, and a wrong twin of each, which should be refuted."""

import argparse
import time
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from study import HERE, table

import lpmdp
from lpmdp.quantities import backup

ETA, ALPHA = 2.0, 3.0


class Pair(NamedTuple):
    primal: Any
    dual: Any
    mistake: str
    twin: Any
    family: dict[str, Any] = {}  # noqa: RUF012


def paid(mdp, mu):
    return cp.sum(cp.multiply(mdp.to_table(mdp.rewards), mu))


def start(mdp, V):
    return (1 - mdp.discount) * mdp.initial @ V


def errors(mdp, V):
    return backup(mdp, V) - V[:, None]


def reference(mdp):
    """The uniform policy's occupancy from a uniform start, which is positive everywhere."""
    started = mdp.replace(initial=np.full(mdp.n_states, 1 / mdp.n_states))
    return lpmdp.occupancy(started, mdp.available / mdp.n_actions)


def f_divergence(primal_form):
    return lambda mdp, mu: paid(mdp, mu) - cp.sum(primal_form(mu, reference(mdp))) / ETA


def conjugate(f_star, first=start):
    return lambda mdp, V: (
        first(mdp, V) + cp.sum(cp.multiply(reference(mdp), f_star(ETA * errors(mdp, V)))) / ETA
    )


def entropy_primal(mdp, mu):
    uniform = cp.sum(mu, axis=1, keepdims=True) @ np.full((1, mdp.n_actions), 1 / mdp.n_actions)
    return paid(mdp, mu) - cp.sum(cp.rel_entr(mu, uniform)) / ALPHA


def entropy_dual(mdp, V, log_reference=True):
    scores = ALPHA * backup(mdp, V) - np.log(mdp.n_actions) * log_reference
    return start(mdp, V), [cp.log_sum_exp(scores, axis=1) / ALPHA <= V]


def imitation_dual(mdp, V, sign=1):
    w = cp.Variable((mdp.n_states, mdp.n_actions))
    return start(mdp, V) + sign * cp.sum(cp.multiply(w, reference(mdp))), [
        errors(mdp, V) <= w,
        cp.abs(w) <= 1,
    ]


def gain_dual(mdp, V):
    gain = cp.Variable()
    return gain + cp.sum_squares(cp.pos(errors(mdp, V) - gain)) / 2


def ridge_primal(mdp, mu):
    return paid(mdp, mu) - cp.sum_squares(mu) / 2


PAIRS = {
    "linear program": Pair(
        paid,
        lambda mdp, V: (start(mdp, V), [errors(mdp, V) <= 0]),
        "no factor 1−γ",
        lambda mdp, V: (mdp.initial @ V, [errors(mdp, V) <= 0]),
    ),
    "largest Bellman error": Pair(
        paid,
        lambda mdp, V: start(mdp, V) + cp.max(errors(mdp, V)),
        "the sign of the first term",
        lambda mdp, V: -start(mdp, V) + cp.max(errors(mdp, V)),
    ),
    "REPS": Pair(
        f_divergence(cp.rel_entr),
        lambda mdp, V: start(mdp, V) + cp.log_sum_exp(np.log(reference(mdp)) + ETA * errors(mdp, V)) / ETA,
        "no factor 1/η",
        lambda mdp, V: ETA * start(mdp, V) + cp.log_sum_exp(np.log(reference(mdp)) + ETA * errors(mdp, V)),
    ),
    "unnormalised KL": Pair(
        f_divergence(cp.kl_div), conjugate(lambda y: cp.exp(y) - 1), "no constant −1", conjugate(cp.exp)
    ),
    "χ²": Pair(
        f_divergence(lambda mu, ref: cp.square((mu - ref) / np.sqrt(ref)) / 2),
        conjugate(lambda y: (cp.square(cp.pos(1 + y)) - 1) / 2),
        "no positive part",
        conjugate(lambda y: (cp.square(1 + y) - 1) / 2),
    ),
    "reverse KL": Pair(
        f_divergence(lambda mu, ref: cp.kl_div(ref, mu)),
        conjugate(lambda y: -cp.log(1 - y)),
        "the sign of δ",
        conjugate(lambda y: -cp.log(1 + y)),
        {"reachable": True},  # otherwise both sides are infinite
    ),
    "Hellinger": Pair(
        f_divergence(lambda mu, ref: mu - 2 * cp.multiply(np.sqrt(ref), cp.sqrt(mu)) + ref),
        conjugate(lambda y: cp.inv_pos(1 - y) - 1),
        "no factor 1−γ",
        conjugate(lambda y: cp.inv_pos(1 - y) - 1, lambda mdp, V: mdp.initial @ V),
    ),
    "soft Bellman equation": Pair(
        entropy_primal, entropy_dual, "no reference policy", lambda mdp, V: entropy_dual(mdp, V, False)
    ),
    "imitation in ℓ₁": Pair(
        lambda mdp, mu: paid(mdp, mu) - cp.sum(cp.abs(mu - reference(mdp))),
        imitation_dual,
        "the sign of the target",
        lambda mdp, V: imitation_dual(mdp, V, -1),
    ),
    "average reward with ℓ₂": Pair(
        ridge_primal,
        gain_dual,
        "no multiplier of Σμ = 1",
        lambda mdp, V: cp.sum_squares(cp.pos(errors(mdp, V))) / 2,
        {"criterion": "average"},
    ),
}


def claims(name: str) -> tuple:
    """The true claim and its twin."""
    pair = PAIRS[name]
    over = lpmdp.families.mdps(**pair.family)
    return tuple(
        lpmdp.duality(name, over=over, primal=pair.primal, dual=dual) for dual in (pair.dual, pair.twin)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--instances", type=int, help="for each true dual; only the full run writes its results"
    )
    options, rows = parser.parse_args(), []
    for name, pair in PAIRS.items():
        true, twin = claims(name)
        held, began = lpmdp.verify_claim(true, instances=options.instances or 300), time.process_time()
        found = lpmdp.falsify(twin, trials=200, jobs=1)
        rows.append([name, held.verdict, held.instances, held.inconclusive, pair.mistake, found.verdict])
        rows[-1].append(time.process_time() - began)
    header = ["dual", "verdict", "trials", "inconclusive", "its twin's mistake", "verdict", "CPU seconds"]
    page = f"# Ten duals and their wrong twins\n\n{table(header, rows, 2)}\n\n"
    page += "Written by `python verification/duals.py`.\n"
    print(page)
    if not options.instances:
        (HERE / "results" / "duals.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
