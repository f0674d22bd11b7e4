"""What the studies share: the command line, a plain style, Markdown tables, and where the output goes."""

import argparse
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import lpmdp

HERE = Path(__file__).parent
# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, GREY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#555555"


def two_state() -> lpmdp.MDP:
    """The Q-REPS authors' stochastic two-state model, with rewards scaled to [0, 1] and γ = 0.9."""
    mdp = lpmdp.models.two_state_stochastic(discount=0.9)
    return mdp.replace(rewards=(mdp.to_arrays()[1] + 3) / 9)


def panels(rows: int, columns: int) -> tuple[Figure, Any]:
    figure = Figure((4.2 * columns, 3.5 * rows), layout="constrained")
    axes = np.ravel(figure.subplots(rows, columns))
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
        one.grid(alpha=0.25)
    return figure, axes


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 3) -> str:
    def line(cells: Sequence[Any]) -> str:
        return "| " + " | ".join(f"{c:.{digits}g}" if isinstance(c, float) else str(c) for c in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def run(script: str, about: str | None, study: Callable[[bool], tuple[Figure, str]]) -> None:
    """Run ``study(quick)``, and write its figure and its page under the script's name."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--quick", action="store_true", help="run a tiny version and write nothing")
    quick, name = parser.parse_args().quick, Path(script).stem
    figure, text = study(quick)
    figure.savefig(io.BytesIO() if quick else HERE / "figures" / f"{name}.png", dpi=120)
    print(text)
    if not quick:
        footer = f"![](../figures/{name}.png)\n\nWritten by `python verification/{name}.py`.\n"
        (HERE / "results" / f"{name}.md").write_text(f"{text}\n\n{footer}", encoding="utf-8")
