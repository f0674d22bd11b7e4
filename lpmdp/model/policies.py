"""Policies, and what follows from one: its occupancy, values and return.

Users give a policy as [S] actions or [S, A] probabilities. Inside, it is a vector of logarithms over pairs.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.flow import bellman_error, outflow
from lpmdp.model.mdp import MDP
from lpmdp.model.structure import end_components
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.lazy import loaded
from lpmdp.numerics.linear import solve_linear
from lpmdp.numerics.logspace import finite_or_zero, group_log_sum, log, segment_log_sum, spread
from lpmdp.numerics.visits import Chain, identity_minus, log_visits


def pair_masses(mdp: MDP, table: ArrayLike, name: str) -> Floats:
    """A non-negative [S, A] table with nothing on unavailable pairs, by pair."""
    numbers = checks.as_numbers(table, name, InvalidProblem)[0]
    masses = mdp.to_pairs(numbers, name)
    checks.check_masses(masses, lambda i: f"{name} at {mdp.pair_name(i)}", InvalidProblem)
    if mdp.n_pairs < numbers.size and len(stray := np.argwhere((numbers != 0) & ~mdp.available)):
        x, a = stray[0]
        raise InvalidProblem(
            f"{name} uses action {mdp.action_name(a)} in state {mdp.state_name(x)}, which is not available."
        )
    return masses


def pair_policy(mdp: MDP, policy: ArrayLike, name: str = "The policy") -> Floats:
    """A user's policy, checked, as probabilities by pair."""
    table = checks.as_numbers(policy, name, InvalidProblem)[0]
    if table.shape == (mdp.n_states,):
        actions, table = table, table[:, None] == np.arange(mdp.n_actions)
        if not table.any(axis=1).all():
            x = int(table.any(axis=1).argmin())
            raise InvalidProblem(f"{name} picks {actions[x]:g} in state {mdp.state_name(x)}: not an action.")
    return checks.normalised(
        pair_masses(mdp, table, name),
        mdp.pair_offsets,
        checks.sum_tolerance(policy),
        lambda x: f"{name}: the probabilities in state {mdp.state_name(x)}",
        InvalidProblem,
    )


def log_uniform_policy(mdp: MDP) -> Floats:
    return -np.log(mdp.pair_offsets[1:] - mdp.pair_offsets[:-1])[mdp.pair_state]


def log_conditional(mdp: MDP, log_mu: Floats, otherwise: Floats | None = None) -> Floats:
    """log π_μ. In states without mass it is ``otherwise``, by default uniform."""
    log_nu = spread(segment_log_sum(log_mu, mdp.pair_offsets), mdp.pair_offsets)
    otherwise = log_uniform_policy(mdp) if otherwise is None else otherwise
    return np.where(np.isfinite(log_nu), log_mu - finite_or_zero(log_nu), otherwise)


def log_occupancy(mdp: MDP, log_policy: Floats) -> Floats:
    """log d^π by pair. Under average reward, d^π is the long-run frequency from the start distribution."""
    if mdp.discount <= 0.9999 and mdp.n_states > 8:  # below that, elimination is as quick, and exact
        in_floats = loaded("lpmdp.numerics.mixing").log_occupancy
        log_mu = in_floats(mdp.pair_offsets, *mdp.successors[:3], mdp.discount, log_policy, mdp.initial)
        if len(log_mu):
            return log_mu
    chain = _chain(mdp, log_policy)
    if mdp.criterion == "average":
        log_nu = _log_frequencies(mdp, chain, log_policy)
    else:
        log_nu = log_visits(chain, chain.leak + log(mdp.initial))
    return log_nu[mdp.pair_state] + log_policy


def _chain(mdp: MDP, log_policy: Floats) -> Chain:
    _, states, probabilities, _ = mdp.successors
    pair = mdp.entry_pair
    if log_policy.min() == -np.inf:
        used = np.isfinite(log_policy)[pair]
        pair, states, probabilities = pair[used], states[used], probabilities[used]
    leak = np.full(mdp.n_states, math.log1p(-mdp.discount) if mdp.discount < 1 else -np.inf)
    return Chain(mdp.pair_state[pair], states, log_policy[pair] + log(mdp.discount * probabilities), leak)


def _stopped(chain: Chain, stops: np.ndarray) -> Chain:
    """The chain that ends where it would enter one of the states ``stops``."""
    ends = stops[chain.target]
    leak = group_log_sum(chain.moves[ends], chain.origin[ends], len(stops))
    return Chain(chain.origin[~ends], chain.target[~ends], chain.moves[~ends], leak)


def _classes(mdp: MDP, log_policy: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Each state's recurrent class under the policy (−1 if transient), and one anchor state in each class."""
    used = np.isfinite(log_policy)
    component, staying = end_components(mdp, used)
    component[np.isin(component, component[mdp.pair_state[used & ~staying]])] = -1
    anchors = np.zeros(mdp.n_states, bool)
    anchors[np.unique(component, return_index=True)[1]] = True
    return component, anchors & (component >= 0)


def _log_frequencies(mdp: MDP, chain: Chain, log_policy: Floats) -> Floats:
    """Each class's chance of being entered, shared out as the visits between two returns to its anchor."""
    component, anchors = _classes(mdp, log_policy)
    recurrent, S = component >= 0, mdp.n_states
    classes = component[recurrent]
    cycle = log_visits(_stopped(chain, anchors), log(anchors * 1.0))[recurrent]
    log_nu = np.full(S, -np.inf)
    log_nu[recurrent] = cycle - group_log_sum(cycle, classes, S)[classes]
    if anchors.sum() > 1:
        before = log_visits(_stopped(chain, recurrent), log(mdp.initial * ~recurrent))
        arrivals = group_log_sum(before[chain.origin] + chain.moves, chain.target, S)
        log_nu[recurrent] += group_log_sum(np.logaddexp(arrivals, log(mdp.initial))[recurrent], classes, S)[
            classes
        ]
    return log_nu


def evaluate(mdp: MDP, pi: Floats, rewards: Floats | None = None) -> Floats:
    """V^π of a discounted model, for a policy by pair."""
    if mdp.criterion == "average":
        raise InvalidProblem("Discounted values need a discount. Under average reward, use expected_return.")
    chain = _chain(mdp, log(pi))
    system = identity_minus(np.exp(chain.moves), chain.origin, chain.target, mdp.n_states)
    values = np.zeros(mdp.n_states)
    for _ in range(2 if mdp.discount < 0.9999 else 3):  # refinement regains the digits that 1/(1−γ) costs
        values = values + solve_linear(system, outflow(mdp, pi * bellman_error(mdp, values, rewards)))
    return values


def policy_values(mdp: MDP, policy: ArrayLike) -> Floats:
    """V^π, [S]."""
    return evaluate(mdp, pair_policy(mdp, policy))


def occupancy(mdp: MDP, policy: ArrayLike) -> Floats:
    """d^π, [S, A]."""
    return mdp.to_table(np.exp(log_occupancy(mdp, log(pair_policy(mdp, policy)))))


def expected_return(mdp: MDP, policy: ArrayLike) -> float:
    """R(π) = ⟨d^π, r⟩: the discounted return times 1−γ, or the gain from the start distribution."""
    return float(mdp.to_pairs(occupancy(mdp, policy)) @ mdp.rewards)
