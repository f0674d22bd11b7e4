"""Finds a feasible point of a regularised problem that is positive wherever any feasible point is.

Newton's method starts there, and works on its support. Off that support no finite θ can make the mass zero,
which is how a dual fails to be attained.
"""

from functools import partial

import numpy as np
from scipy import sparse

from lpmdp.errors import Infeasible, NotConverged
from lpmdp.model import graphs, policies
from lpmdp.model.loss_terms import Terms, exact_terms
from lpmdp.model.problems import QREPS, Regularised
from lpmdp.numerics.arrays import Bools, Floats, Matrix
from lpmdp.numerics.logspace import log, log_sum, segment_log_sum


def interior_point(problem: Regularised) -> tuple[Floats, Floats]:
    """log μ by pair, and the policy of d; for a problem with state features, the policy of μ."""
    mdp, log_ref = problem.mdp, problem.log_ref_occupancy
    if problem.on_policy:
        return log_ref, problem.log_ref_policy
    preferred = policies.log_conditional(mdp, log_ref, problem.log_ref_policy)
    agrees = True
    if isinstance(problem, QREPS):  # the compromise that the two divergences would strike state by state
        share = problem.alpha / (problem.eta + problem.alpha)
        agrees = np.allclose(preferred, problem.log_ref_policy, rtol=1e-12, atol=1e-12)
        preferred = share * preferred + (1 - share) * problem.log_ref_policy
    if agrees and _is_positive_flow(problem):
        return log_ref, preferred
    support = mdp.flow.support(problem.allowed)
    log_policy = policies.log_conditional(mdp, np.where(support, preferred, -np.inf), problem.log_ref_policy)
    log_mu = np.full(mdp.n_pairs, -np.inf)
    if support.any():
        # Under average reward the start may lie off the support, and does not matter.
        inside = graphs.states_of(mdp, support)
        started = mdp.replace(initial=inside / inside.sum()) if mdp.flow.has_gain else mdp
        log_mu = started.flow.log_occupancy(log_policy)
    complete = (support == np.isfinite(log_ref)).all()
    if problem.q_form:
        complete &= (np.isfinite(log_policy) == np.isfinite(problem.log_ref_policy)).all()
    if problem.basis is not None and not complete:
        log_mu, log_policy = _widened(problem, log_mu, log_policy)
    if not np.isfinite(log_mu).any():
        raise Infeasible(
            "No feasible point stays where the reference has mass, so the divergence is infinite. Give "
            "ref_occupancy (and ref_policy) mass on some action of every state that must be visited."
        )
    return log_mu, log_policy


def _is_positive_flow(problem: Regularised) -> bool:
    if problem.log_ref_mass or not problem.allowed.all():
        return False
    mdp, log_ref = problem.mdp, problem.log_ref_occupancy
    log_nu = segment_log_sum(log_ref, mdp.pair_offsets)
    return bool((np.abs(mdp.flow.log_inflow(log_ref) - log_nu) < 1e-12 * (1 - log_nu)).all())


def balance_equations(terms: Terms) -> Matrix:
    """The flow, Φᵀμ = Φᵀd and Σμ = total, as a matrix that takes a feasible (μ, d, total) to zero."""
    choices, Phi = len(terms.log_policy), sparse.csr_array(terms.features)
    Phi = (Phi / abs(Phi).max(axis=0).toarray().clip(1e-300)).tocsr()
    by_state = sparse.csr_array((np.ones(choices), np.arange(choices), terms.offsets))
    start = (1 - terms.discount) * terms.initial[:, None]
    return sparse.block_array(
        [
            [terms.discount * sparse.csr_array(terms.successors).T, -by_state, start],
            [Phi[terms.taken].T, -Phi.T, None],
            [np.ones((1, len(terms.taken))), None, -np.ones((1, 1))],
        ],
        format="csc",
    )


def _widened(problem: Regularised, log_flow: Floats, log_policy: Floats) -> tuple[Floats, Floats]:
    """Features admit points that are not flows. One LP finds a direction into all of them at once."""
    from scipy.optimize import linprog

    mdp, terms = problem.mdp, exact_terms(problem)
    n = mdp.n_pairs
    log_d = log_flow if problem.q_form else segment_log_sum(log_flow, mdp.pair_offsets)
    known = np.concatenate([log_flow, log_d, [log_sum(log_flow)]])  # μ, d and their total
    possible = np.append(np.isfinite(np.append(terms.log_weights, terms.log_policy)), True)
    equations = balance_equations(terms)
    # A mass is a part up to 1, which is rewarded, plus the rest. Known masses may fall: the flow has spare.
    free: Bools = np.isfinite(known)
    sought = possible & ~free
    bounds = np.column_stack([np.where(free, -np.inf, 0.0), np.where(possible, np.inf, 0.0)])
    if free.any():
        bounds[-1] = 0.0  # so the total need not change
    search = partial(
        linprog,
        np.append(np.zeros(len(known)), -np.ones(sought.sum())),
        A_eq=sparse.hstack([equations, equations[:, sought]]),
        b_eq=np.zeros(equations.shape[0]),
        bounds=np.vstack([bounds, np.tile([0.0, 1.0], (sought.sum(), 1))]),
    )
    found = search(options={"presolve": False})
    found = found if found.success else search()
    if not found.success:
        raise NotConverged(f"HiGHS could not find where this reference allows mass: {found.message}")
    direction, gained = found.x[: len(known)], found.x[len(known) :] > 0.5
    if not gained.any():
        return log_flow, log_policy
    direction[sought] = (direction[sought] + 1) * gained
    logs = log(np.abs(direction))
    if free.any():
        known = known + (logs[free] - known[free]).max(initial=0) + 1
        logs[free] = known[free] + np.log1p(np.sign(direction[free]) * np.exp(logs[free] - known[free]))
    log_mu = logs[:n] - log_sum(logs[:n])
    return log_mu, policies.log_conditional(
        mdp, logs[n:-1] if problem.q_form else log_mu, problem.log_ref_policy
    )
