"""The exact instance that a float one stands for.

A float is the simple fraction that rounds to it, as it is printed, or else the binary one that it stores.
What holds only up to rounding is then made to hold exactly: rows sum to 1, and a factored model is factored.
"""

from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import exact, nonzero
from lpmdp.arithmetic.functions import least_squares, null_space
from lpmdp.arithmetic.obstacles import NotRunnable, Undecided, stop
from lpmdp.arithmetic.reals import ZERO
from lpmdp.claims.exact.generic import data, floats
from lpmdp.claims.exact.models import GenericMDP, check_size
from lpmdp.claims.exact.problems import PROBLEMS, GenericProblem
from lpmdp.model.features import is_factored
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem, Regularised
from lpmdp.numerics.arrays import dense

_ROUNDING = 1e-14


def read(given: Any) -> Any:
    """An instance or a parameter. Integers, text and other things that hold no float are kept."""
    if isinstance(given, MDP):
        return _model(given)
    if isinstance(given, Problem):
        return _problem(given)
    if isinstance(given, tuple | list):
        parts = [read(part) for part in given]
        return given._make(parts) if hasattr(given, "_make") else type(given)(parts)
    if isinstance(given, np.ndarray) and given.dtype.kind == "f":
        return _table(given)
    return data(given) if isinstance(given, float) else given


def _table(given: Any) -> Any:
    numbers = data(given)
    if given.size and given.ndim and given.min() >= 0 and np.abs(given.sum(axis=-1) - 1).max() < _ROUNDING:
        return numbers / numbers.sum(axis=-1, keepdims=True)
    return numbers


def _model(mdp: MDP) -> GenericMDP:
    check_size(mdp)
    steps = range(mdp.horizon or 1) if mdp.varies else range(1)
    P, r = np.full((2, len(steps), *mdp.available.shape, mdp.n_states), ZERO, object)
    for step in steps:
        x, a, y, probability, reward, *_ = mdp.flow.stages[step].entries
        distinct, which = np.unique(reward, return_inverse=True)
        P[step, x, a, y], r[step, x, a, y] = data(probability), data(distinct)[which]
        if mdp.given_exactly:
            rows, paid = mdp.flow.exact_stage(step)[:2]
            moves = list(zip(mdp.flow.stages[step].entry_pair.tolist(), y.tolist(), strict=True))
            P[step, x, a, y], r[step, x, a, y] = ([table[i][j] for i, j in moves] for table in (rows, paid))
    if not mdp.varies:
        P, r = P[0], r[0]
        if mdp.successors.rewards is None:
            r = np.take_along_axis(r, nonzero(P).argmax(axis=-1)[..., None], axis=-1)[..., 0]
    options = {name: getattr(mdp, name) for name in (*mdp.flow.options, "initial")}
    options |= {name: data(options[name]) for name in options.keys() & {"discount", "terminal", "initial"}}
    if mdp.given_exactly:
        options |= mdp.flow.options | {"initial": mdp.exact.initial}
    options |= {name: getattr(mdp, name) for name in ("criterion", "costs", "state_labels", "action_labels")}
    return GenericMDP(P, r, available=mdp.available, **options)


def _problem(problem: Problem) -> GenericProblem:
    if type(problem) not in PROBLEMS:
        stop(NotRunnable(f"a {type(problem).__name__} problem has no exact form"))
    mdp, features = _model(problem.mdp), None
    if problem.features is not None:
        features = _table(dense(problem.features))
        if problem.q_form and not mdp.horizon and is_factored(problem.mdp, problem.basis):
            mdp, features = _factored(mdp, features)
        _check_rank(features[mdp.available.ravel()] if problem.q_form else features)
    arguments = {"features": features, "constraints": [tuple(map(data, one)) for one in problem.constraints]}
    if isinstance(problem, Regularised):
        arguments |= {name: data(getattr(problem, name)) for name in ("eta", "alpha")[: 1 + problem.q_form]}
        arguments["ref_policy"] = data(problem.ref_policy)
        arguments["ref_occupancy"] = None if problem.on_policy else data(problem.ref_occupancy)
    return PROBLEMS[type(problem)](mdp, **arguments)


def _check_rank(features: Any) -> None:
    """A feature that differs from the others by rounding errors would add a constraint made of them."""
    columns = np.column_stack([np.ones(len(features)), features])
    sizes = np.abs(near := floats(columns)).max(axis=0)
    if np.linalg.matrix_rank(near / np.where(sizes > 0, sizes, 1), 1e-11) != len(null_space(columns)[0]):
        stop(Undecided("the features are dependent up to rounding errors"))


def _factored(mdp: GenericMDP, features: Any) -> tuple[GenericMDP, Any]:
    """A model and features, within rounding error of these, for which P = ΦM and r = Φθ hold exactly."""
    rows = mdp.available.ravel()
    Phi, targets = features[rows], np.column_stack([mdp.transitions, mdp.rewards])
    fitted = targets.copy()
    for column, target in zip(fitted.T, targets.T, strict=True):
        # Fitting the zeros first keeps them all 0.
        order = np.argsort(nonzero(target), kind="stable")
        chosen = order[null_space(Phi[order].T)[0]]
        column[:] = Phi @ least_squares(Phi[chosen], target[chosen])
    if (fitted == targets).all():
        return mdp, features
    if (fitted[:, :-1] < 0).any():
        stop(Undecided("no exactly factored model was found within rounding error of this one"))
    sums, features = fitted[:, :-1].sum(axis=1, keepdims=True), features.copy()
    fitted, features[rows] = fitted / sums, Phi / sums
    # The constant is in the span, so the rewards can be moved back into the range that they had.
    r, low, width = fitted[:, -1], mdp.rewards.min(), np.ptp(mdp.rewards)
    r = low + (r - r.min()) * (width / np.ptp(r) if np.ptp(r) else exact(0))
    return mdp.replace(transitions=mdp.to_table(fitted[:, :-1]), rewards=mdp.to_table(r)), features
