"""The counterparts of ``solve`` and ``iterate``."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from lpmdp.arithmetic.obstacles import NotRunnable, stop
from lpmdp.claims.exact import losses
from lpmdp.claims.exact.generic import WithMasses
from lpmdp.claims.exact.linear import Optimal, Vertex
from lpmdp.claims.exact.problems import GenericLP, GenericProblem, GenericRegularised
from lpmdp.claims.exact.regularised import RegularisedSolution, minimise
from lpmdp.claims.exact.solutions import GenericSolution
from lpmdp.solvers import dynamic

logistic_bellman_error = losses.at_theta(losses.GenericLoss, losses.exact_terms)


def solve(problem: GenericProblem, method: str = "auto", *, tolerance: Any = None) -> GenericSolution:
    """A claim that names a CVXPY route or a tolerance is about that computation, not the optimum."""
    if method not in dynamic.METHODS or tolerance is not None:
        stop(NotRunnable("a solve through CVXPY, or to a stated tolerance, has no exact form"))
    if isinstance(problem, GenericRegularised):
        return RegularisedSolution(problem)
    return Optimal(problem) if problem.is_plain else Vertex(problem)


def iterate(
    problem: GenericRegularised,
    steps: int = 50,
    reference: str = "on-policy",
    loss: str = "exact",
    *,
    minimiser: Any = "newton",
    rule: Callable[[Any], Any] | None = None,
    seed: Any = 0,
    **sampling: Any,
) -> Iterator["GenericStep"]:
    if (
        loss not in ("exact", "limit")
        or minimiser != "newton"
        or any(x is not None for x in sampling.values())
    ):
        stop(NotRunnable("only steps on the exact or the limit loss, or by a rule, have an exact form"))
    if loss == "limit":
        rule = lambda problem: minimise(losses.limit_terms(problem))  # noqa: E731
    step = None
    for _ in range(steps):
        step = GenericStep(problem, step, reference == "mirror", rule)
        yield step
        problem = problem.about(step.pi, step.mu if reference == "mirror" else None)


class GenericStep(WithMasses):
    """The counterpart of ``Step``, which explains the attributes."""

    def __init__(self, problem: Any, last: "GenericStep | None", mirror: bool, rule: Any) -> None:
        self.problem, self.flow, self._mirror, self._exact = problem, problem.mdp.flow, mirror, rule is None
        self._earlier: list[GenericStep] = [] if last is None else [*last._earlier, last]
        self._first = self._earlier[0] if self._earlier else self
        self.number = len(self._earlier) + 1
        if rule is None:
            self._point = self.solution
            self.pi, self.mu = self.solution.pi, self.solution.mu
            return
        answer = rule(problem)
        theta = answer.weights if isinstance(answer, GenericSolution) else getattr(answer, "theta", answer)
        self._point = logistic_bellman_error(problem, theta)
        self.pi, self.mu = self._point.pi, self._point.mu
        if not problem.q_form:
            self.pi = self.flow.policy_of(self.mu, problem.pi_ref)

    @cached_property
    def solution(self) -> Any:
        return RegularisedSolution(self.problem)

    @cached_property
    def _optimum(self) -> Any:
        return solve(GenericLP(self.problem.mdp, constraints=self.problem.constraints))

    @cached_property
    def d(self) -> Any:
        return self.mu if self._exact and self.problem.basis is None else self.flow.occupancy(self.pi)

    @property
    def theta(self) -> Any:
        return self.solution.weights if self._exact else self._point.theta

    @property
    def policy(self) -> Any:
        return self.flow.to_table(self.pi)

    @property
    def occupancy(self) -> Any:
        return self.flow.to_table(self.d)

    @property
    def log_occupancy(self) -> Any:
        return np.log(self.d)

    @cached_property
    def expected_return(self) -> Any:
        return self.d @ self.flow.rewards

    @property
    def total_return(self) -> Any:
        return sum(step.expected_return for step in (*self._earlier, self))

    @property
    def optimal_return(self) -> Any:
        return self._first._optimum.objective

    @property
    def regret(self) -> Any:
        return self.number * self.optimal_return - self.total_return

    @cached_property
    def initial_bound(self) -> Any:
        problem, best, flow = self._first.problem, self._first._optimum.mu, self.flow
        bound = special.rel_entr(best, problem.mu_ref / problem.mu_ref.sum()).sum() / problem.eta
        if not problem.q_form:
            return bound
        with_reference_policy = flow.outflow(best)[flow.pair_state] * problem.pi_ref
        return bound + special.rel_entr(best, with_reference_policy).sum() / problem.alpha

    @cached_property
    def error(self) -> Any:
        return 0 if self._exact else np.maximum(self._point.value - self.solution.objective, 0)

    @cached_property
    def drift(self) -> Any:
        if self._mirror or self.d is self.mu:
            return 0
        best = self._first._optimum.mu
        return (special.rel_entr(best, self.d) - special.rel_entr(best, self.mu)).sum() / self.problem.eta

    @cached_property
    def error_cost(self) -> Any:
        if self._exact:
            return 0
        if self.flow.has_gain:
            stop(NotRunnable("the regret bound under average reward has no exact form"))
        rate = self.problem.alpha if self.problem.q_form else self.problem.eta
        value_span = np.ptp(self.flow.rewards) * self.flow.effective_horizon
        return self.error + value_span * np.sqrt(rate * self.error / 2)

    @property
    def sharp_bound(self) -> Any:
        return self.initial_bound + sum(step.error_cost for step in (*self._earlier, self))

    @property
    def bound(self) -> Any:
        return self.sharp_bound + sum(step.drift for step in self._earlier)
