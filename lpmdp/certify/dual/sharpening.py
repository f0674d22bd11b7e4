"""Upper bounds for the two cases in which no V in floats gives a sharp one."""

from typing import Any

import numpy as np
from flint import arb

from lpmdp.certify.balls import Balls, balls, largest, rationals
from lpmdp.certify.dual.bound import upper_bound
from lpmdp.certify.dual.guesses import policy_bias
from lpmdp.certify.dual.objective import Dual
from lpmdp.certify.problem.polytope import OPTIONAL_CELLS, QUICK_CELLS, Polytope
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational.optimum import ExactOptimum
from lpmdp.errors import TooLarge
from lpmdp.numerics.arrays import Floats

_CHECKED_CELLS = 3_000_000  # up to here the constraints fit in rationals, to check a dual point against
_BITS = 33  # that a dual point keeps when it is rounded


def exact_total(problem: BallProblem, theta: Floats | None, values: Balls, prices: Floats) -> arb | None:
    """A sharp bound on a linear problem under total reward, whose dual may have no interior to land in.

    The answer's own dual point may be feasible once its noise is rounded off, as where it says that a goal is
    surely reached. Otherwise the optimum is found exactly.
    """
    if problem.given.is_plain:
        try:
            return balls(ExactOptimum(problem.mdp).objective)
        except TooLarge:
            return None
    if problem.penalties or (polytope := Polytope(problem)).cells > _CHECKED_CELLS:
        return None
    if theta is not None and polytope.cells > QUICK_CELLS:
        by_state = values.astype(float) if problem.pair_features else []
        guess = np.concatenate([theta[problem.features[0].kept], by_state, prices * polytope.units])
        grid = np.ldexp(1.0, np.frexp(np.abs(guess).max())[1] - _BITS)
        if np.isfinite(guess).all() and (
            (bound := _bound_at(polytope, rationals(np.rint(guess / grid) * grid))) is not None
        ):
            return bound
    if polytope.cells > OPTIONAL_CELLS:
        return None
    try:
        return _bound_at(polytope, polytope.maximise(problem.flow.exact.rewards)[1])
    except TooLarge:
        return None


def _bound_at(polytope: Polytope, multipliers: Any) -> arb | None:
    """⟨b, y⟩, if the multipliers y are feasible for the dual in exact arithmetic."""
    rewards = polytope.problem.flow.exact.rewards
    objective = np.append(rewards, [0] * (polytope.size + 1 - len(rewards)))
    reduced = objective - multipliers @ polytope.exact  # the last entry is ⟨b, y⟩
    return arb(reduced[-1]) if (reduced[:-1][polytope.support] <= 0).all() else None


def unrounded_bias(problem: BallProblem, found: Dual, mu: Balls, policy: Balls, prices: Floats) -> Dual:
    """Between weakly coupled regions a bias may differ by 10³⁰, and its rounding dwarfs the rewards.

    If the answer's is the policy's own bias up to rounding, the bound is taken there.
    """
    states, scale = problem.flow.states_of(problem.mu_support), problem.mdp.reward_scale
    size = largest(np.abs(found.values[states]))
    if not size > 1e5 * scale:
        return found
    bias = policy_bias(problem, mu, policy, prices, found.values)
    if not largest(np.abs(bias - found.values)[states]) < 1e-10 * size:
        return found
    sharp = upper_bound(problem, bias, prices, near=(mu, policy))
    return sharp if sharp.value < found.value else found
