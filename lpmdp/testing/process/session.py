"""Puts instances to one solver, and turns whatever happens into an answer or a finding."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.instances.cases import PolicyPoint, model_of, with_model
from lpmdp.numerics.arrays import Floats
from lpmdp.testing.answer import OCCASIONAL, Parts, read
from lpmdp.testing.contract import Contract, Instance
from lpmdp.testing.findings import Fault, Finding, Skip
from lpmdp.testing.judges.form import Reading, well_formed
from lpmdp.testing.process.serving import Reply, attempt
from lpmdp.testing.process.worker import Worker
from lpmdp.testing.tolerance import Tolerance, horizon

_FIRST_CALL = 3  # times the timeout, for a solver that sets itself up on first use
_SLOWER = 50  # times its slowest call so far: a slow solver earns a longer limit, up to _LONGEST timeouts
_LONGEST = 6
_ROUTINE_HORIZON = 1000.0
_MODEL_PARTS = ("rewards", "initial", "available", "discount", "transitions", "sparse_transitions")
_OTHER_PARTS = ("features", "costs", "budgets", "ref_policy", "ref_occupancy", "eta", "alpha", "policy")


def _snapshot(instance: Instance, *theta: Floats) -> dict[str, Any]:
    """A copy of the input, to tell afterwards whether the solver changed it."""
    mdp = model_of(instance)
    seen = {f"mdp.{name}": getattr(mdp, name) for name in _MODEL_PARTS}
    if instance is not mdp:
        seen |= {name: getattr(instance, name) for name in _OTHER_PARTS if hasattr(instance, name)}
    seen["theta"] = theta
    return {name: x.toarray() if sparse.issparse(x) else copy.deepcopy(x) for name, x in seen.items()}


def _solve(
    solver: Callable[..., Any],
    provides: frozenset[str],
    keywords: dict[str, int],
    watch: bool,
    *arguments: Any,
) -> tuple[Parts, list[str]]:
    """Runs beside the solver. Returns its answer, and which parts of its input it changed."""
    before = _snapshot(*arguments) if watch else {}
    parts = read(
        solver(*arguments[0] if isinstance(arguments[0], PolicyPoint) else arguments, **keywords), provides
    )
    after = _snapshot(*arguments) if watch else {}
    return parts, [name for name in before if not np.array_equal(before[name], after[name])]


def _takes_seed(solver: Callable[..., Any]) -> bool:
    try:
        return "seed" in inspect.signature(solver).parameters
    except ValueError:  # a compiled function may have no signature
        return False


class Session:
    """With ``timeout=None`` the solver runs in this process, where a debugger can follow it."""

    def __init__(
        self, solver: Callable[..., Any], contract: Contract, timeout: float | None, seed: int
    ) -> None:
        self.solver, self.contract, self.timeout = solver, contract, timeout
        self._seeds = np.random.default_rng(seed) if contract.samples and _takes_seed(solver) else None
        self._hurried = False
        self._function = partial(_solve, solver)
        self._worker: Worker | None = None
        self._warm_up: tuple[Any, ...] | None = None  # the first call that returned
        self._slowest, self._longest_horizon = 0.0, np.inf
        self.seconds = 0.0  # that answers have taken in all

    def ask(self, instance: Instance, *theta: Floats, watch: bool = False) -> Reading:
        mdp = model_of(instance)
        extreme = mdp.flow.is_distribution and horizon(mdp) > 1.5 * _ROUTINE_HORIZON
        if extreme:
            self._require_pace(instance)
        reply = self._timed(watch, instance, *theta)
        if extreme and reply[:2] == ("raised", "NotConverged"):
            raise Skip(f"the solver says that it does not converge at γ = {mdp.discount:g}")
        if reply.event == "raised":
            raise Finding(reply.value, reply.detail, kind=Fault.CRASH, place=reply.place)
        if reply.event == "died":
            message = f"The process ended: {reply.value}.\n{reply.detail}".strip()
            raise Finding(reply.value, message, kind=Fault.NATIVE_CRASH)
        if reply.event == "hung":
            message = f"No answer in {reply.seconds:.3g} s. If the solver is only slow, raise the timeout."
            raise Finding("timeout", f"{message}\n{reply.detail}".strip(), kind=Fault.HANG)
        parts, altered = reply.value
        if altered:
            raise Finding("input", f"The solver changed its input: {', '.join(altered)}.")
        if not self.contract.provides:
            parts = {name: part for name, part in parts.items() if part is not None}
            if not parts.keys() - OCCASIONAL:
                raise Finding("answer", "The answer is empty. Return testing.Answer(values=..., policy=...).")
            self.contract = dataclasses.replace(self.contract, provides=frozenset(parts) - OCCASIONAL)
        return well_formed(instance, parts, Tolerance.of(self.contract, mdp).mass, *theta)

    def _require_pace(self, instance: Instance) -> None:
        """Value iteration slows tenfold with each 9 in γ, and is no hang for that. So add one 9 at a time."""
        mdp, steps = model_of(instance), _ROUTINE_HORIZON
        while 1.5 * steps < horizon(mdp) <= 1.5 * self._longest_horizon:
            if 1 - 1 / steps >= self.contract.accepts.discount[0]:
                easier = mdp.replace(discount=1 - 1 / steps)
                reply = self._timed(False, with_model(instance, easier))
                if 12 * reply.seconds > (self.timeout or 10.0) / 2:
                    self._longest_horizon = steps
            steps *= 10
        if horizon(mdp) > 1.5 * self._longest_horizon:
            raise Skip(f"the solver's time grows too fast to go past γ = {1 - 1 / self._longest_horizon:g}")

    def _timed(self, *arguments: Any) -> Reply:
        keywords = {} if self._seeds is None else {"seed": int(self._seeds.integers(2**31))}
        reply = self._call(self.contract.wanted, keywords, *arguments)
        if reply.event in ("returned", "raised"):
            self.seconds += reply.seconds
        return reply

    def _call(self, *arguments: Any) -> Reply:
        if self.timeout is None:
            return attempt(self._function, *copy.deepcopy(arguments))
        if self._worker is None or not self._worker.alive:
            self._worker = Worker(self._function, self.solver)
            if self._warm_up is not None:
                self._worker.call(*self._warm_up, limit=_FIRST_CALL * self.timeout)
            if not self._worker.alive:  # what worked before does not now
                self._worker, self._warm_up = Worker(self._function, self.solver), None
        if self._warm_up is None:
            reply = self._worker.call(*arguments, limit=_FIRST_CALL * self.timeout)
            self._warm_up = arguments if reply.event == "returned" else None
            return reply
        least = min(1.0, self.timeout) if self._hurried else self.timeout
        limit = max(least, min(_SLOWER * self._slowest, _LONGEST * self.timeout))
        reply = self._worker.call(*arguments, limit=limit)
        self._slowest = max(self._slowest, reply.seconds * (reply.event == "returned"))
        return reply

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Wait less for a hang while shrinking, where each one is paid for again."""
        self._hurried = True
        try:
            yield
        finally:
            self._hurried = False

    @property
    def has_answered(self) -> bool:
        return self._warm_up is not None

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
