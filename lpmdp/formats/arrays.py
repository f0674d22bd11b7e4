"""A plain .npz archive of transitions P and rewards R, whose order of axes is worked out or asked for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import numbers
from lpmdp.formats.listing import Listing, some
from lpmdp.model import checks
from lpmdp.model.entries import Entries
from lpmdp.model.tables import without_negative_rounding
from lpmdp.numerics.arrays import Floats

_NAMES = {
    "P": ("p", "t", "transitions", "transition", "transition_matrix", "transition_probabilities"),
    "R": ("r", "rewards", "reward", "reward_matrix"),
    "C": ("c", "costs", "cost"),
    "discount": ("discount", "gamma"),
    "initial": ("initial", "start", "initial_distribution"),
}
# The axes are s for the state, a for the action and n for the next state.
_USUAL = {"san": ("sa",), "asn": ("sa", "as"), "sna": ("sa", "as")}  # P's axes, and those of a table R


def read(arrays: Mapping[str, Any], layout: str | None = None) -> Listing:
    """``layout`` is the axes of P, as in "asn", and perhaps those of R after a comma, as in "asn,sa"."""
    found = _by_role(arrays)
    if "P" not in found or len(found.keys() & {"R", "C"}) != 1:
        raise InvalidModel(
            f"The archive holds {some([checks.quoted(name) for name in arrays]) or 'nothing'}. Name the "
            "transitions P, and the rewards R (or the costs C)."
        )
    tolerance, costs = checks.sum_tolerance(arrays[found["P"]]), "C" in found
    given = {role: checks.as_numbers(arrays[name], role)[0] for role, name in found.items()}
    layout, P, R = _only_reading(given["P"], given["C" if costs else "R"], layout, tolerance)
    offered: Any = np.any(np.not_equal(R, np.inf if costs else -np.inf), axis=2)
    x, a, y = np.nonzero(offered[..., None] & ((P != 0) | ~P.any(axis=2, keepdims=True)))
    p, r = without_negative_rounding(P[x, a, y]), R[x, a, y]

    def place(what: str, i: int) -> str:
        return f'With the layout "{layout}", the {what} of state {x[i]}, action {a[i]}'

    checks.check_finite(r, lambda i: place("reward", i))
    numbers.check_rows(x * P.shape[1] + a, p, np.zeros_like, place, tolerance)
    notes = [f'The arrays have the layout "{layout}": s is the state, a the action and n the next state.']
    if ignored := [checks.quoted(name) for name in arrays if name not in found.values()]:
        notes.append(f"These arrays are not read: {some(ignored)}.")
    defaults = {}
    if "discount" in given:
        defaults["discount"] = checks.as_number(given["discount"].squeeze(), "discount")
    entries, start = Entries(x, a, y, p, r), given.get("initial")
    return Listing(entries, P.shape[:2], initial=start, costs=costs, notes=notes, defaults=defaults)


def _by_role(arrays: Mapping[str, Any]) -> dict[str, str]:
    found: dict[str, str] = {}
    for role, names in _NAMES.items():
        for name in arrays:
            is_horizon = name in ("T", "t") and np.ndim(arrays[name]) == 0
            if name.lower() in names and not is_horizon and found.setdefault(role, name) != name:
                raise InvalidModel(f"The arrays {found[role]} and {name} both give {role}. Keep one.")
    return found


def _only_reading(P: Floats, R: Floats, layout: str | None, tolerance: float) -> tuple[str, Floats, Floats]:
    """The layout, and P and R as [S, A, S]."""
    readings = {}
    for of_P, of_R in _layouts(R.ndim, layout):
        if P.ndim == 3 and R.ndim == len(of_R) and P.shape[of_P.index("s")] == P.shape[of_P.index("n")]:
            moves = np.einsum(f"{of_P}->san", P)
            sizes = dict(zip("san", moves.shape, strict=True))
            if R.shape == tuple(sizes[axis] for axis in of_R):
                paid = np.einsum(f"{of_R}->{''.join(axis for axis in 'san' if axis in of_R)}", R)
                paid = paid.reshape([sizes[axis] if axis in of_R else 1 for axis in "san"])
                readings[f"{of_P},{of_R}"] = moves, np.broadcast_to(paid, moves.shape)
    if not readings:
        raise InvalidModel(
            f"P has shape {P.shape} and R has shape {R.shape}, which fit "
            f"{'not this' if layout else 'no usual'} layout. P is [S, A, S], [A, S, S] or [S, S, A], and R "
            "is [S], [S, A] or shaped like P."
        )
    # Where no reading has distributions for its rows, the first shows what is wrong.
    sound = [name for name, (moves, _) in readings.items() if _are_distributions(moves, tolerance)]
    first, *others = sound or list(readings)[:1]
    if not all(all(map(np.array_equal, readings[first], readings[name])) for name in others):
        raise InvalidModel(
            "The order of the axes is ambiguous, and each reading is a different model. With s for the "
            "state, a for the action and n for the next state, which is it: "
            f"{' or '.join(map(checks.quoted, sound))}? Say so with --layout, or layout= in Python. The axes "
            "of P come before the comma, and R's after it."
        )
    return first, *readings[first]


def _layouts(reward_axes: int, layout: str | None) -> list[tuple[str, str]]:
    of_P, _, of_R = (layout or "").lower().replace(" ", "").partition(",")
    if layout is not None and (
        sorted(of_P) != sorted("san") or sorted(of_R) not in map(sorted, ("", "s", "sa", "san"))
    ):
        raise InvalidModel(
            f"The layout is {layout!r}. Order the letters s (state), a (action) and n (next state) as P's "
            'axes are, and R\'s after a comma, as in "asn,sa".'
        )
    return [
        (axes, paid)
        for axes in ([of_P] if of_P else _USUAL)
        for paid in ([of_R] if of_R else _USUAL.get(axes, ("sa", "as")) if reward_axes == 2 else ["s", axes])
    ]


def _are_distributions(P: Floats, tolerance: float) -> bool:
    """Empty rows pass here, since they may belong to unavailable actions."""
    sums = P.sum(axis=2)
    return bool(((np.abs(sums - 1) <= tolerance) | (sums == 0)).all())
