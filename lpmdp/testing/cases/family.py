"""The family of one kind of instance, cut to what the solver accepts. Shrinking stays inside it."""

from dataclasses import replace
from typing import Any

from lpmdp.instances import families
from lpmdp.instances.cases import Case, PolicyPoint
from lpmdp.instances.family import Family
from lpmdp.instances.recipes.dynamics import likeliest
from lpmdp.instances.record import Draws
from lpmdp.instances.sources import Source
from lpmdp.model.convex import Convex
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS
from lpmdp.testing.cases.chains import with_declared_structure
from lpmdp.testing.cases.kinds import Kind
from lpmdp.testing.contract import Contract

_FAMILIES: dict[type, Any] = {
    MDP: families.mdps,
    LP: families.lp_problems,
    QLP: families.qlp_problems,
    REPS: families.reps_problems,
    QREPS: families.qreps_problems,
    Convex: families.convex_problems,
    PolicyPoint: families.policies,
}


def family(contract: Contract, kind: Kind) -> Family:
    options = _model_options(contract, kind)
    models = families.mdps(**options)
    base = _FAMILIES[contract.solves](**options | _problem_options(contract, kind))
    reshapes = not contract.penalised and "discount" not in contract.flow.keywords

    def recipe(draws: Draws, *rest: Any) -> Case:
        if reshapes:  # the problem is drawn around the model once that has its final form
            mdp = with_declared_structure(models.recipe(draws, *rest).instance, contract.accepts, kind.coarse)
            rest = rest[0], mdp
        instance = base.recipe(draws, *rest).instance
        if kind.ref_mass != 1:
            instance = instance.replace(ref_occupancy=kind.ref_mass * instance.ref_occupancy)
        if contract.evaluates and not contract.accepts.randomised:
            instance = instance._replace(policy=likeliest(instance.policy))
        return Case(instance)

    return replace(base, recipe=recipe)


def preset(contract: Contract, kind: Kind, source: Source, index: int) -> dict[str, Any]:
    """The draws that the kind fixes. Its rewards lie in [−1, 1], and are moved into a declared range."""
    given = dict(kind.preset(source, index, contract.tolerance))
    ends = reward_options(contract, kind).get("rewards")
    if ends and "rewards" in given and "rewards" not in kind.options:
        low, high = ends
        keeps_signs = contract.is_episodic  # under total reward a shift changes the problem
        middle, radius = (0, max(-low, high)) if keeps_signs else ((low + high) / 2, (high - low) / 2)
        given["rewards"] = middle + radius * given["rewards"]
    return given | ({} if contract.accepts.goals else {"goal": 0})


def reward_options(contract: Contract, kind: Kind) -> dict[str, Any]:
    """The kind's range or scales of rewards, as far as the solver takes them. Empty if it takes none."""
    low, high = contract.accepts.rewards
    if "rewards" in kind.options:
        least, most = kind.options["rewards"]
        return {"rewards": (least, most)} if low <= least and most <= high else {}
    scales = kind.options.get("reward_scales", (1.0,))
    if low <= -1 and high >= 1:
        fitting = tuple(scale for scale in scales if scale <= min(-low, high))
        return {"reward_scales": fitting} if fitting else {}
    least, most = max(low, min(-1.0, high - 1)), min(high, max(1.0, low + 1))
    ranges = [(scale * least, scale * most) for scale in scales]
    return next(({"rewards": ends} for ends in ranges if low <= ends[0] and ends[1] <= high), {})


def _model_options(contract: Contract, kind: Kind) -> dict[str, Any]:
    accepts, keywords = contract.accepts, contract.flow.keywords
    options: dict[str, Any] = {"max_states": 6, "max_actions": 4, "criterion": contract.criterion}
    options |= {"transition_rewards": True, "masks": accepts.masks}
    options |= {"max_discount": 0.9 if contract.penalised else 0.99}
    options |= {"reachable": contract.penalised or not accepts.unreachable}
    options |= {"communicating": contract.flow.has_gain and accepts.chains == "communicating"}
    if contract.is_episodic:
        ends_surely = contract.evaluates and not accepts.randomised and accepts.episodes != "any"
        costless = accepts.episodes == "shortest-path" and accepts.rewards[0] >= 0
        options["proper"] = accepts.episodes == "proper" or contract.penalised or ends_surely or costless
    options |= {name: value for name, value in kind.options.items() if name != "rewards"}
    options |= {"reward_scales": (1.0,)} | reward_options(contract, kind)
    (low, high), most = accepts.discount, options.pop("max_discount")
    if "horizon" not in keywords or high < 1 or kind.discounted:
        options["discount"] = (min(low, 1 - 1e-9), max(min(low, 1 - 1e-9), min(high, most)))
    options["max_states"] = min(options["max_states"], accepts.max_states or 10**6)
    if not accepts.sparse:
        options["max_states"] = min(options["max_states"], int((10_000 / options["max_actions"]) ** 0.5))
    return options


def _problem_options(contract: Contract, kind: Kind) -> dict[str, Any]:
    options: dict[str, Any] = {"rates": (0.1, 5.0), "skew": 0.05} if contract.penalised else {}
    if contract.solves is Convex:
        options["penalty"] = list(contract.accepts.penalties)
    if contract.evaluates:  # under total reward, a policy that tries every action ends the run
        options["positive"] = contract.is_episodic and contract.accepts.episodes != "any"
    return options | kind.problem
