"""What an attempt at a proof comes to."""

from dataclasses import dataclass, field
from enum import StrEnum

from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.errors import InvalidProblem
from lpmdp.formats.files import PathLike, write_atomically
from lpmdp.model.checks import printable

Size = tuple[int, int]  # states and actions


class ProofVerdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, repr=False)
class Proof:
    """``proved`` lists the sizes at which the claim holds on every model, whatever the verdict is."""

    claim: Claim
    verdict: ProofVerdict
    proved: tuple[Size, ...] = ()
    vacuous: tuple[Size, ...] = ()  # sizes at which no model meets the assumptions
    reason: str = ""  # why it is inconclusive
    in_scope: bool = True  # false if the claim or its family has no form on symbols
    counterexample: Counterexample | None = None
    queries: tuple[str, ...] = field(default=(), compare=False)

    @property
    def scope(self) -> str:
        """What was proved, in words."""
        if not self.proved:
            return "no size was proved"
        bounds = self.claim.family.bounds
        words = {"discount": "every discount in [0, 1)", "rewards": "every reward"} | bounds.assumptions
        if "horizon" in bounds.criteria:
            words["horizon"] = "horizons from {} to {}".format(*bounds.horizon)
            if bounds.criteria == ("horizon",) and bounds.discount is None:
                del words["discount"]
        words["masks"] = "any actions unavailable" if bounds.masks else "every action available"
        return f"every model with {_sizes(self.proved)}; {', '.join([*words.values(), *self.claim.assumes])}"

    def to_smtlib(self) -> str:
        """A script with one query for each case of the proof. A solver must answer ``unsat`` to them all."""
        if not self.proved:
            raise InvalidProblem(f"There is no proof of {printable(self.claim.id)} to write: {self.scope}.")
        heading = printable(f"; {self.claim.id} holds for {self.scope}.")
        return f"{heading}\n; Every query below is unsatisfiable.\n" + "(reset)\n".join(self.queries)

    def save(self, path: PathLike) -> None:
        """Write the proof as SMT-LIB."""
        write_atomically(path, self.to_smtlib())

    def __repr__(self) -> str:
        lines = [f"{self.claim.id}: {self.verdict}" + f" ({self.reason})" * bool(self.reason)]
        lines += [f"It holds for {self.scope}."] * bool(self.proved)
        lines += [f"No model with {_sizes(self.vacuous)} meets its assumptions."] if self.vacuous else []
        return "\n".join([*map(printable, lines), *[repr(self.counterexample)] * bool(self.counterexample)])


def size_in_words(states: int, actions: int) -> str:
    return f"{states} state{'s' * (states > 1)} and {actions} action{'s' * (actions > 1)}"


def _sizes(sizes: tuple[Size, ...]) -> str:
    states, actions = (max(part, default=0) for part in zip(*sizes, strict=True))
    if len(sizes) == states * actions > 1:
        return f"up to {size_in_words(states, actions)}"
    return ", or ".join(size_in_words(*size) for size in sizes)
