"""Exercises that check themselves."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Feedback:
    correct: bool | None  # None until there is an answer
    text: str

    def _repr_html_(self) -> str:
        colour = {True: "#009E73", False: "#D55E00", None: "#888"}[self.correct]
        return f'<p style="border-left: 4px solid {colour}; padding: .3em .8em">{html.escape(self.text)}</p>'


def check(answer: Any, expected: Any, hint: str) -> Feedback:
    """``expected`` is a number or an array, to be met to about three digits, or a test of the answer."""
    if answer is None:
        return Feedback(None, "Replace None with your answer, and run the cell.")
    try:
        if callable(expected):
            correct = bool(expected(answer))
        else:
            given = np.asarray(answer, float)
            correct = given.shape == np.shape(expected) and np.allclose(given, expected, rtol=2e-3)
    except (TypeError, ValueError) as error:
        return Feedback(False, f"That answer cannot be used here: {error}")
    return Feedback(correct, "✓ Correct." if correct else f"✗ Not yet. {hint}")
