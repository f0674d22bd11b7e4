"""Any logistic loss as a program, and the sampler's side of the two-player game."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.model.loss_terms import Terms
from lpmdp.programs.program import Program
from lpmdp.programs.references import Reference
from lpmdp.programs.symbols import padded


def logistic_loss(terms: Terms, bound: float | None = None) -> Program:
    """Minimise (1/η) log Σ w e^{ηΔ} + (1−γ)⟨ν₀, V⟩ over ``theta``, within max |θ| ≤ ``bound`` if given."""
    if not terms.is_distribution:
        raise InvalidProblem(
            "logistic_loss takes a loss of discounted or average reward. Under a horizon or total reward, "
            "use lpmdp.programs.dual(problem)."
        )
    theta, Delta = cp.Variable(terms.size, name="theta"), cp.Variable(len(terms.taken), name="Δ")
    Q = theta if terms.features is None else cp.Constant(terms.features, "Φ") @ theta
    V, constraints = Q, {}
    if terms.has_choices:
        V = cp.Variable(len(terms.initial), name="V")
        policy = Reference(terms.log_policy, terms.alpha, np.isfinite(terms.log_policy), ("π_ref", "α"))
        constraints["greedy"] = policy.soft_values_at_most(Q, V, terms.offsets)
    ahead = cp.Constant(terms.discount * terms.successors, "γP") @ V
    taken = Q[terms.taken].set_label("Q[taken]")
    constraints["bellman"] = cp.Constant(terms.rewards, "r") + ahead - taken == Delta
    if bound is not None:
        constraints |= {"floor": theta >= -bound, "ceiling": theta <= bound}
    weights = Reference(
        terms.log_weights + terms.log_mass, terms.eta, np.isfinite(terms.log_weights), ("w", "η")
    )
    loss = weights.soft_maximum(Delta) + cp.Constant(terms.source, "(1−γ)ν₀") @ V
    unit = max(np.abs(terms.rewards).max(), 1.0)
    return Program(cp.Minimize(loss), constraints, {"theta": theta, "values": V}, unit, 1 / Delta.size)


def best_response(errors: ArrayLike, eta: float, log_weights: ArrayLike | None = None) -> Program:
    """Maximise Σ z (Δ̂ − log(z/w)/η) over the distributions ``z``. The weights w are 1/N by default."""
    errors = np.asarray(errors, float)
    count = len(errors)
    logs = np.full(count, -np.log(count)) if log_weights is None else np.asarray(log_weights, float)
    weights = Reference(logs, eta, np.isfinite(logs), ("w", "η"))
    z = padded(cp.Variable(int(weights.support.sum()), name="z", nonneg=True), weights.support)
    objective = cp.Maximize(cp.Constant(errors, "Δ") @ z - weights.divergence(z) / weights.rate)
    return Program(
        objective, {"total": cp.sum(z) == 1}, {"z": z}, max(np.abs(errors).max(), 1 / eta), 1 / count
    )
