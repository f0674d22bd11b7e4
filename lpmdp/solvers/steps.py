"""One step of a run, and the terms of its regret bound. What needs a solve is computed on first use.

Regret ≤ B₀ + Σ ε_k + (span(r)/(1−γ)) Σ √(αε_k/2) + Σ_{k<K} drift_k      B₀ = D(d*‖μ₀)/η + H(d*‖π₀)/α
"""

import math
from collections import deque
from functools import cached_property
from typing import Any

import numpy as np

from lpmdp.errors import NotConverged, TooLarge
from lpmdp.losses.logistic import Loss
from lpmdp.model import policies
from lpmdp.model.divergences import conditional_entropy, relative_entropy
from lpmdp.model.features import is_factored, spans
from lpmdp.model.flow import copy_matrix
from lpmdp.model.problems import LP, QREPS, Regularised
from lpmdp.model.samples import Samples
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats, Frozen, span
from lpmdp.numerics.linear import solve_factored
from lpmdp.solvers.regularised.solve import solve_regularised
from lpmdp.solvers.sampled.minimum import Minimum

_BACKLOG = 5_000_000  # pairs and samples that a run keeps in case a later step is asked for its bound


class Run:
    """What the steps of one run share: the optimum that they are measured against, and the running sums."""

    def __init__(self, problem: Regularised, reference: str) -> None:
        self.problem, self.reference = problem, reference
        self._waiting: deque[Step] = deque()
        self._sums = [(0.0, 0.0)]  # after each step: what the errors, and the drifts, add to the bound

    @cached_property
    def optimum(self) -> Solution:
        program = LP(self.problem.mdp, constraints=self.problem.constraints)
        if program.constraints:
            from lpmdp.solvers.linear.highs import solve_highs

            return solve_highs(program)
        from lpmdp.solvers.dynamic.solve import solve_dynamic

        return solve_dynamic(program)

    @cached_property
    def initial_bound(self) -> float:
        problem, best = self.problem, self.optimum.log_occupancy
        bound = relative_entropy(best, problem.log_ref_occupancy - problem.log_ref_mass) / problem.eta
        if isinstance(problem, QREPS):
            bound += conditional_entropy(problem.mdp, best, problem.log_ref_policy) / problem.alpha
        return bound

    @cached_property
    def bound_applies(self) -> bool:
        mdp, basis = self.problem.mdp, self.problem.basis
        if basis is None or self.problem.q_form:
            return is_factored(mdp, basis)
        return basis.shape[1] >= mdp.n_states and spans(basis, np.eye(mdp.n_states))

    def record(self, step: "Step") -> None:
        if step.stays_on_policy:  # then so does every step, and none adds anything
            self._sums.append(self._sums[-1])
            return
        self._waiting.append(step)
        if len(self._waiting) * (self.problem.mdp.n_pairs + len(step.samples or ())) > _BACKLOG:
            try:
                self.sums(self._waiting[0].number)
            except (NotConverged, TooLarge):  # nobody has asked for the bound, so the run goes on without one
                self._sums.append((math.inf, 0.0))
                self._waiting.popleft()

    def sums(self, steps: int) -> tuple[float, float]:
        while len(self._sums) <= steps:
            step, (errors, drifts) = self._waiting[0], self._sums[-1]
            self._sums.append((errors + step.error_cost, drifts + step.drift))
            self._waiting.popleft()
        return self._sums[steps]


class Step(Frozen):
    """The k-th update: θ_k and π_k, for a ``problem`` whose reference is the one before the update."""

    number: int  # k, from 1
    problem: Regularised
    log_policy: Floats  # log π_k, by pair
    log_mu: Floats  # log μ_θ, by pair
    log_occupancy: Floats  # log d^{π_k}, by pair
    expected_return: float
    total_return: float  # of the steps so far
    samples: Samples | None
    minimum: Minimum | None  # a minimiser's result, which tells whether its box was active
    _run: Run
    _point: Solution | Loss  # the exact solution, or G at θ_k

    def __init__(
        self,
        run: Run,
        last: "Step | None",
        problem: Regularised,
        point: Solution | Loss,
        samples: Samples | None = None,
        minimum: Minimum | None = None,
    ) -> None:
        mdp, log_mu, log_policy = problem.mdp, point.log_mu, point.log_policy
        assert log_mu is not None
        if isinstance(point, Loss) and not problem.q_form:
            log_policy = policies.log_conditional(mdp, log_mu, problem.log_ref_policy)
        self._set(_run=run, _point=point, problem=problem, samples=samples, minimum=minimum)
        log_occupancy = log_mu if self.stays_on_policy else policies.log_occupancy(mdp, log_policy)
        earned = float(np.exp(log_occupancy) @ mdp.rewards)
        number, total = (1, earned) if last is None else (last.number + 1, last.total_return + earned)
        self._set(log_policy=log_policy, log_mu=log_mu, log_occupancy=log_occupancy)
        self._set(number=number, expected_return=earned, total_return=total)
        run.record(self)

    @property
    def stays_on_policy(self) -> bool:
        """Whether μ_θ is the policy's occupancy, as it is after an exact tabular step."""
        return isinstance(self._point, Solution) and self.problem.basis is None

    @cached_property
    def policy(self) -> Floats:
        return self.problem.mdp.masses_table(self.log_policy)

    @cached_property
    def occupancy(self) -> Floats:
        return self.problem.mdp.masses_table(self.log_occupancy)

    @property
    def theta(self) -> Floats:
        return theta_of(self._point)

    @cached_property
    def solution(self) -> Solution:
        """The exact solution of this step's problem."""
        return self._point if isinstance(self._point, Solution) else solve_regularised(self.problem)

    @cached_property
    def error(self) -> float:
        """ε_k = G_k(θ_k) − min G_k, in the exact loss, whichever loss chose θ_k."""
        if isinstance(self._point, Solution):
            return 0.0
        return max(self._point.value - self.solution.objective, 0.0)

    @cached_property
    def drift(self) -> float:
        """[D(d*‖d^{π_k}) − D(d*‖μ_θ)]/η: the cost of the move to the next reference, 0 under "mirror"."""
        if self.stays_on_policy or self._run.reference == "mirror":
            return 0.0
        best = self._run.optimum.log_occupancy
        moved = np.isfinite(best) & (self.log_mu != self.log_occupancy)
        ratios = self.log_mu[moved] - self.log_occupancy[moved]
        if not np.isfinite(ratios).all():  # a reference has lost part of d*, and the bound says nothing
            return math.inf
        return float(np.exp(best[moved]) @ ratios) / self.problem.eta

    @property
    def error_cost(self) -> float:
        """What ε_k adds to the bound. REPS has η for α; average reward, span(Q^π) for span(r)/(1−γ)."""
        if self.error == 0:
            return 0.0
        problem, mdp = self.problem, self.problem.mdp
        reach = span(mdp.rewards) / (1 - mdp.discount) if mdp.discount < 1 else self._bias_span()
        rate = problem.alpha if isinstance(problem, QREPS) else problem.eta
        return self.error + reach * math.sqrt(rate * self.error / 2)

    def _bias_span(self) -> float:
        """Infinite if the policy has several recurrent classes."""
        mdp, E = self.problem.mdp, copy_matrix(self.problem.mdp)
        averaging = (E * np.exp(self.log_policy)[:, None]).T.tocsr()
        system = (averaging @ (E - mdp.sparse_transitions)).tolil()
        system[:, 0] = 1.0  # the bias of state 0 is 0, and the gain takes its place
        bias = solve_factored(system.tocsr(), averaging @ mdp.rewards)
        bias[0] = 0.0
        return span(mdp.rewards + mdp.transitions @ bias) if np.isfinite(bias).all() else math.inf

    @property
    def optimal_return(self) -> float:
        """R*, within the constraints if there are any."""
        return self._run.optimum.objective

    @property
    def regret(self) -> float:
        """Σ (R* − R(π_j)) over the steps so far."""
        return self.number * self.optimal_return - self.total_return

    @property
    def initial_bound(self) -> float:
        """B₀."""
        return self._run.initial_bound

    @property
    def sharp_bound(self) -> float:
        """B₀ plus what the errors so far add. It bounds the regret under the mirror reference."""
        return self.initial_bound + self._run.sums(self.number)[0]

    @property
    def bound(self) -> float:
        """The sharp bound plus the earlier steps' drifts. It bounds the regret under either reference."""
        return self.sharp_bound + self._run.sums(self.number - 1)[1]

    @property
    def bound_applies(self) -> bool:
        """Whether the problem is tabular or factored linear, as the bounds assume."""
        return self._run.bound_applies

    def __repr__(self) -> str:
        name, sign = ("cost", -1) if self.problem.mdp.costs else ("return", 1)
        return f"Step({self.number}, {name} {sign * self.expected_return:.10g})"


def theta_of(answer: Any) -> Any:
    """The θ of a solution, a loss or a minimum. A tabular solution's is its Q by pair, or for REPS its V."""
    if isinstance(answer, Solution) and answer.theta is None:
        return answer.pair_q if answer.problem.q_form else answer.values
    return getattr(answer, "theta", answer)
