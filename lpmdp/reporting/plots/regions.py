"""The feasible regions of the primal and the dual."""

import itertools
import math

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import linalg, spatial

from lpmdp.certify.policy import exact_policy
from lpmdp.certify.rational import RationalModel
from lpmdp.errors import InvalidProblem, TooLarge
from lpmdp.model import policies
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QREPS, REPS
from lpmdp.numerics.arrays import Floats, dense
from lpmdp.reporting.plots.style import (
    BLUE,
    COLOURS,
    GREEN,
    ORANGE,
    PALE,
    axes,
    check_model,
    label,
    pair_label,
)
from lpmdp.reporting.text import action_names, state_names
from lpmdp.routes.solve import solve
from lpmdp.solvers.iteration import iterate

MAX_VERTICES = 1_024
_MAX_LABELLED = 6


def polytope(
    mdp: MDP,
    *,
    steps: int = 20,
    eta: float = 1.0,
    alpha: float = 1.0,
    start: ArrayLike | None = None,
    mark: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The occupancies, their deterministic vertices, and the paths of REPS, Q-REPS and policy iteration.

    The axes are the masses of two pairs. With two states and two actions that is the whole polytope, and
    otherwise a projection. The paths leave the policy ``start``, uniform by default; ``steps=0`` draws none.
    ``mark`` is one more occupancy [S, A] to show.
    """
    check_model(mdp)
    if not mdp.flow.is_distribution:
        raise InvalidProblem(f"The polytope is drawn for a discount or average reward, not for {mdp!r}.")
    if np.log2(np.diff(mdp.pair_offsets)).sum() > math.log2(MAX_VERTICES):
        raise TooLarge(f"The model has over {MAX_VERTICES:,} deterministic policies. Draw a smaller one.")
    if mdp.n_pairs < 2:
        raise InvalidProblem("The model has one pair, so its polytope is a point. Give it another action.")
    choices = list(itertools.product(*np.split(mdp.pair_action, mdp.pair_offsets[1:-1])))
    vertices = np.array([_masses(mdp, choice) for choice in choices])
    # Pivoting picks the two masses that tell the vertices apart best.
    shown = np.sort(linalg.qr(vertices - vertices.mean(axis=0), mode="r", pivoting=True)[1][:2])
    paths = _paths(mdp, steps, eta, alpha, start) if steps else {}
    ax, corners = axes(ax), vertices[:, shown]
    outline = (
        corners[spatial.ConvexHull(corners, qhull_options="QJ").vertices] if len(corners) > 3 else corners
    )
    ax.fill(*outline.T, facecolor=PALE, edgecolor="grey")
    ax.plot(*corners.T, "o", color="black", ms=4, label="deterministic policies", zorder=3)
    best = corners[np.argmax(vertices @ mdp.rewards)]
    ax.plot(*best, "*", color="gold", mec="black", ms=16, label="optimum", zorder=4)
    if len(choices) <= _MAX_LABELLED:
        _name_vertices(ax, mdp, corners, choices)
    for (name, path), colour, style in zip(
        paths.items(), (BLUE, ORANGE, GREEN), ("o-", "s-", "^--"), strict=False
    ):
        ax.plot(*path[:, shown].T, style, color=colour, ms=3.5, lw=1.2, label=name, zorder=2.5)
    for before, after in itertools.pairwise(paths["policy iteration"][:, shown] if paths else ()):
        # A jump often runs along an edge, where a line alone would pass for the outline.
        head = {"arrowstyle": "-|>", "color": GREEN, "lw": 0, "mutation_scale": 22}
        ax.annotate("", before + 0.6 * (after - before), before, arrowprops=head)
    if mark is not None:
        ax.plot(*mdp.to_pairs(mark, "mark")[shown], "D", color=ORANGE, mec="black", label="μ", zorder=5)
    ax.set(xlabel="μ" + pair_label(mdp, shown[0]), ylabel="μ" + pair_label(mdp, shown[1]))
    ax.margins(0.13)
    _legend(ax)
    return ax


def _masses(mdp: MDP, policy: ArrayLike) -> Floats:
    return mdp.to_pairs(policies.occupancy(mdp, policy))


def _name_vertices(ax: Axes, mdp: MDP, corners: Floats, choices: list[tuple[int, ...]]) -> None:
    """By the action in each state. Policies that differ only where they never go share a vertex."""
    names: dict[tuple[float, float], list[str]] = {}
    for (x, y), choice in zip(corners.round(6), choices, strict=True):
        names.setdefault((x, y), []).append(", ".join(label(action_names(mdp)[a]) for a in choice))
    for corner, texts in names.items():
        side, edge = (9, "bottom") if corner[1] >= corners[:, 1].mean() else (-9, "top")
        ax.annotate(
            "\n".join(texts), corner, (0, side), textcoords="offset points", size=8, ha="center", va=edge
        )


def _paths(mdp: MDP, steps: int, eta: float, alpha: float, start: ArrayLike | None) -> dict[str, Floats]:
    problems = {"REPS": REPS(mdp, eta, ref_policy=start), "Q-REPS": QREPS(mdp, eta, alpha, ref_policy=start)}
    first = problems["REPS"].ref_policy
    runs = {name: [step.policy for step in iterate(problem, steps)] for name, problem in problems.items()}
    runs["policy iteration"] = _policy_iteration(mdp, first)
    return {name: np.array([_masses(mdp, policy) for policy in (first, *run)]) for name, run in runs.items()}


def _policy_iteration(mdp: MDP, policy: Floats) -> list[np.ndarray]:
    """Howard's policies in turn. Rational arithmetic serves both criteria, and cannot cycle on a tie."""
    model, rows = RationalModel(mdp), exact_policy(mdp, policy)
    visited: list[np.ndarray] = []
    while True:
        ranks = model.ranks(model.evaluate(rows))
        best = [
            max(*row, *pairs, key=ranks.__getitem__) for row, pairs in zip(rows, model.pairs, strict=True)
        ]
        if [list(row) for row in rows] == [[pair] for pair in best]:
            return visited
        visited.append(mdp.pair_action[best])
        rows = exact_policy(mdp, visited[-1])


def dual_region(mdp: MDP, *, ax: Axes | None = None) -> Axes:
    """The V with V ≥ r + γPV, for a discounted model of two states. The tight constraints meet at V*."""
    check_model(mdp)
    if mdp.n_states != 2 or mdp.criterion != "discounted":
        raise InvalidProblem(f"The dual's region is drawn for two states and a discount, not for {mdp!r}.")
    sign, values = -1 if mdp.costs else 1, solve(LP(mdp)).values
    normals = np.eye(2)[mdp.pair_state] - mdp.discount * dense(mdp.transitions)
    slacks = normals @ values - mdp.rewards
    tight = slacks <= 1e-9 * mdp.reward_scale
    reach = 1.5 * max((slacks / np.linalg.norm(normals, axis=1)).max(), mdp.reward_scale / 2)

    # In units of the reach, about V*. Raising both values keeps every constraint, so (1, 1) lies inside.
    box = [[1, 0, -2], [0, 1, -2]]
    halfspaces = np.vstack([np.column_stack([-normals, -slacks / reach]), box])
    corners = spatial.HalfspaceIntersection(halfspaces, np.ones(2)).intersections
    corners = corners[np.argsort(np.arctan2(*(corners - 1).T))]
    ax, optimum = axes(ax), sign * values
    ax.fill(*(optimum + sign * reach * corners).T, color=PALE, label="feasible")
    for pair, normal in enumerate(normals):
        foot = optimum - sign * slacks[pair] * normal / (normal @ normal)
        name = pair_label(mdp, pair) + (", tight" if tight[pair] else "")
        style = "-" if tight[pair] else "--"
        ends = _line(foot, normal, 4 * reach)
        ax.plot(*ends, style, color=COLOURS[pair % len(COLOURS)], lw=1 + tight[pair], label=name)
    ax.plot(
        *_line(optimum, mdp.initial, 4 * reach), ":", color="black", lw=1, label="objective at its optimum"
    )
    ax.plot(*optimum, "*", color="gold", mec="black", ms=16, label="V*")
    (left, right), (bottom, top) = np.sort(optimum[:, None] + sign * reach * np.array([-1, 2]))
    first, second = (f"V({label(name)})" for name in state_names(mdp))
    ax.set(xlim=(left, right), ylim=(bottom, top), xlabel=first, ylabel=second)
    _legend(ax)
    return ax


def _legend(ax: Axes) -> None:
    ax.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _line(point: Floats, normal: Floats, reach: float) -> Floats:
    """The x and y of two points on either side of ``point``."""
    along = np.array([-normal[1], normal[0]]) / np.linalg.norm(normal)
    return point[:, None] + reach * np.outer(along, [-1, 1])
