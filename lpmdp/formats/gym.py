"""Gymnasium's tabular environments, read from the table ``P`` that their ``step`` draws from."""

import copy
import operator
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from lpmdp.errors import InvalidModel, require
from lpmdp.formats import numbers
from lpmdp.formats.listing import Listing
from lpmdp.formats.objective import Objective
from lpmdp.formats.text import name_and_settings
from lpmdp.model import checks
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP

# Wrappers that pass states, actions and rewards through. TimeLimit only truncates, which ends no return.
_NEUTRAL = {"PassiveEnvChecker", "OrderEnforcing", "TimeLimit", "RecordEpisodeStatistics"}
_NEUTRAL |= {"RenderCollection", "RecordVideo", "HumanRendering"}
_TRIAL_STEPS, _TRIAL_RESETS = 2_000, 500


def from_gymnasium(env: Any, discount: Any = None, *, initial: Any = None, **objective: Any) -> MDP:
    """The model of an environment, or of an id such as "FrozenLake-v1" or "Taxi-v4,is_rainy=True".

    States and actions keep their numbers. A terminated transition enters a sink, which comes last and pays 0.
    ``initial``, over the environment's states, replaces its start distribution. The other keywords are
    ``criterion``, ``horizon``, ``goal`` and ``minimise``, as for ``load``.
    """
    gymnasium = require("gymnasium", "gym")
    env = _make(gymnasium, env) if isinstance(env, str) else env
    if not isinstance(env, gymnasium.Env):
        raise InvalidModel(f"from_gymnasium takes one Gymnasium environment, not a {type(env).__name__}.")
    inner, notes = env.unwrapped, _read_wrappers(env)
    spaces = inner.observation_space, inner.action_space
    if not hasattr(inner, "P") or not all(isinstance(s, gymnasium.spaces.Discrete) for s in spaces):
        raise InvalidModel(
            f"{type(inner).__name__} has no transition table P over discrete states and actions. "
            "FrozenLake, CliffWalking and Taxi have one."
        )
    if any(space.start for space in spaces):
        raise InvalidModel(f"{type(inner).__name__} must number its states and actions from 0.")
    if getattr(inner, "fickle_passenger", False) and getattr(inner, "fickle_probability", 1):
        raise InvalidModel(
            "Taxi's fickle passenger changes destination outside the table P, so the table is not the "
            "dynamics. Use fickle_passenger=False."
        )
    S, A = (int(space.n) for space in spaces)
    checks.check_size(S + 1, A)
    rows = list(_rows(inner.P, S, A))
    rows += [(S, a, S, 1.0, 0.0) for a in range(A)]
    x, a, y, p, r = map(np.array, zip(*rows, strict=True))
    numbers.check_rows(
        x * A + a, p, np.zeros_like, lambda what, i: f"The {what} of state {x[i]}, action {a[i]}"
    )
    notes.append(f"State {S} is added: it is entered on termination, stays, and pays 0.")
    start = getattr(inner, "initial_state_distrib", None) if initial is None else initial
    if start is None and (first := _only_start(inner)) is not None:
        start = np.arange(S) == first
        notes.append(f"The start is state {first}, which reset gave {_TRIAL_RESETS} times in a row.")
    if start is None or np.shape(start) != (S,):
        raise InvalidModel(
            f"The start distribution must have one entry for each of the environment's {S} states. "
            "Give it as initial=, or as the environment's initial_state_distrib."
        )
    if objective.get("criterion") == "average":
        notes.append("Episodes do not restart, so a policy that terminates has gain 0.")
    start = np.append(start, np.zeros(1, np.asarray(start).dtype))
    mdp = Listing(Entries(x, a, y, p, r), (S + 1, A), initial=start, notes=notes).model(
        Objective(discount, **objective)
    )
    if not all(
        getattr(call, "__module__", "").startswith("gymnasium.") for call in (inner.step, inner.reset)
    ):
        _compare_with_steps(inner, mdp, check_start=initial is None)
    return mdp


def _make(gymnasium: Any, text: str) -> Any:
    name, options = name_and_settings(text)
    try:
        with warnings.catch_warnings(action="ignore"):  # an old version is warned of, and then raised too
            return gymnasium.make(name, **options)
    except (gymnasium.error.Error, ImportError, TypeError, ValueError, KeyError) as cause:
        raise InvalidModel(f"Gymnasium cannot make {checks.quoted(text)}: {cause}") from None


def _read_wrappers(env: Any) -> list[str]:
    notes = []
    while env is not env.unwrapped:
        kind = type(env)
        if kind.__name__ not in _NEUTRAL or not kind.__module__.startswith("gymnasium."):
            raise InvalidModel(
                f"The wrapper {kind.__name__} may change states, actions or rewards, and the table P does "
                "not show that. To take the environment without it, pass env.unwrapped."
            )
        if kind.__name__ == "TimeLimit":
            notes = ["The time limit on episodes is not part of the model."]
        env = env.env
    return notes


def _rows(table: Any, S: int, A: int) -> Iterator[tuple[int, int, int, float, float]]:
    for x, a in np.ndindex(S, A):
        try:
            outcomes = [
                (float(p), range(S).index(operator.index(y)), float(r), bool(end))
                for p, y, r, end in table[x][a]
            ]
        except (LookupError, TypeError, ValueError):
            raise InvalidModel(
                f"P[{x}][{a}] must list (probability, next state, reward, terminated), with states below {S}."
            ) from None
        yield from ((x, a, S if end else y, p, r) for p, y, r, end in outcomes)


def _trial_copy(env: Any) -> Any:
    """A seeded copy to run, or None if the environment cannot be copied or is only a table."""
    try:
        env = copy.deepcopy(env)
        return env if env.reset(seed=0) else None
    except (TypeError, NotImplementedError):
        return None


def _only_start(env: Any) -> int | None:
    env = _trial_copy(env)
    starts = set() if env is None else {int(env.reset()[0]) for _ in range(_TRIAL_RESETS)}
    return starts.pop() if len(starts) == 1 else None


def _compare_with_steps(env: Any, mdp: MDP, check_start: bool) -> None:
    """Run a copy of an environment whose code we do not know, and refuse it if it leaves its own table."""
    env = _trial_copy(env)
    if env is None or getattr(env.step, "__module__", "") == "gymnasium.core":
        return
    rng, x, fresh = np.random.default_rng(0), env.reset()[0], True
    for _ in range(_TRIAL_STEPS):
        if x not in range(mdp.n_states - 1) or (fresh and check_start and not mdp.initial[x]):
            raise InvalidModel(f"reset gave state {x}, which is not in initial_state_distrib. Give initial=.")
        a = int(rng.choice(np.flatnonzero(mdp.available[x])))
        y, reward, end, truncated, _ = env.step(a)
        if not any(
            p > 0 and (z, bool(last)) == (y, bool(end)) and abs(r - reward) <= 1e-6 * abs(r)
            for p, z, r, last in env.P[x][a]
        ):
            raise InvalidModel(
                f"In state {x}, action {a}, step gave state {y}, reward {reward} and terminated={end}, which "
                f"P[{x}][{a}] does not list. The table is not the dynamics: correct it, or build an "
                "lpmdp.MDP."
            )
        fresh = end or truncated
        x = env.reset()[0] if fresh else y
