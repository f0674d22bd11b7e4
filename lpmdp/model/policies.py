"""Policies, and what follows from one: its occupancy and its return.

Users give a policy as [S] actions or [S, A] probabilities, and under a horizon also as [H, S] or [H, S, A].
Inside, it is a vector of logarithms over the flow's pairs.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.criteria import Flow
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import finite_or_zero, log, segment_log_sum, spread


def pair_masses(mdp: MDP, table: ArrayLike, name: str) -> Floats:
    """A non-negative table with nothing on unavailable pairs, by pair."""
    numbers = checks.as_numbers(table, name, InvalidProblem)[0]
    masses = mdp.flow.to_pairs(numbers, name)
    checks.check_masses(masses, lambda i: f"{name} at {mdp.flow.pair_name(i)}", InvalidProblem)
    if mdp.n_pairs < mdp.available.size and len(stray := np.argwhere((numbers != 0) & ~mdp.available)):
        x, a = stray[0][-2:]
        raise InvalidProblem(
            f"{name} uses action {mdp.action_name(a)} in state {mdp.state_name(x)}, which is not available."
        )
    return masses


def pair_policy(mdp: MDP, policy: ArrayLike, name: str = "The policy") -> Floats:
    """A user's policy, checked, as probabilities by pair."""
    table, flow = checks.as_numbers(policy, name, InvalidProblem)[0], mdp.flow
    lists_actions = table.shape in ((mdp.n_states,), (*flow.steps, mdp.n_states))
    if lists_actions and table.shape == mdp.available.shape:  # H = S = A, and only actions are integers
        lists_actions = np.asarray(policy).dtype.kind in "iu"
    if lists_actions:
        actions, table = table.ravel(), table[..., None] == np.arange(mdp.n_actions)
        if np.count_nonzero(table) < len(actions):
            x = int(table.any(axis=-1).argmin())
            raise InvalidProblem(f"{name} picks {actions[x]:g} in state {flow.state_name(x)}: not an action.")
    return checks.normalised(
        pair_masses(mdp, table, name),
        flow.pair_offsets,
        checks.sum_tolerance(policy),
        lambda x: f"{name}: the probabilities in state {flow.state_name(x)}",
        InvalidProblem,
    )


def log_uniform_policy(mdp: MDP) -> Floats:
    """Uniform over each state's usable actions. Only total reward has others, which risk a value of −∞."""
    flow = mdp.flow
    if flow.usable.all():
        return -np.log(flow.pair_offsets[1:] - flow.pair_offsets[:-1])[flow.pair_state]
    offered = 1.0 * (flow.usable | (flow.outflow(1.0 * flow.usable) == 0)[flow.pair_state])
    return log(offered / flow.outflow(offered)[flow.pair_state])


def log_choice(flow: Flow, choice: Any) -> Floats:
    """The logarithms of the deterministic policy in which each state takes the pair ``choice``."""
    logs = np.full(flow.n_pairs, -np.inf)
    logs[choice] = 0.0
    return logs


def log_conditional(mdp: MDP, log_mu: Floats, otherwise: Floats | None = None) -> Floats:
    """log π_μ. In states without mass it is ``otherwise``, by default uniform."""
    offsets = mdp.flow.pair_offsets
    log_nu = spread(segment_log_sum(log_mu, offsets), offsets)
    otherwise = log_uniform_policy(mdp) if otherwise is None else otherwise
    return np.where(np.isfinite(log_nu), log_mu - finite_or_zero(log_nu), otherwise)


def occupancy(mdp: MDP, policy: ArrayLike) -> Floats:
    """d^π: [S, A], or [H, S, A] under a horizon. Under total reward it counts visits."""
    return mdp.flow.to_table(mdp.flow.occupancy(pair_policy(mdp, policy)))


def expected_return(mdp: MDP, policy: ArrayLike) -> float:
    """R(π) = ⟨d^π, r⟩: the discounted return times 1−γ, the gain, or the expected sum of rewards."""
    return mdp.flow.expected_return(pair_policy(mdp, policy))
