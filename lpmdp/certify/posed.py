"""A problem in balls: its exact numbers, where its masses can be, and its primal objective."""

import copy
from functools import cached_property

import numpy as np
from flint import arb

from lpmdp.certify.balls import ONE, ZERO, Balls, balls, conditional, divergence, from_logs, nonzero, total
from lpmdp.certify.features import Features
from lpmdp.certify.numbers import Numbers
from lpmdp.certify.occupancy import occupancy
from lpmdp.errors import Infeasible
from lpmdp.model import structure
from lpmdp.model.problems import QREPS, Problem, Regularised
from lpmdp.numerics.arrays import Bools, Ints


class Posed:
    """η, α, costs and budgets are the binary fractions that their floats store.

    So are the references, and each row of the policy is then divided by its exact sum, as is an occupancy
    that sums to 1 up to rounding. The default occupancy is the true one of that exact policy.
    """

    eta: arb | None = None
    alpha: arb | None = None

    def __init__(self, problem: Problem, reference: tuple[Balls, Balls] | None = None) -> None:
        """``reference`` replaces the problem's own (π_ref, μ_ref)."""
        self.problem, self.mdp = problem, problem.mdp
        self.model = Numbers(self.mdp, balls)
        self.costs, self.budgets = balls(problem.costs), balls(problem.budgets)
        self.pair_features = problem.q_form and problem.basis is not None  # so that d is not μ
        self.ref_policy = self.ref_occupancy = np.full(self.mdp.n_pairs, ONE, object)
        if isinstance(problem, Regularised):
            self.eta = arb(problem.eta)
            self.alpha = arb(problem.alpha) if isinstance(problem, QREPS) else None
            self.ref_policy, self.ref_occupancy = reference or self._reference(problem)
        self.mu_support, self.d_support = self._supports()
        if not self.mu_support.any():
            raise Infeasible(
                "No flow stays where the reference has mass, so the divergence is infinite. Give "
                "ref_occupancy (and ref_policy) mass on some action of every state that must be visited."
            )

    def about(self, policy: Balls, masses: Balls) -> "Posed":
        """The same problem about another reference. It keeps the features as this one reads them."""
        posed = copy.copy(self)
        posed.features, posed.ref_policy, posed.ref_occupancy = self.features, policy, masses
        if (nonzero(masses) != nonzero(self.ref_occupancy)).any():
            posed.mu_support, posed.d_support = posed._supports()
        return posed

    def _reference(self, problem: Regularised) -> tuple[Balls, Balls]:
        mdp, given = self.mdp, problem._given
        table = given.get("ref_policy")
        policy = from_logs(problem.log_ref_policy) if table is None else balls(mdp.to_pairs(table))
        policy = conditional(policy, mdp.pair_state)
        if problem.on_policy:
            return policy, occupancy(self.model, policy)
        table = given.get("ref_occupancy")
        masses = from_logs(problem.log_ref_occupancy) if table is None else balls(mdp.to_pairs(table))
        return policy, masses if problem.log_ref_mass else masses / total(masses)

    def _supports(self) -> tuple[Bools, Bools]:
        """Pairs outside these have no mass at any feasible point of finite value."""
        mdp, mu = self.mdp, nonzero(self.ref_occupancy)
        d = nonzero(self.ref_policy) | (not self.problem.q_form)
        if self.problem.basis is not None:
            return mu, d & self._entered(mu)[mdp.pair_state] if self.pair_features else mu
        if self.eta is None and mdp.criterion == "average":
            mu = structure.reachable(mdp)[mdp.pair_state]
        flows = structure.flow_support(mdp, mu & d)
        return flows, flows

    def _entered(self, pairs: Bools) -> Bools:
        """The states that have inflow when ``pairs`` have mass."""
        mdp = self.mdp
        states = (mdp.initial > 0) & (mdp.discount < 1)
        states[mdp.successors.states[pairs[mdp.entry_pair]]] |= mdp.discount > 0
        return states

    @cached_property
    def features(self) -> Features | None:
        if self.problem.basis is None:
            return None
        if self.pair_features:
            return Features(self.problem.basis, self.mu_support | self.d_support)
        rows = structure.states_of(self.mdp, self.mu_support) | self._entered(self.mu_support)
        return Features(self.problem.basis, rows)

    @cached_property
    def classes(self) -> Ints | None:
        """For a multichain LP, each state's end component, or −1. Otherwise None."""
        if self.mdp.criterion != "average" or self.eta is not None or self.problem.basis is not None:
            return None
        label = structure.end_components(self.mdp, self.mu_support)[0]
        return label if label.max() > 0 else None

    def objective(self, mu: Balls, d: Balls) -> arb:
        """⟨μ, r⟩ − D(μ‖μ_ref)/η − H(d‖π_ref)/α, with the terms that the problem has."""
        value = total(mu * self.model.rewards)
        if self.eta is not None:
            value -= divergence(mu, self.ref_occupancy) / self.eta
        if self.alpha is not None:
            value -= divergence(conditional(d, self.mdp.pair_state), self.ref_policy, d) / self.alpha
        return value

    def policy(self, weights: Balls, support: Bools | None = None) -> Balls:
        """The conditional of ``weights`` on a support. A state with no weight there gets the reference's."""
        mdp, support = self.mdp, self.d_support if support is None else support
        support = support | ~structure.states_of(mdp, support)[mdp.pair_state]
        weights = np.where(support, weights, ZERO)
        for spare in (self.ref_policy, ONE):
            empty = ~structure.states_of(mdp, nonzero(weights))[mdp.pair_state]
            weights = np.where(empty & support, spare, weights)
        return conditional(weights, mdp.pair_state)
