"""Judges values and policies state by state. The objective sees little of a rarely visited state."""

from typing import Any

import numpy as np

import lpmdp
from lpmdp.model.problems import Problem


def state_faults(problem: Problem, answer: lpmdp.Solution, default: Any) -> str:
    """What is wrong at some state, or nothing. A route may leave NaN where it cannot tell."""
    if problem.basis is not None or problem.constraints or not isinstance(default, lpmdp.Solution):
        return ""
    mdp, miss = problem.mdp, answer.values - default.values
    scale = max(mdp.reward_scale, np.abs(default.values).max())
    if hasattr(problem, "eta"):
        visited = np.isfinite(mdp.to_table(default.log_occupancy, -np.inf)).any(axis=1)
        distances = np.nan_to_num(np.abs(answer.policy - default.policy).sum(axis=1) / 2) * visited
        if distances.max() > 0.01:
            return f"The policy is off by {distances.max():.2g} in state {distances.argmax()}."
    elif mdp.criterion != "average":
        if (worst := np.nan_to_num(np.abs(miss))).max() > 1e-4 * scale:
            return f"V is off by {worst.max():.2g} in state {worst.argmax()}."
        q = mdp.to_table(mdp.rewards + mdp.discount * (mdp.transitions @ default.values))
        losses = np.nan_to_num(default.values - (answer.policy * q).sum(axis=1))
        if losses.max() > 1e-6 * scale:
            return f"The policy loses {losses.max():.2g} in state {losses.argmax()}."
    return ""
