"""Average reward, total reward, finite horizons, budgets and a policy's values, each beside its peers."""

from functools import partial
from pathlib import Path

import mdpsolver
import models
import numpy as np
import stormpy
from dynamic_peers import mdpsolver_lists, storm_model
from harness import Comparison, Entry, fastest, in_child, measure
from quantecon.markov import DiscreteDP, backward_induction
from scipy import optimize, sparse
from stormpy.examples.files import testfile_dir

import lpmdp

_METHODS = stormpy.environments.MinMaxMethod


def _race(table, case, solve, error, peers, target, accuracy, options):
    """``peers`` is a list of functions, each of which lists one peer's entries."""
    solve()  # loads the kernels
    ours, best = measure(Entry("lpmdp", lambda: solve, error)), None
    limit = min(ours.seconds * max(10, 3 * target), options.patience)
    for entries in peers:
        (best,) = in_child(lambda entries=entries, best=best: [fastest(entries(), accuracy, limit, best)])
    table.compare(case, ours, best, target, accuracy)


def _afresh(mdp):
    """The same model with nothing cached about its graph."""
    for name in "arrivals", "entry_pair", "sparse_transitions":
        vars(mdp.flow.model).pop(name, None)
    return mdp.replace(notes=())


def _off(found, wanted):
    return np.abs(np.asarray(found) - wanted).max() / np.abs(wanted).max()


def _storm_entry(name, model, formula, error, configure):
    environment = stormpy.Environment()
    configure(environment.solver())
    call = partial(stormpy.model_checking, model, formula, extract_scheduler=True, environment=environment)
    return Entry(f"stormpy {name}", lambda: call, lambda result: error(result.get_value_vector()))


def average(options):
    table = Comparison("Average reward, to 1e-6", "Model", "States")
    for build in models.garnet, models.grid, models.queue:
        for states in options.pick([200], [1000, 10_000], [100_000]):
            mdp = build(states, 0.9).replace(criterion="average")
            gains = lpmdp.solve(lpmdp.LP(mdp)).gains
            peers = [partial(entries, mdp, gains) for entries in (_mdpsolver_gain, _storm_gain)]

            def solve(mdp=mdp):
                solution = lpmdp.solve(lpmdp.LP(_afresh(mdp)), tolerance=1e-6)
                return solution.gains, solution.policy

            def error(answer, mdp=mdp, gains=gains):
                return max(
                    _off(answer[0], gains), _off(lpmdp.expected_return(mdp, answer[1]), mdp.initial @ gains)
                )

            _race(table, (build.__name__, f"{mdp.n_states:,}"), solve, error, peers, 2, 1e-6, options)


def _mdpsolver_gain(mdp, gains):
    """It reports no gain, so its policy is judged."""
    rewards, columns, chances = mdpsolver_lists(mdp)

    def prepare(**settings):
        model = mdpsolver.model()
        model.mdp(0.99, rewards, tranMatProbs=chances, tranMatColumns=columns)
        tolerance = 1e-6 * np.abs(gains).max()
        return lambda: (
            model.solve(tolerance=tolerance, criterion="average", parallel=False, **settings) or model
        )

    def error(model):
        return _off(lpmdp.expected_return(mdp, model.getPolicy()), mdp.initial @ gains)

    return [Entry(f"mdpsolver mpi, k = {k}", partial(prepare, parIterLim=k), error) for k in (10, 100)]


def _storm_gain(mdp, gains):
    model = storm_model(mdp.sparse_transitions, mdp.pair_offsets[:-1], mdp.rewards)
    formula = stormpy.parse_property("Rmax=? [LRA]")
    return [_storm_entry("LRA", model, formula, lambda values: _off(values, gains), lambda solver: None)]


def total(options):
    """The consensus and FireWire protocols, from the PRISM models that stormpy ships."""
    table = Comparison("Total reward on PRISM models, to 1e-6", "Model", "States")
    cases = options.pick(
        [("coin2.nm", "K=2", "steps", "finished")],
        [
            ("coin2.nm", "K=80", "steps", "finished"),
            ("firewire.nm", "delay=7,fast=0.5", "time", "elected"),
            ("firewire.nm", "delay=36,fast=0.5", "time", "elected"),
        ],
        [
            ("coin2.nm", "K=8000", "steps", "finished"),
            ("firewire.nm", "delay=80,fast=0.5", "time", "elected"),
        ],
    )
    for name, constants, rewards, goal in cases:
        path = Path(testfile_dir, "mdp", name)
        for minimise in (True, False):
            mdp = lpmdp.load(path, goal=goal, rewards=rewards, constants=constants, minimise=minimise)
            wanted = lpmdp.solve(lpmdp.LP(mdp)).objective * (-1 if minimise else 1)
            formula = f'R{{"{rewards}"}}{"min" if minimise else "max"}=? [F "{goal}"]'

            def solve(mdp=mdp):
                solution = lpmdp.solve(lpmdp.LP(_afresh(mdp)), tolerance=1e-6)
                return solution.objective, solution.policy

            case = f"{name}, {constants}, {'min' if minimise else 'max'}", f"{mdp.n_states:,}"
            peers = [partial(_storm_total, path, constants, formula, wanted)]
            _race(table, case, solve, lambda found, x=wanted: _off(abs(found[0]), x), peers, 2, 1e-6, options)


def _storm_total(path, constants, text, wanted):
    program = stormpy.parse_prism_program(str(path))
    program = stormpy.instantiate_constants(program, constants)[0].substitute_constants()
    formula = stormpy.parse_property(text, program)
    model = stormpy.build_model(program)

    def error(values):
        return _off(values[model.initial_states[0]], wanted)

    def configure(method, precision, solver):
        solver.min_max().method, solver.min_max().precision = (
            getattr(_METHODS, method),
            stormpy.Rational(precision),
        )

    for method in "TOPOLOGICAL", "VALUE_ITERATION", "OPTIMISTIC_VALUE_ITERATION", "POLICY_ITERATION":
        for precision in (1e-6, 1e-9, 1e-12):
            name = f"{method.lower().replace('_', ' ')}, {precision:g}"
            yield _storm_entry(name, model, formula, error, partial(configure, method, precision))


def horizon(options):
    table = Comparison("Finite horizon", "Model", "States", "Steps")
    for build in models.garnet, models.grid, models.dense:
        sizes = options.pick([(30, 5)], [(100, 50), (1000, 100)], [])
        for states, steps in sizes + options.pick([], [(100_000, 20)] * (build is not models.dense)):
            mdp = build(states, 0.9).replace(horizon=steps)
            if build is models.dense:
                model = DiscreteDP(*mdp.to_arrays()[::-1], 0.9)
            else:
                P, pairs = (
                    sparse.csr_matrix(mdp.sparse_transitions, copy=True),
                    (mdp.pair_state, mdp.pair_action),
                )
                model = DiscreteDP(mdp.rewards.copy(), P, 0.9, *(part.astype(int) for part in pairs))
            wanted = backward_induction(model, steps)[0][:-1]
            peer = Entry(
                "QuantEcon", lambda m=model, H=steps: partial(backward_induction, m, H), lambda _: 0.0
            )

            def solve(mdp=mdp):
                solution = lpmdp.solve(lpmdp.LP(mdp))
                return solution.values, solution.actions

            case = build.__name__, f"{mdp.n_states:,}", steps
            peers = [lambda peer=peer: [peer]]
            _race(table, case, solve, lambda found, x=wanted: _off(found[0], x), peers, 2, 1e-10, options)


def budgets(options):
    table = Comparison("An LP with budgets, γ = 0.95", "Model", "States", "Budgets")
    for build, target in (models.garnet, 20), (models.grid, 5), (models.queue, 5):
        for states, count in options.pick([(200, 1)], [(500, 1), (500, 3), (3000, 3)], [(10_000, 3)]):
            mdp = build(states, 0.95).replace(initial=None)
            costs = np.random.default_rng(0).random((count, mdp.n_states, mdp.n_actions))
            uniform = lpmdp.occupancy(mdp, mdp.available / mdp.available.sum(axis=1, keepdims=True))
            problem = lpmdp.LP(mdp, constraints=[(cost, 0.85 * (uniform * cost).sum()) for cost in costs])
            wanted = lpmdp.solve(problem).objective

            def entries(problem=problem, wanted=wanted):
                flow = problem.flow
                given = (
                    -flow.rewards,
                    problem.costs,
                    problem.budgets,
                    (flow.E - flow.M).T.tocsr(),
                    flow.source,
                )
                for method in "highs-ds", "highs-ipm":
                    call = partial(optimize.linprog, *given, method=method)
                    yield Entry(
                        f"SciPy {method}", lambda call=call: call, lambda found: _off(-found.fun, wanted)
                    )

            def solve(problem=problem):
                solution = lpmdp.solve(problem.replace())
                return solution.objective, solution.policy

            case = build.__name__, f"{mdp.n_states:,}", count
            _race(
                table,
                case,
                solve,
                lambda found, x=wanted: _off(found[0], x),
                [entries],
                target,
                1e-6,
                options,
            )


def evaluation(options):
    table = Comparison("A policy's values, beside our own V*, γ = 0.99", "Model", "States", "Policy")
    for build in models.garnet, models.grid, models.queue:
        for states in options.pick([200], [1000, 100_000]):
            mdp = build(states, 0.99)
            best = partial(lpmdp.solve, lpmdp.LP(mdp))
            for name, policy in (
                ("optimal", best().actions),
                ("uniform", np.full(mdp.available.shape, 1 / mdp.n_actions)),
            ):

                def error(values, mdp=mdp, policy=policy):
                    q = mdp.to_table(mdp.rewards + 0.99 * (mdp.sparse_transitions @ values))
                    chances = policy if policy.ndim == 2 else np.eye(mdp.n_actions)[policy]
                    return _off((chances * q).sum(axis=1), values) / 0.01

                peers = [lambda best=best: [Entry("V*", lambda: best, lambda _: 0.0)]]
                solve = partial(lpmdp.policy_values, mdp, policy)
                _race(
                    table,
                    (build.__name__, f"{mdp.n_states:,}", name),
                    solve,
                    error,
                    peers,
                    0.5,
                    1e-10,
                    options,
                )
