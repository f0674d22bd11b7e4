"""The worker's side: load a function, then answer calls to it until the pipe closes."""

import faulthandler
import os
import pickle
import signal
import sys
import sysconfig
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

INSIDE = "LPMDP_WORKER"  # set while the function loads, so that an unguarded script cannot recurse
_PREPARING = ("importlib._bootstrap", "numba.core.", "llvmlite.", "jax._src.compiler", "torch._dynamo.")
_LIBRARIES = (
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[2]) + os.sep,
)


class Reply(NamedTuple):
    """``event`` is returned, raised, died or hung; the worker also sends running and preparing as it goes."""

    event: str
    value: Any = None  # what was returned, or the name of the exception or signal
    detail: str = ""  # a traceback, the last output, or the line being run
    seconds: float = 0.0
    place: str = ""  # the line of the user's own code that raised


def attempt(function: Callable[..., Any], *arguments: Any) -> Reply:
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        reply = Reply("returned", function(*arguments))
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # libraries call sys.exit on input that they dislike
        told = traceback.TracebackException.from_exception(error)
        frames = _relevant_frames(told.stack)
        lines = [*traceback.format_list(frames), *told.format_exception_only()]
        reply = Reply("raised", type(error).__name__, "".join(lines).rstrip()[-4000:], place=_place(frames))
    return reply._replace(seconds=min(time.perf_counter() - wall, time.process_time() - cpu))


def _is_users(frame: traceback.FrameSummary) -> bool:
    return not frame.filename.startswith((*_LIBRARIES, "<frozen"))


def _relevant_frames(stack: list[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    """The last frames of the user's own code, and the one where it ended up. The kit's own are left out."""
    frames = [frame for frame in stack if not frame.filename.startswith(str(Path(__file__).parents[1]))]
    own = [frame for frame in frames if _is_users(frame)][-3:]
    return own + frames[-1:] * (own[-1] is not frames[-1]) if own else frames[-3:]


def _place(frames: list[traceback.FrameSummary]) -> str:
    frame = next((frame for frame in reversed(frames) if _is_users(frame)), frames[-1] if frames else None)
    return "" if frame is None else f"{frame.filename}:{frame.lineno}"


def serve(function: Callable[..., Any] | None = None) -> NoReturn:
    """Talk over standard input and output. The function comes first, unless a fork has inherited it."""
    requests, replies, lock = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever the solver prints goes to the log
    sys.stdout = sys.stderr = os.fdopen(2, "w", buffering=1, errors="replace", closefd=False)
    faulthandler.enable(all_threads=False)
    warnings.resetwarnings()
    busy = threading.Event()

    def send(reply: Reply) -> None:
        with lock:
            pickle.dump(reply, replies)
            replies.flush()

    threading.Thread(target=_watch, args=(threading.get_ident(), busy, send), daemon=True).start()
    try:
        os.environ[INSIDE] = "1"
        loaded = Reply("returned", function) if function else attempt(pickle.loads, pickle.load(requests))
        del os.environ[INSIDE]
        send(loaded._replace(value=None))
        while True:
            seconds, arguments = pickle.load(requests)
            if hasattr(signal, "setitimer"):  # ends an orphan whose native loop never lets _watch run
                signal.setitimer(signal.ITIMER_PROF, seconds * (os.cpu_count() or 1))
            busy.set()
            reply = attempt(loaded.value, *arguments)
            busy.clear()
            send(reply)
    finally:
        os._exit(0)  # a fork must not go on to run its parent's code


def _watch(thread: int, busy: threading.Event, send: Callable[[Reply], None]) -> None:
    """Tell the parent where a long call is, and end if the parent has."""
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(0.25)
        if busy.is_set():
            frames = [frame for frame, _ in traceback.walk_stack(sys._current_frames()[thread])]
            # A fork's stack goes on into its parent's, which may be in the middle of an import.
            frames = frames[: next(i for i, f in enumerate(frames) if f.f_code is serve.__code__) + 1]
            preparing = any(str(f.f_globals.get("__name__")).startswith(_PREPARING) for f in frames)
            stack = traceback.StackSummary.extract((f, f.f_lineno or 0) for f in reversed(frames))
            place = "".join(traceback.format_list(_relevant_frames(stack))).rstrip()
            send(Reply("preparing" if preparing else "running", detail=place))
    os._exit(0)
