"""The keywords that every family takes: what to generate, and what to assume."""

import dataclasses
import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpmdp.errors import InvalidProblem
from lpmdp.instances.ergodicity import is_ergodic
from lpmdp.model import graphs, structure
from lpmdp.model.checks import checked_count
from lpmdp.model.criteria import CRITERIA
from lpmdp.model.dynamics import Dynamics
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Bools

Range = tuple[float, float]
_FLAGS = ("deterministic", "communicating", "ergodic", "proper", "reachable")
_GROUPS = {"both": ("discounted", "average"), "any": tuple(CRITERIA)}


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """Bounds on models. A range is ``(low, high)``, or one number.

    These only steer generation, and a user's own model need not meet them:

    - ``min_states``, ``max_states``, ``min_actions``, ``max_actions``, ``max_discount``
    - ``reward_scales``: what rewards in [−1, 1] are multiplied by; the first is the commonest
    - ``masks``: whether some actions may be unavailable. By default they may, except in a user's own claim
    - ``transition_rewards``: whether rewards may depend on the next state
    - under a horizon: ``horizon``, a range; ``terminal_rewards``; ``time_varying``, whether steps may differ
    - under total reward: ``infinite_values``, whether some states may be worth −∞

    These are assumptions, which are tested on a user's model and can be dropped by name:

    - ``discount``, ``rewards``: ranges
    - ``deterministic``; ``communicating``; ``reachable``, meaning every state from the start
    - ``ergodic``: the chain of every policy is irreducible and aperiodic
    - ``proper``: under total reward, every policy ends the run with probability 1

    ``criterion`` is "discounted", "average", "horizon" or "total"; "both" of the first two; "any"; or a list.
    """

    min_states: int = 1
    max_states: int = 6
    min_actions: int = 1
    max_actions: int = 3
    max_discount: float = 0.999
    reward_scales: tuple[float, ...] = (1.0, 10.0, 0.1, 1e3, 1e-3, 1e6, 1e-6)
    masks: bool | None = None
    transition_rewards: bool = False
    horizon: tuple[int, int] = (1, 5)
    terminal_rewards: bool = False
    time_varying: bool = False
    infinite_values: bool = False
    criterion: str | tuple[str, ...] = "discounted"
    discount: Range | None = None
    rewards: Range | None = None
    deterministic: bool = False
    communicating: bool = False
    ergodic: bool = False
    proper: bool = False
    reachable: bool = False

    @classmethod
    def checked(cls, **given: Any) -> "Bounds":
        known = [field.name for field in dataclasses.fields(cls)]
        if unknown := sorted(given.keys() - known):
            raise InvalidProblem(f"This family has no option {unknown[0]!r}. All take: {', '.join(known)}.")
        for name in ("states", "actions"):
            low = checked_count(given.get(f"min_{name}", 1), f"min_{name}")
            high = given.setdefault(f"max_{name}", max(low, getattr(cls, f"max_{name}")))
            checked_count(high, f"max_{name}", low)
        for name, limits in (("discount", (0, math.nextafter(1, 0))), ("rewards", (-1e100, 1e100))):
            if given.get(name) is not None:
                given[name] = checked_range(given[name], name, *limits)
        if "horizon" in given:
            given["horizon"] = tuple(map(int, checked_range(given["horizon"], "horizon", 1, 10_000)))
            given.setdefault("criterion", "horizon")
        if isinstance(given.get("criterion"), list):
            given["criterion"] = tuple(given["criterion"])
        bounds = cls(**given)
        if bounds.max_states**2 * bounds.max_actions > 10**7:
            raise InvalidProblem(
                "Families stop at max_states² × max_actions = 1e7. Use family.around(model)."
            )
        checked_range(bounds.max_discount, "max_discount", 0, math.nextafter(1, 0))
        for scale in bounds.reward_scales or (None,):
            checked_range(scale, "Each of reward_scales", 1e-100, 1e100)
        if not bounds.criteria or any(name not in tuple(CRITERIA) for name in bounds.criteria):
            raise InvalidProblem(
                f"criterion is {bounds.criterion!r}. Choose from {', '.join([*CRITERIA, *_GROUPS])}."
            )
        if "total" in bounds.criteria and (bounds.communicating or bounds.ergodic):
            raise InvalidProblem(
                "A model with a terminal state is not communicating or ergodic. Use proper=True."
            )
        if bounds.ergodic and bounds.deterministic:
            raise InvalidProblem(
                "Only a single state is both ergodic and deterministic. Drop one of the two."
            )
        return bounds

    @property
    def criteria(self) -> tuple[str, ...]:
        given = self.criterion
        return given if isinstance(given, tuple) else _GROUPS.get(str(given), (given,))

    @property
    def assumptions(self) -> dict[str, str]:
        """Each assumption in force, by name, in words."""
        words = {name: name for name in _FLAGS if getattr(self, name)}
        for name in ("rewards", "discount"):
            if (ends := getattr(self, name)) is not None:
                words[name] = f"{name} in [{ends[0]:g}, {ends[1]:g}]"
        return words

    def without(self, name: str) -> "Bounds":
        changes: dict[str, Any] = {name: False if name in _FLAGS else None}
        return dataclasses.replace(self, **changes)

    def unmet(self, mdp: MDP) -> str | None:
        """Why a model is outside the family, if it is."""
        flow = mdp.flow
        if mdp.criterion not in self.criteria:
            return f"needs the {' or '.join(self.criteria)} criterion"
        if (
            self.discount
            and "discount" in flow.keywords
            and not self.discount[0] <= mdp.discount <= self.discount[1]
        ):
            return f"needs {self.assumptions['discount']}"
        if (
            self.proper
            and "goal" in flow.keywords
            and graphs.end_components(mdp, ~flow.terminal[mdp.pair_state])[1].any()
        ):
            return "needs every policy to end the run"
        if self.reachable and not structure.reachable(mdp).all():
            return "needs every state to be reachable"
        ended = flow.terminal[mdp.pair_state]
        return next(
            filter(None, (self._unmet_in(stage, ended) for stage in dict.fromkeys(flow.stages))), None
        )

    def _unmet_in(self, stage: Dynamics, ended: Bools) -> str | None:
        paid = stage.rewards[~ended]
        if self.rewards and not ((self.rewards[0] <= paid) & (paid <= self.rewards[1])).all():
            return f"needs {self.assumptions['rewards']}"
        if self.deterministic and len(stage.successors.states) > stage.n_pairs:
            return "needs a deterministic model"
        if self.communicating and np.any(graphs.end_components(stage)[0]):
            return "needs a communicating model"
        if self.ergodic and not is_ergodic(stage.transitions, stage.pair_offsets):
            return "needs an ergodic model, where every policy's chain is irreducible and aperiodic"
        return None


def checked_range(given: Any, name: str, least: float = -1e300, most: float = 1e300) -> Range:
    ends = tuple(given) if isinstance(given, tuple | list) else (given, given)
    if len(ends) != 2 or not all(isinstance(end, numbers.Real) for end in ends):
        raise InvalidProblem(f"{name} is {given!r}. It must be a number or a range (low, high).")
    if not least <= ends[0] <= ends[1] <= most:
        raise InvalidProblem(f"{name} is {given!r}. It needs {least:.16g} ≤ low ≤ high ≤ {most:.16g}.")
    return float(ends[0]), float(ends[1])
