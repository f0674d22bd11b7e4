"""One unconstrained Q-REPS step in balls: the loss at any θ, and enclosures of the step's true solution."""

import math
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from lpmdp.certify import dual
from lpmdp.certify.balls import ONE, ZERO, Balls, balls, nonzero
from lpmdp.certify.posed import Posed
from lpmdp.certify.primal import feasible_point
from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS
from lpmdp.numerics.arrays import Floats, dense

_ANY_PROBABILITY = ZERO.union(ONE)


def checked_weights(problem: QREPS, theta: ArrayLike) -> Floats:
    """θ: a weight for each feature; if tabular, Q as [S, A] or by pair."""
    if not isinstance(problem, QREPS) or problem.constraints:
        raise InvalidProblem(f"This statement is about QREPS without constraints, not about {problem!r}.")
    mdp, weights = problem.mdp, checks.as_numbers(theta, "theta", InvalidProblem)[0]
    if problem.basis is None and weights.shape == mdp.available.shape:
        weights = mdp.to_pairs(weights)
    size = mdp.n_pairs if problem.basis is None else problem.basis.shape[1]
    if weights.shape != (size,):
        raise InvalidProblem(f"theta has shape {weights.shape}. This problem takes {size} weights.")
    checks.check_finite(weights, lambda i: f"theta[{i}]", InvalidProblem)
    return weights


def q_of(posed: Posed, theta: Floats) -> Balls:
    """Q_θ, up to a constant."""
    features = posed.features
    return balls(theta) if features is None else features.times(balls(features.weights(theta)))


def loss(posed: Posed, theta: Floats) -> dual.Dual:
    """G(θ), μ_θ and π_θ."""
    supports = nonzero(posed.ref_occupancy), nonzero(posed.ref_policy)
    return dual.at_q(posed, q_of(posed, theta), balls(np.zeros(0)), supports)


def minimum(posed: Posed, guess: Floats) -> tuple[arb, dual.Dual]:
    """A ball around min G, between a dual and a primal point made from a guess at θ*; and that dual point."""
    point = dual.at_q(posed, q_of(posed, guess), balls(np.zeros(0)), (posed.mu_support, posed.d_support))
    return point.value.union(posed.objective(*feasible_point(posed, point.mu, point.policy))), point


def optimal_policy(posed: Posed, guess: Floats) -> Balls:
    """The policy of the step's true solution, by pair. In a state that it may not visit, nothing is known.

    G(θ) − min G = D(μ*‖μ_θ)/η + H(d*‖π_θ)/α, so the gap ε bounds both. By Pinsker's inequality a state's
    mass ν* is within γ√(ηε/2) of μ_θ's inflow, and its probabilities are within √(αε/2ν*) of π_θ's.
    """
    assert posed.eta is not None and posed.alpha is not None
    least, point = minimum(posed, guess)
    gap, model = (point.value - least).abs_upper(), posed.model
    masses = model.inflow(point.mu) - model.discount * (posed.eta * gap / 2).sqrt()
    radii = [(posed.alpha * gap / (2 * mass)).sqrt().upper() if mass > 0 else math.inf for mass in masses]
    return np.array(
        [
            p + arb(0, radii[x]) if radii[x] < 1 else _ANY_PROBABILITY
            for p, x in zip(point.policy, posed.mdp.pair_state.tolist(), strict=True)
        ],
        object,
    )


def limit_policy(posed: Posed, guess: Floats) -> Balls:
    """The policy of the limit loss's minimiser, by pair.

    The limit loss is the exact loss of a model whose actions are (action, next state), each of which moves
    surely, has the features of its pair, and has its pair's reference mass times its probability.
    """
    problem, mdp, pair = posed.problem, posed.mdp, posed.mdp.entry_pair
    assert isinstance(problem, QREPS)
    exact, (state, _, target, _, rewards, *_) = mdp.exact, mdp.entries
    branch = np.arange(len(pair)) - mdp.successors.offsets[mdp.pair_offsets[state]]
    paid = [exact.transition_rewards[i][y] for i, y in zip(pair.tolist(), target.tolist(), strict=True)]
    objective: dict[str, Any] = {"discount": exact.discount} if mdp.discount < 1 else {"criterion": "average"}
    entries = Entries(state, branch, target, np.ones(len(pair)), rewards, None, paid)
    lifted = MDP.from_entries(entries, (mdp.n_states, branch.max() + 1), initial=exact.initial, **objective)
    basis = np.eye(mdp.n_pairs) if problem.basis is None else dense(problem.basis)
    features = lifted.to_table(basis[pair]).reshape(-1, basis.shape[1])
    chances = posed.model.probabilities
    reference = posed.ref_policy[pair] * chances, posed.ref_occupancy[pair] * chances
    policy = optimal_policy(Posed(QREPS(lifted, problem.eta, problem.alpha, features), reference), guess)
    return np.add.reduceat(policy, mdp.successors.offsets[:-1])
