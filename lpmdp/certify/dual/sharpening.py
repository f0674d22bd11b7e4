"""Upper bounds for the two cases in which no V in floats gives a sharp one."""

import numpy as np
from flint import arb

from lpmdp.certify.balls import Balls, balls, largest
from lpmdp.certify.dual.bound import upper_bound
from lpmdp.certify.dual.guesses import policy_bias
from lpmdp.certify.dual.objective import Dual
from lpmdp.certify.problem.polytope import OPTIONAL_CELLS, Polytope
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational.optimum import ExactOptimum
from lpmdp.errors import TooLarge
from lpmdp.numerics.arrays import Floats


def exact_total(problem: BallProblem) -> arb | None:
    """The optimum of a linear problem under total reward, whose dual may have no interior to land in."""
    if problem.given.is_plain:
        try:
            return balls(ExactOptimum(problem.mdp).objective)
        except TooLarge:
            return None
    polytope, rewards = Polytope(problem), problem.flow.exact.rewards
    if problem.penalties or polytope.cells > OPTIONAL_CELLS:
        return None
    objective = np.append(rewards, [0] * (polytope.size + 1 - len(rewards)))
    try:
        reduced = objective - polytope.maximise(rewards)[1] @ polytope.exact  # the last entry is ⟨b, y⟩
    except TooLarge:
        return None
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
