"""The Markov decision process: dynamics, a start distribution and a criterion."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidModel, TooLarge
from lpmdp.model import checks, criteria, display
from lpmdp.model.criteria import Flow
from lpmdp.model.dynamics import Dynamics
from lpmdp.model.entries import Entries, ExactModel, compress
from lpmdp.model.stages import has_same_actions, read_stages, rewards_of, transitions_of, with_reward_table
from lpmdp.model.tables import Tables, without_negative_rounding
from lpmdp.numerics.arrays import Floats, dense, read_only

_MAX_DENSE = 1_000_000_000


class MDP(Dynamics):
    """A validated, immutable model with S states, A actions and n available pairs.

    Args:
        transitions: [S, A, S], or sparse [S*A, S] with row x*A + a.
        rewards: [S, A], or [S, A, S] where they depend on the next state. −∞ marks an unavailable action.
        discount: γ in [0, 1). With a horizon it may be 1, and is by default. Other criteria replace it.
        initial: the start distribution, uniform by default.
        available: boolean [S, A]. The numbers of an unavailable pair are ignored.
        criterion: "discounted", "average", "total", or "horizon", which giving a ``horizon`` implies.
        horizon: the number of steps H. Transitions and rewards may then have a first axis of H steps.
        terminal: [S], what each state pays after the last step of the horizon.
        goal: under total reward, states that end the run and must be reached with probability 1.
        costs: the rewards are a user's costs, negated; reports turn the sign back.
        notes: sentences on how the model was read, for its summary.

    Numbers may be ``Fraction``s or text such as "1/3", which certificates then take exactly.
    If the model ``varies`` with the step, ``transitions`` and ``rewards`` are those of the first, and
    ``flow.stages`` lists them all.
    """

    flow: Flow  # the criterion, as the constraint that it puts on occupancies
    criterion: str
    discount: float  # 1 where nothing is discounted
    initial: Floats
    costs: bool
    notes: tuple[str, ...]
    _given: dict[str, Any]

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike,
        discount: Any = None,
        initial: ArrayLike | None = None,
        available: ArrayLike | None = None,
        *,
        criterion: str | None = None,
        horizon: int | None = None,
        terminal: ArrayLike | None = None,
        goal: Iterable[int | str] | None = None,
        state_labels: Iterable[Any] | None = None,
        action_labels: Iterable[Any] | None = None,
        costs: bool = False,
        notes: Sequence[str] = (),
    ) -> None:
        stages = read_stages(transitions, rewards, available, horizon, (state_labels, action_labels))
        options = {"discount": discount, "horizon": horizon, "terminal": terminal, "goal": goal}
        self._assemble(stages, initial, criterion, costs, notes, **options)

    @classmethod
    def from_entries(
        cls,
        entries: Entries,
        shape: tuple[int, int],
        *,
        tolerance: float = checks.SUM_TOLERANCE,
        state_labels: Iterable[Any] | None = None,
        action_labels: Iterable[Any] | None = None,
        **objective: Any,
    ) -> Self:
        """Build from a transition list over ``shape`` = (S, A). A pair with no entry is unavailable.

        The model takes the list's arrays over.
        Rows within ``tolerance`` of 1 are divided by their sums. The other keywords are the constructor's.
        """
        checks.check_size(*shape, len(entries.state))
        if not len(entries.state):
            raise InvalidModel("The model has no transitions.")
        for column, size in zip(entries[:3], (*shape, shape[0]), strict=True):
            if not 0 <= np.min(column) <= np.max(column) < size:
                raise InvalidModel(f"A transition names a state or action outside the shape {shape}.")
        entries = entries._replace(probability=without_negative_rounding(entries.probability))
        checks.check_masses(entries.probability, lambda i: f"The probability of transition {i}")
        checks.check_finite(entries.reward, lambda i: f"The reward of transition {i}")
        is_exact = entries.exact_probability is not None or entries.exact_reward is not None
        tables = Tables(shape, *compress(entries, *shape), None, entries if is_exact else None)
        return cls.from_stages([Dynamics(tables, tolerance, state_labels, action_labels)], **objective)

    @classmethod
    def from_stages(cls, stages: Sequence[Dynamics], **objective: Any) -> Self:
        """Build from one model's dynamics, or from one for each step. The keywords are the constructor's."""
        mdp = cls.__new__(cls)
        mdp._assemble(tuple(one.flow.model if isinstance(one, MDP) else one for one in stages), **objective)
        return mdp

    def _assemble(
        self,
        stages: tuple[Dynamics, ...],
        initial: Any = None,
        criterion: str | None = None,
        costs: bool = False,
        notes: Sequence[str] = (),
        **options: Any,
    ) -> None:
        self.__dict__.update(stages[0].__dict__)
        start, given_start = self._checked_start(initial)
        flow = criteria.flow_of(criterion, stages, start, given_start, options)
        self._set(flow=flow, criterion=flow.name, discount=flow.discount, initial=start)
        self._set(
            costs=costs, notes=tuple(notes), _given={"discount": None, **flow.options, "initial": given_start}
        )

    def _checked_start(self, initial: Any) -> tuple[Floats, Any]:
        """The start distribution in floats, and in the numbers that were given."""
        S = self.n_states
        if initial is None:
            return (uniform := np.full(S, 1 / S)), uniform
        start, exact = checks.as_numbers(initial, "initial")
        if start.shape != (S,):
            raise InvalidModel(f"initial has shape {start.shape}. With {S} states it must be {(S,)}.")
        checks.check_masses(start, lambda x: f"The initial probability of state {self.state_name(x)}")
        tolerance, whole = checks.sum_tolerance(initial), np.array([0, S])
        start = checks.normalised(start.copy(), whole, tolerance, lambda _: "The initial probabilities")
        return start, start if exact is None else exact

    def replace(self, **changes: Any) -> "MDP":
        """A copy with other ``transitions``, ``rewards``, ``initial``, ``notes``, or keywords of a criterion.

        A keyword that belongs to another criterion switches to it, as ``replace(horizon=10)`` does.
        New transitions alone keep each pair's expected reward, even if it depended on the next state.
        """
        criterion, options = criteria.changed(self.flow, changes)
        kept = {"initial": self._given["initial"], "costs": self.costs, "notes": self.notes}
        objective = kept | options | changes | {"criterion": criterion}
        moves, paid = objective.pop("transitions", None), objective.pop("rewards", None)
        stages = self.flow.stages if self.varies else self.flow.stages[:1]
        if moves is None and paid is not None and has_same_actions(self, paid, self.available):
            stages = tuple(with_reward_table(stage, paid) for stage in stages)
        elif moves is not None or paid is not None:
            moves = transitions_of(stages) if moves is None else moves
            paid = rewards_of(stages) if paid is None else paid
            labels = self.state_labels, self.action_labels
            stages = read_stages(moves, paid, self.available, objective.get("horizon"), labels)
        return MDP.from_stages(stages, **objective)

    def with_rewards(self, rewards: Floats, exact_rewards: Any = None) -> Dynamics:
        """The dynamics alone, with nothing derived from the old rewards. For a model, use ``replace``."""
        return self.flow.model.with_rewards(rewards, exact_rewards)

    @property
    def horizon(self) -> int | None:
        return self.flow.options.get("horizon")

    @property
    def terminal(self) -> Floats | None:
        """What each state pays after the last step of the horizon, if anything."""
        given = self.flow.options.get("terminal")
        return given if given is None else checks.as_numbers(given, "terminal")[0]

    @property
    def goal(self) -> tuple[int, ...] | None:
        return self.flow.options.get("goal")

    @cached_property
    def varies(self) -> bool:
        """Whether the transitions or rewards depend on the step."""
        stages = self.flow.stages
        return stages.count(stages[0]) < len(stages)

    @cached_property
    def exact(self) -> ExactModel:
        """The model in fractions."""
        return self.flow.exact_stage(0)

    @property
    def given_exactly(self) -> bool:
        """Whether some number came as a fraction or as text, so that ``exact`` says more than the floats."""
        options = any(
            np.asarray(given).dtype.kind in "OU" for given in self._given.values() if given is not None
        )
        return options or any(stage._tables.exact is not None for stage in set(self.flow.stages))

    @cached_property
    def reward_scale(self) -> float:
        """max |r|, or 1 where every reward is 0."""
        return self.flow.largest_reward or 1.0

    def to_arrays(self) -> tuple[Floats, Floats]:
        """Dense transitions [S, A, S] and expected rewards [S, A], with zeros for unavailable pairs.

        If the model varies with the step, both have a first axis of H steps.
        """
        stages = self.flow.stages if self.varies else (self,)
        if len(stages) * self.n_states**2 * self.n_actions > _MAX_DENSE:
            raise TooLarge(f"Dense arrays stop at {_MAX_DENSE:,} cells. Use mdp.sparse_transitions.")
        arrays = [(one.to_table(dense(one.transitions)), one.to_table(one.rewards)) for one in stages]
        return (
            (np.array([P for P, _ in arrays]), np.array([r for _, r in arrays])) if self.varies else arrays[0]
        )

    def masses_table(self, logs: Floats) -> Floats:
        """Logarithms by the flow's pairs → read-only masses, [S, A] or [H, S, A]."""
        return read_only(self.flow.to_table(np.exp(logs)))

    def _repr_html_(self) -> str:
        return display.pair_table(repr(self), self, display.model_columns(self, self.costs), self.notes)

    def __repr__(self) -> str:
        counts = {"state": self.n_states, "action": self.n_actions, "pair": self.n_pairs}
        sizes = ", ".join(checks.counted(count, noun) for noun, count in counts.items())
        return f"MDP({sizes}, {self.flow.description})"


def typical_reward(mdp: MDP) -> float:
    """The median size of the non-zero rewards. Unlike the largest, it ignores a rare huge penalty."""
    rewards = mdp.flow.rewards
    sizes = np.abs(rewards[rewards != 0])
    middle = (len(sizes) - 1) // 2
    return float(np.partition(sizes, middle)[middle]) if len(sizes) else 1.0
