"""A wrong answer, an exception, a native crash and a hang are told apart, wherever the solver is defined."""

import ctypes
import os
import subprocess
import sys
import threading
import time

import psutil
import pytest

from lpmdp import testing
from lpmdp.testing import shrinking
from lpmdp.testing.process.worker import Worker
from verification.solver_zoo import policy_iteration

OFFSET = 5


def act(what):
    print("noise on standard output")
    if what == "exit":
        sys.exit("Error: no.")
    if what == "segfault":
        ctypes.string_at(0)
    if what == "sleep":
        time.sleep(60)
    return os.getpid(), OFFSET


def test_one_process_serves_until_it_dies():
    worker = Worker(act, act)
    pid, offset = worker.call("", limit=30).value
    assert (offset, pid == os.getpid()) == (OFFSET, False)
    assert worker.call("exit", limit=30)[:2] == ("raised", "SystemExit")
    assert worker.call("", limit=30).value[0] == pid
    reply = worker.call("segfault", limit=30)
    assert (reply.event, worker.alive) == ("died", False)
    assert "Segmentation" in reply.value
    assert "in act" in reply.detail


def test_an_unpicklable_closure_is_served_and_its_hang_ends_it():
    lock = threading.Lock()

    def locked(what):
        with lock:
            return act(what)

    worker = Worker(locked, locked)
    pid = worker.call("", limit=30).value[0]
    assert pid != os.getpid()
    assert worker.call("sleep", limit=0.3).event == "hung"
    assert not psutil.pid_exists(pid)


def test_importing_is_not_hanging(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("import time\ntime.sleep(3)\n")
    monkeypatch.syspath_prepend(tmp_path)

    def load():
        return __import__("slow_to_import").__name__

    worker = Worker(load, load)
    assert worker.call(limit=1.5).value == "slow_to_import"
    worker.close()


@pytest.mark.parametrize(("what", "kind"), [("segfault", "native crash"), ("spin", "hang")])
def test_only_a_hang_ends_the_run(what, kind, monkeypatch):
    monkeypatch.setitem(shrinking.RESTARTS, testing.Fault(kind), 1)

    def solver(mdp):
        while mdp.n_states == 1 and what == "spin":
            pass
        return act(what) if mdp.n_states == 1 else policy_iteration(mdp)

    report = testing.check_solver(
        solver, {"values", "policy"}, timeout=1.2, effort=0.2, only="correct.[ps][liq]*"
    )
    (failure,) = report.failures
    assert (failure.kind, failure.instance.n_states) == (kind, 1)
    assert "test_worker.py" in failure.message
    if kind == "hang":
        assert "No answer in 1.2 s" in failure.message
        assert report.skipped["correct.square"] == "not run after the hang in correct.single-state"
    else:
        assert report.results[-1].status == "passed"


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "from lpmdp import testing\n"
        "print('start')\n"
        "def greedy(mdp):\n"
        "    return testing.Answer(values=mdp.to_table(mdp.rewards, -1e300).max(axis=1))\n"
        "print(testing.check_solver(lambda mdp: greedy(mdp), {'values'}, only='*zero-discount').passed)\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("start\nTrue\n", "")


def test_a_blocked_solver_times_out_where_every_process_is_called_running(monkeypatch):
    monkeypatch.setattr(psutil.Process, "status", lambda process: psutil.STATUS_RUNNING)
    assert Worker(act, act).call("sleep", limit=0.3).event == "hung"
