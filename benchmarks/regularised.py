"""REPS and Q-REPS steps, with γ = 0.99 and η = α = 5, beside plain CVXPY and L-BFGS-B; and the game."""

from functools import cache, partial

import by_hand
import models
import numpy as np
from harness import Comparison, Entry, Table, duration, fastest, measure

import lpmdp
from lpmdp.losses.sampled import empirical_terms

DISCOUNT, RATE = 0.99, 5.0
OURS, THEIRS = 1e-8, 1e-6  # the errors allowed in ours, at the default tolerance, and in a peer's answer
NO_TARGET = 0  # a ratio that is only measured
_WAITED = 20  # with no target, a peer is stopped as if this were its target
_HEADINGS = "Problem", "Model", "States", "Features"
_STEPS = 10


def tabular(options):
    table = Comparison("One tabular Q-REPS step", *_HEADINGS)
    for states, cone_target in options.pick(
        [(10, 20)], [(10, 20), (100, 50), (1000, 200), (10_000, None), (100_000, None)]
    ):
        _step(table, options, lpmdp.QREPS, models.garnet, states, None, cone_target, 5)


def featured(options):
    table = Comparison("One step with features, and on chains and grids", *_HEADINGS)
    for kind in lpmdp.QREPS, lpmdp.REPS:
        sizes = options.pick([(20, 5)], [(100, 10), (100, 50), (1000, 100), (1000, 500)], [(10_000, 100)])
        for states, size in sizes:
            _step(table, options, kind, models.garnet, states, size, 20, NO_TARGET)
        for build in models.chain, models.grid, models.spread(models.chain), models.spread(models.grid):
            for states in options.pick([16], [100, 1000], [10_000]):
                _step(table, options, kind, build, states, None, NO_TARGET, NO_TARGET)


def iteration(options):
    table = Comparison(f"{_STEPS} steps of iterate", *_HEADINGS)
    cases = [
        (models.garnet, 100, None),
        (models.garnet, 100, 20),
        (models.garnet, 1000, None),
        (models.grid, 100, None),
    ]
    for build, states, size in options.pick([(models.garnet, 10, None)], cases):
        _iterate(table, options, build, states, size)


def game(options):
    table = Comparison("300 steps of the two-player game on 200 samples", *_HEADINGS)
    for states, size in options.pick([(10, None), (10, 5)], [(10, None), (100, None), (10, 10), (100, 20)]):
        _game(table, states, size)


def budgets(options):
    table = Table("A Q-REPS step with budgets", *_HEADINGS, "Budgets", "Time", "Without", "Ratio", "Target")
    cases = [(models.garnet, states, None) for states in (10, 100, 1000)]
    cases += [(models.garnet, 100, 10), (models.grid, 100, None), (models.queue, 100, None)]
    for build, states, size in options.pick(cases[:1], cases):
        for count in 1, 3:
            _within_budgets(table, build, states, size, count)


def _case(kind, build, states, size):
    """A function that builds the problem afresh, the same problem as arrays, and its cells in a table."""
    mdp, q_form = build(states, DISCOUNT), kind is lpmdp.QREPS
    features = size and lpmdp.features.random(mdp.n_pairs if q_form else mdp.n_states, size)
    pose = partial(kind, mdp, *[RATE] * (1 + q_form), features=features)
    step = by_hand.Step.of(mdp, RATE, RATE if q_form else None, features, build is models.garnet)
    model = build.__name__.replace("_", " ")
    return pose, step, ("Q-REPS" if q_form else "REPS", model, f"{mdp.n_states:,}", size or "tabular")


def _step(table, options, kind, build, states, size, *targets):
    pose, step, case = _case(kind, build, states, size)
    optimum = lpmdp.solve(pose()).objective

    def solve():
        solution = lpmdp.solve(pose())
        return solution, solution.policy

    def error(answer):
        value, gradient, _ = by_hand.loss_of(step)(answer[0].weights)
        return max(abs(value - optimum), np.abs(gradient).sum())

    ours, run = Entry("lpmdp", lambda: solve, error), lambda method: method(step)
    _race(table, options, case, ours, run, lambda answer: abs(answer[0] - optimum), targets)


def _iterate(table, options, build, states, size):
    pose, first, case = _case(lpmdp.QREPS, build, states, size)

    def run():
        return [step.policy for step in lpmdp.iterate(pose(), _STEPS)][-1]

    def repeat(method):
        step = first
        for _ in range(_STEPS):
            step = step._replace(policy=method(step)[1].clip(1e-300))
        return step.policy

    def worth(policy):
        return by_hand.occupancy(first._replace(policy=policy)) @ first.r.ravel()

    reached, checked = worth(run()), worth(repeat(partial(by_hand.lbfgs, memory=30)))
    # The errors of the steps add up, and the return is not stationary in them as an objective is.
    ours = Entry("lpmdp", lambda: run, lambda policy: abs(worth(policy) - checked))
    _race(
        table,
        options,
        case,
        ours,
        repeat,
        lambda policy: abs(worth(policy) - reached),
        (NO_TARGET,) * 2,
        (1e-4, 1e-4),
    )


def _race(table, options, case, ours, run, error, targets, accuracies=(OURS, THEIRS)):
    _load_solvers()
    cones = {f"CVXPY, {solver}": partial(by_hand.primal, solver=solver) for solver in ("CLARABEL", "SCS")}
    smooth = {f"L-BFGS-B, memory {memory}": partial(by_hand.lbfgs, memory=memory) for memory in (10, 3, 30)}
    timing = measure(ours)
    for methods, target in zip((cones, smooth), targets, strict=True):
        if target is not None:
            entries = [Entry(name, partial(partial, run, method), error) for name, method in methods.items()]
            limit = min(
                timing.seconds * (target or _WAITED) * (2 if timing.seconds > 0.05 else 5), options.patience
            )
            table.compare(case, timing, fastest(entries, accuracies[1], limit), target, accuracies[0])


def _within_budgets(table, build, states, size, count):
    """Each budget is nine tenths of what the step spends without it."""
    pose, _, case = _case(lpmdp.QREPS, build, states, size)
    free = lpmdp.solve(pose()).occupancy
    limits = [
        (cost, 0.9 * (cost * free).sum()) for cost in np.random.default_rng(0).random((count, *free.shape))
    ]

    def timed(constraints):
        def solve():
            return lpmdp.solve(pose(constraints=constraints))

        return measure(Entry("lpmdp", lambda: solve, lambda solution: np.ptp(solution.bounds)))

    within, without = timed(limits), timed(None)
    ratio = within.seconds / without.seconds
    verdict = table.verdict(ratio <= 20) if within.error <= OURS else table.verdict(False, "WRONG")
    times = duration(within.seconds), duration(without.seconds)
    table.row(*case, count, *times, f"{ratio:.3g}×", f"at most 20× {verdict}")


def _game(table, states, size):
    pose, step, case = _case(lpmdp.QREPS, models.garnet, states, size)
    problem, rate = pose(), 0.01
    samples = lpmdp.sample_transitions(problem.mdp, problem.ref_occupancy, 200)

    def play():
        return lpmdp.play_game(empirical_terms(problem, samples), 300, learner_step=rate, bound=1e6).theta

    loop = partial(by_hand.game, step, samples, 300, rate, seed=0)
    answers = play(), loop()  # both draw the same random numbers, so each checks the other
    ours = measure(Entry("lpmdp", lambda: play, lambda theta: np.abs(theta - answers[1]).max()))
    peer = measure(Entry("NumPy loop", lambda: loop, lambda theta: np.abs(theta - answers[0]).max()))
    table.compare(case, ours, peer, 10, OURS)


@cache
def _load_solvers():
    """Let CVXPY finish its imports before any process is forked."""
    step = by_hand.Step.of(models.garnet(5, DISCOUNT), RATE, RATE)
    for solver in "CLARABEL", "SCS":
        by_hand.primal(step, solver)
