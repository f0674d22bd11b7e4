"""Visits every branch of a computation, by running it again for each."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from lpmdp.arithmetic.obstacles import NotRunnable, stop

T = TypeVar("T")
Choices = list[tuple[str, Any]]  # each question that was asked, with its answer


class Branch:
    """One run. It repeats an earlier one's answers up to a point, and notes the turnings that it skips."""

    def __init__(self, choices: Choices, waiting: list[Choices]) -> None:
        self._choices, self._waiting, self._position = choices, waiting, 0

    def choose(self, question: str, options: Callable[[], Sequence[T]]) -> T:
        if self._position == len(self._choices):
            first, *others = options()
            self._waiting += [[*self._choices, (question, other)] for other in reversed(others)]
            self._choices.append((question, first))
        asked, answer = self._choices[self._position]
        if asked != question:
            stop(NotRunnable("the claim does not do the same each time it is run"))
        self._position += 1
        return answer


def branches() -> Iterator[Branch]:
    """Each must be run to its end before the next is asked for."""
    waiting: list[Choices] = [[]]
    while waiting:
        yield Branch(waiting.pop(), waiting)
