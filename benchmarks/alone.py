"""What has no peer: growth with size, and the time of every other feature."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import models
import numpy as np
from harness import Entry, Table, duration, in_child, measure, peak_megabytes
from optimal import bellman_residual
from scipy import sparse

import lpmdp

_LINEAR = 2  # the most that the cost of a non-zero may grow, as the model outgrows the processor's caches
_MEMORY = 3000  # MB


def scaling(options):
    sizes = options.pick([200, 2000], [100_000, 1_000_000])
    headings = [f"{size:,} states{unit}" for unit in ("", ", MB") for size in sizes]
    table = Table("Growth with size, γ = 0.99", "Model", "Work", *headings, "Growth", "Target")
    for build in models.garnet, models.chain:
        for work in _solve, _step:
            work(build(2000, 0.99))  # loads the kernels
        small, large = (in_child(partial(_grow, build, size)) for size in sizes)
        for name, (before, held), (after, needed) in zip(
            ("build", "solve", "Q-REPS step"), small, large, strict=True
        ):
            verdict = table.verdict(after <= 10 * _LINEAR * before and needed <= _MEMORY)
            cells = (
                duration(before),
                duration(after),
                f"{held:.0f}",
                f"{needed:.0f}",
                f"{after / before:.3g}×",
            )
            table.row(build.__name__, name, *cells, verdict)
    print(
        f"\nMB is the peak of the whole process. The target is {10 * _LINEAR}× the time, and {_MEMORY:,} MB."
    )


def growth_by_criterion(options):
    small, large = options.pick([200, 2000], [100_000, 1_000_000])
    table = Table("Growth from one size to ten times it", "Model", "Criterion", "Time", "Memory", "Target")
    for build in models.garnet, models.chain:
        for name, change in ("horizon 20", partial(lpmdp.MDP.replace, horizon=20)), ("total", _with_stopping):
            _solve(change(build(2000, 0.9)))  # loads the kernels
            before, after = (_cost(change(build(size, 0.9))) for size in (small, large))
            growth = after.seconds / before.seconds, after.megabytes / max(before.megabytes, 1)
            cells = (
                f"{duration(before.seconds)} to {duration(after.seconds)}",
                f"{before.megabytes:.0f} to {after.megabytes:.0f} MB",
            )
            table.row(build.__name__, name, *cells, table.verdict(max(growth) <= 10 * _LINEAR))


def _cost(mdp):
    """Memory is what Python and NumPy allocate. Resident size would hide what an earlier solve has freed."""
    timing = measure(Entry("", lambda: partial(_solve, mdp), lambda _: 0), repeat=False)
    tracemalloc.start()
    _solve(mdp)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return SimpleNamespace(seconds=timing.seconds, megabytes=megabytes)


def _with_stopping(mdp):
    """The total-reward model that stops with probability 1−γ at each step."""
    S, A, stop = mdp.n_states, mdp.n_actions, np.full((mdp.n_pairs, 1), 1 - mdp.discount)
    P = sparse.block_array([[mdp.discount * mdp.sparse_transitions, stop], [None, np.ones((A, 1))]])
    return lpmdp.MDP(P, np.vstack([mdp.rewards.reshape(S, A), np.zeros(A)]), criterion="total")


def _solve(mdp):
    return lpmdp.solve(lpmdp.LP(mdp), tolerance=1e-8)


def _step(mdp):
    return lpmdp.solve(lpmdp.QREPS(mdp, 5.0, 5.0))


def _grow(build, size):
    """Seconds and peak memory of building the model, and of each solve with the model in memory."""

    def timed(call):
        began = time.perf_counter()
        result = call()
        return result, (time.perf_counter() - began, peak_megabytes())

    def solved():
        solution, cost = timed(partial(_solve, mdp))
        assert bellman_residual(mdp, solution.values) <= 2e-8
        return cost

    def stepped():
        solution, cost = timed(partial(_step, mdp))
        mu = solution.occupancy
        inflow = mdp.discount * (mu.ravel() @ mdp.sparse_transitions) + (1 - mdp.discount) * mdp.initial
        assert np.abs(mu.sum(axis=1) - inflow).sum() <= 1e-8
        return cost

    mdp, built = timed(partial(build, size, 0.99))
    return built, in_child(solved), in_child(stepped)


def others(options):
    table = Table("Other features", "Work", "Time", "MB")
    ((states, draws, certified),) = options.pick([(30, 1000, 10)], [(10_000, 1_000_000, 1000)])
    mdp = models.garnet(states, 0.99)
    problem, theta = lpmdp.QREPS(mdp, 5.0, 5.0), np.zeros(mdp.n_pairs)
    mu, pi = problem.ref_occupancy, problem.ref_policy
    samples = lpmdp.sample_transitions(mdp, mu, draws // 10)
    on_model, on_samples = f"and gradient, {states:,} states", f"and gradient, {len(samples):,} samples"
    work = {
        f"{draws:,} independent transitions": lambda: lpmdp.sample_transitions(mdp, mu, draws),
        f"A trajectory of {draws:,} steps": lambda: lpmdp.sample_trajectory(mdp, pi, draws),
        f"Logistic Bellman error {on_model}": lambda: lpmdp.logistic_bellman_error(problem, theta).gradient,
        f"Limit loss {on_model}": lambda: lpmdp.limit_loss(problem, theta).gradient,
        f"Squared Bellman error {on_model}": lambda: lpmdp.squared_bellman_error(problem, theta).gradient,
        f"Empirical loss {on_samples}": lambda: lpmdp.empirical_loss(problem, theta, samples).gradient,
        f"Simulator loss {on_samples}": lambda: lpmdp.simulator_loss(problem, theta, samples).gradient,
        f"Pooled loss {on_samples}": lambda: lpmdp.pooled_loss(problem, theta, samples).gradient,
        f"The optimal occupancy, {states:,} states": lambda: _solve(mdp).occupancy,
        f"Average reward, {states:,} states": partial(_solve, mdp.replace(criterion="average")),
    }
    for kind in lpmdp.LP, lpmdp.QREPS:
        given, name = kind(models.garnet(certified, 0.99)), f"{kind.__name__}, {certified:,} states"
        work[f"Solving {name}"] = partial(lpmdp.solve, given)
        work[f"Certifying {name}"] = partial(lpmdp.certify_solution, given, lpmdp.solve(given))
    for name, call in work.items():
        call()  # loads the kernels
        timing = measure(Entry(name, lambda call=call: call, lambda _: 0.0))
        table.row(name, duration(timing.seconds), f"{timing.megabytes:.0f}")


def commands(options):
    table = Table("Whole commands, with the kernels cached", "Command", "Time")
    (states,) = options.pick([5], [10_000])
    with tempfile.TemporaryDirectory() as folder:
        lpmdp.save(models.garnet(states, 0.9), Path(folder, "garnet.npz"))
        for arguments, note, runs in (
            (["-c", "import lpmdp"], "", 3),
            (["-m", "lpmdp", "--help"], "", 3),
            (["-m", "lpmdp", "solve", "riverswim"], "", 2),
            (["-m", "lpmdp", "verify", "garnet.npz", "--jobs", "1"], f", {states:,} states", 1),
        ):
            times = [_seconds(arguments, folder, 6 * options.patience) for _ in range(runs)]
            shown = duration(min(times)) if min(times) < np.inf else f"> {6 * options.patience} s"
            table.row(f"`python {' '.join(arguments)}`{note}", shown)


def _seconds(arguments, folder, limit):
    began, command = time.perf_counter(), [sys.executable, *arguments]
    try:
        done = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, timeout=limit, check=False)
    except subprocess.TimeoutExpired:
        return np.inf
    if done.returncode != 3:  # an inconclusive verdict has taken its time like any other
        done.check_returncode()
    return time.perf_counter() - began
