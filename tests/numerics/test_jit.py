import math
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import lpmdp
from lpmdp import features, models
from lpmdp.numerics import jit


def run(code, folder, mode="auto"):
    """In a new process, with an empty cache of its own."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"NUMBA_CACHE_DIR": str(folder / "cache"), "LPMDP_COMPILE": mode}
    environment["PYTHONPATH"] = os.pathsep.join([str(folder), *sys.path])
    done = subprocess.run([sys.executable, "-B", "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def results():
    garnet, wells = models.garnet(20, 3), models.double_chain()
    problems = [lpmdp.QREPS(models.garnet(6, 2), 5, 2), lpmdp.REPS(garnet, 3), lpmdp.QREPS(wells, 300, 300)]
    problems += [lpmdp.QREPS(garnet, eta, 2, features.random(60, 6)) for eta in (3, 1e4)]
    found = [lpmdp.solve(problem).log_mu for problem in problems]
    samples = lpmdp.sample_trajectory(garnet, problems[1].ref_policy, 30)
    for problem in problems[1], problems[3]:
        found.append(lpmdp.play_game(lpmdp.losses.simulator_terms(problem, samples, 2), 40).theta)
    return np.concatenate(found).tobytes()


def test_interpreted_and_compiled_kernels_give_the_same_bits(monkeypatch):
    monkeypatch.setattr(jit, "MODE", "never")
    interpreted = results()
    monkeypatch.setattr(jit, "MODE", "always")
    assert results() == interpreted


@jit.kernel
def extremes(x):
    return math.exp(1000 + x), math.log(x), 1 / x, math.log(x - 1)


def test_the_interpreter_overflows_as_compiled_code_does(monkeypatch):
    monkeypatch.setattr(jit, "MODE", "never")
    np.testing.assert_array_equal(extremes(0.0), [np.inf, -np.inf, np.inf, np.nan])


def test_a_small_solve_loads_no_numba_and_a_large_one_leaves_the_users_numba_working(tmp_path):
    code = """
import sys, lpmdp
from lpmdp.numerics import thresholds
thresholds.SECONDS_BEFORE_NUMBA *= 20  # a busy machine must not change the outcome
lpmdp.solve(lpmdp.QREPS(lpmdp.models.garnet(10), 5, 5))
print("numba" in sys.modules)
lpmdp.occupancy(lpmdp.models.garnet(20_000), [[0.2] * 5] * 20_000)
print("numba" in sys.modules)
import numba.experimental
@numba.experimental.jitclass([("x", numba.float64)])
class Box:
    def __init__(self, x): self.x = x
print(Box(1.0).x)
"""
    assert run(code, tmp_path).split() == ["False", "True", "1.0"]


def test_an_edit_in_another_file_leaves_no_stale_code(tmp_path):
    header = "from lpmdp.numerics.jit import kernel\n"
    (tmp_path / "inner.py").write_text(f"{header}from size import N\n@kernel\ndef g(x): return N * x")
    (tmp_path / "outer.py").write_text(f"{header}from inner import g\n@kernel\ndef f(x): return g(x) + 1")
    for size in 2, 3:
        (tmp_path / "size.py").write_text(f"N = {size}")
        assert run("from outer import f; print(f(10))", tmp_path, "always") == str(10 * size + 1)
    assert list(tmp_path.glob("cache/**/outer*.nbi"))


def test_an_interrupt_that_numba_wraps_comes_out_as_itself():
    def wrapped():
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    interrupted = jit.kernel(lambda: None)
    interrupted.compiled, interrupted.is_compiled = wrapped, True
    with pytest.raises(KeyboardInterrupt):
        interrupted()


def test_an_interrupt_while_compiling_waits_for_the_compiler(monkeypatch):
    def compiling():
        signal.raise_signal(signal.SIGINT)
        finished.append(True)

    finished, interrupted = [], jit.kernel(lambda: None)
    interrupted.compiled = compiling
    monkeypatch.setattr(jit, "MODE", "always")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            interrupted()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert finished
