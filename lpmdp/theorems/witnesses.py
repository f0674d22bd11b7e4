"""The two runs that refute the talk's regret bound for on-policy steps."""

import numpy as np

from lpmdp import QREPS, features
from lpmdp.instances.cases import Case, Run
from lpmdp.theorems.examples import bandit, case


def factored_run() -> Run:
    """Exact on-policy steps whose regret, 3.0038, passes B₀ = 2.0435."""
    Phi = np.array([[0.25, 0, 0.75], [0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]])
    M = np.array([[0.5, 0.5], [0.25, 0.75], [1, 0]])
    mdp = features.factored_mdp(Phi, M, [1, 1, 0], discount=0.5, initial=[1, 0])
    return Run(QREPS(mdp, 2.0, 2.0, Phi, ref_policy=[[0.5, 0.5], [0.01, 0.99]]), 12, np.zeros((12, 3)))


def lazy_run() -> list[Case]:
    """The reference hardly tries the good action, so θ = 0 is nearly optimal and the policy never moves."""
    problem = QREPS(bandit([1, 0]), ref_policy=[[1e-4, 1 - 1e-4]])
    return [case(Run(problem, 100, np.zeros((100, 2))), error="lazy", seed=0)]
