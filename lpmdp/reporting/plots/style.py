"""What the plots share."""

from matplotlib.axes import Axes

from lpmdp.errors import InvalidProblem
from lpmdp.model.checks import printable
from lpmdp.model.mdp import MDP
from lpmdp.reporting.text import action_names, state_names

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = BLUE, ORANGE, GREEN, *_ = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
PALE = "#DCEBF5"
_LONGEST = 20


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(6.4, 4.4), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(text: str) -> str:
    """A user's text, shortened, in which matplotlib reads no formula."""
    text = printable(text)
    return (text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…").replace("$", r"\$")


def pair_label(mdp: MDP, pair: int) -> str:
    state, action = state_names(mdp)[mdp.pair_state[pair]], action_names(mdp)[mdp.pair_action[pair]]
    return f"({label(state)}, {label(action)})"


def check_model(mdp: MDP) -> None:
    if not isinstance(mdp, MDP):
        raise InvalidProblem(f"This plot takes an lpmdp.MDP first, not a {type(mdp).__name__}.")
