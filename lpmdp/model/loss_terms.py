"""The data of a logistic loss. The exact, limit, empirical, simulator and pooled losses differ only in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpmdp.model.problems import QREPS, Regularised
from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix


@dataclass(frozen=True, eq=False)
class Terms:
    """L(θ) = (1/η) log Σ_n w_n e^{ηΔ_n} + (1−γ)⟨ν₀, V⟩, with Δ = r + γ·successors·V − Q[taken].

    A list of states each offers some choices. Q = features·θ scores the choices, and V is a state's soft
    maximum of them. Only states that the terms mention need be listed. REPS is the case of one choice per
    state, where V = Q.
    """

    log_weights: Floats  # [N], normalised
    rewards: Floats  # [N]
    successors: Matrix  # [N, states], rows sum to 1
    taken: Ints  # [N], the choice that each term starts from
    features: Matrix | None  # [choices, m]; None is tabular, Q = θ
    offsets: Ints  # state x offers the choices offsets[x]:offsets[x + 1]
    log_policy: Floats  # [choices], the reference policy
    initial: Floats  # [states]
    discount: float
    eta: float
    alpha: float
    log_mass: float = 0.0  # of the weights before they were normalised; adds log_mass/η

    @cached_property
    def owners(self) -> Ints:
        """The state that offers each choice."""
        return np.repeat(np.arange(len(self.initial)), np.diff(self.offsets))

    @cached_property
    def arrivals(self) -> Matrix:
        """``successors``, transposed."""
        return self.successors.T

    @cached_property
    def entered(self) -> Bools:
        """The states that the start, or a term with weight, leads to."""
        arriving = self.arrivals @ (1.0 * np.isfinite(self.log_weights))
        return (self.discount * arriving > 0) | ((1 - self.discount) * self.initial > 0)

    @cached_property
    def offered(self) -> Bools:
        """The choices where d can have mass."""
        return self.entered[self.owners] & np.isfinite(self.log_policy)

    @cached_property
    def with_mass(self) -> Bools:
        """The choices where d or μ can have mass: the rows of the features that enter a constraint."""
        taken = np.bincount(self.taken, np.isfinite(self.log_weights), len(self.log_policy))
        return self.offered | (taken > 0)

    @property
    def size(self) -> int:
        """The length of θ."""
        return len(self.log_policy) if self.features is None else self.features.shape[1]


def exact_terms(problem: Regularised) -> Terms:
    """The problem's own dual: one term per pair."""
    mdp, S = problem.mdp, problem.mdp.n_states
    taken: Ints
    if isinstance(problem, QREPS):
        taken, offsets = np.arange(mdp.n_pairs), mdp.pair_offsets
        log_policy, alpha = problem.log_ref_policy, problem.alpha
    else:
        taken, offsets, log_policy, alpha = mdp.pair_state, np.arange(S + 1), np.zeros(S), 1.0
    return Terms(
        log_weights=problem.log_ref_occupancy - problem.log_ref_mass,
        rewards=mdp.rewards,
        successors=mdp.transitions,
        taken=taken,
        features=problem.basis,
        offsets=offsets,
        log_policy=log_policy,
        initial=mdp.initial,
        discount=mdp.discount,
        eta=problem.eta,
        alpha=alpha,
        log_mass=problem.log_ref_mass,
    )
