"""The four stand-ins for the logistic Bellman error G. With Δ̂ = r + γV(x') − Q(x, a), each averages e^{ηΔ̂}:

limit       over μ_ref(x, a) P(x'|x, a), exactly
empirical   over the samples
simulator   over the sampled pairs, with Δ̂ first averaged over fresh next states
pooled      over the sampled pairs, with Δ̂ first averaged over the samples of the same pair
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.errors import InvalidProblem
from lpmdp.losses.logistic import Loss, checked_theta, distribution_terms
from lpmdp.model.loss_terms import Terms
from lpmdp.model.problems import Regularised
from lpmdp.model.samples import Samples, checked_draws, follow, generator
from lpmdp.numerics.arrays import Floats, Ints, Matrix


def limit_terms(problem: Regularised) -> Terms:
    """One term for each possible transition, in the order of ``mdp.entries``."""
    exact, mdp = _exact(problem), problem.mdp
    pair, entries = mdp.entry_pair, mdp.entries
    return replace(
        exact,
        log_weights=exact.log_weights[pair] + np.log(entries.probability),
        rewards=entries.reward,
        successors=equal_shares(entries.next_state[:, None], mdp.n_states),
        taken=exact.taken[pair],
    )


def empirical_terms(problem: Regularised, samples: Samples) -> Terms:
    """One term for each distinct sample, weighted by how often it occurs."""
    exact, S = _exact(problem, samples), problem.mdp.n_states
    keys = samples.pairs * S + samples.next_states
    order = np.lexsort((samples.rewards, keys))
    keys, rewards = keys[order], samples.rewards[order]
    ends = np.concatenate(
        ([True], (keys[1:] != keys[:-1]) | (rewards[1:] != rewards[:-1]), [True])
    ).nonzero()[0]
    starts, counts = ends[:-1], ends[1:] - ends[:-1]
    pairs, next_states = np.divmod(keys[starts], S)
    return _with(exact, pairs, counts, rewards[starts], equal_shares(next_states[:, None], S))


def simulator_terms(
    problem: Regularised, samples: Samples, draws: int | None = None, *, seed: Any = 0
) -> Terms:
    """Each sample's pair, with ``draws`` fresh next states. The default is infinitely many: P itself."""
    exact, mdp = _exact(problem, samples), problem.mdp
    if draws is None:
        pairs, counts = np.unique(samples.pairs, return_counts=True)
        return _with(exact, pairs, counts, mdp.rewards[pairs], exact.successors[pairs])
    checked_draws(checked_draws(draws, "draws") * len(samples), "draws × samples")
    fresh = follow(mdp, np.repeat(samples.pairs, draws), generator(seed))
    successors = equal_shares(fresh.next_states.reshape(-1, draws), mdp.n_states)
    successors.sum_duplicates()
    rewards = fresh.rewards.reshape(-1, draws).mean(axis=1)
    return _with(exact, samples.pairs, np.ones(len(samples), int), rewards, successors)


def pooled_terms(problem: Regularised, samples: Samples) -> Terms:
    """One term for each sampled pair, with the mean reward and the next-state frequencies of its samples."""
    exact, S = _exact(problem, samples), problem.mdp.n_states
    pairs, row, counts = np.unique(samples.pairs, return_inverse=True, return_counts=True)
    successors = sparse.csr_array((np.ones(len(row)), (row, samples.next_states)), (len(pairs), S))
    successors.data /= np.repeat(counts, np.diff(successors.indptr))
    return _with(exact, pairs, counts, np.bincount(row, samples.rewards) / counts, successors)


def limit_loss(problem: Regularised, theta: ArrayLike) -> Loss:
    """G̃(θ): the empirical loss with infinitely many samples, whose only error is the double-sampling bias."""
    return Loss(limit_terms(problem), checked_theta(problem, theta))


def empirical_loss(problem: Regularised, theta: ArrayLike, samples: Samples) -> Loss:
    """Ĝ(θ) = (1/η) log (1/N) Σ e^{ηΔ̂} + (1−γ)⟨ν₀, V⟩."""
    return Loss(empirical_terms(problem, samples), checked_theta(problem, theta))


def simulator_loss(
    problem: Regularised, theta: ArrayLike, samples: Samples, draws: int | None = None, *, seed: Any = 0
) -> Loss:
    """Ĝ(θ) with each Δ̂ averaged over ``draws`` fresh next states, by default over P itself."""
    return Loss(simulator_terms(problem, samples, draws, seed=seed), checked_theta(problem, theta))


def pooled_loss(problem: Regularised, theta: ArrayLike, samples: Samples) -> Loss:
    """Ĝ(θ) with each Δ̂ averaged over all samples of its pair."""
    return Loss(pooled_terms(problem, samples), checked_theta(problem, theta))


def equal_shares(next_states: Ints, n_states: int) -> sparse.csr_array:
    """Row n shares its probability equally among the states ``next_states[n]``."""
    rows, width = next_states.shape
    starts = np.arange(0, rows * width + 1, width, dtype=np.int32)
    entries = np.full(rows * width, 1 / width), next_states.astype(np.int32).ravel(), starts
    return sparse.csr_array(entries, (rows, n_states))


def _exact(problem: Regularised, *samples: Samples) -> Terms:
    exact = distribution_terms(problem, "The sampled losses")
    for given in samples:
        if not isinstance(given, Samples):
            raise InvalidProblem(f"samples is a {type(given).__name__}. Use lpmdp.sample_transitions.")
        if given.mdp is not problem.mdp and not np.array_equal(given.mdp.available, problem.mdp.available):
            raise InvalidProblem(
                "The samples come from a model with other states or actions than the problem's."
            )
    return exact


def _with(exact: Terms, pairs: Ints, counts: Ints, rewards: Floats, successors: Matrix) -> Terms:
    log_weights = np.log(counts / counts.sum())
    return replace(
        exact, log_weights=log_weights, rewards=rewards, successors=successors, taken=exact.taken[pairs]
    )
