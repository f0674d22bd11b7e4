"""The built-in penalties, with γ = 0.99 and η = α = 5, beside the same programs written by hand in CVXPY."""

from functools import partial

import by_hand
import cvxpy as cp
import models
import numpy as np
from harness import Comparison, Entry, Table, duration, fastest, measure

import lpmdp

DISCOUNT, RATE = 0.99, 5.0
OURS, THEIRS = 1e-10, 1e-6  # the errors allowed in the objective
NAMES = "kl", "chi_squared", "reverse_kl", "hellinger", "entropy", "sparse"


def _penalty(name, step, mu):
    """The penalty without its rate, and the constraints that it needs."""
    if name in ("entropy", "sparse"):
        nu = step.copies() @ (step.copies().T @ mu)
        near = cp.multiply(step.policy.ravel(), nu)
        if name == "entropy":
            return cp.sum(cp.rel_entr(mu, near)), []
        mass, cost = step.copies().T @ mu, cp.Variable(len(step.r))
        gaps = cp.reshape(2 * (mu - near), step.r.shape, order="C").T
        return cp.sum(cost), [cp.SOC(mass + 2 * cost, cp.vstack([gaps, (mass - 2 * cost)[None]]))]
    reference = by_hand.occupancy(step)
    return {
        "kl": lambda: cp.sum(cp.rel_entr(mu, reference)),
        "chi_squared": lambda: cp.sum_squares((mu - reference) / np.sqrt(reference)) / 2,
        "reverse_kl": lambda: reference @ (np.log(reference) - cp.log(mu)),
        "hellinger": lambda: 2 - 2 * np.sqrt(reference) @ cp.sqrt(mu),
    }[name](), []


def _by_hand(name, step, solver):
    mu = cp.Variable(step.r.size, nonneg=True)
    penalty, cones = _penalty(name, step, mu)
    flow = step.copies().T @ mu == step.gamma * step.P.T @ mu + (1 - step.gamma) * step.start
    return by_hand.solved(
        cp.Problem(cp.Maximize(step.r.ravel() @ mu - penalty / RATE), [flow, *cones]), solver
    )


def _solve(mdp, name):
    solution = lpmdp.solve(lpmdp.Convex(mdp, getattr(lpmdp.penalties, name)(RATE)))
    return solution, solution.policy


def _ours(mdp, name):
    return Entry("lpmdp", lambda: partial(_solve, mdp, name), lambda answer: np.ptp(answer[0].bounds))


def built_in(options):
    table = Comparison("The built-in penalties", "Penalty", "Model", "States")
    garnets = [(models.garnet, 100, 20), (models.garnet, 1000, 100)]
    slow_mixing = [(models.grid, 100, 20), (models.grid, 1000, 100), (models.chain, 1000, 100)]
    for build, states, target in options.pick([(models.garnet, 10, 1)], garnets, slow_mixing):
        mdp = build(states, DISCOUNT)
        step = by_hand.Step.of(mdp, RATE, RATE, mixes_fast=build is models.garnet)
        for name in NAMES:
            optimum = _solve(mdp, name)[0].objective
            peers = []
            for solver in "CLARABEL", "SCS":
                _by_hand(name, by_hand.Step.of(models.garnet(5, DISCOUNT), RATE, RATE), solver)  # its imports
                run = partial(partial, _by_hand, name, step, solver)
                peers.append(Entry(f"CVXPY, {solver}", run, lambda value, best=optimum: abs(value - best)))
            case = name, build.__name__, f"{mdp.n_states:,}"
            table.compare(
                case, measure(_ours(mdp, name)), fastest(peers, THEIRS, options.patience), target, OURS
            )


def horizons(options):
    table = Table(
        "Penalties over a horizon, on a Garnet of 100 states", "Penalty", "Steps", "Time a step", "MB"
    )
    for name in "chi_squared", "entropy":
        _solve(models.garnet(100, DISCOUNT).replace(horizon=2), name)  # so that no child loads a kernel
        for steps in options.pick([3], [10, 100, 1000]):
            timing = measure(_ours(models.garnet(100, DISCOUNT).replace(horizon=steps, discount=1), name))
            right = timing.error <= OURS * steps
            time = duration(timing.seconds / steps) if right else table.verdict(False, "WRONG")
            table.row(name, f"{steps:,}", time, f"{timing.megabytes:.0f}")
