"""QuantEcon, mdpsolver and stormpy, each in the settings that win somewhere.

Each function takes a model, V* and the error allowed in V. Converting the model and reading the answer back
are left out of a peer's time.
"""

from functools import partial
from itertools import pairwise

import mdpsolver
import numpy as np
import stormpy
from harness import Entry
from quantecon.markov import DiscreteDP
from scipy import sparse


def distance(values, optimum):
    return np.abs(np.asarray(values)[: len(optimum)] - optimum).max() / np.abs(optimum).max()


def quantecon_entries(mdp, optimum, allowed):
    if len(mdp.successors.states) > mdp.n_pairs * mdp.n_states / 4:
        P, r = mdp.to_arrays()
        model = DiscreteDP(r, P, mdp.discount)
    else:
        P = sparse.csr_matrix(mdp.sparse_transitions, copy=True)
        pairs = mdp.pair_state.astype(int), mdp.pair_action.astype(int)
        model = DiscreteDP(mdp.rewards.copy(), P, mdp.discount, *pairs)

    def entry(name, method, **options):
        # Its ε is the policy's loss, and V is within half of it.
        call = partial(model.solve, method, epsilon=2 * allowed, max_iter=10**7, **options)
        return Entry(f"QuantEcon {name}", lambda: call, lambda result: distance(result.v, optimum))

    return [*(entry(f"mpi, k = {k}", "mpi", k=k) for k in (20, 5, 100)), entry("pi", "pi")]


def mdpsolver_lists(mdp):
    """The rewards, next states and probabilities, by state and action."""

    def split(items, offsets):
        return [items[a:b] for a, b in pairwise(offsets.tolist())]

    offsets, states, probabilities, _ = mdp.successors
    rewards = split(mdp.rewards.tolist(), mdp.pair_offsets)
    columns, chances = (split(split(x.tolist(), offsets), mdp.pair_offsets) for x in (states, probabilities))
    return rewards, columns, chances


def mdpsolver_entries(mdp, optimum, allowed):
    rewards, columns, chances = mdpsolver_lists(mdp)

    def prepare(**options):
        model = mdpsolver.model()  # a model that was solved before would start from its answer
        model.mdp(mdp.discount, rewards, tranMatProbs=chances, tranMatColumns=columns)
        return lambda: model.solve(tolerance=allowed, parallel=False, **options) or model

    settings = {
        "mpi, k = 10": {"parIterLim": 10},
        "mpi, k = 100": {"parIterLim": 100},
        "mpi, Gauss-Seidel": {"parIterLim": 20, "update": "gs"},
    }
    return [
        Entry(
            f"mdpsolver {name}", partial(prepare, **options), lambda m: distance(m.getValueVector(), optimum)
        )
        for name, options in settings.items()
    ]


def stormpy_entries(mdp, optimum, allowed):
    """Its discounted value iteration; and two other engines, on the model that stops with probability 1−γ."""
    methods, P, S, n = stormpy.environments.MinMaxMethod, mdp.sparse_transitions, mdp.n_states, mdp.n_pairs

    def entry(name, model, formula, method, precision, shift=0.0):
        environment = stormpy.Environment()
        solver = environment.solver().min_max()
        solver.method, solver.precision = method, stormpy.Rational(precision)
        solver.relative_termination_criterion = False
        formula = stormpy.parse_property(formula)
        call = partial(
            stormpy.model_checking, model, formula, extract_scheduler=True, environment=environment
        )
        return Entry(
            f"stormpy {name}", lambda: call, lambda r: distance(np.add(r.get_value_vector(), shift), optimum)
        )

    model = storm_model(P, mdp.pair_offsets[:-1], mdp.rewards)
    yield entry(
        "discounted", model, f"Rmax=? [Cdiscount={mdp.discount}]", methods.VALUE_ITERATION, 2 * allowed
    )
    if P.nnz > 5_000_000:  # the other engines make several copies of the model
        return
    floor, stop = min(mdp.rewards.min(), 0.0), np.full((n, 1), 1 - mdp.discount)  # it needs rewards ≥ 0
    stopping = sparse.block_array([[mdp.discount * P, stop], [None, np.ones((1, 1))]], format="csr")
    model = storm_model(stopping, mdp.pair_offsets, np.append(mdp.rewards - floor, 0.0), last=S)
    for name, method in ("topological", methods.TOPOLOGICAL), ("pi", methods.POLICY_ITERATION):
        precision, shift = allowed * (1 - mdp.discount), floor / (1 - mdp.discount)
        yield entry(name, model, 'Rmax=? [F "last"]', method, precision, shift)


def storm_model(P, groups, rewards, last=0):
    builder, entries = stormpy.datastructures.SparseMatrixBuilder[float](0, 0, 0, False, True, 0), P.tocoo()
    builder.add_next_values(
        entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), groups.tolist()
    )
    labels = stormpy.models.StateLabeling(P.shape[1])
    for label, state in ("init", 0), ("last", last):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    paid = stormpy.models.SparseRewardModel[float](optional_state_action_reward_vector=rewards.tolist())
    return stormpy.models.SparseMdp[float](
        stormpy.models.SparseModelComponents[float](builder.build(), labels, {"": paid})
    )


PEERS = quantecon_entries, mdpsolver_entries, stormpy_entries
