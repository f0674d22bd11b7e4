"""Runs tasks here, on this machine's cores, or on a Dask cluster, all through joblib."""

import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from typing import Any, Self

from lpmdp.claims.statements.claim import Claim
from lpmdp.errors import InvalidProblem, LpmdpError, require
from lpmdp.model.checks import checked_count

# Ctrl-C reaches every process. Workers leave it to this one, which saves the work and then ends them.
_LOCAL: dict[str, Any] = {
    "backend": "loky",
    "inner_max_num_threads": 1,
    "initializer": signal.signal,
    "initargs": (signal.SIGINT, signal.SIG_IGN),
}


class Workers(ExitStack):
    """``count`` workers, each with one BLAS thread, so that no result depends on where it was computed."""

    def __init__(self, jobs: int | None, scheduler: str | None = None) -> None:
        super().__init__()
        self._chosen, self._scheduler = jobs is not None or scheduler is not None, scheduler
        self.count = 0 if jobs in (None, -1) else checked_count(jobs, "jobs")
        self._packed: dict[Claim, bytes] = {}

    def __enter__(self) -> Self:
        from threadpoolctl import threadpool_limits

        if self._scheduler is not None:
            distributed = require("distributed", "cluster")
            try:
                client = self.enter_context(distributed.Client(self._scheduler, timeout=10))
                client.wait_for_workers(1, timeout=60)
            except (OSError, ValueError) as error:
                self.close()
                raise LpmdpError(f"No Dask cluster answers at {self._scheduler!r}: {error}") from None
            self.count = self.count or sum(client.nthreads().values())
        elif not self.count:
            import joblib

            self.count = joblib.cpu_count()
        self.enter_context(threadpool_limits(1))
        return self

    def can_send(self, claims: Iterable[Claim]) -> bool:
        """Whether work goes elsewhere. By default, a claim that cannot be sent is run here."""
        if self.count == 1 and self._scheduler is None:
            return False
        for claim in claims:
            try:
                self._packed[claim] = self._packed.get(claim) or _pack(claim)
            except (pickle.PickleError, TypeError, ValueError, RuntimeError) as error:
                if self._chosen:
                    raise InvalidProblem(
                        f"{claim.id} cannot be sent to workers ({error}). Use one job."
                    ) from None
                self.count = 1
                return False
        return True

    def run(
        self, function: Callable[..., Any], tasks: list[tuple[Any, ...]], here: bool = False
    ) -> Iterator[Any]:
        """``function(claim, ...)`` for each task, in the order in which they finish."""
        if here or not self.can_send(task[0] for task in tasks):
            yield from (function(*task) for task in tasks)
            return
        import joblib

        with joblib.parallel_config(**_LOCAL if self._scheduler is None else {"backend": "dask"}):
            jobs = self.count if self._scheduler is None else -1
            parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
            call, paths = joblib.delayed(_call), tuple(sys.path)
            yield from parallel(call(function, self._packed[claim], paths, *rest) for claim, *rest in tasks)


def _pack(claim: Claim) -> bytes:
    """A user's module goes by value: a worker may be unable to import it, or may hold an older copy."""
    import cloudpickle

    module = None if claim.module.startswith("lpmdp.") else sys.modules.get(claim.module)
    with ExitStack() as stack:
        if module is not None:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(claim)


@lru_cache(maxsize=2)
def _unpack(packed: bytes, paths: tuple[str, ...]) -> Claim:
    from threadpoolctl import threadpool_limits

    sys.path += [path for path in paths if path not in sys.path]  # for what the user's module imports
    claim = pickle.loads(packed)
    threadpool_limits(1)
    return claim


def _call(function: Callable[..., Any], packed: bytes, paths: tuple[str, ...], *arguments: Any) -> Any:
    return function(_unpack(packed, paths), *arguments)
