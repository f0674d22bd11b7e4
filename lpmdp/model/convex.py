"""A problem with any convex penalty on the occupancy or the policy."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from lpmdp.errors import InvalidProblem
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Constraints, Problem
from lpmdp.model.terms import Penalty
from lpmdp.numerics.arrays import Floats

Given = Penalty | Callable[[Any], Any]

_LOG_TRACE = math.log(1e-12)


class Convex(Problem):
    """max ⟨μ, r⟩ − penalty, over the flows of a model.

    Args:
        penalty: one of ``lpmdp.penalties``; a function from the occupancy, as a CVXPY expression of shape
            [S, A] or [H, S, A], to a convex scalar; or a list of these, which are added.
        features: state features [S, m] relax the flow as in ``LP``. Pair features [S*A, m] relax it as in
            ``QLP``, and a penalty on the policy then acts on d.
        constraints: budgets, as ``[(cost [S, A], budget), ...]``.
    """

    penalty: Given | tuple[Given, ...]  # as it was given

    def __init__(
        self,
        mdp: MDP,
        penalty: Given | Sequence[Given],
        features: Any = None,
        constraints: Constraints = None,
    ) -> None:
        self._set(q_form=_describes_pairs(mdp, features))
        super().__init__(mdp, features, constraints)
        parts = (
            tuple(penalty) if isinstance(penalty, Sequence) and not isinstance(penalty, str) else (penalty,)
        )
        _check_parts(parts)
        self._set(
            penalty=parts if isinstance(penalty, Sequence) else penalty,
            penalties=tuple(part.bind(mdp) for part in parts if isinstance(part, Penalty)),
            functions=tuple(part for part in parts if not isinstance(part, Penalty)),
        )
        self._check_references()

    def _check_references(self) -> None:
        flow, allowed = self.flow, self.allowed
        divergences = [term for term in self.penalties if not term.acts_on_policy]
        held: Any = np.any([np.zeros_like(allowed), *(np.isfinite(t.log_reference) for t in divergences)], 0)
        is_default = all(term.is_default for term in self.penalties)
        if divergences and is_default:
            held = None
        flow.check_reference("Convex", held, None if is_default else allowed)

    def with_reference(self, log_policy: Floats, log_occupancy: Floats, *, on_policy: bool = False) -> Self:
        """The same problem about a new policy and occupancy, given as logarithms by pair.

        A pair that has lost all its mass keeps a trace of the old reference, where a zero would be for ever.
        """
        moved = []
        for term in self.penalties:
            logs = log_policy if term.acts_on_policy else log_occupancy
            lost = term.allowed & ~term.about(self.flow, logs).allowed
            moved.append(term.moved_to(np.where(lost, np.minimum(term.log_reference, _LOG_TRACE), logs)))
        problem = self._copy_without()
        problem._set(penalty=(*moved, *self.functions), penalties=tuple(moved))
        return problem

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"penalty": self.penalty}

    def __repr__(self) -> str:
        names = [*map(repr, self.penalties), *(getattr(f, "__name__", "function") for f in self.functions)]
        return super().__repr__().replace(repr(self.mdp), f"{self.mdp!r}, {' + '.join(names)}", 1)


def _describes_pairs(mdp: Any, features: Any) -> bool:
    """Whether the features have a row for each pair. What is not a matrix is refused by ``Problem``."""
    if features is None or not isinstance(mdp, MDP):
        return False
    shape: Any = getattr(features, "shape", None) or (
        (len(features),) if isinstance(features, Sequence) else ()
    )
    S, pairs = mdp.n_states, mdp.n_states * mdp.n_actions
    if shape and shape[0] not in (S, pairs):
        raise InvalidProblem(
            f"features has {shape[0]} rows. State features have S = {S}, and pair features S*A = {pairs}."
        )
    return bool(shape) and shape[0] != S


def _check_parts(parts: tuple[Any, ...]) -> None:
    if not parts:
        raise InvalidProblem("The list of penalties is empty. Without a penalty, use lpmdp.LP.")
    for part in parts:
        if isinstance(part, type) and issubclass(part, Penalty):
            raise InvalidProblem(f"The penalty {part.__name__} needs its rate. Write {part.__name__}(1.0).")
        if not isinstance(part, Penalty) and not callable(part):
            raise InvalidProblem(
                f"A penalty is not a {type(part).__name__}. Give one of lpmdp.penalties, such as "
                "entropy(alpha=1.0), or a function of the occupancy, such as lambda mu: cp.sum_squares(mu)."
            )
