"""Faults to plant below the public functions that the claims call. Each is an attribute and its stand-in."""

from dataclasses import replace

import cvxpy as cp
import numpy as np

import lpmdp
from lpmdp.losses import Loss, SquaredLoss, sampled
from lpmdp.model import samples
from lpmdp.model.criteria.discounted import Discounted
from lpmdp.model.criteria.flow import Flow
from lpmdp.model.criteria.horizon import Horizon
from lpmdp.model.criteria.total import Total
from lpmdp.quantities import entropies
from lpmdp.solvers.sampled import game


def result(owner, name, change):
    """The function gives ``change(what it should)``."""
    true = getattr(owner, name)
    return owner, name, lambda *given, **options: change(true(*given, **options))


def attribute(kind, name, change, constructor="__init__"):
    """The constructor sets an attribute to ``change(the finished object)``."""
    true = getattr(kind, constructor)

    def construct(self, *given, **options):
        true(self, *given, **options)
        self.__dict__[name] = change(self)

    return kind, constructor, construct


def own_solver(name, change):
    """Our solvers get one field of their solution wrong. Its bounds are still worked out as usual."""

    def field(solution):
        return getattr(solution, name) if solution.by_cvxpy else change(solution)

    return attribute(lpmdp.Solution, name, field, "__post_init__")


def program(sense):
    """Every CVXPY program of this sense has an objective that is a tenth too large."""
    true = sense.__init__
    return sense, "__init__", lambda self, expression: true(self, 1.1 * expression)


def first_argument(owner, name, change):
    true = getattr(owner, name)
    return owner, name, lambda first, *rest, **options: true(change(first), *rest, **options)


def scale(solution):
    return solution.problem.mdp.reward_scale


def last_actions(solution):
    """The policy that always takes a state's last action."""
    flow = solution.problem.mdp.flow
    return np.where(np.isin(np.arange(flow.n_pairs), flow.pair_offsets[1:] - 1), 0.0, -np.inf)


def without_rewards(terms):
    return replace(terms, rewards=0 * terms.rewards)


FAULTS = {
    "wrong primal": program(cp.Maximize),
    "wrong dual": program(cp.Minimize),
    "optimum too high": own_solver("objective", lambda one: one.objective + scale(one) / 4),
    "optimum too low": own_solver("objective", lambda one: one.objective - scale(one) / 4),
    "regularised optimum too high": own_solver(
        "objective", lambda one: one.objective + scale(one) * (not one.problem.is_linear)
    ),
    "optimal values too large": own_solver("values", lambda one: 3 * one.values),
    "bias too large": own_solver("values", lambda one: one.values * (1 if one.gains is None else 3)),
    "bias too small": own_solver("values", lambda one: one.values * (1 if one.gains is None else 0.1)),
    "wrong policy": own_solver("log_policy", last_actions),
    "prices too high": own_solver("shadow_prices", lambda one: 2 * one.shadow_prices + scale(one)),
    "lookahead too far": result(Flow, "ahead", lambda values: 1.5 * values),
    "lookahead too far, with no discount": result(Total, "ahead", lambda values: 1.5 * values),
    "inflow too large": result(Flow, "inflow", lambda masses: 1.01 * masses),
    "lookahead squared": result(Flow, "ahead", np.square),
    "next states in reverse order": result(lpmdp.MDP, "to_arrays", lambda Pr: (Pr[0][..., ::-1], Pr[1])),
    "evaluation squared": result(Discounted, "evaluate", np.square),
    "evaluation with the wrong sign": result(Discounted, "evaluate", lambda values: -values),
    "evaluation too large": result(Discounted, "evaluate", lambda values: 10 * values),
    "evaluation too large, over a horizon": result(Horizon, "evaluate", lambda values: 1.1 * values),
    "occupancy too large": result(Discounted, "_visits", lambda nu: 1.1 * nu),
    "occupancy in reverse order": result(Discounted, "_visits", lambda nu: nu[::-1]),
    "entropy with the wrong sign": result(entropies, "_terms", lambda terms: -terms),
    "loss with the wrong sign": attribute(Loss, "value", lambda loss: -loss.value),
    "gradient too large": attribute(Loss, "gradient", lambda loss: 1.01 * loss.gradient),
    "Hessian too large": result(Loss, "hessian_product", lambda product: 1.01 * product),
    "squared loss too large": attribute(SquaredLoss, "value", lambda loss: 1.01 * loss.value),
    "samples with the wrong successors": first_argument(sampled, "equal_shares", lambda states: 0 * states),
    "samples of the first pair only": result(samples, "draw", lambda pairs: 0 * pairs),
    "game without rewards": first_argument(game, "_play", without_rewards),
    "errors left out": (lpmdp.Step, "error", 0.0),
    "drift left out": (lpmdp.Step, "drift", 0.0),
}
