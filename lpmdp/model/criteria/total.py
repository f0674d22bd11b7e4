"""Total reward: Eᵀμ = Pᵀμ + ν₀ outside the terminal states. μ counts visits, so its mass is not fixed.

Without a goal, a run may also stay for ever where nothing is paid, which is worth 0. With a goal, only the
policies that reach it with probability 1 count. A state from which neither can be made sure is worth −∞.
"""

import numbers
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from lpmdp.errors import InvalidModel, Unbounded, UnsupportedChain
from lpmdp.model import graphs
from lpmdp.model.criteria.average import log_stationary
from lpmdp.model.criteria.chains import chain_of, stopped
from lpmdp.model.criteria.flow import Flow
from lpmdp.model.dynamics import Dynamics
from lpmdp.model.entries import ExactFlow
from lpmdp.numerics.absorption import sums_until
from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix, read_only
from lpmdp.numerics.logspace import finite_or_zero, log
from lpmdp.numerics.visits import log_visits

_NAMED_PAIRS = 6  # of a cycle, in a message


class Total(Flow):
    name, keywords = "total", ("goal",)

    at_goal: Bools  # by state

    def __init__(
        self, stages: tuple[Dynamics, ...], initial: Floats, given_initial: Any, goal: Any = None
    ) -> None:
        super().__init__(stages, initial, given_initial)
        at_goal = np.zeros(self.n_states, bool)
        if goal is not None:
            at_goal[_checked_goal(self.model, goal)] = True
            self._set(options={"goal": tuple(np.flatnonzero(at_goal).tolist())})
        self._set(at_goal=at_goal)

    @property
    def description(self) -> str:
        return "total reward" + " until a goal" * self.has_goal

    @property
    def has_goal(self) -> bool:
        return "goal" in self.options

    @cached_property
    def _going(self) -> Bools:
        """The pairs that can be taken. At the goal the run ends, whatever the model says comes next."""
        return ~self.at_goal[self.pair_state]

    @cached_property
    def rewards(self) -> Floats:
        return read_only(np.where(self._going, self.model.rewards, 0.0))

    @cached_property
    def idle(self) -> Bools:
        """The pairs by which a policy can stay for ever unpaid. With a goal, that does not count."""
        unpaid = (self.rewards == 0) & (not self.has_goal)
        return graphs.end_components(self.model, unpaid)[1] if unpaid.any() else unpaid

    @cached_property
    def usable(self) -> Bools:
        ends = self.at_goal | graphs.states_of(self.model, self.idle)
        return graphs.surely_reaching(self.model, ends, self._going) | ~self._going

    @cached_property
    def terminal(self) -> Bools:
        """The goal; or without one, the states where every usable action stays unpaid for ever."""
        if self.has_goal:
            return self.at_goal
        component = graphs.closed_classes(self.model, self.usable)
        return (component >= 0) & ~np.isin(component, component[self.pair_state[self.usable & ~self.idle]])

    @cached_property
    def may_stop(self) -> Bools:
        return graphs.states_of(self.model, self.idle) & ~self.terminal

    def with_rewards(self, rewards: Floats) -> Self:
        kept = {name: getattr(self, name) for name in ("idle", "usable", "terminal", "may_stop")}
        return self._changed(
            rewards=np.where(self.terminal[self.pair_state] & self.usable, 0.0, rewards), **kept
        )

    def stopping_by(self, pairs: Bools) -> Self:
        if not self.may_stop.any():
            return self
        idle = graphs.end_components(self.model, self.idle & (pairs | self.terminal[self.pair_state]))[1]
        other = self._changed(idle=idle, terminal=self.terminal)
        del other.__dict__["usable"], other.__dict__["may_stop"]
        return other

    @cached_property
    def M(self) -> Matrix:
        offsets, states, probabilities, _ = self.model.successors
        weights = probabilities * (self._going[self.model.entry_pair] & ~self.terminal[states])
        matrix = sparse.csr_array((weights, states.copy(), offsets.copy()), (self.n_pairs, self.n_states))
        matrix.eliminate_zeros()
        return read_only(matrix)

    @cached_property
    def source(self) -> Floats:
        return read_only(self.initial * ~self.terminal)

    @cached_property
    def mass_offsets(self) -> Ints:
        return np.zeros(1, np.int32)

    def ahead(self, values: Any) -> Any:
        return self.M @ values

    @cached_property
    def _transposed(self) -> Matrix:
        return self.M.T

    def bellman_error(self, values: Floats, rewards: Floats | None = None) -> Floats:
        """It is −∞ at a pair whose state, or one of whose next states, is worth −∞."""
        ended = np.where(self.terminal, 0.0, finite_or_zero(values))
        paid = self.rewards if rewards is None else rewards
        errors = np.where(self._going, super().bellman_error(ended, paid), paid)
        errors -= np.where(self.terminal, values, 0.0)[self.pair_state]
        if (lost := values == -np.inf).any():
            errors[lost[self.pair_state] | (self.M @ lost > 0)] = -np.inf
        return errors

    def attaining_pairs(self, errors: Floats, slack: float) -> Ints:
        """A greedy policy may loop for ever and collect nothing. This one heads for an end of the run."""
        model, errors = self.model, np.where(self.usable, errors, -np.inf)
        tight = graphs.surely_reaching(model, self.terminal, self.usable & (errors >= -slack))
        ending = graphs.states_of(model, tight) | self.terminal
        staying = self.terminal | (self.may_stop & ~ending)
        rest = self.usable & (errors >= self.best_values(errors)[self.pair_state] - slack)
        rest = graphs.surely_reaching(model, ending | staying, rest)
        rest = np.where(graphs.states_of(model, rest)[self.pair_state], rest, self.usable)
        choice = np.where(
            ending, graphs.towards(model, self.terminal, tight), graphs.towards(model, ending | staying, rest)
        )
        return np.where(staying, self.best_pairs(1.0 * self.idle), choice)

    def support(self, pairs: Bools) -> Bools:
        """The run must end: a flow that stays for ever somewhere is not counted."""
        model, start = self.model, self.source > 0
        pairs = graphs.surely_reaching(model, self.terminal, pairs & ~self.terminal[self.pair_state])
        if not graphs.states_of(model, pairs)[start].all():
            return np.zeros_like(pairs)
        return pairs & graphs.reached_from(model, start, pairs)[self.pair_state]

    def check_reference(self, problem: str, held: Bools | None, allowed: Bools | None) -> None:
        if held is not None:
            return
        if allowed is None:
            allowed = self.usable & ~self.terminal[self.pair_state]
            allowed &= graphs.reached_from(self.model, self.source > 0, allowed)[self.pair_state]
        support = self.support(allowed)
        if (allowed & ~support).any() or not graphs.states_of(self.model, support)[self.source > 0].all():
            raise UnsupportedChain(
                f"Total-reward {problem} needs a reference policy that ends the run with probability 1, and "
                "from this start it may go on for ever. Change the reference or the start, or use lpmdp.LP."
            )

    def log_occupancy(self, log_policy: Floats) -> Floats:
        """Visits until the run ends or settles where nothing is paid. Any other closed cycle has ∞."""
        used = np.isfinite(log_policy) & self._going
        component = graphs.closed_classes(self.model, used)
        ends = self.at_goal | (component >= 0)
        chain = stopped(chain_of(self.model, np.where(ends[self.pair_state], -np.inf, log_policy)), ends)
        log_nu = log_visits(chain._replace(leak=np.where(ends, 0.0, chain.leak)), log(self.initial * ~ends))
        if (endless := self._endless(component, used)).any():
            log_nu[endless & graphs.reached_from(self.model, self.initial > 0, used)] = np.inf
        return np.add(log_nu[self.pair_state], log_policy, out=np.full(self.n_pairs, -np.inf), where=used)

    def _endless(self, component: Ints, used: Bools) -> Bools:
        """The recurrent classes of a policy in which staying is not simply worth 0."""
        return (component >= 0) & np.isin(component, component[self.pair_state[used & ~self.idle]])

    def evaluate(self, pi: Floats, rewards: Floats | None = None) -> Floats:
        """−∞ where the policy may miss the goal, or may stay in a cycle that loses."""
        model, used = self.model, (pi > 0) & self._going
        component = graphs.closed_classes(model, used)
        lost = self._endless(component, used)
        if lost.any():
            if not self.has_goal:
                self._require_losses(pi, np.where(lost, component, -1))
            lost = np.isfinite(graphs.steps_to(model, lost, used))
        until_end = sums_until(
            model.under_policy(pi).sparse_transitions, self.at_goal | (component >= 0) | lost
        )
        return np.where(
            lost, -np.inf, until_end(self.outflow(pi * (self.rewards if rewards is None else rewards)))
        )

    def _require_losses(self, pi: Floats, component: Ints) -> None:
        """Raise ``Unbounded`` unless each of these recurrent classes has a negative gain."""
        inside = (component >= 0)[self.pair_state] & (pi > 0)
        if not (self.rewards[inside] > 0).any():
            return
        chain = chain_of(self.model, np.where(inside, log(pi), -np.inf))
        chain = chain._replace(leak=np.where(component >= 0, -np.inf, 0.0))
        mu = np.exp(log_stationary(self.model, chain, component))[self.pair_state] * pi
        for number in np.unique(component[self.pair_state[inside & (self.rewards > 0)]]):
            cycle = inside & (component[self.pair_state] == number)
            gain, rounding = mu[cycle] @ self.rewards[cycle], 1e-13 * mu[cycle] @ np.abs(self.rewards[cycle])
            if gain >= -rounding:
                raise self.unbounded(np.flatnonzero(cycle), gains=gain > rounding)

    def unbounded(self, cycle: Ints, gains: bool) -> Unbounded:
        """The error for a cycle of pairs that ``gains`` reward, or whose rewards cancel without vanishing."""
        names = "; ".join(map(self.pair_name, cycle[:_NAMED_PAIRS].tolist()))
        names += f"; and {len(cycle) - _NAMED_PAIRS:,} more" * (len(cycle) > _NAMED_PAIRS)
        fault = (
            "is unbounded: this cycle can be repeated for ever, and gains each time round"
            if gains
            else "does not converge: this cycle can be repeated for ever, and its rewards only cancel"
        )
        return Unbounded(
            f'The total reward {fault}: {names}. Use a discount, a horizon or criterion="average", or '
            "make the cycle cost something."
        )

    def expected_return(self, pi: Floats) -> float:
        return self.objective(self.evaluate(pi))

    @cached_property
    def exact(self) -> ExactFlow:
        transitions, _, rewards, initial, _ = self.exact_stage(0)
        going, terminal = self._going.tolist(), self.terminal.tolist()
        return ExactFlow(
            tuple(
                {y: p for y, p in row.items() if goes and not terminal[y]}
                for row, goes in zip(transitions, going, strict=True)
            ),
            tuple(r if goes else Fraction(0) for r, goes in zip(rewards, going, strict=True)),
            tuple(Fraction(0) if ends else p for p, ends in zip(initial, terminal, strict=True)),
            (),
        )


def _checked_goal(model: Dynamics, goal: Any) -> list[int]:
    """The numbers of the goal's states, which may be given by number, by label or as a boolean mask."""
    if isinstance(goal, np.ndarray) and goal.dtype == bool and goal.shape == (model.n_states,):
        goal = np.flatnonzero(goal)
    given = list(goal) if isinstance(goal, Iterable) and not isinstance(goal, str) else [goal]
    named = any(isinstance(state, str) for state in given)
    by_label = {label: x for x, label in enumerate(model.state_labels or ())} if named else {}
    states: list[Any] = [by_label.get(state, state) if isinstance(state, str) else state for state in given]
    for state in states:
        if (
            isinstance(state, bool)
            or not isinstance(state, numbers.Integral)
            or not 0 <= int(state) < model.n_states
        ):
            raise InvalidModel(
                f"The goal names {state!r}, which is not a state. List states by their labels, or by numbers "
                f"from 0 to {model.n_states - 1}."
            )
    if not states:
        raise InvalidModel("The goal has no state. List at least one, or leave the goal out.")
    return states
