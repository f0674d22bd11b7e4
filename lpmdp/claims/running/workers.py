"""Runs tasks on claims in this process, in worker processes, or on a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import ExitStack, suppress
from functools import lru_cache
from typing import Any, NamedTuple, Self

from threadpoolctl import threadpool_limits

from lpmdp.claims.running.supervision import Overdue, claims_own_traceback, supervised
from lpmdp.claims.statements.claim import Claim
from lpmdp.errors import InvalidProblem, LpmdpError, require
from lpmdp.instances.bounds import checked_range
from lpmdp.instances.cases import Case
from lpmdp.model.checks import checked_count

Task = tuple[Any, ...]  # a claim, and the other arguments of the function to call
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
SHORT_TIMEOUT = 20.0  # seconds for one trial of a user's claim on a small, generated instance
LONG_TIMEOUT = 600.0


class Halt(NamedTuple):
    """What a task gives in place of its output if the claim hung or its worker died."""

    reason: str
    case: Case | None = None
    traceback: str = ""


class Workers(ExitStack):
    """``count`` workers, each with one BLAS thread, so that no result depends on where it was computed.

    Args:
        timeout: the seconds allowed for one trial. By default a user's claim gets ``patience``.
        isolate: never run a user's claim in this process, which then survives whatever the claim does.
    """

    def __init__(
        self,
        jobs: int | None,
        scheduler: str | None = None,
        timeout: float | None = None,
        isolate: bool = False,
        patience: float = SHORT_TIMEOUT,
    ) -> None:
        super().__init__()
        self.count = 0 if jobs in (None, -1) else checked_count(jobs, "jobs")
        self._required = self.count > 1 or scheduler is not None
        self._timeout = None if timeout is None else checked_range(timeout, "timeout", 1e-3, float("inf"))[0]
        self._scheduler, self._isolate, self._patience = scheduler, isolate, patience
        self._packed: dict[Claim, bytes | None] = {}
        self._idle: list[futures.Executor] = []  # each takes one task at a time, so a death has one cause
        self._deaths: tuple[type[BaseException], ...] = (futures.BrokenExecutor,)

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            self._connect(self._scheduler)
        elif not self.count:
            import joblib

            self.count = joblib.cpu_count()
        self.enter_context(threadpool_limits(1))
        return self

    def call(self, function: Callable[..., Any], *task: Any) -> Any:
        """The output of one task."""
        return next(self.run(function, [task], alone=True))[1]

    def run(
        self, function: Callable[..., Any], tasks: Iterable[Task], alone: bool = False
    ) -> Iterator[tuple[Task, Any]]:
        """Each task with ``function(*task)`` or a ``Halt``, in the order in which they finish.

        ``alone`` says that the work is too little to start workers for.
        """
        running: dict[futures.Future[Any], tuple[Task, futures.Executor]] = {}
        here = (alone or self.count == 1) and self._scheduler is None
        for task in tasks:
            claim, *rest = task
            limit = self._timeout or (self._patience if claim.by_user else LONG_TIMEOUT)
            packed = None if here and not (self._isolate and claim.by_user) else self._pack(claim)
            if packed is None:
                yield task, _supervise(function, task, limit)
                continue
            worker = self._idle.pop() if self._idle else self._start_process()
            running[worker.submit(_serve, function, packed, tuple(sys.path), limit, *rest)] = task, worker
            if len(running) >= (1 if here else self.count):
                yield self._collect(running)
        while running:
            yield self._collect(running)

    def _collect(self, running: dict[futures.Future[Any], tuple[Task, futures.Executor]]) -> tuple[Task, Any]:
        future = futures.wait(running, return_when=futures.FIRST_COMPLETED).done.pop()
        task, worker = running.pop(future)
        died = isinstance(future.exception(), self._deaths)
        if not died or self._scheduler is not None:
            self._idle.append(worker)
        if died:
            return task, Halt("its process died: it crashed, ran out of memory or could not be stopped")
        return task, future.result()

    def _connect(self, address: str) -> None:
        distributed = require("distributed", "cluster")
        try:
            client = self.enter_context(distributed.Client(address, timeout=10))
            client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            self.close()
            raise LpmdpError(f"No Dask cluster answers at {address!r}: {error}") from None
        self.count = self.count or sum(client.nthreads().values())
        self._idle, self._deaths = [client.get_executor(pure=False)] * self.count, (distributed.KilledWorker,)

    def _start_process(self) -> futures.Executor:
        from joblib.externals import loky

        theirs, _ = map(self.enter_context, multiprocessing.Pipe(duplex=False))
        worker = loky.ProcessPoolExecutor(1, initializer=_follow_parent, initargs=(theirs,), env=_ONE_THREAD)
        self.callback(worker.shutdown, kill_workers=True)
        return worker

    def _pack(self, claim: Claim) -> bytes | None:
        """None for a claim that cannot be pickled, which is run here unless workers were asked for."""
        if claim not in self._packed:
            try:
                self._packed[claim] = _pickled(claim)
            except (pickle.PickleError, TypeError, ValueError, RuntimeError) as error:
                if self._required:
                    raise InvalidProblem(
                        f"{claim.id} cannot be sent to workers ({error}). Use one job."
                    ) from None
                self._packed[claim] = None
        return self._packed[claim]


def _pickled(claim: Claim) -> bytes:
    """A user's module goes by value: a worker may be unable to import it, or may hold an older copy."""
    import cloudpickle

    module = None if claim.module.startswith("lpmdp.") else sys.modules.get(claim.module)
    with ExitStack() as stack:
        if module is not None:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(claim)


def _follow_parent(pipe: Any) -> None:
    """Leave Ctrl-C to the parent, which saves the work. End when the parent does, however it ends."""

    def wait() -> None:
        with suppress(EOFError, OSError):
            pipe.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


@lru_cache(maxsize=2)
def _unpickled(packed: bytes, paths: tuple[str, ...]) -> Claim:
    sys.path += [path for path in paths if path not in sys.path]  # for what the user's module imports
    claim = pickle.loads(packed)
    threadpool_limits(1)
    return claim


def _serve(
    function: Callable[..., Any], packed: bytes, paths: tuple[str, ...], limit: float, *rest: Any
) -> Any:
    try:
        return _supervise(function, (_unpickled(packed, paths), *rest), limit, in_worker=True)
    finally:
        sys.stdout.flush()  # what the claim printed


def _supervise(function: Callable[..., Any], task: Task, limit: float, in_worker: bool = False) -> Any:
    try:
        with supervised(limit, in_worker):
            return function(*task)
    except Overdue as error:
        return Halt(str(error), error.case, claims_own_traceback(error))
