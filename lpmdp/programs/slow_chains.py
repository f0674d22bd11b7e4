"""The error that small residuals do not rule out.

Two regions that are joined by a tiny flow balance to rounding error, whatever share of the mass each holds.
"""

import numpy as np

from lpmdp.model import graphs, policies
from lpmdp.model.conditioning import conditioned
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import EPS
from lpmdp.numerics.logspace import log
from lpmdp.programs.program import Optimum
from lpmdp.programs.thresholds import IMPLIED_TOTAL_DISCOUNT

_VISITED = 1e-9


def hidden_error(problem: Problem, optimum: Optimum) -> float:
    """How far the solver's masses are, in reward, from the true occupancy of their own policy."""
    mdp, flow = problem.mdp, problem.flow
    if flow.steps or flow.discount <= IMPLIED_TOTAL_DISCOUNT:
        return 0.0
    over_masses = "occupancy" in optimum.variables
    mu = (optimum["occupancy"] if over_masses else optimum.multipliers["bellman"]).clip(0)
    values = optimum.multipliers["flow"] if over_masses else optimum["values"]
    rounding = EPS * np.ptp(values) * mu.sum()  # E − P is rounded when it is formed
    relaxed = problem.basis is not None and not conditioned(problem).complete
    if relaxed or problem.may_stop.any() or not mu.any():
        return float(rounding)
    # From a state without mass, the policy heads for those that have some, or for the end of the run.
    nu = flow.outflow(mu)
    steps = graphs.steps_to(flow.model, (nu > _VISITED) | flow.terminal, flow.usable).clip(0, flow.n_states)
    heading = flow.best_pairs(np.where(flow.usable, -(flow.model.transitions @ steps), -np.inf))
    log_policy = policies.log_conditional(mdp, log(mu), policies.log_choice(flow, heading))
    started = mdp.replace(initial=nu / nu.sum()).flow if flow.has_gain else flow
    difference = (np.exp(started.log_occupancy(log_policy)) - mu) @ flow.rewards
    return float(rounding + np.nan_to_num(abs(difference), nan=np.inf))
