"""The data of a logistic loss. The exact, limit, empirical, simulator and pooled losses differ only in it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from lpmdp.model.criteria.flow import Flow
from lpmdp.model.problems import Regularised
from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix
from lpmdp.numerics.logspace import finite_or_zero, log, segment_log_sum, spread, tilt


@dataclass(frozen=True, eq=False)
class Terms:
    """L(θ) = (1/η) log Σ_n w_n e^{ηΔ_n} + (1−γ)⟨ν₀, V⟩, with Δ = r + γ·successors·V − Q[taken].

    A list of states each offers some choices. Q = features·θ scores the choices, and V is a state's soft
    maximum of them. Only states that the terms mention need be listed. REPS is the case of one choice per
    state, where V = Q.
    """

    is_distribution: ClassVar[bool] = True  # whether μ is one distribution, as the minimisers assume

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

    def restricted(self, used: Bools) -> Self:
        """Only some of the terms, with their weights as they are."""
        names = "log_weights", "rewards", "successors", "taken"
        return self if used.all() else replace(self, **{name: getattr(self, name)[used] for name in names})

    def tilted(self, exponents: Floats) -> tuple[Floats, float]:
        """log μ for μ ∝ w e^exponents, and log Σ w e^exponents."""
        log_mu, log_mean = tilt(self.log_weights, exponents, np.array([0, len(exponents)]))
        return log_mu, log_mean[0]

    def centred(self, mu: Floats, by_term: Floats) -> Floats:
        """The change of log μ that a change of the exponents makes, for a vector or each column."""
        return by_term - mu @ by_term

    @cached_property
    def source(self) -> Floats:
        return (1 - self.discount) * self.initial

    @property
    def has_gain(self) -> bool:
        """Whether the criterion is average reward."""
        return self.is_distribution and self.discount == 1

    @property
    def has_choices(self) -> bool:
        """Whether some state offers more than one choice, so that α matters."""
        return len(self.log_policy) > len(self.initial)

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
        return (self.discount * arriving > 0) | (self.source > 0)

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


@dataclass(frozen=True, eq=False)
class EpisodicTerms(Terms):
    """The exact loss under a horizon or total reward. ``successors`` is M, and ``initial`` is the source.

    A horizon has one log Σ for each step, weighted by that step's mass. Total reward fixes no mass, so its
    first term is (1/η) Σ w (e^{ηΔ} − 1), with weights that are not normalised.
    """

    is_distribution = False
    masses: Floats = field(kw_only=True)  # of each step, if there are steps

    @cached_property
    def source(self) -> Floats:
        return self.initial

    def tilted(self, exponents: Floats) -> tuple[Floats, float]:
        if not len(self.masses):
            log_mu, small = self.log_weights + exponents, np.minimum(exponents, 1)
            weights = np.exp(self.log_weights)
            return log_mu, np.where(exponents < 1, weights * np.expm1(small), np.exp(log_mu) - weights).sum()
        offsets = np.arange(len(self.masses) + 1) * (len(exponents) // len(self.masses))
        log_mu, log_means = tilt(self.log_weights, exponents, offsets)
        return log_mu + spread(log(self.masses), offsets), float(self.masses @ log_means)

    def centred(self, mu: Floats, by_term: Floats) -> Floats:
        if not len(self.masses):
            return by_term
        shares = mu.reshape(len(self.masses), -1) / self.masses.clip(1e-300)[:, None]
        by_step = by_term.reshape(*shares.shape, *by_term.shape[1:])
        means = np.einsum("hn,hn...->h...", shares, by_step)
        return (by_step - means[:, None]).reshape(by_term.shape)


def exact_terms(problem: Regularised) -> Terms:
    """The problem's own dual: one term per pair."""
    mdp, flow, q_form = problem.mdp, problem.mdp.flow, problem.q_form
    terms = Terms(
        log_weights=problem.log_ref_occupancy - problem.log_ref_mass,
        rewards=flow.rewards,
        successors=mdp.transitions if flow.is_distribution else flow.M,
        taken=np.arange(flow.n_pairs) if q_form else flow.pair_state,
        features=problem.basis,
        offsets=flow.pair_offsets if q_form else np.arange(flow.n_states + 1),
        log_policy=problem.log_ref_policy if q_form else np.zeros(flow.n_states),
        initial=flow.initial,
        discount=flow.discount,
        eta=problem.eta,
        alpha=problem.alpha if q_form else 1.0,
        log_mass=problem.log_ref_mass,
    )
    if flow.is_distribution:
        return terms
    fields: dict[str, Any] = vars(terms) | {"initial": flow.source, "discount": 1.0, "masses": flow.masses}
    if flow.has_fixed_mass:
        fields["log_weights"], fields["log_mass"] = _normalised_by_step(terms.log_weights, flow)
    return EpisodicTerms(**fields)


def _normalised_by_step(log_weights: Floats, flow: Flow) -> tuple[Floats, float]:
    """The weights as a distribution at each step, and what their masses add to ηL."""
    masses, log_totals = flow.masses, segment_log_sum(log_weights, flow.mass_offsets)
    log_ratios = np.where(masses > 0, log_totals, 0.0) - finite_or_zero(log(masses))
    by_pair = spread(log_totals, flow.mass_offsets)
    uniform = -np.log(flow.mass_offsets[1])  # stands in at a step with no weight
    normalised = np.where(np.isfinite(by_pair), log_weights - finite_or_zero(by_pair), uniform)
    return normalised, float(masses @ log_ratios + (masses - np.exp(log_totals)).sum())
