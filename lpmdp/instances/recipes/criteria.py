"""For each criterion, how drawn transitions and rewards become a model with finite optimal values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.instances.bounds import Bounds
from lpmdp.instances.recipes import dynamics
from lpmdp.instances.recipes.dynamics import PAIR, DrawnTables
from lpmdp.instances.record import Draws
from lpmdp.numerics.arrays import Bools, Floats

Completed = tuple[DrawnTables, dict[str, Any]]  # the tables, and the criterion's keywords of ``MDP``


def _discounted(draws: Draws, bounds: Bounds, tables: DrawnTables) -> Completed:
    least, most = bounds.discount or (0, bounds.max_discount)
    return tables, {"discount": draws.number("discount", least, most, "discount")}


def _horizon(draws: Draws, bounds: Bounds, tables: DrawnTables) -> Completed:
    """The discount is 1, unless the family has a range for it."""
    H = draws.size("step", *bounds.horizon)
    keywords = {"horizon": H} | (_discounted(draws, bounds, tables)[1] if bounds.discount else {})
    if bounds.terminal_rewards and draws.option("has terminal rewards", (False, True)):
        keywords["terminal"] = dynamics.rewards(draws, bounds, "terminal rewards", ("state",))
    if bounds.time_varying and tables.factors is None and H > 1 and draws.option("varies", (False, True)):
        later = [
            dynamics.transitions(draws, bounds, tables.available, f"transitions {h}") for h in range(1, H)
        ]
        r = dynamics.rewards(draws, bounds, "rewards by step", ("step", *PAIR))
        P = np.array([tables.P, *later])
        tables = tables._replace(P=P, r=np.broadcast_to(r[..., None], P.shape))
    elif tables.r.shape == (H, H, H):  # which could be read as rewards by step
        tables = tables._replace(r=(tables.P * tables.r).sum(axis=2))
    return tables, keywords


def _total(draws: Draws, bounds: Bounds, tables: DrawnTables) -> Completed:
    """The last state is terminal, and no pair that can be repeated for ever pays more than 0."""
    P, r, available, factors = tables
    S, end = len(P), np.eye(len(P))[-1]
    P, r = P.copy(), r.copy()
    P[-1], r[-1] = end, 0.0

    def leaking(rows: Floats) -> Floats:
        share = 1.0 if bounds.deterministic else draws.option("chance of ending", (1 / 2, 1 / 8, 1 / 64))
        return (1 - share) * rows + share * end

    endless = _repeatable(P, available)
    if factors is not None:  # one change to M, and a feature for the last state, keep the model factored
        Phi, M = factors
        M = leaking(M) if endless.any() else M
        Phi = np.pad(Phi, ((0, 0), (0, 0), (0, 1)))
        Phi[-1] = np.eye(len(M) + 1)[-1]
        factors = Phi, np.vstack([M, end])
        P = Phi @ factors[1]
    elif bounds.proper or (bounds.rewards and bounds.rewards[0] > 0):
        P[endless] = leaking(P[endless])
    else:
        if not bounds.infinite_values:
            stuck = np.flatnonzero(~dynamics.reachability(P, available)[:, -1])
            first = stuck, available[stuck].argmax(axis=1)
            P[first] = leaking(P[first])
            endless = _repeatable(P, available)
        r[endless] = np.minimum(r[endless], 0.0)
    goal = draws.option("goal", (None, None, [S - 1]))
    return DrawnTables(P, r, available, factors), {"goal": goal}


def _repeatable(P: Floats, available: Bools) -> Bools:
    """The pairs of the end components, apart from those of the last state."""
    pairs = available & (np.arange(len(P)) < len(P) - 1)[:, None]
    while True:
        returns = dynamics.reachability(P, pairs).T
        staying = pairs & ~((P > 0) & ~returns[:, None, :]).any(axis=2)
        if (staying == pairs).all():
            return pairs
        pairs = staying


COMPLETIONS: dict[str, Callable[[Draws, Bounds, DrawnTables], Completed]] = {
    "discounted": _discounted,
    "average": lambda draws, bounds, tables: (tables, {}),
    "horizon": _horizon,
    "total": _total,
}
