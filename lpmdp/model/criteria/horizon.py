"""A finite horizon: one occupancy for each step, with Eᵀμ₀ = ν₀ and Eᵀμ_{h+1} = γPᵀμ_h.

The flow's states and pairs are the model's, once for each step, the first step first. Step h has mass γ^h.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.errors import InvalidModel, InvalidProblem
from lpmdp.model import checks, graphs
from lpmdp.model.criteria.flow import Flow
from lpmdp.model.dynamics import Dynamics
from lpmdp.model.entries import ExactFlow, fraction
from lpmdp.model.stages import share_transitions
from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix, read_only
from lpmdp.numerics.logspace import group_log_sum, log

MAX_PAIRS = 500_000_000  # steps × pairs


class Horizon(Flow):
    name, keywords = "horizon", ("horizon", "discount", "terminal")

    horizon: int
    final_values: Floats  # what each state pays after the last step

    def __init__(
        self,
        stages: tuple[Dynamics, ...],
        initial: Floats,
        given_initial: Any,
        horizon: Any = None,
        discount: Any = 1,
        terminal: Any = None,
    ) -> None:
        super().__init__(stages, initial, given_initial)
        H, S, n = checks.checked_horizon(horizon), self.n_states, self.n_pairs
        if H * n > MAX_PAIRS:
            raise InvalidModel(f"The model has {H * n:,} steps × pairs, and the limit is {MAX_PAIRS:,}.")
        gamma = checks.as_number(discount, "The discount")
        if not 0 <= gamma <= 1:
            raise InvalidModel(f"The discount is {gamma:g}. With a horizon it must lie in [0, 1].")
        options, final = {"horizon": H, "discount": discount}, np.zeros(S)
        if terminal is not None:
            final, exact = checks.as_numbers(terminal, "terminal")
            if final.shape != (S,):
                raise InvalidModel(f"terminal has shape {final.shape}. With {S} states it must be {(S,)}.")
            checks.check_finite(final, lambda x: f"The terminal reward of state {self.model.state_name(x)}")
            final = final.copy()
            options["terminal"] = final if exact is None else exact
        self._set(
            horizon=H, discount=gamma, final_values=final, options=options, n_states=H * S, n_pairs=H * n
        )
        self._set(stages=stages if len(stages) == H else stages * H)

    @property
    def description(self) -> str:
        return f"horizon {self.horizon:,}" + f", discount {self.discount:.15g}" * (self.discount < 1)

    @property
    def steps(self) -> tuple[int, ...]:
        return (self.horizon,)

    def _by_step(self, vector: Any) -> Any:
        return vector.reshape(self.horizon, -1)

    def backwards(self) -> Iterator[tuple[int, Dynamics]]:
        return zip(range(self.horizon - 1, -1, -1), reversed(self.stages), strict=True)

    @cached_property
    def pair_state(self) -> Ints:
        first = self.model.n_states * np.arange(self.horizon, dtype=np.int32)
        return read_only((first[:, None] + self.model.pair_state).ravel())

    @cached_property
    def pair_offsets(self) -> Ints:
        starts = self.mass_offsets[:-1, None] + self.model.pair_offsets[:-1]
        return read_only(np.append(starts, self.mass_offsets[-1]))

    @cached_property
    def rewards(self) -> Floats:
        """The last step's include what the terminal reward is expected to be."""
        rewards = np.array([stage.rewards for stage in self.stages])
        rewards[-1] += self.discount * (self.stages[-1].transitions @ self.final_values)
        return read_only(rewards.ravel())

    @property
    def largest_reward(self) -> float:
        return float(
            max(np.abs(self.final_values).max(), *(np.abs(s.rewards).max() for s in set(self.stages)))
        )

    def with_rewards(self, rewards: Floats) -> Self:
        paid = zip(self.stages, self._by_step(rewards), strict=True)
        stages = tuple(stage.with_rewards(r) for stage, r in paid)
        return self._changed(
            stages=stages, model=stages[0], rewards=rewards, final_values=0 * self.final_values
        )

    def to_table(self, by_pair: Any, fill: Any = 0.0) -> Any:
        if self.model.n_pairs == self.model.available.size:
            return by_pair.reshape(self.horizon, *self.model.available.shape, *by_pair.shape[1:]).copy()
        table = np.full((self.horizon, *self.model.available.shape, *by_pair.shape[1:]), fill, by_pair.dtype)
        table[:, self.model.available] = by_pair.reshape(self.horizon, self.model.n_pairs, *by_pair.shape[1:])
        return table

    def to_pairs(self, table: ArrayLike, name: str = "The table") -> Floats:
        """An [S, A] table stands for the same at every step."""
        numbers, shape = checks.as_numbers(table, name, InvalidProblem)[0], self.model.available.shape
        if numbers.shape not in (shape, (self.horizon, *shape)):
            raise InvalidProblem(
                f"{name} has shape {numbers.shape}. It must be [S, A] = {shape}, or [H, S, A] with H = "
                f"{self.horizon}."
            )
        return np.broadcast_to(numbers, (self.horizon, *shape))[:, self.model.available].ravel()

    def state_name(self, state: int) -> str:
        step, state = divmod(int(state), self.model.n_states)
        return f"{self.model.state_name(state)} at step {step}"

    def pair_name(self, pair: int) -> str:
        step, pair = divmod(int(pair), self.model.n_pairs)
        return f"step {step}, {self.model.pair_name(pair)}"

    def basis(self, features: Matrix) -> Matrix:
        """Every step has the same features, and weights of its own."""
        return sparse.csr_array(
            sparse.kron(sparse.eye_array(self.horizon), sparse.csr_array(features), "csr")
        )

    @cached_property
    def M(self) -> Matrix:
        """This copies P for each step, which ``ahead`` and ``arrivals`` do not."""
        blocks = [self.discount * stage.sparse_transitions for stage in self.stages[:-1]]
        before, after = sparse.csr_array((0, self.model.n_states)), sparse.csr_array((self.model.n_pairs, 0))
        matrix = sparse.csr_array(sparse.block_diag([before, *blocks, after], "csr"))
        matrix.eliminate_zeros()
        return read_only(matrix)

    @cached_property
    def source(self) -> Floats:
        return read_only(np.append(self.initial, np.zeros(self.n_states - len(self.initial))))

    @cached_property
    def mass_offsets(self) -> Ints:
        return self.model.n_pairs * np.arange(self.horizon + 1, dtype=np.int32)

    @cached_property
    def masses(self) -> Floats:
        return self.discount ** np.arange(self.horizon, dtype=np.float64)

    def ahead(self, values: Any) -> Any:
        if not isinstance(values, np.ndarray):
            return self.M @ values
        later, result = self._by_step(values)[1:], np.zeros((self.horizon, self.model.n_pairs))
        if self._shares_transitions:
            result[:-1] = (self.model.transitions @ later.T).T
        else:
            result[:-1] = [stage.transitions @ V for stage, V in zip(self.stages, later, strict=False)]
        return self.discount * result.ravel()

    def arrivals(self, mu: Any) -> Any:
        if not isinstance(mu, np.ndarray):
            return self.M.T @ mu
        earlier, result = self._by_step(mu)[:-1], np.zeros((self.horizon, self.model.n_states))
        if self._shares_transitions:
            result[1:] = earlier @ self.model.transitions
        else:
            result[1:] = [
                masses @ stage.transitions for stage, masses in zip(self.stages, earlier, strict=False)
            ]
        return self.discount * result.ravel()

    @cached_property
    def _shares_transitions(self) -> bool:
        return share_transitions(self.stages)

    def bellman_error(self, values: Floats, rewards: Floats | None = None) -> Floats:
        return self.backup(values, rewards) - values.ravel()[self.pair_state]

    def bellman_sizes(self, values: Floats) -> Floats:
        return self.ahead(np.abs(values)) + np.abs(values)[self.pair_state]

    def objective(self, values: Floats) -> float:
        return float(self.initial @ values.ravel()[: len(self.initial)])

    def support(self, pairs: Bools) -> Bools:
        kept, alive = self._by_step(pairs).copy(), np.ones(self.model.n_states, bool)
        for step, stage in self.backwards():
            kept[step] &= graphs.leads_only_to(stage, alive) | (self.discount == 0)
            alive = graphs.states_of(stage, kept[step])
        visited = self.initial > 0
        if not alive[visited].all():
            return np.zeros_like(pairs)
        for step, stage in enumerate(self.stages):
            kept[step] &= visited[stage.pair_state]
            visited = (kept[step] @ stage.transitions > 0) & (self.discount > 0)
        return kept.ravel()

    def log_occupancy(self, log_policy: Floats) -> Floats:
        log_mu, log_nu = self._by_step(log_policy).copy(), log(self.initial)
        for step, stage in enumerate(self.stages):
            log_mu[step] += log_nu[stage.pair_state]
            _, states, probabilities, _ = stage.successors
            moved = log_mu[step][stage.entry_pair] + log(self.discount * probabilities)
            log_nu = group_log_sum(moved, states, stage.n_states)
        return log_mu.ravel()

    def evaluate(self, pi: Floats, rewards: Floats | None = None) -> Floats:
        paid, pi = self._by_step(self.rewards if rewards is None else rewards), self._by_step(pi)
        values = np.zeros((self.horizon + 1, self.model.n_states))
        for step, stage in self.backwards():
            q = paid[step] + self.discount * (stage.transitions @ values[step + 1])
            values[step] = np.add.reduceat(pi[step] * q, stage.pair_offsets[:-1])
        return values[:-1].ravel()

    @cached_property
    def exact(self) -> ExactFlow:
        S, H = self.model.n_states, self.horizon
        distinct = {stage: step for step, stage in enumerate(self.stages)}
        read = {stage: self.exact_stage(step) for stage, step in distinct.items()}
        stages = [read[stage] for stage in self.stages]
        final = [*map(fraction, self.options.get("terminal", [0] * S))]
        last, gamma = stages[-1], stages[-1].discount
        M = [
            {(step + 1) * S + y: gamma * p for y, p in row.items() if gamma and step + 1 < H}
            for step, stage in enumerate(stages)
            for row in stage.transitions
        ]
        rewards = [r for stage in stages[:-1] for r in stage.rewards]
        for r, row in zip(last.rewards, last.transitions, strict=True):
            rewards.append(r + gamma * sum(p * final[y] for y, p in row.items()))
        source = last.initial + (Fraction(0),) * (self.n_states - S)
        return ExactFlow(tuple(M), tuple(rewards), source, tuple(gamma**step for step in range(H)))
