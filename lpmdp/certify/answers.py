"""Reads anyone's answer: a Solution, or any object or mapping with some of its public attributes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lpmdp.certify.balls import Balls, balls, from_logs
from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats

_HUGE = 1e150  # past this a number is no more usable than NaN
_MASSES = ("policy", "occupancy", "mirror")
_PARTS = ("objective", "theta", "values", "q_values", "shadow_prices", *_MASSES)


class AnswerParts:
    """The parts that a problem can judge, as floats by state, by pair or by feature."""

    def __init__(self, problem: Problem, given: Any) -> None:
        self._problem, self.parts = problem, {}
        self._in_logs = isinstance(given, Solution)
        flow, tabular = problem.mdp.flow, problem.basis is None
        self._huge = 1e300 if flow.has_gain and tabular else _HUGE  # a bias may truly be that large
        found = _of_solution(given) if self._in_logs else {name: _attribute(given, name) for name in _PARTS}
        if not tabular:
            found["values" if problem.q_form else "q_values"] = None
        elif not problem.is_linear and not problem.q_form:
            found["q_values"] = None
        if tabular and found["theta"] is not None:
            name, theta = "q_values" if problem.q_form else "values", found.pop("theta")
            found[name] = theta if found[name] is None else found[name]
        shapes = {
            "objective": (),
            "theta": () if problem.features is None else (*flow.steps, problem.features.shape[1]),
            "values": (*flow.steps, problem.mdp.n_states),
            "shadow_prices": problem.budgets.shape,
        }
        for name, part in found.items():
            if part is not None:
                self.parts[name] = self._checked(name, part, shapes.get(name))
        if not self.parts.keys() - {"objective", "shadow_prices", "mirror"}:
            dual = "values" if not problem.q_form else "values, q_values" if tabular else "q_values"
            raise InvalidProblem(
                f"There is nothing to certify in this {type(given).__name__}. An answer to this problem is "
                f"an object or a mapping with some of: {dual}, theta, policy, occupancy."
            )

    def _checked(self, name: str, part: Any, shape: tuple[int, ...] | None) -> Floats:
        mdp, numbers = self._problem.mdp, checks.as_numbers(part, f"The answer's {name}", InvalidProblem)[0]
        steps = mdp.flow.steps
        if shape is None:
            shape = (*steps, *mdp.available.shape)
            if name == "policy" and not self._in_logs and _lists_actions(mdp, np.asarray(part)):
                numbers = 1.0 * (numbers[..., None] == np.arange(mdp.n_actions))
            if numbers.shape == (math.prod(shape),):
                numbers = numbers.reshape(shape)
            if numbers.shape == shape or (name == "policy" and numbers.shape == mdp.available.shape):
                return mdp.flow.to_pairs(numbers)
            if numbers.shape == (mdp.flow.n_pairs,):
                return numbers
        elif numbers.shape in (shape, (math.prod(shape),) if steps else shape):
            return numbers.ravel() if shape else numbers
        elif name == "shadow_prices" and self._in_logs:  # of the same model under other constraints
            return np.zeros(shape)
        raise InvalidProblem(f"The answer's {name} has shape {numbers.shape}. This problem takes {shape}.")

    def numbers(self, name: str) -> Floats:
        """A part, with 0 for what is not a usable number."""
        return np.where(self.usable(name), self.parts[name], 0.0)

    def usable(self, name: str) -> Any:
        part = self.parts[name]
        return part < 300 if self._in_logs and name in _MASSES else np.abs(part) < self._huge

    def masses(self, name: str) -> Balls | None:
        """The policy, the occupancy or d as given, negative entries included."""
        if name not in self.parts:
            return None
        if self._in_logs:
            return from_logs(np.where(np.abs(self.parts[name]) < _HUGE, self.numbers(name), -np.inf))
        return balls(self.numbers(name))


def _lists_actions(mdp: MDP, policy: Any) -> bool:
    """Where H = S = A the shape does not tell, and only actions are integers."""
    fits = policy.shape in ((mdp.n_states,), (*mdp.flow.steps, mdp.n_states))
    return fits and (policy.shape != mdp.available.shape or policy.dtype.kind in "iu")


def _attribute(given: Any, name: str) -> Any:
    return given.get(name) if isinstance(given, Mapping) else getattr(given, name, None)


def _of_solution(solution: Solution) -> dict[str, Any]:
    """What a Solution holds, and not what it would derive. Its masses are logarithms.

    Where a CVXPY route has put NaN for a number that it cannot vouch for, the solver's own is judged.
    """
    featured = solution.theta is not None and solution.problem.basis is not None
    parts: dict[str, Any] = {
        "objective": solution.objective,
        "theta": solution.theta if featured else None,
        "values": solution.values,
        "q_values": solution.q,
        "policy": solution.log_policy,
        "occupancy": solution.log_mu,
        "mirror": solution.log_d,
        "shadow_prices": solution.shadow_prices,
    }
    if solution.unmasked is not None:
        for name, whole in _of_solution(solution.unmasked).items():
            if parts[name] is not None and whole is not None:
                parts[name] = np.where(np.isnan(parts[name]), whole, parts[name])
    return parts
