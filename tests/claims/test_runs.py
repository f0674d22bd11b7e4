"""Runs that are interrupted or resumed, and claims that never answer."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from lpmdp import at_most, claim, falsify, families
from lpmdp.claims.running import supervision
from lpmdp.claims.search.verify import verify
from lpmdp.theorems.lookup import find

MODELS = families.mdps()
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    sys.modules.pop("limits", None)


def write_claim(body):
    Path("mine.py").write_text(
        f"import os, time, lpmdp\n@lpmdp.claim(over=lpmdp.families.mdps())\ndef mine(mdp):\n    {body}\n"
    )


def test_work_is_not_resumed_after_an_imported_module_changes(folder, caplog):
    def search(bound):  # the tightest instance is the same under both, so only the source can tell
        Path("limits.py").write_text(f"def bound(mdp): return {bound} if mdp.n_states == 2 else 1")
        sys.modules.pop("limits", None)
        return falsify(find("mine.py:mine"), trials=40, jobs=1, checkpoint="kept").verdict

    write_claim("return lpmdp.at_most(0.9, limits.bound(mdp))\nimport limits")
    assert search(5) == search(5) == "held" and not caplog.text
    assert search(0) == "refuted" and search(5) == "held" and "Starting afresh" in caplog.text


def test_work_is_not_resumed_after_a_data_file_changes(folder):
    bounded = claim(over=MODELS)(lambda mdp: at_most(mdp.discount, float(Path("bound").read_text())))
    for bound, verdict in (("1", "held"), ("-1", "refuted"), ("2", "held")):
        Path("bound").write_text(bound)
        assert verify([bounded], instances=5, jobs=1, checkpoint="kept")[0].verdict == verdict


def test_a_claim_that_exits_is_inconclusive():
    result = falsify(claim(over=MODELS)(lambda mdp: sys.exit()), trials=3, jobs=1)
    assert result.verdict == "inconclusive" and "SystemExit" in result.reason


@posix_only
def test_an_endless_claim_is_stopped_and_shown_with_its_line():
    result = falsify(claim(over=MODELS)(lambda mdp: time.sleep(1e6)), jobs=1, timeout=0.2)
    assert result.verdict == "inconclusive" and "time.sleep(1e6)" in result.error.traceback


@posix_only
def test_a_worker_that_dies_or_hangs_in_native_code_spoils_only_its_own_claim():
    def hangs(mdp):
        supervision._GRACE, supervision._clock.limit = 0.0, 0.2  # in the worker, to keep the test short
        supervision._postpone_exit()
        return sum(range(10**15))

    functions = lambda mdp: os._exit(0), hangs, lambda mdp: at_most(0, 1)
    results = verify([claim(over=MODELS)(f) for f in functions], instances=60, jobs=1, isolate=True)
    assert [result.verdict for result in results] == ["inconclusive", "inconclusive", "held"]


@posix_only
@pytest.mark.parametrize("replacement", [None, SystemError])
def test_ctrl_c_is_not_lost_when_the_claim_swallows_or_replaces_it(replacement):
    @claim(over=MODELS)
    def deaf(mdp):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        if replacement:
            raise replacement
        return at_most(0, 1)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            falsify(deaf, trials=5, jobs=1)
    finally:
        signal.signal(signal.SIGINT, before)


@posix_only
def test_workers_end_with_a_killed_parent(folder):
    write_claim("print('started', flush=True); time.sleep(600)")
    line = [sys.executable, "-m", "lpmdp", "falsify", "mine.py:mine", "--timeout", "600"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as search:
        assert search.stdout.readline() == b"started\n"
        search.kill()
        # The output ends only once every process that shares it has gone.
        assert select.select([search.stdout], [], [], 60)[0] and search.stdout.read() == b""


def test_redirected_output_is_utf_8():
    line = [sys.executable, "-m", "lpmdp", "verify", "--help"]
    done = subprocess.run(
        line, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True
    )
    assert "γ" in done.stdout.decode()
