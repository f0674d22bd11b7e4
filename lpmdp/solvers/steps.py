"""One step of a run, and its terms in the regret bound. What needs a solve is computed on first use."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lpmdp.model.problems import Problem
from lpmdp.model.samples import Samples
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats, Frozen, span
from lpmdp.numerics.linear import solve_factored
from lpmdp.solvers.penalised import solve_penalised
from lpmdp.solvers.regret import RegretBound
from lpmdp.solvers.sampled.minimum import Minimum


class Update(NamedTuple):
    """The θ that a step chose, and what follows from it."""

    theta: Floats
    value: float  # the exact loss G at θ
    log_policy: Floats
    log_mu: Floats
    solution: Solution | None = None  # if θ is the exact minimiser
    samples: Samples | None = None
    minimum: Minimum | None = None


class Step(Frozen):
    """The k-th update: θ_k and π_k, for a ``problem`` whose reference is the one before the update."""

    number: int  # k, from 1
    problem: Problem
    theta: Floats  # without features, Q by pair in a Q-form and otherwise V
    log_policy: Floats  # log π_k, by pair
    log_mu: Floats  # log μ_θ, by pair
    log_occupancy: Floats  # log d^{π_k}, by pair
    expected_return: float
    total_return: float  # of the steps so far
    samples: Samples | None
    minimum: Minimum | None  # a minimiser's result, which tells whether its box was active
    stays_on_policy: bool  # whether μ_θ is the policy's occupancy, as it is after an exact tabular step
    _regret: RegretBound
    _update: Update

    def __init__(self, regret: RegretBound, last: "Step | None", problem: Problem, update: Update) -> None:
        flow, log_policy = problem.flow, update.log_policy
        stays = update.solution is not None and problem.basis is None
        log_occupancy = update.log_mu if stays else flow.log_occupancy(log_policy)
        ends = log_occupancy.max() < math.inf
        earned = (
            float(np.exp(log_occupancy) @ flow.rewards) if ends else flow.expected_return(np.exp(log_policy))
        )
        number, total = (1, earned) if last is None else (last.number + 1, last.total_return + earned)
        self._set(_regret=regret, problem=problem, stays_on_policy=stays, log_occupancy=log_occupancy)
        self._set(_update=update, theta=update.theta, log_policy=log_policy, log_mu=update.log_mu)
        self._set(samples=update.samples, minimum=update.minimum)
        self._set(number=number, expected_return=earned, total_return=total)
        regret.record(self)

    @cached_property
    def policy(self) -> Floats:
        return self.problem.mdp.masses_table(self.log_policy)

    @cached_property
    def occupancy(self) -> Floats:
        return self.problem.mdp.masses_table(self.log_occupancy)

    @cached_property
    def solution(self) -> Solution:
        """The exact solution of this step's problem."""
        return self._update.solution or solve_penalised(self.problem)

    @cached_property
    def error(self) -> float:
        """ε_k = G_k(θ_k) − min G_k, in the exact loss, whichever loss chose θ_k."""
        return max(self._update.value - self.solution.objective, 0.0)

    @cached_property
    def drift(self) -> float:
        """[D(d*‖d^{π_k}) − D(d*‖μ_θ)]/η: the cost of the move to the next reference, 0 under "mirror"."""
        if self.stays_on_policy or self._regret.reference == "mirror":
            return 0.0
        flow, best = self.problem.flow, self._regret.optimum.log_occupancy
        if np.array_equal(self.log_occupancy, self.log_mu):
            return 0.0
        after, before = (
            sum(
                term.about(flow, logs).value(best)
                for term in self.problem.penalties
                if not term.acts_on_policy
            )
            for logs in (self.log_occupancy, self.log_mu)
        )
        # If a reference has lost part of d*, the bound says nothing.
        return after - before if math.isfinite(after + before) else math.inf

    @property
    def error_cost(self) -> float:
        """What ε_k adds to the bound. REPS has η for α; average reward, span(Q^π) for span(r)/(1−γ).

        Under a horizon or total reward, only exact steps have a bound.
        """
        if self.error == 0:
            return 0.0
        flow = self.problem.flow
        if not flow.is_distribution:
            return math.inf
        reach = self._bias_span() if flow.has_gain else span(flow.rewards) / (1 - flow.discount)
        return self.error + reach * math.sqrt(self.problem.penalties[-1].rate * self.error / 2)

    def _bias_span(self) -> float:
        """Infinite if the policy has several recurrent classes."""
        mdp, E = self.problem.mdp, self.problem.flow.E
        averaging = (E * np.exp(self.log_policy)[:, None]).T.tocsr()
        system = (averaging @ (E - mdp.sparse_transitions)).tolil()
        system[:, 0] = 1.0  # the bias of state 0 is 0, and the gain takes its place
        bias = solve_factored(system.tocsr(), averaging @ mdp.rewards)
        bias[0] = 0.0
        return span(mdp.flow.backup(bias)) if np.isfinite(bias).all() else math.inf

    @property
    def optimal_return(self) -> float:
        """R*, within the constraints if there are any."""
        return self._regret.optimum.objective

    @property
    def regret(self) -> float:
        """Σ (R* − R(π_j)) over the steps so far."""
        return self.number * self.optimal_return - self.total_return

    @property
    def initial_bound(self) -> float:
        """B₀."""
        return self._regret.initial

    @property
    def sharp_bound(self) -> float:
        """B₀ plus what the errors so far add. It bounds the regret under the mirror reference."""
        return self.initial_bound + self._regret.sums(self.number)[0]

    @property
    def bound(self) -> float:
        """The sharp bound plus the earlier steps' drifts. It bounds the regret under either reference."""
        return self.sharp_bound + self._regret.sums(self.number - 1)[1]

    @property
    def bound_applies(self) -> bool:
        """Whether the problem is tabular or factored linear, and its penalties Bregman divergences."""
        return self._regret.applies

    def __repr__(self) -> str:
        name, sign = ("cost", -1) if self.problem.mdp.costs else ("return", 1)
        return f"Step({self.number}, {name} {sign * self.expected_return:.10g})"
