"""Calls a function in another process, so that neither a hang nor a native crash ends the test run."""

import contextlib
import inspect
import io
import marshal
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import CodeType
from typing import IO, Any

import cloudpickle
import psutil

from lpmdp.errors import LpmdpError
from lpmdp.testing.process.serving import INSIDE, Reply, serve

_START = "import sys; sys.path[:] = sys.argv[1:]; from lpmdp.testing.process.serving import serve; serve()"
_PREPARATION = 300.0  # seconds of importing and compiling that a call is not charged for
_BUSIEST = 10  # however busy the processor is, a call ends within this many time limits


class Worker:
    """One process, which serves calls until it dies, hangs or is closed.

    It is a fresh interpreter, because native thread pools deadlock in a fork of a process that has used them.
    Only a function that cannot be pickled gets a fork.
    """

    def __init__(self, function: Callable[..., Any], author: Callable[..., Any]) -> None:
        """``author`` is the user's own function, which ``function`` wraps."""
        if INSIDE in os.environ:
            raise LpmdpError("Importing the solver's module starts a check of its own.")
        try:
            payload = _pickled(function, author)
        except Exception as error:  # pickling runs the user's code, which may raise anything
            reason = repr(error)
        else:
            self._start(None)
            loaded = self._exchange(payload, _PREPARATION)
            if loaded.event == "returned":
                return
            self.close()
            reason = loaded.detail
        if not hasattr(os, "fork"):
            raise LpmdpError(f"The solver cannot be sent to a worker: {reason}. Pass timeout=None.")
        self._start(function)
        self._wait(_PREPARATION)

    def _start(self, inherited: Callable[..., Any] | None) -> None:
        (listen, ask), (hear, tell) = os.pipe(), os.pipe()
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives as long as the process)
        if inherited is None:
            command = [sys.executable, "-c", _START, *map(str, sys.path)]
            popen = subprocess.Popen(command, stdin=listen, stdout=tell, stderr=self._log)
            self._process, self._reap = psutil.Process(popen.pid), popen.wait
        else:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
            if not pid:
                for source, target in ((listen, 0), (tell, 1), (self._log.fileno(), 2)):
                    os.dup2(source, target)
                os.close(ask)
                serve(inherited)
            self._process = psutil.Process(pid)
            self._reap = self._process.wait
        os.close(listen)
        os.close(tell)
        self._requests = os.fdopen(ask, "wb")
        self._replies: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(hear, self._replies), daemon=True).start()
        self._finalizer = weakref.finalize(self, _end, self._process, self._reap, self._requests, self._log)

    @property
    def alive(self) -> bool:
        return self._finalizer.alive

    def close(self) -> int | None:
        """End the process, and return its exit status."""
        return self._finalizer()

    def call(self, *arguments: Any, limit: float) -> Reply:
        return self._exchange((min(limit, 1e6) + _PREPARATION, arguments), limit)

    def _exchange(self, request: Any, limit: float) -> Reply:
        self._log.seek(0)
        self._log.truncate()
        try:
            with contextlib.suppress(BrokenPipeError):  # the reply will say how the worker died
                pickle.dump(request, self._requests, protocol=4)  # 5 would change which arrays own their data
                self._requests.flush()
            return self._wait(limit)
        except KeyboardInterrupt:
            self.close()
            raise

    def _wait(self, limit: float) -> Reply:
        """A call that computes is charged its processor time, and one that is blocked the time that passes.

        So queueing for a busy processor costs little. Importing and compiling cost nothing.
        """
        charged, place, start = 0.0, "", time.monotonic()
        wall, cpu = start, self._processor_time()
        while charged < limit:
            with contextlib.suppress(queue.Empty):
                reply = self._replies.get(timeout=0.25)
                if reply.event == "died":
                    return self._post_mortem()
                if reply.event not in ("running", "preparing"):
                    return reply._replace(seconds=charged if place else max(reply.seconds, charged))
                place = reply.detail
                if reply.event == "preparing" and wall - start < _PREPARATION:
                    charged = 0.0
            if (passed := time.monotonic() - wall) >= 0.2:  # processor time moves in ticks of 0.01 s
                used = self._processor_time() - cpu
                charged += min(passed, max(used, passed / _BUSIEST)) if used > 0 else passed
                wall, cpu = wall + passed, cpu + used
        self.close()
        return Reply("hung", detail=place, seconds=limit)

    def _processor_time(self) -> float:
        """That of the worker and of the programs that it has started."""
        with contextlib.suppress(psutil.Error):
            family = [self._process, *self._process.children(recursive=True)]
            return sum(sum(member.cpu_times()[:4]) for member in family)
        return 0.0

    def _post_mortem(self) -> Reply:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 20_000, 0))
        lines = self._log.read().decode(errors="replace").splitlines()
        ours = (i for i, line in enumerate(lines) if str(Path(__file__).parents[1]) in line)
        output = "\n".join(line for line in lines[: next(ours, None)][-8:] if line)
        status = int(self.close() or 0)
        return Reply("died", signal.strsignal(-status) if status < 0 else f"exit status {status}", output)


class _Pickler(cloudpickle.Pickler):
    """Sends code whole. cloudpickle alone drops its file name, which a traceback needs."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _pickled(function: Callable[..., Any], author: Any) -> bytes:
    """The author's own module goes by value: a test module or a script cannot be imported a second time."""
    while isinstance(author, partial):
        author = author.func
    module = inspect.getmodule(author)
    with contextlib.ExitStack() as stack:
        installed = "-packages" in (getattr(module, "__file__", None) or "")
        if module and not installed and module.__name__.partition(".")[0] != "lpmdp":
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        _Pickler(payload := io.BytesIO()).dump(function)
        return payload.getvalue()


def _relay(descriptor: int, replies: "queue.SimpleQueue[Reply]") -> None:
    with os.fdopen(descriptor, "rb") as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(pipe))
    replies.put(Reply("died"))


def _end(process: psutil.Process, reap: Callable[[], Any], *files: IO[bytes]) -> int | None:
    family = [process]
    with contextlib.suppress(psutil.Error):
        family += process.children(recursive=True)
    for member in family:
        with contextlib.suppress(psutil.Error):
            member.kill()
    for file in files:
        with contextlib.suppress(BrokenPipeError):
            file.close()
    return reap()
