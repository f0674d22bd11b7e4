"""How an answer is compared with the right one. No feedback contains the right answer."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpmdp.errors import LpmdpError
from lpmdp.numerics.arrays import Floats

_RIGHT, _CLOSE = 2e-3, 0.05  # relative errors


@dataclass(frozen=True, repr=False)
class Feedback:
    correct: bool | None  # None until there is an answer
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        colour = {True: "#009E73", False: "#D55E00", None: "#888"}[self.correct]
        return f'<p style="border-left: 4px solid {colour}; padding: .3em .8em">{html.escape(self.text)}</p>'


def close(advice: str) -> Feedback:
    return Feedback(False, f"≈ Close. {advice}")


def check(answer: Any, expected: Any, hint: str, shape: tuple[int, ...] | None = None) -> Feedback:
    """Compare an answer with a number or an array, or put it to a test.

    Args:
        expected: a number or an array, which may be given to three digits or rounded to two decimals; or a
            function of the answer, which returns whether it is right, or its own feedback.
        shape: what a test needs. Axes of length 1 in the answer are ignored.
    """
    if answer is None:
        return Feedback(None, "Replace None with your answer, and run the cell.")
    shape = shape if callable(expected) else np.shape(expected)
    try:
        if shape is not None:
            answer = np.asarray(answer, float)
            if answer.squeeze().shape != shape:
                wanted, given = _in_words(shape), _in_words(answer.shape)
                return Feedback(False, f"✗ Wrong shape. The answer is {wanted}, and yours is {given}.")
            answer = answer.squeeze()[()]
        outcome = expected(answer) if callable(expected) else _compare(answer, np.asarray(expected, float))
    except (TypeError, ValueError, ArithmeticError, LpmdpError) as error:
        return Feedback(False, f"✗ That answer cannot be used here: {error}")
    if isinstance(outcome, Feedback):
        return outcome
    return Feedback(True, "✓ Correct.") if outcome else Feedback(False, f"✗ Not yet. {hint}")


def check_function(call: Callable[[], Any], expected: Any, hint: str) -> Feedback:
    """Check what a student's function returns. Whatever it raises becomes feedback."""
    try:
        answer = call()
    except Exception as error:
        return Feedback(False, f"✗ Your function raised {type(error).__name__}: {error}")
    return check(answer, expected, hint)


def _compare(given: Floats, expected: Floats) -> bool | Feedback:
    def within(share: float, decimals: int) -> bool:
        is_rounded = np.isclose(given, given.round(decimals), rtol=0, atol=1e-12) & (given != 0)
        is_rounded &= np.abs(given - expected) <= 0.5 * 10.0**-decimals + 1e-9
        return bool((is_rounded | np.isclose(given, expected, rtol=share, atol=1e-6)).all())

    if within(_RIGHT, 2):
        return True
    return within(_CLOSE, 1) and close("Check the arithmetic, and give at least two decimals.")


def _in_words(shape: tuple[int, ...]) -> str:
    return f"an array of shape {shape}" if shape else "one number"
