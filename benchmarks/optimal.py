"""Optimal values and policy, to 1e-8 of the largest value, beside the fastest peer in its best setting."""

import gc
from functools import cache
from statistics import geometric_mean

import models
import numpy as np
from dynamic_peers import PEERS, distance, quantecon_entries
from harness import Comparison, Entry, fastest, in_child, measure

import lpmdp

ACCURACY = 1e-8
_HEADINGS = "Model", "States", "γ"
_USUAL = models.garnet, models.grid, models.queue, models.dense, models.chain, models.riverswim
_UNSEEN = (
    models.forest,
    models.thin_garnet,
    models.deterministic,
    models.rough_grid,
    models.goal_grid,
    models.tandem,
    models.inventory,
    models.clusters,
    *map(models.shuffled, (models.grid, models.queue, models.chain)),
)


def large(options):
    table, ratios = Comparison("Optimal values and policy", *_HEADINGS), []
    for build in _USUAL:
        if build is models.dense:
            cases = options.pick([(40, 0.95)], [(1000, 0.95), (1000, 0.999)], [(3000, 0.99)])
        else:
            cases = options.pick(
                [(200, 0.95)],
                [(1000, 0.95), (1000, 0.999), (10_000, 0.99), (100_000, 0.95), (100_000, 0.999)],
                [(1_000_000, 0.95), (1_000_000, 0.999)],
            )
        cases += options.pick([], [(1_000_000, 0.99)] if build in (models.garnet, models.chain) else [])
        ratios += [_compare(table, build, *case, 2, options) for case in cases]
    mean = geometric_mean(ratio for ratio in ratios if ratio < np.inf)
    print(
        f"\nThe geometric mean of the ratios is at least {mean:.3g}×. Target 8×: {table.verdict(mean >= 8)}."
    )


def small(options):
    table = Comparison("Optimal values and policy of small models", *_HEADINGS)
    for build in (*_USUAL, models.forest, models.thin_garnet, models.shuffled(models.grid)):
        for case in options.pick([(10, 0.95)], [(10, 0.95), (30, 0.999), (100, 0.95)], [(100, 0.999)]):
            _compare(table, build, *case, 1, options)


def unseen(options):
    table = Comparison("Optimal values and policy of other and shuffled models", *_HEADINGS)
    for build in _UNSEEN:
        more = [(1000, 0.95), (100_000, 0.99)]
        for case in options.pick([(200, 0.95)], [(1000, 0.999), (10_000, 0.95)], more):
            _compare(table, build, *case, 1, options)


def bellman_residual(mdp, values):
    """A bound on the error of V, as a share of its largest entry, from SciPy's product alone."""
    q = mdp.rewards + mdp.discount * (mdp.sparse_transitions @ values)
    residual = np.abs(q.reshape(mdp.n_states, -1).max(axis=1) - values).max()
    return residual / (1 - mdp.discount) / np.abs(values).max()


def _compare(table, build, states, discount, target, options):
    _load_quantecon()
    mdp = build(states, discount)
    optimum = lpmdp.solve(lpmdp.LP(mdp)).values
    own_error, scale = bellman_residual(mdp, optimum), np.abs(optimum).max()

    def solve():
        solution = lpmdp.solve(lpmdp.LP(mdp), tolerance=ACCURACY)
        return solution.values, solution.policy

    def error(answer):
        q = mdp.to_table(mdp.rewards + discount * (mdp.sparse_transitions @ optimum))
        regret = (optimum - (answer[1] * q).sum(axis=1)).max() / scale
        return own_error + max(distance(answer[0], optimum), regret)

    ours, best = measure(Entry("lpmdp", lambda: solve, error)), None
    limit = min(ours.seconds * max(2 * target, 10 if states < 100_000 else 5), options.patience)
    for entries in PEERS:

        def race(entries=entries, best=best):
            gc.disable()  # it would walk the peers' millions of input lists again and again
            # A peer is not put out for a stopping rule that is a little loose.
            return [fastest(entries(mdp, optimum, ACCURACY * scale), 3 * ACCURACY, limit, best)]

        (best,) = in_child(race)
    case = build.__name__.replace("_", " "), f"{mdp.n_states:,}", discount
    return table.compare(case, ours, best, target, ACCURACY + own_error * (own_error < ACCURACY / 10))


@cache
def _load_quantecon():
    """Compile its kernels before any process is forked."""
    for mdp in models.chain(50, 0.9), models.dense(5, 0.9):
        for entry in quantecon_entries(mdp, None, 1e-6):
            entry.prepare()()
