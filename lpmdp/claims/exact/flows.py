"""The flow constraint Eᵀμ = Mᵀμ + source of a generic model, and the evaluation of policies."""

from functools import cached_property
from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import exact, nonzero
from lpmdp.arithmetic.obstacles import NotRunnable, stop
from lpmdp.certify.policy import exact_evaluation
from lpmdp.claims.exact.generic import Generic, array, first_symbol, fractions, is_rational, locked
from lpmdp.errors import InvalidProblem
from lpmdp.model.criteria import Average, Discounted, Horizon, Total


class GenericFlow(Generic):
    """A discounted flow, whose linear systems are never singular. The other criteria are its subclasses."""

    borrowed = (
        *("name", "has_gain", "n_states", "n_pairs", "pair_state", "pair_offsets", "steps", "mass_offsets"),
        *("is_distribution", "terminal", "usable", "may_stop", "to_state_table", "pair_name", "state_name"),
    )
    contracts = True  # whether backups converge to the values from anywhere

    def __init__(self, mdp: Any) -> None:
        self.mdp, self.shadow, self.discount = mdp, mdp.shadow.flow, mdp.discount

    @cached_property
    def rewards(self) -> Any:
        return self.mdp.rewards

    @cached_property
    def M(self) -> Any:
        return locked(self.discount * self.mdp.transitions)

    @cached_property
    def source(self) -> Any:
        return locked((1 - self.discount) * self.mdp.initial)

    @cached_property
    def masses(self) -> Any:
        return locked(self.discount ** np.arange(len(self.shadow.masses)))

    @cached_property
    def E(self) -> Any:
        return locked(self.shadow.E.toarray())

    @cached_property
    def totals(self) -> Any:
        return locked(self.shadow.totals.toarray())

    @property
    def effective_horizon(self) -> Any:
        """The most by which an error in one backup can move the values."""
        return 1 / (1 - self.discount)

    def to_table(self, by_pair: Any, fill: Any = 0.0) -> Any:
        table = self.shadow.to_table(np.asarray(by_pair), fill)
        return exact(table) if table.dtype == object else table

    def to_pairs(self, table: Any, name: str = "The table") -> Any:
        places = np.arange(np.size(table)).reshape(np.shape(table))
        return array(table).ravel()[self.shadow.to_pairs(places, name).astype(int)]

    def ahead(self, values: Any) -> Any:
        if (symbol := first_symbol(values)) is not None:
            symbol.system.note_values(values)
        return self.M @ values

    def arrivals(self, mu: Any) -> Any:
        return self.M.T @ mu

    def outflow(self, mu: Any) -> Any:
        return np.add.reduceat(exact(mu), self.pair_offsets[:-1])

    def inflow(self, mu: Any) -> Any:
        return self.arrivals(mu) + self.source

    def policy_of(self, mu: Any, elsewhere: Any) -> Any:
        """π_μ by pair, and the policy ``elsewhere`` in the states that have no mass."""
        masses = self.outflow(mu)[self.pair_state]
        return np.where(nonzero(masses), mu / masses, elsewhere)

    def backup(self, values: Any, rewards: Any = None) -> Any:
        return (self.rewards if rewards is None else rewards) + self.ahead(values)

    def bellman_error(self, values: Any, rewards: Any = None) -> Any:
        return self.backup(values, rewards) - values[self.pair_state]

    def objective(self, values: Any) -> Any:
        return self.source @ np.where(nonzero(self.source), values, 0)

    def _system(self, pi: Any) -> Any:
        """I − M^π."""
        return np.eye(self.n_states) - self.outflow(pi[:, None] * self.M)

    def _solve(self, matrix: Any, right: Any, are_values: bool = True) -> Any:
        if (symbol := first_symbol(matrix, right)) is not None:
            return symbol.system.solution_of(matrix, right, are_values=are_values)
        return np.linalg.solve(matrix, right)

    def evaluate(self, pi: Any, rewards: Any = None) -> Any:
        paid = self.rewards if rewards is None else rewards
        return self._solve(self._system(pi), self.outflow(pi * paid))

    def occupancy(self, pi: Any) -> Any:
        """d^π by pair."""
        return self._solve(self._system(pi).T, self.source, are_values=False)[self.pair_state] * pi

    def expected_return(self, pi: Any) -> Any:
        return self.objective(self.evaluate(pi))


class _Horizon(GenericFlow):
    def _by_step(self, stages: Any) -> Any:
        pairs = stages[:, self.mdp.available]
        return np.broadcast_to(pairs, (self.mdp.horizon, *pairs.shape[1:]), subok=True)

    @cached_property
    def rewards(self) -> Any:
        rewards = self._by_step(self.mdp.stage_rewards).copy()
        if self.mdp.terminal is not None:
            rewards[-1] += self.discount * (self._by_step(self.mdp.stage_transitions)[-1] @ self.mdp.terminal)
        return locked(rewards.ravel())

    @cached_property
    def M(self) -> Any:
        H, moves = self.mdp.horizon, self._by_step(self.discount * self.mdp.stage_transitions)
        blocks = np.zeros((H, self.mdp.n_pairs, H, self.mdp.n_states), object)
        blocks[range(H - 1), :, range(1, H)] = moves[:-1]
        return locked(blocks.reshape(self.n_pairs, self.n_states))

    @cached_property
    def source(self) -> Any:
        return locked(np.append(self.mdp.initial, np.zeros(self.n_states - self.mdp.n_states)))

    @property
    def effective_horizon(self) -> Any:
        return self.mdp.horizon


class _Undiscounted(GenericFlow):
    """What a policy earns depends on its recurrent classes, which the certificates know how to treat."""

    contracts = False

    def __init__(self, mdp: Any) -> None:
        if first_symbol(mdp.transitions, mdp.rewards) is not None:
            stop(NotRunnable(f"symbols do not cover {mdp.shadow.flow.description}"))
        super().__init__(mdp)

    def _evaluation(self, pi: Any) -> Any:
        return exact_evaluation(self.mdp.in_fractions(), fractions(self.to_table(pi)))

    def occupancy(self, pi: Any) -> Any:
        return self.to_pairs(self._evaluation(pi).occupancy)


class _Average(_Undiscounted):
    def evaluate(self, pi: Any, rewards: Any = None) -> Any:
        raise InvalidProblem("Discounted values need a discount. Under average reward, use expected_return.")

    def occupancy(self, pi: Any) -> Any:
        if is_rational(pi, self.M):
            return super().occupancy(pi)
        # In balls the chain must have one recurrent class, or the system is singular.
        return np.linalg.solve(self._system(pi).T + 1, exact(np.ones(self.n_states)))[self.pair_state] * pi

    def expected_return(self, pi: Any) -> Any:
        return self.occupancy(pi) @ self.rewards


class _Total(_Undiscounted):
    @cached_property
    def rewards(self) -> Any:
        return locked(self.mdp.rewards * ~self.shadow.at_goal[self.pair_state])

    @cached_property
    def M(self) -> Any:
        return locked(self.mdp.transitions * np.outer(~self.shadow.at_goal[self.pair_state], ~self.terminal))

    @cached_property
    def source(self) -> Any:
        return locked(self.mdp.initial * ~self.terminal)

    def ahead(self, values: Any) -> Any:
        """A state worth −∞ counts only for the pairs that can lead to it."""
        return (self.M * np.where(nonzero(self.M), values, 0)).sum(axis=1)

    def bellman_error(self, values: Any, rewards: Any = None) -> Any:
        here = exact(values)[self.pair_state]
        return np.where(np.isfinite(here), self.backup(values, rewards) - here, -np.inf)

    def evaluate(self, pi: Any, rewards: Any = None) -> Any:
        flow = self if rewards is None else self.mdp.replace(rewards=self.to_table(rewards)).flow
        return exact(flow._evaluation(pi).values)


_FLOWS: dict[type, type[GenericFlow]] = {
    Discounted: GenericFlow,
    Horizon: _Horizon,
    Average: _Average,
    Total: _Total,
}


def flow_of(mdp: Any) -> GenericFlow:
    kind = _FLOWS.get(type(mdp.shadow.flow))
    if kind is None:
        stop(NotRunnable(f"the {mdp.criterion} criterion has no exact form"))
    return kind(mdp)
