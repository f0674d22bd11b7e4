"""Proves a claim size by size, or refutes it."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from lpmdp.arithmetic.obstacles import NotRunnable
from lpmdp.claims.proof import smt
from lpmdp.claims.proof.methods import Portfolio
from lpmdp.claims.proof.obligations import Obligation, obligations
from lpmdp.claims.proof.result import Proof, ProofVerdict, Size, size_in_words
from lpmdp.claims.running.supervision import Overdue, Timed, supervised
from lpmdp.claims.search import shrink
from lpmdp.claims.search.episodes import brief_search
from lpmdp.claims.statements.claim import Claim, checked_claim
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.errors import InvalidProblem, require
from lpmdp.instances.bounds import checked_range
from lpmdp.model.checks import checked_count

SECONDS = 60.0
MAX_SIZE = 20  # states or actions; no proof comes near it
_SEARCH_TRIALS = 3000
_SEARCH_SHARE = 0.15  # of the time that is left
_WITNESS_SECONDS = 2.0
T = TypeVar("T")


class _Refuted(Exception):
    """Its argument is the counterexample."""


class _Stuck(Exception):
    """Its argument is the reason."""


def prove(
    claim: Claim,
    *,
    states: int = 2,
    actions: int = 2,
    seconds: float = SECONDS,
    progress: Callable[[Size], None] | None = None,
) -> Proof:
    """Prove a claim for every model of its family with at most so many states and actions.

    That covers every discount in [0, 1) and every reward that the family's assumptions allow, not only what
    the family draws. The verdict is "proved", "refuted" with a certified counterexample, or "inconclusive".

    Args:
        seconds: the time limit. A call into native code, or numba's first compilation, is not cut short.
        progress: called with each size, as work on it begins.
    """
    bounds = checked_claim(claim).family.bounds
    for name, count, least in (
        ("states", states, bounds.min_states),
        ("actions", actions, bounds.min_actions),
    ):
        if checked_count(count, name, least) > MAX_SIZE:
            raise InvalidProblem(
                f"{name} is {count}, and proofs stop at {MAX_SIZE}. Two or three are realistic."
            )
    limit = checked_range(seconds, "seconds", 1e-3, float("inf"))[0]
    prover = _Prover(claim, states, actions, time.monotonic() + limit)
    require("z3", "prove")
    sizes = itertools.product(range(bounds.min_states, states + 1), range(bounds.min_actions, actions + 1))
    proof = Proof(claim, ProofVerdict.INCONCLUSIVE)
    for size in sorted(sizes, key=lambda size: (size[0] ** 2 * size[1], size)):
        if progress is not None:
            progress(size)
        try:
            queries, can_be_met = prover.at_size(size)
        except _Refuted as error:
            return replace(proof, verdict=ProofVerdict.REFUTED, counterexample=error.args[0])
        except NotRunnable as error:
            return replace(proof, reason=f"out of scope: {error}", in_scope=False)
        except (_Stuck, Overdue) as error:
            reason = "the time ran out" if isinstance(error, Overdue) else error
            return replace(proof, reason=f"at {size_in_words(*size)}, {reason}")
        if can_be_met:
            proof = replace(proof, proved=(*proof.proved, size), queries=(*proof.queries, *queries))
        else:
            proof = replace(proof, vacuous=(*proof.vacuous, size))
    if not proof.proved:
        return replace(proof, reason="its assumptions cannot be met, so a proof would say nothing")
    return replace(proof, verdict=ProofVerdict.PROVED)


class _Prover:
    def __init__(self, claim: Claim, states: int, actions: int, deadline: float) -> None:
        bounds = replace(claim.family.bounds, max_states=states, max_actions=actions)
        self.claim = replace(claim, family=replace(claim.family, bounds=bounds))
        self.deadline, self.portfolio, self.has_searched = deadline, Portfolio(deadline), False

    @property
    def left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise _Stuck("the time ran out")
        return left

    def _in_time(self, steps: Iterator[T]) -> Iterator[T]:
        """The items of an iterator, which is interrupted if it is still at work when the time is up."""
        while True:
            with supervised(self.left), Timed():
                item = next(steps, None)
            if item is None:
                return
            yield item

    def at_size(self, size: Size) -> tuple[list[str], bool]:
        """The queries that prove the claim at one size, and whether some model meets its assumptions."""
        queries: list[str] = []
        premises = []
        for branch in self._in_time(obligations(self.claim, *size)):
            for obligation in branch:
                queries += self._discharge(obligation)
            if branch and not branch[0].fault:
                system = branch[0].system
                premises.append(system.formula(system.conditions).text())
        undecided = False
        for text in premises:
            status = smt.check(text, min(self.left, _WITNESS_SECONDS)).status
            if status == "sat":
                return queries, True
            undecided |= status == "unknown"
        if undecided:
            raise _Stuck("no model was found that meets the assumptions")
        return queries, False

    def _discharge(self, obligation: Obligation) -> tuple[str, ...]:
        for attempt in self._in_time(self.portfolio.rounds(obligation)):
            if attempt.queries:
                return attempt.queries
            if attempt.solution is not None and not obligation.fault:
                family, draws = obligation.symbolic.found(attempt.solution)
                widened = replace(self.claim, family=family)
                with supervised(left := self.left):
                    found = shrink.counterexample_from(widened, draws, left / 2)
                self._report(found)
            self._search()
            if attempt.solution is not None:
                raise _Stuck(
                    obligation.fault or "the solver's counterexample did not survive rounding to floats"
                )
        raise _Stuck("the time ran out")

    def _search(self) -> None:
        """A search in floats finds most counterexamples sooner than the solver does. It is made once."""
        if self.has_searched:
            return
        self.has_searched = True
        with supervised(left := self.left):
            tally, given = brief_search(self.claim, 0, _SEARCH_TRIALS, _SEARCH_SHARE * left)
            if found := tally.counterexample:
                seconds = (self.deadline - time.monotonic()) / 2
                found = shrink.shrink(self.claim, given, found, seconds)
        self._report(found)

    def _report(self, found: Counterexample | None) -> None:
        if found is not None and found.certified:
            raise _Refuted(found)
