"""A model as a graph, and a gridworld as a map."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem, TooLarge
from lpmdp.model import checks, policies
from lpmdp.model.mdp import MDP
from lpmdp.reporting.plots.style import COLOURS, PALE, axes, check_model, label
from lpmdp.reporting.text import action_names, state_names

MAX_STATES, MAX_ARROWS = 64, 1_000
_MAX_LABELLED = 16  # arrows
_FITS = 4  # characters of a name that fit inside its state
_RADIUS = 0.19  # of a state, where neighbours are 1 apart
_STEPS = {"up": (0, -1), "right": (1, 0), "down": (0, 1), "left": (-1, 0)}


def graph(
    mdp: MDP,
    occupancy: ArrayLike | None = None,
    *,
    positions: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """An arrow for each transition, coloured by its action.

    With an ``occupancy`` [S, A], an arrow's width is its flow μ(x, a) P(x'|x, a), and each state shows its
    mass. Without one, the width is the probability. ``positions`` [S, 2] replaces the circle.
    """
    check_model(mdp)
    state, action, target, chance, reward = mdp.entries[:5]
    if occupancy is not None and np.ndim(occupancy) > 2:
        raise InvalidProblem("A graph shows one occupancy. Sum it over the steps, or pass one of them.")
    if mdp.n_states > MAX_STATES or len(state) > MAX_ARROWS:
        raise TooLarge(
            f"The model has {mdp.n_states:,} states and {len(state):,} transitions, and a graph stops at "
            f"{MAX_STATES} and {MAX_ARROWS:,}."
        )
    mu = None if occupancy is None else policies.pair_masses(mdp, occupancy, "occupancy")[: mdp.n_pairs]
    flows = chance if mu is None else mu[mdp.entry_pair] * chance
    widths = 0.6 + (1.6 if mu is None else 6) * flows / (flows.max() or 1)
    (places, outwards), ax = _layout(mdp, positions), axes(ax)
    size, drawn = min(9.0, 22 / math.sqrt(np.ptp(places.real) + 2)), Counter[tuple[int, int]]()
    loops = np.bincount(state[state == target], minlength=mdp.n_states)
    for i, (x, y) in enumerate(zip(state, target, strict=True)):
        rank, (colour, dashes) = drawn[x, y], _style(action[i])
        drawn[x, y] += 1
        points = _arc(places[x], places[y], rank) if x != y else _loop(places[x], outwards[x], rank, loops[x])
        middle = _arrow(ax, points, colour, dashes, widths[i], faint=flows[i] == 0)
        if mu is None and has_numbers(mdp):
            paid = f"\n{'c' if mdp.costs else 'r'} = {-reward[i] if mdp.costs else reward[i]:.3g}"
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            text = f"{chance[i]:.3g}" + paid * bool(reward[i])
            ax.text(*middle, text, size=size - 1, color=colour, ha="center", va="center", bbox=box)
    names = state_names(mdp)
    fit, crowded = max(map(len, names)) <= _FITS, positions is None and mdp.n_states > 8
    for x, (place, name) in enumerate(zip(places, names, strict=True)):
        border = 1.8 if mdp.initial[x] else 0.5
        ax.add_patch(Circle((place.real, place.imag), _RADIUS, fc=PALE, ec="black", lw=border, zorder=2))
        inside = [label(name)] * fit + ([] if mu is None else [f"{mu[mdp.pair_state == x].sum():.2f}"])
        ax.text(place.real, place.imag, "\n".join(inside), size=size, ha="center", va="center")
        if not fit:
            side = outwards[x] if crowded else 1j if outwards[x].imag > 0.1 else -1j
            beyond = _RADIUS + 0.06 + 0.45 * bool(loops[x] and (side / outwards[x]).real > 0.5)
            _name_beside(ax, name, place + beyond * side, side, size, crowded)
    actions = [f"action {label(name)}" for name in action_names(mdp)]
    keys = [Line2D([], [], color=colour, ls=dashes) for colour, dashes in map(_style, range(len(actions)))]
    ax.legend(
        keys,
        actions,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.2 * (crowded and not fit)),
        ncols=3,
        frameon=False,
        fontsize=9,
    )
    ax.update_datalim([(z.real, z.imag) for z in places.mean() + np.array([-1, 1]) * (1.3 + 0.6j)])
    ax.set_aspect("equal")
    ax.autoscale_view()
    ax.set_axis_off()
    return ax


def has_numbers(mdp: MDP) -> bool:
    """Whether a graph has room to write each arrow's probability and reward."""
    return len(mdp.successors.states) <= _MAX_LABELLED


def _style(action: int) -> tuple[str, Any]:
    """A colour and a pattern of dashes. When the colours run out, they come round again with more dots."""
    round_, colour = divmod(int(action), len(COLOURS))
    return COLOURS[colour], (0, (3, 1.2, *[0.8, 1.2] * (round_ - 1))) if round_ else "solid"


def _name_beside(ax: Axes, name: str, place: complex, side: complex, size: float, crowded: bool) -> None:
    """Write a name that does not fit inside its state next to it. In a crowd it points outwards."""
    degrees, flipped = np.angle(side, deg=True), side.real < 0
    style: dict[str, Any]
    if crowded:
        style = {"rotation": degrees + 180 * flipped, "rotation_mode": "anchor", "va": "center"}
        style["ha"] = "right" if flipped else "left"
    else:
        style = {"ha": "center", "va": "top" if side.imag < 0 else "bottom"}
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8}
    ax.text(place.real, place.imag, label(name), size=size, bbox=box, **style)
    ax.update_datalim([((place + 0.25 * side).real, (place + 0.25 * side).imag)])


def _layout(mdp: MDP, positions: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """Each state's place and the direction of its loops, as complex numbers."""
    S = mdp.n_states
    if positions is not None:
        given = checks.as_numbers(positions, "positions", InvalidProblem)[0]
        if given.shape != (S, 2) or not np.isfinite(given).all() or len(np.unique(given, axis=0)) < S:
            raise InvalidProblem(f"positions must be [S, 2] = {(S, 2)}, with a different place in each row.")
        places = given @ [1, 1j]
        places /= min(np.abs(places - places[:, None])[np.triu_indices(S, 1)], default=1)
    else:
        places = -np.exp(-2j * np.pi * np.arange(S) / S) * max(0.8 if S < 3 else 1.0, S / 10)
    return places, np.exp(1j * np.angle(places - places.mean()))


def _arc(start: complex, end: complex, rank: int) -> list[complex]:
    """A cubic curve's four points. It bends to its left, so arrows in opposite directions stay apart."""
    along = end - start
    bend = 1j * along / abs(along) * (0.17 + 0.3 * rank)
    first, second = along / 4 + bend, -along / 4 + bend
    return [
        start + _RADIUS * first / abs(first),
        start + first,
        end + second,
        end + _RADIUS * second / abs(second),
    ]


def _loop(place: complex, outwards: complex, rank: int, count: int) -> list[complex]:
    turn = min(1.3, 2 * np.pi / count) * (rank - (count - 1) / 2)
    left, right = outwards * np.exp(1j * (turn + np.array([0.45, -0.45])))
    return [place + _RADIUS * left, place + 0.8 * left, place + 0.8 * right, place + _RADIUS * right]


def _arrow(
    ax: Axes, points: list[complex], colour: str, dashes: Any, width: float, faint: bool
) -> tuple[float, float]:
    """Draws the curve, and returns its middle."""
    path = Path([(z.real, z.imag) for z in points], [Path.MOVETO, *[Path.CURVE4] * 3])
    arrow = FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=8 + width, color=colour, lw=width)
    arrow.set(linestyle=dashes, alpha=0.25 if faint else 1, joinstyle="miter", capstyle="butt", clip_on=False)
    ax.add_artist(arrow)
    middle = np.dot(points, [1, 3, 3, 1]) / 8
    ax.update_datalim([(middle.real + gap, middle.imag + gap) for gap in (-0.12, 0.12)])
    return middle.real, middle.imag


def gridworld(
    values: ArrayLike,
    policy: ArrayLike | None = None,
    *,
    shape: tuple[int, int] | None = None,
    actions: Sequence[str] = ("up", "right", "down", "left"),
    ax: Axes | None = None,
) -> Axes:
    """``values`` as colours, and a ``policy``, [S] or [S, A], as arrows whose lengths are probabilities.

    The values are [rows, columns], or [S] row by row over ``shape``, which is a square by default. One state
    more, such as a Gymnasium model's sink, is left out. ``actions`` gives each action's direction, and other
    names get no arrow.
    """
    table = checks.as_numbers(values, "values", InvalidProblem)[0]
    if table.ndim > 2 or (table.ndim == 2 and shape is not None and tuple(shape) != table.shape):
        raise InvalidProblem(
            f"values has shape {table.shape}. It must be [S], or [rows, columns] of the grid."
        )
    heights = table.ravel()
    rows, columns = table.shape if table.ndim == 2 else shape or (math.isqrt(len(heights)),) * 2
    cells = rows * columns
    if min(rows, columns) < 1 or len(heights) - cells not in (0, 1):
        raise InvalidProblem(f"{len(heights)} values do not fill a {rows}×{columns} grid. Give its shape=.")
    chances = np.zeros((len(heights), len(actions)))
    if policy is not None:
        chances = checks.as_numbers(policy, "policy", InvalidProblem)[0]
        chances = chances[:, None] == np.arange(len(actions)) if chances.ndim == 1 else chances
        if chances.shape != (len(heights), len(actions)) or not chances.any(axis=1).all():
            raise InvalidProblem(f"policy must cover {len(heights)} states and the {len(actions)} actions=.")
    ax = axes(ax)
    image = ax.imshow(heights[:cells].reshape(rows, columns), cmap="summer")
    ax.figure.colorbar(image, ax=ax, label="value")
    x, a = np.nonzero(chances[:cells] > 0.05)
    moves = 0.42 * chances[x, a, None] * np.array([_STEPS.get(name, (0, 0)) for name in actions])[a]
    if len(x):
        ax.quiver(x % columns, x // columns, *moves.T, angles="xy", units="xy", scale=1, width=0.035)
    ax.set(xticks=[], yticks=[])
    return ax
