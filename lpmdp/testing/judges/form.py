"""The checks on shape, finiteness and masks that every answer passes first."""

import numpy as np

from lpmdp.errors import InvalidProblem
from lpmdp.instances.cases import model_of
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import pair_policy
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Floats
from lpmdp.testing.answer import Parts
from lpmdp.testing.contract import Instance
from lpmdp.testing.findings import WRONG_AXIS, Finding

Reading = dict[str, Floats]  # a well-formed answer; its policy is a table of probabilities


def well_formed(instance: Instance, parts: Parts, slack: float, theta: Floats | None = None) -> Reading:
    """Probabilities may miss their bounds by ``slack``. Entries that mean nothing are set to 0."""
    mdp, shapes, reading = model_of(instance), _shapes(instance, theta), {}
    flow = mdp.flow
    for name, numbers in sorted(parts.items()):
        if not (fitting := shapes.get(name, [(*flow.steps, *mdp.available.shape)])):
            continue
        if numbers is None:
            field = name.removesuffix("_up_to_constant")
            raise Finding(name, f"The answer has no {field}. Return testing.Answer({field}=...).")
        if isinstance(numbers, str):
            raise Finding(name, numbers)
        if numbers.shape not in fitting:
            wanted = " or ".join(map(str, dict.fromkeys(fitting)))
            raise Finding(name, f"{name} has shape {numbers.shape}. It must be {wanted}.", actual=numbers)
        numbers = _cleaned(mdp, name, numbers)
        if not (np.isfinite(numbers) | ((numbers == -np.inf) & (not flow.usable.all()))).all():
            raise Finding(name, f"{name} is not finite.", actual=numbers)
        reading[name] = numbers
    if "policy" in reading:
        reading["policy"] = _policy(mdp, reading["policy"], slack)
    return reading


def _shapes(instance: Instance, theta: Floats | None) -> dict[str, list[tuple[int, ...]]]:
    """By quantity, unless it is a table. It has none if the instance has no such quantity."""
    mdp = model_of(instance)
    (S, A), steps = mdp.available.shape, mdp.flow.steps
    values = [(*steps, S), *((H + 1, S) for H in steps), (S,)]  # with the terminal row, or step 0 alone
    features, budgets = (instance.features, instance.budgets) if isinstance(instance, Problem) else (None, ())
    m = 0 if features is None else features.shape[1]
    return {
        "values": values,
        "values_up_to_constant": values,
        "policy": [(*steps, S), (*steps, S, A), (S,)],
        "gain": [(S,), ()],
        "objective": [()],
        "loss": [()],
        "gradient": [] if theta is None else [theta.shape, (theta.size,)],
        "theta": [(*steps, m), (m * len(mdp.flow.stages),)] * bool(m),
        "shadow_prices": [(len(budgets),)] * bool(len(budgets)),
    }


def _cleaned(mdp: MDP, name: str, numbers: Floats) -> Floats:
    flow = mdp.flow
    counts = flow.to_table(~flow.terminal[flow.pair_state], False)
    if name == "q_values":
        return np.where(counts, numbers, 0.0)
    if name == "occupancy":  # a run that never ends makes infinitely many visits
        stays = flow.to_table(flow.may_stop[flow.pair_state] | ~flow.usable, False) & (numbers == np.inf)
        return np.where((mdp.available & ~counts) | stays, 0.0, numbers)
    if name == "policy" and (idle := flow.terminal | (flow.outflow(1.0 * flow.usable) == 0)).any():
        first = mdp.available.argmax(axis=1)
        if numbers.ndim == 1:
            return np.where(idle, first, numbers)
        return np.where(idle[:, None], np.eye(mdp.n_actions)[first], numbers)
    return numbers[: mdp.horizon] if name.startswith("values") and numbers.ndim == 2 else numbers


def _policy(mdp: MDP, given: Floats, slack: float) -> Floats:
    policy, is_table = given, given.ndim == 2 + len(mdp.flow.steps)
    if is_table:
        cleaned = np.where(mdp.available, given.clip(0), 0.0)
        totals = cleaned.sum(axis=-1, keepdims=True)
        if np.abs(cleaned - given).max() <= slack and np.abs(totals - 1).max() <= slack:
            policy = cleaned / totals
    elif (given == np.round(given)).all() and np.abs(given).max() < 1e18:
        policy = given.astype(np.int64)
    try:
        return mdp.flow.to_table(pair_policy(mdp, policy))
    except InvalidProblem as error:
        across = is_table and np.allclose(given.sum(axis=-2), 1)
        raise Finding("policy", str(error), actual=given, cause=WRONG_AXIS if across else None) from None
