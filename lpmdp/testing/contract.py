"""What an author declares: what the solver returns, how accurately, and on which input."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from lpmdp.errors import LpmdpError
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem, Regularised
from lpmdp.numerics.arrays import EPS
from lpmdp.testing.answer import QUANTITIES

Instance = MDP | Problem
SOLVES: dict[str, type] = {kind.__name__: kind for kind in (MDP, LP, QLP, REPS, QREPS)}
CHAINS = ("aperiodic", "unichain", "communicating", "multichain")
PIECES = frozenset({"loss", "gradient", "update"})


class InvalidDeclaration(LpmdpError, ValueError):
    """The kit was asked for something that it cannot test."""


@dataclass(frozen=True, kw_only=True)
class Accepts:
    """The input that a solver takes. By default that is everything.

    Attributes:
        masks: states may lack some actions.
        sparse: ``mdp.transitions`` may be a sparse matrix, as it is in large sparse models.
        unreachable: the start distribution may leave states out; answers are still judged there.
        features: REPS and Q-REPS problems may have features.
        discount: the closed range of γ.
        max_states: for a solver that is slow by design; the kit's own largest model has 270.
        chains: under average reward, "aperiodic" (every policy has one recurrent class, which is aperiodic),
            "unichain" (it may be periodic), "communicating" (weakly; unichain models too) or "multichain".
    """

    masks: bool = True
    sparse: bool = True
    unreachable: bool = True
    features: bool = True
    discount: tuple[float, float] = (0.0, 1.0)
    max_states: int | None = None
    chains: str = "multichain"

    def __post_init__(self) -> None:
        ends = tuple(self.discount) if isinstance(self.discount, Iterable) else ()
        numbers = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        if not (numbers and 0 <= ends[0] <= ends[1] <= 1 and ends[0] < 1):
            raise InvalidDeclaration(
                f"discount is {self.discount!r}. It must be (low, high), with 0 ≤ low ≤ high ≤ 1 and low < 1."
            )
        if self.max_states is not None and not (isinstance(self.max_states, int) and self.max_states >= 2):
            raise InvalidDeclaration(f"max_states is {self.max_states!r}. It must be a whole number from 2.")
        _choose("chains", self.chains, CHAINS)

    def __repr__(self) -> str:
        changed = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return f"Accepts({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


@dataclass(frozen=True)
class Contract:
    """A checked declaration. ``provides`` is empty until the first answer, if the author left it out."""

    provides: frozenset[str]
    tolerance: float
    solves: type
    criterion: str
    accepts: Accepts

    def __post_init__(self) -> None:
        if self.solves not in SOLVES.values():
            raise InvalidDeclaration(
                f"solves is {self.solves!r}. It must be lpmdp.{', lpmdp.'.join(SOLVES)}."
            )
        _choose("criterion", self.criterion, ("discounted", "average"))
        if not isinstance(self.accepts, Accepts):
            raise InvalidDeclaration(f"accepts is {self.accepts!r}. Write accepts=testing.Accepts(...).")
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance < 1):
            raise InvalidDeclaration(f"tolerance is {self.tolerance!r}. It is relative, and lies in [0, 1).")
        for name in self.provides:
            _choose("An entry of provides", name, QUANTITIES)
        if "gain" in self.provides and not self.average:
            raise InvalidDeclaration('A gain belongs to average reward. Add criterion="average".')
        if "gain" in self.provides and self.regularised:
            raise InvalidDeclaration('A regularised problem has no gain to check. Declare "objective".')
        if "q_values" in self.provides and self.solves is REPS:
            raise InvalidDeclaration('REPS has no Q. Declare "values".')
        if self.provides & PIECES and not (self.regularised and self.provides <= PIECES):
            raise InvalidDeclaration(
                "loss, gradient and update are functions of (problem, theta). Declare solves=lpmdp.REPS or "
                "lpmdp.QREPS, and test them apart from the other quantities."
            )

    @property
    def average(self) -> bool:
        return self.criterion == "average"

    @property
    def regularised(self) -> bool:
        return issubclass(self.solves, Regularised)

    @property
    def takes_theta(self) -> bool:
        return bool(self.provides & PIECES)

    @property
    def wanted(self) -> frozenset[str]:
        """What to read from an answer."""
        usual = {"policy", "values", "occupancy", "objective"} | (
            set() if self.solves is REPS else {"q_values"}
        )
        return self.provides or frozenset(
            usual | ({"gain"} if self.average and not self.regularised else set())
        )

    def refusal(self, option: str, accepted: bool) -> str:
        """The reason to skip a check, unless its input is ``accepted``."""
        return "" if accepted else f"declared Accepts({option}={getattr(self.accepts, option)!r})"

    def size_refusal(self, states: int) -> str:
        return self.refusal("max_states", (self.accepts.max_states or states) >= states)

    def relative_error(self, mdp: MDP) -> float:
        """The tolerance, plus the rounding of a stable float computation, whose condition is the horizon."""
        return self.tolerance + 100 * EPS * (1e4 if self.average else max(horizon(mdp), mdp.n_states))

    def arguments(self) -> str:
        """The declaration as Python keywords."""
        provides = ", ".join(map(repr, sorted(self.provides)))
        words = [f"provides={{{provides}}}"] * bool(provides) + [f"tolerance={float(self.tolerance)!r}"]
        words += [f"solves=lpmdp.{self.solves.__name__}"] * (self.solves is not MDP)
        words += ["criterion='average'"] * self.average
        words += [f"accepts=lpmdp.testing.{self.accepts!r}"] * (self.accepts != Accepts())
        return ", ".join(words)


def horizon(mdp: MDP) -> float:
    """What turns a reward into a value: 1/(1−γ), and 1 for a gain."""
    return 1.0 if mdp.criterion == "average" else 1 / (1 - mdp.discount)


def require_positive(name: str, number: Any) -> None:
    if not (isinstance(number, Real) and 0 < float(number) < math.inf):
        raise InvalidDeclaration(f"{name} is {number!r}. It must be a positive number.")


def _choose(name: str, given: Any, choices: tuple[str, ...]) -> None:
    if given not in choices:
        raise InvalidDeclaration(f"{name} is {given!r}. Choose from {', '.join(choices)}.")
