"""A problem in balls: its exact numbers, where its masses can be, and its primal objective."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb

from lpmdp.certify.balls import ONE, ZERO, Balls, balls, conditional, from_logs, nonzero, total, zeros
from lpmdp.certify.problem.features import SegmentFeatures, one_step_of
from lpmdp.certify.problem.flow import BallFlow
from lpmdp.certify.problem.occupancy import occupancy
from lpmdp.certify.problem.penalties import BallPenalty
from lpmdp.errors import Infeasible, InvalidProblem
from lpmdp.model import graphs, policies
from lpmdp.model.problems import Problem, Regularised
from lpmdp.numerics.arrays import Bools, Ints


class BallProblem:
    """Rates, costs and budgets are the binary fractions that their floats store.

    So are the references, and each row of a policy is then divided by its exact sum. A default occupancy is
    the true one of that exact policy.
    """

    mu_support: Bools  # pairs outside these have no mass at any feasible point of finite value
    d_support: Bools
    flow_support: Bools  # the same for the points that are occupancies of policies

    def __init__(self, given: Problem, reference: tuple[Balls, Balls] | None = None) -> None:
        """``reference`` replaces the (π_ref, μ_ref) of REPS or Q-REPS."""
        if given.functions:
            raise InvalidProblem(
                "A penalty that is a CVXPY expression cannot be run in exact arithmetic. Use "
                "lpmdp.solve(problem).bounds, or write it as a subclass of Divergence or PolicyPenalty."
            )
        self.given, self.mdp = given, given.mdp
        self.flow = flow = BallFlow(given.mdp, given.may_stop)
        self.rewards = flow.rewards
        self.float_costs = flow.padded(given.costs.T, 0.0).T
        self.costs, self.budgets = balls(self.float_costs), balls(given.budgets)
        self.pair_features = given.q_form and given.basis is not None  # so that d is not μ
        self._set_penalties(*(reference or self._references()))
        self.features = self._read_features()
        self._drop_forced_zeros()

    def about(self, policy: Balls, masses: Balls) -> "BallProblem":
        """The same REPS or Q-REPS about another reference. It keeps the features as this one reads them."""
        problem = copy.copy(self)
        problem._set_penalties(policy, masses)
        problem._drop_forced_zeros()
        return problem

    def without_objective(self) -> "BallProblem":
        """The same constraints with the objective 0, so that a negative bound proves them infeasible."""
        problem = copy.copy(self)
        problem.rewards, problem.penalties, problem.constant = zeros(self.flow.n_pairs), [], ZERO
        return problem

    def _policy_of(self, table: Any, log_policy: Any) -> Balls:
        weights = from_logs(log_policy) if table is None else balls(table)
        return conditional(self.flow.padded(weights), self.flow.pair_state)

    def _references(self) -> tuple[Balls, Balls | None]:
        """π_ref, which is uniform for a problem that has none of its own; and μ_ref if it is not π_ref's."""
        given, flow = self.given, self.mdp.flow
        if not isinstance(given, Regularised):
            return self._policy_of(None, policies.log_uniform_policy(self.mdp)), None
        tables = {name: flow.to_pairs(x) for name, x in given._given.items() if name.startswith("ref_")}
        policy = self._policy_of(tables.get("ref_policy"), given.log_ref_policy)
        if given.on_policy:
            return policy, None
        table = tables.get("ref_occupancy")
        masses = from_logs(given.log_ref_occupancy) if table is None else balls(table)
        return policy, masses / total(masses) if flow.is_distribution and not given.log_ref_mass else masses

    def _set_penalties(self, policy: Balls, masses: Balls | None) -> None:
        self.ref_policy, self.penalties, self.constant = policy, [], ZERO
        for term in self.given.penalties:
            _, table = term.arguments().values()
            if term.acts_on_policy:
                reference = (
                    policy if table is None else self._policy_of(policies.pair_policy(self.mdp, table), None)
                )
            elif table is None:
                reference = masses = occupancy(self.flow, policy) if masses is None else masses
            else:
                reference = balls(self.mdp.flow.to_pairs(table))
            self.penalties.append(BallPenalty(term, self.flow, reference))
        if isinstance(self.given, Regularised) and self.given.log_ref_mass:
            self.constant = (total(masses) - 1) / self.given.eta  # their D lacks the kl term's Σμ_ref − Σμ
        self._set_supports()

    def _set_supports(self) -> None:
        flow, mdp, real = self.flow, self.mdp, ~self.flow.stops
        usable = flow.padded(self.given.flow.usable, True)
        mu = d = usable & ~mdp.flow.terminal[flow.pair_state]
        for penalty in self.penalties:
            mu, d = (mu, d & penalty.allowed) if penalty.on_policy else (mu & penalty.allowed, d)
        flows = mu & d
        if flow.has_gain or flow.stops.any():  # the flow alone would let mass circle where no run leads
            reached = graphs.reached_from(
                mdp, mdp.initial > 0, usable[real] if flow.has_gain else flows[real]
            )
            held = [penalty.held for penalty in self.penalties if not penalty.on_policy]
            flows &= np.any([reached[flow.pair_state], *held], axis=0)
        self.flow_support = flows if flow.stops.any() else mdp.flow.support(flows)
        if self.given.basis is None:
            mu = d = self.flow_support
        self.mu_support, self.d_support = (mu & real, d) if self.pair_features else (mu & d, mu & d)
        if self.pair_features:
            self.d_support = d & flow.entered(self.mu_support)[flow.pair_state]
        lost = nonzero(flow.source) & ~flow.states_of(usable)
        self.flow_support = self.flow_support & ~lost.any()
        if lost.any() and (self.pair_features or self.given.basis is None):  # state features may relax that
            raise Infeasible(f"From state {mdp.state_name(int(lost.argmax()))} every policy is worth −∞.")
        if not self.mu_support.any() and (flow.has_gain or nonzero(flow.source).any()):
            raise Infeasible(
                "No flow stays where the reference has mass, so the divergence is infinite. Give "
                "ref_occupancy (and ref_policy) mass on some action of every state that must be visited."
            )

    def feature_rows(self, mu: Bools, d: Bools) -> tuple[Bools, Bools]:
        """The rows of the features that have mass on the two sides of their constraint."""
        return (mu, d) if self.pair_features else (self.flow.states_of(mu), self.flow.entered(mu))

    @cached_property
    def blocks(self) -> list[slice]:
        """The rows of the features in each segment."""
        return [part.pairs if self.pair_features else part.states for part in self.flow.segments]

    def _read_features(self) -> list[SegmentFeatures]:
        if self.given.basis is None:
            return []
        matrix = one_step_of(self.given.basis, len(self.blocks))
        matrix = self.flow.padded(matrix, 0.0) if self.pair_features and self.flow.stops.any() else matrix
        rows = np.logical_or(*self.feature_rows(self.mu_support, self.d_support))
        distinct = {rows[block].tobytes(): rows[block] for block in self.blocks}
        read = {
            key: SegmentFeatures(matrix, some, self.flow.has_fixed_mass) for key, some in distinct.items()
        }
        return [read[rows[block].tobytes()] for block in self.blocks]

    def _drop_forced_zeros(self) -> None:
        """Local features can keep mass away from whole regions. No finite θ then attains the dual."""
        flow, mu, d, changed = self.flow, self.mu_support.copy(), self.d_support.copy(), bool(self.features)
        while changed:
            changed = False
            for features, block in zip(self.features, self.blocks, strict=True):
                left, right = (rows.copy() for rows in self.feature_rows(mu, d))
                if not features.narrow(left[block], right[block]):
                    continue
                exits = flow.states_of(right) if self.pair_features else right
                kept = mu & (left if self.pair_features else left[flow.pair_state])
                kept[flow.entry_pair[~exits[flow.entry_state]]] = False
                changed |= bool((kept != mu).any())
                mu, d = kept, right & flow.entered(kept)[flow.pair_state] if self.pair_features else kept
        self.mu_support, self.d_support = mu, d
        for penalty in self.penalties:
            if not penalty.on_policy and penalty.term.at_zero == np.inf and (penalty.held & ~mu).any():
                raise Infeasible(
                    f"{penalty.term.name} is infinite: its reference has mass where none can be."
                )

    @cached_property
    def classes(self) -> Ints | None:
        """For a multichain LP, each state's end component, or −1. Otherwise None."""
        if not (self.flow.has_gain and self.given.is_linear) or self.features:
            return None
        label = graphs.end_components(self.mdp, self.mu_support)[0]
        return label if label.max() > 0 else None

    def objective(self, mu: Balls, d: Balls) -> arb:
        """⟨μ, r⟩ less the penalties."""
        paid = total([penalty.value(d if penalty.on_policy else mu) for penalty in self.penalties])
        return total(mu * self.rewards) - paid + self.constant

    def policy(self, weights: Balls, support: Bools) -> Balls:
        """The conditional of ``weights`` on a support. A state with no weight there gets the reference's."""
        flow = self.flow
        support = support | ~flow.states_of(support)[flow.pair_state]
        weights = np.where(support, weights, ZERO)
        for spare in (self.ref_policy, ONE):
            weights = np.where(support & ~flow.states_of(nonzero(weights))[flow.pair_state], spare, weights)
        return conditional(weights, flow.pair_state)
