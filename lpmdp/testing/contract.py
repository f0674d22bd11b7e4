"""What an author declares: what the solver returns, how accurately, and on which input."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from lpmdp.errors import LpmdpError
from lpmdp.instances.cases import PolicyPoint
from lpmdp.model.checks import check_choice
from lpmdp.model.convex import Convex
from lpmdp.model.criteria import CRITERIA, Flow
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem, Regularised
from lpmdp.model.terms import PENALTIES
from lpmdp.testing.answer import QUANTITIES

Instance = MDP | Problem | PolicyPoint
SOLVES: dict[str, type] = {kind.__name__: kind for kind in (MDP, LP, QLP, REPS, QREPS, Convex)}
SOLVES["evaluation"] = PolicyPoint
CHAINS = ("aperiodic", "unichain", "communicating", "multichain")
EPISODES = ("proper", "shortest-path", "finite", "any")
FUNCTIONS_OF_THETA = frozenset({"loss", "gradient", "update"})


class InvalidDeclaration(LpmdpError, ValueError):
    """The kit was asked for something that it cannot test."""


@dataclass(frozen=True, kw_only=True)
class Accepts:
    """The input that a solver takes. By default that is all but models that vary in time or are worth −∞.

    Attributes:
        masks: states may lack some actions.
        sparse: ``mdp.transitions`` may be a sparse matrix, as it is in large sparse models.
        unreachable: the start distribution may leave states out; answers are still judged there.
        features, constraints: a problem may have features, or budgets.
        penalties: the names of those that a ``Convex`` problem may have.
        discount, rewards: closed ranges. A horizon has the discount 1 unless the range leaves it out.
        max_states: for a solver that is slow by design; the kit's own largest model has 300.
        chains: under average reward, "aperiodic" (every policy has one recurrent class, which is aperiodic),
            "unichain" (it may be periodic), "communicating" (weakly; unichain models too) or "multichain".
        episodes: under total reward, "proper" (every policy ends the run), "shortest-path" (one that does not
            loses without bound), "finite" (cycles may also pay nothing) or "any" (states may be worth −∞).
        goals: under total reward, ``mdp.goal`` may name states that must be reached.
        terminal_rewards, time_varying: under a horizon, ``mdp.terminal`` may be set, or ``mdp.varies`` true.
        randomised: a policy to evaluate may mix actions.
    """

    masks: bool = True
    sparse: bool = True
    unreachable: bool = True
    features: bool = True
    constraints: bool = True
    penalties: Sequence[str] = tuple(PENALTIES)
    discount: tuple[float, float] = (0.0, 1.0)
    rewards: tuple[float, float] = (-math.inf, math.inf)
    max_states: int | None = None
    chains: str = "multichain"
    episodes: str = "finite"
    goals: bool = True
    terminal_rewards: bool = True
    time_varying: bool = False
    randomised: bool = True

    def __post_init__(self) -> None:
        if not (_is_range(self.discount) and 0 <= self.discount[0] <= self.discount[1] <= 1):
            raise InvalidDeclaration(f"discount is {self.discount!r}. It must be (low, high), within [0, 1].")
        if not (_is_range(self.rewards) and self.rewards[0] < self.rewards[1]):
            raise InvalidDeclaration(f"rewards is {self.rewards!r}. It must be (low, high), with low < high.")
        if self.max_states is not None and not (isinstance(self.max_states, int) and self.max_states >= 2):
            raise InvalidDeclaration(f"max_states is {self.max_states!r}. It must be a whole number from 2.")
        check_choice(self.chains, "chains", CHAINS, InvalidDeclaration)
        check_choice(self.episodes, "episodes", EPISODES, InvalidDeclaration)
        names = tuple(self.penalties) if isinstance(self.penalties, list | tuple | set) else (self.penalties,)
        for name in names or (None,):
            check_choice(name, "An entry of penalties", PENALTIES, InvalidDeclaration)
        object.__setattr__(self, "penalties", tuple(name for name in PENALTIES if name in names))

    def changes(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}

    def __repr__(self) -> str:
        words = ", ".join(f"{name}={value!r}" for name, value in self.changes().items())
        return f"Accepts({words})".replace("inf)", "1e308)").replace("(-inf", "(-1e308")


@dataclass(frozen=True)
class Contract:
    """A checked declaration. ``provides`` is empty until the first answer, if the author left it out."""

    provides: frozenset[str]
    tolerance: float
    absolute: float
    solves: type
    criterion: str
    accepts: Accepts
    false_alarm: float | None  # None unless the solver samples

    def __post_init__(self) -> None:
        if self.solves not in SOLVES.values():
            names = ", ".join(f"lpmdp.{name}" for name in SOLVES if name != "evaluation")
            raise InvalidDeclaration(f'solves is {self.solves!r}. It must be {names} or "evaluation".')
        check_choice(self.criterion, "criterion", CRITERIA, InvalidDeclaration)
        if not isinstance(self.accepts, Accepts):
            raise InvalidDeclaration(f"accepts is {self.accepts!r}. Write accepts=testing.Accepts(...).")
        if self.accepts.discount[0] == 1 and self.criterion == "discounted":
            raise InvalidDeclaration(
                'A discount of 1 is not discounted. Declare criterion="total" or "horizon".'
            )
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < 1):
            raise InvalidDeclaration(f"tolerance is {self.tolerance!r}. It is relative, and lies in [0, 1).")
        if self.absolute != 0:
            require_positive("absolute", self.absolute)
        if self.samples and not (isinstance(self.false_alarm, Real) and 0 < float(self.false_alarm) < 1):
            raise InvalidDeclaration(f"false_alarm is {self.false_alarm!r}. It must lie between 0 and 1.")
        self._check_quantities()

    def _check_quantities(self) -> None:
        for name in self.provides:
            check_choice(name, "An entry of provides", QUANTITIES, InvalidDeclaration)
        if self.provides & FUNCTIONS_OF_THETA:
            if not (
                issubclass(self.solves, Regularised)
                and self.provides <= FUNCTIONS_OF_THETA
                and self.is_stationary
            ):
                raise InvalidDeclaration(
                    "loss, gradient and update are functions of (problem, theta), under discounted or "
                    "average reward. Declare solves=lpmdp.REPS or lpmdp.QREPS, and test them apart from the "
                    "other quantities."
                )
        elif unknown := sorted(self.provides - self._usual - {"values_up_to_constant"}):
            cure = (
                'Add criterion="average".' if unknown[0] == "gain" and not self.penalised else "Leave it out."
            )
            raise InvalidDeclaration(f"Such a solver has no {unknown[0]} to check. {cure}")

    @property
    def flow(self) -> type[Flow]:
        return CRITERIA[self.criterion]

    @property
    def is_stationary(self) -> bool:
        """Whether the criterion is discounted or average reward."""
        return not {"horizon", "goal"} & set(self.flow.keywords)

    @property
    def is_episodic(self) -> bool:
        """Whether a run goes on until it reaches a terminal state."""
        return "goal" in self.flow.keywords

    @property
    def penalised(self) -> bool:
        return issubclass(self.solves, Regularised | Convex)

    @property
    def takes_problems(self) -> bool:
        return issubclass(self.solves, Problem)

    @property
    def evaluates(self) -> bool:
        return self.solves is PolicyPoint

    @property
    def takes_theta(self) -> bool:
        return bool(self.provides & FUNCTIONS_OF_THETA)

    @property
    def samples(self) -> bool:
        return self.false_alarm is not None

    @property
    def _usual(self) -> frozenset[str]:
        has = {"policy": not self.evaluates, "q_values": self.solves is not REPS}
        has["gain"] = self.flow.has_gain and not self.penalised
        has |= dict.fromkeys(("theta", "shadow_prices"), self.takes_problems)
        return frozenset({"values", "occupancy", "objective", *filter(has.get, has)})

    @property
    def wanted(self) -> frozenset[str]:
        """What to read from an answer."""
        return self.provides or self._usual

    def refusal(self, option: str, accepted: bool | None = None) -> str:
        """The reason to skip a check, unless its input is ``accepted``, which by default the option says."""
        value = getattr(self.accepts, option)
        if value if accepted is None else accepted:
            return ""
        return (
            f"{'declared' if option in self.accepts.changes() else 'by default,'} Accepts({option}={value!r})"
        )

    def size_refusal(self, states: int) -> str:
        return self.refusal("max_states", (self.accepts.max_states or states) >= states)

    def arguments(self) -> str:
        """The declaration as Python keywords."""
        provides = ", ".join(map(repr, sorted(self.provides)))
        words = [f"provides={{{provides}}}"] * bool(provides) + [f"tolerance={float(self.tolerance)!r}"]
        words += [f"absolute={float(self.absolute)!r}"] * bool(self.absolute)
        solves = "'evaluation'" if self.evaluates else f"lpmdp.{self.solves.__name__}"
        words += [f"solves={solves}"] * (self.solves is not MDP)
        words += [f"criterion={self.criterion!r}"] * (self.criterion != "discounted")
        words += [f"accepts=lpmdp.testing.{self.accepts!r}"] * bool(self.accepts.changes())
        words += [f"sampling=True, false_alarm={self.false_alarm!r}"] * self.samples
        return ", ".join(words)


def require_positive(name: str, number: Any) -> None:
    if not (isinstance(number, Real) and 0 < float(number) < math.inf):
        raise InvalidDeclaration(f"{name} is {number!r}. It must be a positive number.")


def _is_range(given: Any) -> bool:
    ends = tuple(given) if isinstance(given, Iterable) else ()
    return len(ends) == 2 and all(isinstance(end, Real) for end in ends)
