"""Stored instances: the counterexamples on losses and regret, and cases where a tight bound is met."""

import numpy as np

from lpmdp.instances import models
from lpmdp.instances.cases import Case, LossPoint, Run
from lpmdp.model.features import factored_mdp
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS


def _bandit(rewards: list[float], discount: float) -> MDP:
    return MDP(np.ones((1, len(rewards), 1)), [rewards], discount)


def steepest() -> list[LossPoint]:
    """π_θ takes one action and μ_θ the other."""
    return [LossPoint(QREPS(_bandit([0, 0], 0.5)), np.array([4.0, -4.0]))]


def most_curved() -> list[Case]:
    """One state meets both terms of the bound at γ = 0. Two states that swap meet η(1+γ)² as α → 0."""
    swap = MDP([[[0, 1]], [[1, 0]]], [[0], [0]], 0.75)
    problems = QREPS(_bandit([0, 0], 0.0)), QREPS(swap, alpha=1 / 64)
    return [
        Case(LossPoint(problem, np.zeros(2)), {"direction": np.array([1.0, -1.0])}) for problem in problems
    ]


def coin_toss() -> list[LossPoint]:
    """A fair coin picks the next state, which is where Hoeffding's lemma is exact as η → 0."""
    mdp = MDP(np.full((2, 1, 2), 0.5), [[0], [0]], 0.5)
    return [LossPoint(QREPS(mdp, eta=0.25), np.array([1.0, 0.0]))]


def kinked() -> list[Case]:
    """Both errors are negative, and max Q shrinks them on either side of the tie."""
    problem = QREPS(_bandit([-2, -2], 0.5))
    return [Case(LossPoint(problem, np.array([1.0, -1.0])), {"other": np.array([-1.0, 1.0])})]


def risky_action() -> list[QREPS]:
    """The Q-REPS authors' stochastic two-state model, with rewards scaled to [0, 1]."""
    mdp = models.two_state_stochastic(discount=0.9).replace(rewards=[[4 / 9, 1], [0, 0]])
    return [QREPS(mdp, eta=0.001, alpha=0.001)]


def far_from_zero() -> list[Case]:
    """The minimum lies inside the box and well below Ĝ(0), so a learner that goes astray cannot pass."""
    return [Case(QREPS(_bandit([1, 0], 0.5), 3.0, 3.0), {"box": 1.5, "seed": 0})]


def factored_run() -> Run:
    """Exact on-policy steps whose regret, 3.0038, passes B₀ = 2.0435."""
    Phi = np.array([[0.25, 0, 0.75], [0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]])
    M = np.array([[0.5, 0.5], [0.25, 0.75], [1, 0]])
    mdp = factored_mdp(Phi, M, [1, 1, 0], discount=0.5, initial=[1, 0])
    return Run(QREPS(mdp, 2.0, 2.0, Phi, ref_policy=[[0.5, 0.5], [0.01, 0.99]]), 12, np.zeros((12, 3)))


def lazy_run() -> list[Case]:
    """The reference hardly tries the good action, so θ = 0 is nearly optimal and the policy never moves."""
    problem = QREPS(_bandit([1, 0], 0.5), ref_policy=[[1e-4, 1 - 1e-4]])
    return [Case(Run(problem, 100, np.zeros((100, 2))), {"error": "lazy", "seed": 0})]
