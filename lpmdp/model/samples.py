"""Sampled transitions (x, a, x', r): independent draws from an occupancy, or the steps of a trajectory."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem, TooLarge
from lpmdp.model import checks, policies
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, Frozen, Ints

MAX_DRAWS = 100_000_000


class Samples(Frozen):
    """N transitions of a model. Build one directly from data that you recorded yourself."""

    mdp: MDP
    pairs: Ints
    next_states: Ints
    rewards: Floats

    def __init__(
        self, mdp: MDP, states: ArrayLike, actions: ArrayLike, next_states: ArrayLike, rewards: ArrayLike
    ) -> None:
        paid = np.array(checks.as_numbers(rewards, "rewards", InvalidProblem)[0])
        if paid.ndim != 1 or not len(paid):
            raise InvalidProblem(f"rewards has shape {paid.shape}. It must list one or more samples.")
        checks.check_finite(paid, lambda i: f"The reward of sample {i}", InvalidProblem)
        x = _indices(states, "states", len(paid), _checked_model(mdp).n_states)
        a = _indices(actions, "actions", len(paid), mdp.n_actions)
        pairs = mdp.pair_numbers[x, a]
        if pairs.min() < 0:
            raise InvalidProblem(
                f"Sample {pairs.argmin()} takes an action that is not available in its state."
            )
        targets = _indices(next_states, "next_states", len(paid), mdp.n_states)
        self._set(mdp=mdp, pairs=pairs, next_states=targets, rewards=paid)

    @classmethod
    def _of_entries(cls, mdp: MDP, entries: Ints) -> Self:
        samples, pairs = cls.__new__(cls), mdp.entry_pair[entries].astype(np.int64)
        _, targets, _, paid = mdp.successors
        rewards = mdp.rewards[pairs] if paid is None else paid[entries]
        samples._set(mdp=mdp, pairs=pairs, next_states=targets[entries], rewards=rewards)
        return samples

    @property
    def states(self) -> Ints:
        return self.mdp.pair_state[self.pairs]

    @property
    def actions(self) -> Ints:
        return self.mdp.pair_action[self.pairs]

    def __len__(self) -> int:
        return len(self.pairs)

    def __repr__(self) -> str:
        return f"Samples({len(self):,} transitions of {self.mdp!r})"


def sample_transitions(mdp: MDP, occupancy: ArrayLike, size: int, *, seed: Any = 0) -> Samples:
    """Independent draws of (x, a) from an [S, A] occupancy, each with a next state from P."""
    masses = policies.pair_masses(_checked_model(mdp), occupancy, "The occupancy")
    if not masses.any():
        raise InvalidProblem("The occupancy is zero everywhere. It needs some mass.")
    size, rng = checked_draws(size, "size"), generator(seed)
    return follow(mdp, draw(masses, rng.random(size)), rng)


def sample_trajectory(mdp: MDP, policy: ArrayLike, size: int, *, seed: Any = 0) -> Samples:
    """``size`` steps of a policy from the start distribution.

    After each step the path starts afresh with probability 1−γ, so that in the long run its pairs follow
    the policy's occupancy. Under average reward it never does.
    """
    from lpmdp.numerics.draws import walk

    pi = np.array(policies.pair_policy(_checked_model(mdp), policy))
    size, rng = checked_draws(size, "size"), generator(seed)
    fresh = rng.random(size) >= mdp.discount
    fresh[0] = True
    restarts = np.full(size, -1)
    restarts[fresh] = draw(mdp.initial, rng.random(fresh.sum()))
    offsets, targets, p, _ = mdp.successors
    entries = walk(pi, mdp.pair_offsets, p, offsets, targets, restarts, rng.random((size, 2)))
    return Samples._of_entries(mdp, entries)


def follow(mdp: MDP, pairs: Ints, rng: np.random.Generator) -> Samples:
    """The simulator: a fresh next state for each of ``pairs``."""
    from lpmdp.numerics.draws import pick_each

    offsets, _, p, _ = mdp.successors
    return Samples._of_entries(mdp, pick_each(p, offsets, pairs, rng.random(len(pairs))))


def draw(masses: Floats, uniforms: Floats) -> Ints:
    """Indices in proportion to ``masses``."""
    levels = masses.cumsum()
    return (levels / levels[-1]).searchsorted(uniforms, side="right")


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InvalidProblem(f"seed is {seed!r}. Give a whole number from 0, or a NumPy Generator.") from None


def checked_draws(given: Any, name: str, least: int = 1) -> int:
    """A number of samples or steps."""
    count = checks.checked_count(given, name, least)
    if count > MAX_DRAWS:
        raise TooLarge(f"{name} is {count:,}, and the limit is {MAX_DRAWS:,}.")
    return count


def _checked_model(mdp: Any) -> MDP:
    if not isinstance(mdp, MDP):
        raise InvalidProblem(f"Samples come from an lpmdp.MDP, not a {type(mdp).__name__}.")
    if not mdp.flow.is_distribution:
        raise InvalidProblem(f"Samples need a discount or average reward, not {mdp.flow.description}.")
    return mdp


def _indices(given: ArrayLike, name: str, count: int, size: int) -> Ints:
    numbers = checks.as_numbers(given, name, InvalidProblem)[0]
    if numbers.shape != (count,):
        raise InvalidProblem(f"{name} has shape {numbers.shape}. With {count} rewards it must be {(count,)}.")
    valid = (numbers >= 0) & (numbers < size) & (numbers == np.floor(numbers))
    if not valid.all():
        i = int(valid.argmin())
        raise InvalidProblem(
            f"{name}[{i}] is {numbers[i]:g}. It must be a whole number from 0 to {size - 1}."
        )
    return numbers.astype(np.int64)
