"""The errors that a declared tolerance allows on one model."""

from typing import NamedTuple

from lpmdp.instances.horizons import effective_horizon
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS
from lpmdp.testing.contract import Contract


def horizon(mdp: MDP) -> float:
    """What turns a reward into a value: 1/(1−γ) or a number of steps, and 1 for a gain."""
    return 1.0 if mdp.flow.has_gain else effective_horizon(mdp)


class Tolerance(NamedTuple):
    relative: float
    absolute: float
    reward: float  # max |r|
    horizon: float
    visits: float  # about the sum of an occupancy

    @classmethod
    def of(cls, contract: Contract, mdp: MDP) -> "Tolerance":
        """The rounding of a stable float computation, whose condition is the horizon, is allowed on top."""
        steps = horizon(mdp)
        rounding = 100 * EPS * (1e4 if mdp.flow.has_gain else max(steps, mdp.n_states))
        visits = 1.0 if mdp.flow.is_distribution else steps
        return cls(contract.tolerance + rounding, contract.absolute, mdp.reward_scale, steps, visits)

    @property
    def value(self) -> float:
        return self.relative * self.reward * self.horizon + self.absolute

    @property
    def objective(self) -> float:
        return self.relative * self.reward * self.visits + self.absolute

    @property
    def mass(self) -> float:
        return self.relative * self.visits + self.absolute
