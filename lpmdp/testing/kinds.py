"""The kinds of instance that every solver meets, cheap and plain ones first."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lpmdp.instances import families
from lpmdp.instances.cases import Case
from lpmdp.instances.family import Family
from lpmdp.instances.record import Draws, normalised
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS
from lpmdp.numerics.arrays import Bools, Floats
from lpmdp.testing import presets
from lpmdp.testing.contract import Contract
from lpmdp.testing.presets import Preset, fixed, generic, unequal

_RANDOM = fixed()


@dataclass(frozen=True)
class Kind:
    """``count`` instances of the family with these ``options``, which are those of ``lpmdp.families``."""

    name: str
    count: int
    preset: Preset = _RANDOM
    options: dict[str, Any] = field(default_factory=dict)
    refusal: str = ""  # why the solver's declaration rules it out
    ref_mass: float = 1.0  # of a problem's reference occupancy
    coarse: bool = True  # whether an average-reward model is rounded


def kinds(contract: Contract) -> list[Kind]:
    return list(_problem_kinds(contract) if contract.regularised else _model_kinds(contract))


def small(contract: Contract, count: int, refusal: str = "") -> Kind:
    """For checks that build a second instance from each, with up to one state more."""
    preset = unequal((2, 3), (2, 3)) if contract.regularised else generic((2, 4), (2, 3))
    options = {"max_discount": 0.9, "max_states": min(4, (contract.accepts.max_states or 5) - 1)}
    return Kind("small", count, preset, options, refusal)


def _model_kinds(contract: Contract) -> Iterator[Kind]:
    accepts, plain = contract.accepts, generic((2, 5), (2, 3))
    low, high = accepts.discount

    def sized(name: str, count: int, preset: Preset, states: int, actions: int, **options: Any) -> Kind:
        refusal = contract.size_refusal(states)
        return Kind(name, count, preset, {"max_states": states, "max_actions": actions} | options, refusal)

    def patient(name: str, count: int, preset: Preset, least: float, most: float) -> Kind:
        return Kind(name, count, preset, {"max_discount": most}, contract.refusal("discount", high >= least))

    yield Kind("plain", 12, presets.plain, {"max_discount": 0.9})
    yield Kind("single-state", 5, fixed(state=1))
    yield Kind("single-action", 5, fixed(action=1))
    yield Kind("square", 8, generic((2, 5), None), {"max_actions": 5})
    yield Kind("deterministic", 10, generic((2, 6), (2, 3), successors=1))
    yield Kind("negative-rewards", 10, options={"rewards": (-10, -1)})
    yield Kind("constant-rewards", 6, presets.constant_rewards)
    yield Kind("tiny-rewards", 24, plain, {"reward_scales": (1e-8, 1e-9)})
    yield Kind("huge-rewards", 10, plain, {"reward_scales": (1e9,)})
    yield Kind("next-state-rewards", 8, presets.next_state_rewards)
    yield Kind("fast-mixing", 15, presets.fast_mixing)
    yield Kind("ties", 12, presets.ties)
    discount = 1.0 if contract.average else min(max(0.9, low), high)
    yield Kind("near-ties", 36, presets.near_ties(discount), coarse=False)
    refusal = contract.refusal("masks", accepts.masks)
    yield Kind("masks", 12, presets.masks, refusal=refusal)
    yield Kind("masks-and-huge-losses", 6, presets.masks, {"reward_scales": (1e9,)}, refusal)
    yield Kind(
        "unreachable", 8, presets.unreachable, {}, contract.refusal("unreachable", accepts.unreachable)
    )
    refusal = contract.refusal("chains", not contract.average or accepts.chains != "aperiodic")
    yield Kind("periodic", 8, presets.cycle, refusal=refusal)
    refusal = contract.refusal("chains", not contract.average or accepts.chains == "multichain")
    yield Kind("absorbing", 10, presets.absorbing, refusal=refusal)
    yield Kind("any", 120, options={"reward_scales": (1.0, 10.0, 1e3, 1e-3, 1e6, 1e-6)})
    if not contract.average:
        yield Kind("zero-discount", 6, fixed(discount=0.0), refusal=contract.refusal("discount", low == 0))
        yield patient("long-horizon", 4, presets.long_horizon, 0.99, 0.999)
        yield patient("small-probabilities", 14, presets.small_probabilities, 0.99, 0.999)
    yield sized("many-actions", 4, generic((2, 4), (8, 40)), 4, 40, max_discount=0.9)
    yield sized("hundreds-of-actions", 2, generic((2, 4), (290, 300)), 4, 300, max_discount=0.5)
    yield sized("many-states", 8, generic((10, 36), (2, 6)), 36, 6, max_discount=0.95)
    refusal = contract.refusal(
        "chains", not contract.average or accepts.chains in ("communicating", "multichain")
    )
    long = sized("long-chain", 4, presets.chain(12, 12, 40, 110), 110, 2)
    yield replace(long, refusal=refusal or long.refusal)
    many = sized("hundreds-of-states", 1, generic((270, 270), (2, 2), successors=1), 270, 2, max_discount=0.5)
    if not contract.average:
        yield replace(many, refusal=many.refusal or contract.refusal("sparse", accepts.sparse))
        yield patient("extreme-discount", 12, presets.extreme_discount, 0.9999, 0.999999)
    if not contract.average and "occupancy" not in contract.wanted:
        yield patient("vanishing-probabilities", 3, presets.vanishing_probabilities, 0.999999, 0.999999)


def _problem_kinds(contract: Contract) -> Iterator[Kind]:
    """Well-conditioned problems, on which a general-purpose optimiser reaches its tolerance."""
    accepts, plain = contract.accepts, unequal((2, 4), (2, 3))
    yield Kind("square", 8, unequal((2, 4), None))
    yield Kind("plain", 12, plain)
    yield Kind("single-state", 4, fixed(state=1))
    yield Kind("single-action", 4, fixed(action=1))
    # In REPS, a μ_ref whose conditional is not π_ref would leave two readings of the policy.
    off_policy = unequal(
        (2, 4), (2, 3), **{"off-policy": 1, "other conditional": int(contract.solves is QREPS)}
    )
    yield Kind("off-policy-reference", 10, off_policy, {"reference": "any"})
    yield Kind("unnormalised-reference", 4, plain, ref_mass=2.0)
    rates = {"eta": (1, 2)} | ({"alpha": (1, 2)} if contract.solves is QREPS else {})
    yield Kind("large-exponents", 6, options={"rewards": (998, 1000), **rates})
    yield Kind("masks", 8, presets.masks, {"masks": True}, contract.refusal("masks", accepts.masks))
    refusal = contract.refusal("features", accepts.features)
    yield Kind("features", 20, plain, {"features": "any"}, refusal)
    if not contract.average:
        refusal = contract.refusal("unreachable", accepts.unreachable)
        yield Kind("unreachable", 6, presets.unreachable, {"reachable": False}, refusal)
        refusal = contract.refusal("discount", accepts.discount[0] == 0)
        yield Kind("zero-discount", 4, fixed(discount=0.0), refusal=refusal)
    yield Kind("any", 40)
    refusal = contract.size_refusal(20)
    yield Kind("many-states", 4, unequal((8, 20), (2, 5)), {"max_states": 20, "max_actions": 5}, refusal)


def family(contract: Contract, kind: Kind) -> Family:
    """The kind's family, cut to what the solver accepts. Shrinking stays inside it."""
    accepts = contract.accepts
    options: dict[str, Any] = {"max_states": 6, "max_actions": 4, "reward_scales": (1.0,)}
    options |= {"criterion": contract.criterion, "transition_rewards": True, "masks": accepts.masks}
    if contract.regularised:
        options |= {"max_discount": 0.9, "rates": (0.1, 5.0), "skew": 0.05, "reachable": True}
    else:
        options |= {"max_discount": 0.99, "reachable": not accepts.unreachable}
        options |= {"communicating": contract.average and accepts.chains == "communicating"}
    options |= kind.options
    low, high = accepts.discount
    options["discount"] = (low, max(low, min(high, options.pop("max_discount"))))
    options["max_states"] = min(options["max_states"], accepts.max_states or 10**6)
    if not accepts.sparse:
        options["max_states"] = min(options["max_states"], int((10_000 / options["max_actions"]) ** 0.5))

    if contract.regularised:
        base = (families.qreps_problems if contract.solves is QREPS else families.reps_problems)(**options)
    else:
        base = families.mdps(**options)

    def recipe(draws: Draws, *rest: Any) -> Case:
        instance = base.recipe(draws, *rest).instance
        if kind.ref_mass != 1:
            instance = instance.replace(ref_occupancy=kind.ref_mass * instance.ref_occupancy)
        if contract.average and not contract.regularised:
            instance = _tamed(instance, accepts.chains, kind.coarse)
        return Case(instance if isinstance(instance, contract.solves) else contract.solves(instance))

    return replace(base, recipe=recipe)


def _tamed(mdp: MDP, chains: str, coarse: bool) -> MDP:
    """Give an average-reward model the declared chain structure, and ``coarse`` numbers.

    No discount bounds the mixing time here, so rare moves and close gains would stall an honest iteration.
    """
    weights, rewards = mdp.to_arrays()
    if mdp.successors.rewards is not None:
        rewards = np.zeros(weights.shape)
        rewards[mdp.entries[:3]] = mdp.successors.rewards
    if coarse:
        unit = 10.0 ** np.ceil(np.log10(mdp.reward_scale))
        weights, rewards = np.ceil(3.999 * weights) / 4, np.round(20 * rewards / unit) * unit / 20
    if chains in ("aperiodic", "unichain"):
        weights[~_drawn_to_first(weights, mdp.available), :, 0] += 0.25
    if chains == "aperiodic":
        weights[0, weights[0, :, 0] == 0, 0] = 0.25
    return MDP(normalised(weights), rewards, None, mdp.initial, mdp.available, criterion="average")


def _drawn_to_first(weights: Floats, available: Bools) -> Bools:
    """The states from which every policy can reach state 0."""
    drawn = np.arange(len(weights)) == 0
    for _ in weights:
        drawn |= ((weights @ drawn > 0) | ~available).all(axis=1)
    return drawn
