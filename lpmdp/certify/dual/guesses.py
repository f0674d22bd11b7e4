"""A dual point for an answer that has none. A poor guess makes an interval wide, never wrong."""

import numpy as np
from scipy.sparse import linalg

from lpmdp.certify.balls import Balls, balls, conditional, logs, midpoints, nonzero, total
from lpmdp.certify.problem.elimination import Elimination
from lpmdp.certify.problem.occupancy import class_anchors
from lpmdp.certify.problem.polytope import Polytope
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational.guess import discounted_moves, float_optimum
from lpmdp.certify.rational.optimum import ExactOptimum
from lpmdp.numerics.arrays import Floats, Matrix

_DENSE_CELLS = 1_000_000


def scores_of(problem: BallProblem, multipliers: Floats) -> Balls:
    """V, or with pair features Q, from the multipliers of the polytope's rows."""
    multipliers = balls(np.nan_to_num(multipliers, posinf=0, neginf=0))
    if not problem.features:
        return multipliers[: problem.flow.n_states]
    parts = np.split(multipliers, np.cumsum([len(features.kept) for features in problem.features]))
    return np.concatenate([one.times(part) for one, part in zip(problem.features, parts, strict=False)])


def _gradient(problem: BallProblem, mu: Balls, d: Balls) -> tuple[Balls, Balls]:
    """Of the primal objective, in μ and in d."""
    parts = [problem.rewards, 0 * problem.rewards]
    for penalty in problem.penalties:
        point = conditional(d, problem.flow.pair_state) if penalty.on_policy else mu
        support = problem.d_support if penalty.on_policy else problem.mu_support
        parts[penalty.on_policy] = parts[penalty.on_policy] - penalty.tangent(point, support)[0]
    return parts[0], parts[1]


def _least_squares(system: Matrix, right: Floats) -> Floats:
    units = abs(system).max(axis=0).toarray()
    units[units < 1e-150] = 1
    if system.shape[0] * system.shape[1] <= _DENSE_CELLS:
        return np.linalg.lstsq(system.toarray() / units, right)[0] / units
    return linalg.lsqr(system * (1 / units), right, atol=1e-16, btol=1e-16, conlim=0)[0] / units


def policy_bias(problem: BallProblem, mu: Balls, policy: Balls, prices: Floats, values: Balls) -> Balls:
    """Under average reward, the bias of a policy for the objective's gradient, to all digits.

    It agrees with ``values`` at one state of each recurrent class.
    """
    flow, taken = problem.flow, nonzero(policy)
    paid = sum(_gradient(problem, mu, policy)) - balls(prices.clip(0)) @ problem.costs
    anchors = class_anchors(flow.recurrent_classes(taken), logs(flow.outflow(mu)))
    used = (taken & ~anchors[flow.pair_state])[flow.entry_pair]
    pair = flow.entry_pair[used]
    moves = policy[pair] * flow.weights[used]
    chain = Elimination(flow.pair_state[pair], flow.entry_state[used], moves, balls(1.0 * anchors))
    return midpoints(chain.values(np.where(anchors, values, flow.outflow(policy * paid) - total(mu * paid))))


def dual_point(problem: BallProblem, mu: Balls, d: Balls) -> tuple[Balls, Floats]:
    """V, or with pair features Q, and the prices, to go with a feasible point."""
    flow, k = problem.flow, len(problem.budgets)
    by_mu, by_d = (part.astype(float) for part in _gradient(problem, mu, d))
    if not problem.features and not k and flow.has_fixed_mass:
        if flow.has_gain and not problem.penalties:
            return balls(ExactOptimum(problem.mdp).values), np.zeros(0)
        # V* of the model whose reward is the objective's gradient, less the gain if there is one.
        paid = by_mu + by_d - mu.astype(float) @ (by_mu + by_d) * problem.mdp.flow.is_distribution
        values = float_optimum(flow, discounted_moves(flow), np.where(problem.mu_support, paid, -np.inf))[1]
        return scores_of(problem, values), np.zeros(0)
    polytope = Polytope(problem)
    if not problem.penalties:
        multipliers = polytope.guess_optimum(by_mu)[1]
    else:  # at the optimum the gradient is a combination of the constraints' rows
        gradient = np.concatenate([by_mu, by_d] if problem.pair_features else [by_mu + by_d])
        weights = np.sqrt(polytope.point(mu, d).astype(float).clip(0))
        multipliers = _least_squares(
            (polytope.floats[:, :-1] * weights).T, np.pad(gradient, (0, k)) * weights
        )
    return scores_of(problem, multipliers), multipliers[len(multipliers) - k :] / polytope.units
