"""Balls around the solution of REPS or Q-REPS, by Newton's method on the logistic Bellman error.

A duality gap ε encloses the masses only to within √ε, so a run of several steps would soon lose every digit.
Krawczyk's test for a zero of the gradient loses only a few, and tiny masses keep their relative accuracy.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lpmdp.arithmetic import matrices
from lpmdp.arithmetic.arrays import each, exact, nonzero, objects
from lpmdp.arithmetic.functions import null_space
from lpmdp.arithmetic.obstacles import NotRunnable, Undecided, stop
from lpmdp.arithmetic.reals import ZERO, midpoint, radius, widened
from lpmdp.claims.exact.generic import Generic, data, floats
from lpmdp.claims.exact.linear import constant_weights
from lpmdp.claims.exact.losses import GenericLoss, GenericTerms, exact_terms
from lpmdp.claims.exact.problems import GenericRegularised
from lpmdp.claims.exact.solutions import GenericSolution
from lpmdp.routes import minimise as float_minimise
from lpmdp.routes.solve import solve

_NEWTON_STEPS = 30
# What a problem leaves open, such as the policy in a state that is never visited, is taken from the float
# solver and widened by this share. A violation is then certified only if no rounding error there explains it.
_OPEN = 1e-8


class GenericMinimum(Generic):
    """The minimum of a logistic loss. ``point`` is the loss at one minimiser, and ``flat`` spans the rest."""

    def __init__(self, terms: GenericTerms, guess: Any) -> None:
        guess = np.nan_to_num(guess, posinf=0, neginf=0)
        self.terms, self.guess, start = terms, guess, each(midpoint, data(guess))
        moving, self.flat = _directions(terms, GenericLoss(terms, start))
        # The other weights stay as they were guessed, and are folded into one more feature of weight 1.
        fixed = np.where(np.isin(range(len(start)), moving), 0, start)
        reduced = terms.combined(np.column_stack([np.eye(len(start))[:, moving], fixed]))
        theta = start.copy()
        theta[moving] = _minimiser(reduced, start[moving]) if moving else []
        self.point = GenericLoss(terms, theta)
        self.value = self.point.value

    @cached_property
    def leeway(self) -> Any:
        """Balls around 0, one for each flat direction."""
        size = data(_OPEN * np.abs(self.guess).max())
        return exact([widened(ZERO, size) for _ in self.flat.T])

    @cached_property
    def theta(self) -> Any:
        return self.point.theta + self.flat @ self.leeway

    @cached_property
    def loss(self) -> GenericLoss:
        return GenericLoss(self.terms, self.theta)


def minimise(loss: Any, method: str = "newton", *, bound: Any = None) -> GenericMinimum:
    if method != "newton" or bound is not None:
        stop(NotRunnable("only Newton's method without a bound has an exact form"))
    terms = loss.terms if isinstance(loss, GenericLoss) else loss
    return GenericMinimum(terms, float_minimise.minimise(terms.in_floats()).theta)


def _directions(terms: GenericTerms, near: GenericLoss) -> tuple[list[int], Any]:
    """Weights in which the loss is strictly convex, and a basis of the directions in which it is constant.

    Along those, Q moves alike in all the choices of a state, and Δ alike in all the terms.
    """
    Phi, used = terms.features, nonzero(terms.weights)
    first_offered = [
        start + np.argmax(terms.offered[start:] & (terms.owners[start:] == x))
        for x, start in enumerate(terms.starts)
    ]
    first = Phi[first_offered]
    slopes = terms.slopes(first)[used]
    rows = np.vstack([slopes - slopes[0], (Phi - first[terms.owners])[terms.offered]])
    # The weights that carry most mass come last, and so are the ones that stay fixed.
    order = np.argsort(floats(near.d) @ np.abs(floats(Phi)), kind="stable")
    moving, kernel = null_space(rows[:, order])
    flat = kernel[np.argsort(order)]
    if nonzero((slopes[0] + terms.source @ first) @ flat).any():
        stop(Undecided("the loss has no minimum"))
    return order[moving].tolist(), flat


def _minimiser(terms: GenericTerms, theta: Any) -> Any:
    """Balls around the zero of the gradient in all the weights but the last, which is 1."""
    rate, Phi = np.maximum(terms.eta, terms.alpha), terms.features[:, :-1]
    for _ in range(_NEWTON_STEPS):
        point = GenericLoss(terms, np.append(theta, 1))
        inverse = exact(matrices.approximate_inverse(objects(point.hessian()[:-1, :-1])))
        step = inverse @ point.gradient[:-1]
        centre, noise = each(midpoint, step), each(radius, theta - step).max()
        if np.abs(centre).max() <= midpoint(100 * noise):
            break
        # A step that changes an exponent by more than 1 leaves the region where the Hessian tells anything.
        theta = each(midpoint, theta - centre / np.maximum(1, rate * np.abs(Phi @ centre).max()))
    else:
        stop(Undecided("Newton's method has not converged on a regularised problem"))
    # Krawczyk's test: if Newton's map takes a box into itself, then the image holds a zero.
    size = midpoint(4 * (np.abs(centre).max() + noise))
    box = each(widened, 0 * theta, size)
    curvature = GenericLoss(terms, np.append(theta + box, 1)).hessian()[:-1, :-1]
    image = (np.eye(len(theta)) - inverse @ curvature) @ box - step
    if nonzero(step).any() and not (np.abs(image) < size).all():
        stop(Undecided("the solution of a regularised problem could not be enclosed"))
    return theta + image


class RegularisedSolution(GenericSolution):
    """The solution of REPS or Q-REPS. A float solve gives the first guess, and says which budgets bind."""

    def __init__(self, problem: GenericRegularised) -> None:
        super().__init__(problem)
        terms, flow = exact_terms(problem), self.flow
        if problem.basis is None:
            terms = _on_flows(problem, terms)
        self._near = solve(problem.shadow)
        binding = np.flatnonzero(self._near.shadow_prices > 0)
        self._terms, size = terms, terms.features.shape[1]
        if len(binding):  # their prices are further weights, which no Q depends on
            slacks = np.hstack(
                [np.zeros((flow.n_pairs, size)), (problem.budgets - problem.costs.T)[:, binding]]
            )
            terms = replace(terms.combined(np.eye(size, size + len(binding))), slacks=slacks)
        self._minimum = GenericMinimum(
            terms, np.append(self._near.weights, self._near.shadow_prices[binding])
        )
        point = self._minimum.point
        self.shadow_prices = exact(np.zeros(len(problem.budgets)))
        self.shadow_prices[binding] = point.theta[size:]
        unspent = np.delete(problem.budgets - problem.costs @ point.mu, binding)
        if not ((self.shadow_prices >= 0).all() and (unspent >= 0).all()):
            stop(Undecided("it is not clear which budgets bind"))
        self._earned = point.value - self.shadow_prices @ problem.budgets
        self.objective, self.mu = point.value, point.mu
        self.d = point.d if problem.q_form and problem.basis is not None else point.mu
        self.gains = exact([self._earned] * flow.n_states) if flow.has_gain else None

    @cached_property
    def pi(self) -> Any:
        masses = self.flow.outflow(self.d)[self.flow.pair_state]
        visited = nonzero(masses)
        if visited.all():
            return self.d / masses
        logs = self._near.log_policy
        radii = data(_OPEN * (1 + np.abs(np.nan_to_num(logs, neginf=0))))
        free = np.exp(data(logs) + each(widened, 0, radii))
        return np.where(visited, self.d / masses, free / self.flow.outflow(free)[self.flow.pair_state])

    @cached_property
    def _dual(self) -> tuple[Any, Any]:
        """θ and Φθ. If the features hold the constant, it is chosen so that the objective is ⟨source, V⟩."""
        found, flow = self._minimum, self.flow
        terms, size = self._terms, self._terms.features.shape[1]
        theta, flat = found.point.theta[:size], found.flat[:size]
        one = exact(np.ones(len(theta))) if self.problem.basis is None else constant_weights(terms.features)
        if one is not None and not flow.has_gain:
            theta = theta + one * (self._earned - flow.source @ found.point.values) / (1 - flow.discount)
            # At the start every choice moves alike along a flat direction, so any policy gives V's move.
            moves = np.add.reduceat(
                (terms.policy * terms.offered)[:, None] * (terms.features @ flat), terms.starts
            )
            flat = flat - np.outer(one, self.problem.mdp.initial @ moves)
        return theta + flat @ found.leeway, terms.features @ theta + (terms.features @ flat) @ found.leeway

    @cached_property
    def theta(self) -> Any:
        return None if self.problem.basis is None else self._dual[0]

    @cached_property
    def state_values(self) -> Any:
        return self._terms.soft_maximum(self._dual[1])[0]

    @cached_property
    def pair_q(self) -> Any:
        return self._dual[1] if self.problem.q_form else super().pair_q


def _on_flows(problem: GenericRegularised, terms: GenericTerms) -> GenericTerms:
    """The terms without the pairs that no flow can use. With them the minimum would not be attained."""
    flow = problem.mdp.shadow.flow
    support = flow.support(problem.allowed)
    if not support.any():
        stop(Undecided("no flow stays where the reference has mass"))
    terms = replace(terms, weights=terms.weights * support)
    kept = support | (flow.outflow(1.0 * support) == 0)[flow.pair_state]
    return replace(terms, policy=terms.policy * kept) if problem.q_form else terms
