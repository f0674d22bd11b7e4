"""What the steps of one run of ``iterate`` share: the optimum, and the running sums of the regret bound.

Regret ≤ B₀ + Σ ε_k + (span(r)/(1−γ)) Σ √(αε_k/2) + Σ_{k<K} drift_k      B₀ = D(d*‖μ₀)/η + H(d*‖π₀)/α
"""

import math
from collections import deque
from functools import cached_property
from typing import Any

import numpy as np

from lpmdp.errors import NotConverged, TooLarge
from lpmdp.model.features import is_factored, spans
from lpmdp.model.point import solution_at
from lpmdp.model.problems import LP, Problem
from lpmdp.model.solution import Solution
from lpmdp.solvers.dynamic.solve import solve_dynamic
from lpmdp.solvers.linear.highs import highs_point

_BACKLOG = 5_000_000  # pairs and samples that a run keeps in case a later step is asked for its bound


class RegretBound:
    """A step's share of the bound needs a solve, so it is added only once someone asks for the bound."""

    def __init__(self, problem: Problem, reference: str) -> None:
        self.problem, self.reference = problem, reference
        self._waiting: deque[Any] = deque()  # the steps whose share has not been added
        self._sums = [(0.0, 0.0)]  # after each step: what the errors, and the drifts, add to the bound

    @cached_property
    def optimum(self) -> Solution:
        program = LP(self.problem.mdp, constraints=self.problem.constraints)
        return (
            solve_dynamic(program)
            if program.is_plain
            else solution_at(program, highs_point(program), "HiGHS")
        )

    @cached_property
    def initial(self) -> float:
        """B₀, the first problem's penalties at the optimum. It is infinite if the best run never ends."""
        flow, best = self.problem.flow, self.optimum.log_occupancy
        if (
            not flow.has_fixed_mass
            and (flow.inflow(np.exp(best)) > (1 + 1e-9) * flow.outflow(np.exp(best))).any()
        ):
            return math.inf
        return sum(term.value(best) for term in self.problem.penalties)

    @cached_property
    def applies(self) -> bool:
        problem, mdp = self.problem, self.problem.mdp
        if not all(term.is_bregman for term in problem.penalties):
            return False
        if problem.features is None:
            return True
        if problem.q_form:
            basis, stages = problem.features[np.flatnonzero(mdp.available)], set(mdp.flow.stages)
            return all(is_factored(stage, basis) for stage in stages)  # type: ignore[arg-type]
        return problem.features.shape[1] >= mdp.n_states and spans(problem.features, np.eye(mdp.n_states))

    def record(self, step: Any) -> None:
        if step.stays_on_policy:  # then so does every step, and none adds anything
            self._sums.append(self._sums[-1])
            return
        self._waiting.append(step)
        if len(self._waiting) * (self.problem.flow.n_pairs + len(step.samples or ())) > _BACKLOG:
            try:
                self.sums(self._waiting[0].number)
            except (NotConverged, TooLarge):  # nobody has asked for the bound, so the run goes on without one
                self._sums.append((math.inf, 0.0))
                self._waiting.popleft()

    def sums(self, steps: int) -> tuple[float, float]:
        """What the errors, and the drifts, of the first so many steps add to the bound."""
        while len(self._sums) <= steps:
            step, (errors, drifts) = self._waiting[0], self._sums[-1]
            self._sums.append((errors + step.error_cost, drifts + step.drift))
            self._waiting.popleft()
        return self._sums[steps]
