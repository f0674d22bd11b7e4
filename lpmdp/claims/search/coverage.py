"""Which models a claim held on."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from lpmdp.claims.storage.display import number
from lpmdp.model.mdp import MDP


@dataclass(repr=False)
class Coverage:
    """The least and the greatest of each size and of the discount, and the number of models of each kind."""

    ranges: dict[str, list[float]] = field(default_factory=dict)
    kinds: Counter[str] = field(default_factory=Counter)
    criteria: Counter[str] = field(default_factory=Counter)

    def count(self, mdp: MDP) -> None:
        self._widen("states", mdp.n_states)
        self._widen("actions", mdp.n_actions)
        if mdp.discount < 1:
            self._widen("discount", mdp.discount)
        if mdp.horizon:
            self._widen("horizon", mdp.horizon)
        moves = len(mdp.successors.states)
        full = "dense" if moves == mdp.n_pairs * mdp.n_states else "sparse"
        self.kinds["deterministic" if moves == mdp.n_pairs else full] += 1
        self.criteria[mdp.criterion] += 1

    def add(self, other: Self) -> None:
        for name, ends in other.ranges.items():
            for end in ends:
                self._widen(name, end)
        self.kinds.update(other.kinds)
        self.criteria.update(other.criteria)

    def _widen(self, name: str, value: float) -> None:
        ends = self.ranges.setdefault(name, [value, value])
        if not ends[0] <= value <= ends[1]:
            ends[:] = min(ends[0], value), max(ends[1], value)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        return cls(document["ranges"], Counter(document["kinds"]), Counter(document["criteria"]))

    def __repr__(self) -> str:
        ranges = (
            f"{name} {number(low)}" + f" to {number(high)}" * (high > low)
            for name, (low, high) in self.ranges.items()
        )
        kinds = (f"{count:,} {kind}" for kind, count in sorted(self.kinds.items()))
        criteria = [" and ".join(sorted(self.criteria))] if len(self.criteria) > 1 else []
        return "; ".join([", ".join(ranges), f"{', '.join(kinds)} models", *criteria]) if self.kinds else ""
