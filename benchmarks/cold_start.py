"""First runs in a fresh install, process start included, with an empty cache of compiled kernels."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Table, duration

_MODEL = """
import numpy as np
rng = np.random.default_rng(0)
P, r = rng.dirichlet(np.ones(10), (10, 3)), rng.random((10, 3))
"""
_OURS = _MODEL + "import lpmdp; lpmdp.solve(lpmdp.QREPS(lpmdp.MDP(P, r, 0.9), 5, 5)).policy"
_BY_HAND = (
    _MODEL
    + """
import cvxpy as cp
nu = np.linalg.solve(np.eye(10) - 0.9 * P.mean(axis=1).T, np.full(10, 0.01))
E, mu = np.repeat(np.eye(10), 3, axis=0), cp.Variable(30, nonneg=True)
penalty = cp.sum(cp.rel_entr(mu, E @ nu / 3)) + cp.sum(cp.rel_entr(mu, E @ E.T @ mu / 3))
cp.Problem(cp.Maximize(r.ravel() @ mu - penalty / 5), [(E - 0.9 * P.reshape(30, 10)).T @ mu == 0.01]).solve()
"""
)
_SOLVER = """
import lpmdp
def solver(mdp):
    return lpmdp.testing.Answer(values=lpmdp.solve(lpmdp.LP(mdp), "policy-iteration").values)
"""


def first_runs(options):
    table = Table("First runs", "Work", "First run", "Beside", "Ratio", "Target")
    ours, theirs = (min(_runs(["-c", code], 1)[0] for _ in range(5)) for code in (_OURS, _BY_HAND))
    beside = f"CVXPY by hand, {duration(theirs)}"
    table.row(
        "A Q-REPS step", duration(ours), beside, f"{ours / theirs:.2f}", f"1 {table.verdict(ours <= theirs)}"
    )
    commands = ["verify", "falsify greedy.value-error --trials 5000", "check mine.py:solver"]
    for command in options.pick(commands[1:2], commands):
        first, later = _runs(["-m", "lpmdp", *command.split()], 2)
        verdict = f"1.5 {table.verdict(first <= 1.5 * later)}"
        table.row(
            f"`lpmdp {command}`",
            duration(first),
            f"again, {duration(later)}",
            f"{first / later:.2f}",
            verdict,
        )


def _runs(arguments, count):
    """The seconds of some runs that share one cache, which starts empty."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mine.py").write_text(_SOLVER)
        environment = os.environ | {"NUMBA_CACHE_DIR": folder, "XDG_CACHE_HOME": folder}
        environment.pop("LPMDP_COMPILE", None)
        seconds = []
        for _ in range(count):
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, check=True
            )
            seconds.append(time.perf_counter() - began)
    return seconds
