"""Any logistic loss as a program, and the sampler's side of the two-player game."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.model.loss_terms import Terms
from lpmdp.programs.program import Program
from lpmdp.programs.symbols import Reference


def logistic_loss(terms: Terms, bound: float | None = None) -> Program:
    """Minimise (1/η) log Σ w e^{ηΔ} + (1−γ)⟨ν₀, V⟩ over ``theta``, within max |θ| ≤ ``bound`` if given."""
    choices, states = len(terms.log_policy), len(terms.initial)
    E = sparse.csr_array((np.ones(choices), np.arange(choices), terms.offsets), (states, choices)).T.tocsr()
    theta, rho = cp.Variable(terms.size, name="theta"), cp.Variable(name="rho")
    Q = theta if terms.features is None else terms.features @ theta
    V, constraints = Q, {}
    if choices > states:
        V = cp.Variable(states, name="V")
        constraints = Reference.of(terms.log_policy, terms.alpha).soft_maximum("greedy", Q - E @ V, E)
    Delta = terms.rewards + terms.discount * (terms.successors @ V) - Q[terms.taken]
    constraints |= Reference.of(terms.log_weights + terms.log_mass, terms.eta).soft_maximum(
        "bellman", Delta - rho
    )
    if bound is not None:
        constraints |= {"floor": theta >= -bound, "ceiling": theta <= bound}
    objective = cp.Minimize(rho + (1 - terms.discount) * (terms.initial @ V))
    return Program(
        objective, constraints, {"theta": theta, "values": V}, max(np.abs(terms.rewards).max(), 1.0)
    )


def best_response(errors: ArrayLike, eta: float, log_weights: ArrayLike | None = None) -> Program:
    """Maximise Σ z (Δ̂ − log(z/w)/η) over the distributions ``z``. The weights w are 1/N by default."""
    errors = np.asarray(errors, float)
    logs = (
        np.full(len(errors), -np.log(len(errors))) if log_weights is None else np.asarray(log_weights, float)
    )
    weights = Reference.of(logs, eta)
    z = weights.masses("z")
    objective = cp.Maximize(errors @ z - weights.divergence(z))
    return Program(objective, {"total": cp.sum(z) == 1}, {"z": z}, max(np.abs(errors).max(), 1 / eta))
