"""The kinds of instance that every solver meets, cheap and plain ones first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from lpmdp.model.convex import Convex
from lpmdp.model.problems import QREPS, REPS
from lpmdp.model.terms import PENALTIES
from lpmdp.testing.cases import episodic, presets
from lpmdp.testing.cases.presets import Preset, fixed, generic, generic_problem
from lpmdp.testing.contract import EPISODES, Contract

_RANDOM, _PLAIN = fixed(), generic((2, 5), (2, 3))


@dataclass(frozen=True)
class Kind:
    """``count`` instances. ``options`` and ``problem`` are keywords of ``lpmdp.families``, for each part."""

    name: str
    count: int
    preset: Preset = _RANDOM
    options: dict[str, Any] = field(default_factory=dict)
    refusal: str = ""  # why the solver's declaration rules it out
    problem: dict[str, Any] = field(default_factory=dict)
    ref_mass: float = 1.0  # of a problem's reference occupancy
    coarse: bool = True  # whether an undiscounted model is rounded
    unjudged: tuple[str, ...] = ()  # quantities that no solver is expected to get right here
    discounted: bool = False  # whether a finite horizon has a discount


def kinds(contract: Contract) -> list[Kind]:
    if contract.samples:
        return list(_sampled(contract))
    if contract.penalised:
        return [*_penalised(contract), *_relaxed(contract, generic_problem((2, 4), (2, 3)))]
    return [
        *_common(contract),
        *_BY_CRITERION[contract.criterion](contract),
        *_large(contract),
        *_relaxed(contract, _PLAIN),
    ]


def small(contract: Contract, count: int, refusal: str = "") -> Kind:
    """For checks that build a second instance from each, with up to one state more."""
    preset = generic_problem((2, 3), (2, 3)) if contract.penalised else generic((2, 4), (2, 3))
    options = {"max_discount": 0.9, "max_states": min(4, (contract.accepts.max_states or 5) - 1)}
    return Kind("small", count, preset, options, refusal)


def _sized(
    contract: Contract, name: str, count: int, preset: Preset, shape: tuple[int, int], **options: Any
) -> Kind:
    refusal = contract.size_refusal(shape[0]) or contract.refusal(
        "sparse", contract.accepts.sparse or shape[0] < 200
    )
    return Kind(name, count, preset, {"max_states": shape[0], "max_actions": shape[1]} | options, refusal)


def _common(contract: Contract) -> Iterator[Kind]:
    yield Kind("plain", 12, presets.plain, {"max_discount": 0.9})
    yield Kind("single-state", 5, fixed(state=1))
    yield Kind("single-action", 5, fixed(action=1))
    yield Kind("square", 8, generic((2, 5), None), {"max_actions": 5})
    yield Kind("deterministic", 10, generic((2, 6), (2, 3), successors=1))
    yield Kind("negative-rewards", 10, options={"rewards": (-10, -1)})
    yield Kind("constant-rewards", 6, presets.constant_rewards)
    refusal = f"declared absolute={contract.absolute:g}" * (contract.absolute >= 1e-8)
    yield Kind("tiny-rewards", 36, _PLAIN, {"reward_scales": (1e-8, 1e-9)}, refusal)
    yield Kind("huge-rewards", 10, _PLAIN, {"reward_scales": (1e9,)})
    yield Kind("next-state-rewards", 8, presets.next_state_rewards)
    yield Kind("fast-mixing", 15, presets.fast_mixing)
    yield Kind("ties", 12, presets.ties)
    yield Kind("masks", 12, presets.masks, refusal=contract.refusal("masks"))
    yield Kind(
        "masks-and-huge-losses", 6, presets.masks, {"reward_scales": (1e9,)}, contract.refusal("masks")
    )
    yield Kind("unreachable", 8, presets.unreachable, {}, contract.refusal("unreachable"))
    yield Kind("any", 120, options={"reward_scales": (1.0, 10.0, 1e3, 1e-3, 1e6, 1e-6)})


def _large(contract: Contract) -> Iterator[Kind]:
    yield _sized(contract, "many-actions", 4, generic((2, 4), (8, 40)), (4, 40), max_discount=0.9)
    yield _sized(contract, "hundreds-of-actions", 2, generic((2, 4), (290, 300)), (4, 300), max_discount=0.5)
    yield _sized(contract, "many-states", 8, generic((10, 36), (2, 6)), (36, 6), max_discount=0.95)
    if not contract.flow.has_gain:
        preset = generic((270, 270), (2, 2), successors=1)
        yield _sized(contract, "hundreds-of-states", 1, preset, (270, 2), max_discount=0.5)


def _discounted(contract: Contract) -> Iterator[Kind]:
    low, high = contract.accepts.discount

    def high_discount(name: str, count: int, preset: Preset, least: float, most: float) -> Kind:
        return Kind(name, count, preset, {"max_discount": most}, contract.refusal("discount", high >= least))

    yield Kind("near-ties", 36, presets.near_ties(min(max(0.9, low), high)))
    yield Kind("periodic", 8, presets.cycle)
    yield Kind("absorbing", 10, presets.absorbing)
    yield Kind("zero-discount", 6, fixed(discount=0.0), refusal=contract.refusal("discount", low == 0))
    yield high_discount("long-horizon", 4, presets.long_horizon, 0.99, 0.999)
    yield high_discount("single-precision", 3, presets.single_precision(min(high, 0.999)), 0.99, 0.999)
    yield high_discount("small-probabilities", 14, presets.small_probabilities, 0.99, 0.999)
    yield _sized(contract, "long-chain", 4, presets.chain(12, 12, 40, 110), (110, 2))
    slow = _sized(contract, "hundreds-of-improvements", 2, presets.corridor, (300, 2))
    yield replace(slow, refusal=slow.refusal or contract.refusal("discount", high >= 0.99))
    yield high_discount("extreme-discount", 12, presets.extreme_discount, 0.9999, 0.999999)
    vanishing = high_discount(
        "vanishing-probabilities", 3, presets.vanishing_probabilities, 0.999999, 0.999999
    )
    yield replace(vanishing, unjudged=("occupancy",))  # LP solvers drop such entries, which moves only that


def _average(contract: Contract) -> Iterator[Kind]:
    chains = contract.accepts.chains
    yield Kind("near-ties", 36, presets.near_ties(1.0), coarse=False)
    yield Kind("periodic", 8, presets.cycle, refusal=contract.refusal("chains", chains != "aperiodic"))
    yield Kind("absorbing", 10, presets.absorbing, refusal=contract.refusal("chains", chains == "multichain"))
    long = _sized(contract, "long-chain", 4, presets.chain(12, 12, 40, 110), (110, 2))
    yield replace(
        long, refusal=contract.refusal("chains", chains in ("communicating", "multichain")) or long.refusal
    )


def _horizon(contract: Contract) -> Iterator[Kind]:
    low, high = contract.accepts.discount
    yield Kind("near-ties", 24, presets.near_ties(min(max(0.9, low), high) if high < 1 else 1.0))
    yield Kind("absorbing", 10, presets.absorbing)
    yield Kind("deadline", 4, episodic.deadline, {"horizon": (1, 300)})
    yield from _steps(contract, _PLAIN)


def _steps(contract: Contract, plain: Preset) -> Iterator[Kind]:
    """What only a finite horizon has."""
    yield Kind("one-step", 4, presets.with_draws(plain, step=1))
    yield Kind("as-many-steps-as-states", 6, episodic.square_steps)
    several = presets.with_draws(plain, step=4, **{"has terminal rewards": 1, "varies": 1})
    terminal, discounts = contract.accepts.terminal_rewards, contract.accepts.discount[0] < 1
    yield Kind(
        "terminal-rewards", 10, several, {"terminal_rewards": True}, contract.refusal("terminal_rewards")
    )
    refusal = contract.refusal("discount", discounts)
    yield Kind("discounted", 10, several, {"terminal_rewards": terminal}, refusal, discounted=True)
    yield Kind("time-varying", 12, several, {"time_varying": True}, contract.refusal("time_varying"))


def _total(contract: Contract) -> Iterator[Kind]:
    def beyond(episodes: str) -> str:
        return contract.refusal(
            "episodes", EPISODES.index(contract.accepts.episodes) > EPISODES.index(episodes)
        )

    yield Kind("positive-rewards", 10, options={"rewards": (0.1, 1)})
    yield Kind("costly-loops", 10, episodic.costly_loops, refusal=beyond("proper"))
    yield Kind("zero-cycles", 16, episodic.zero_cycles, refusal=beyond("shortest-path"))
    yield Kind("goals", 8, episodic.goals, refusal=contract.refusal("goals"))
    yield Kind("infinite-values", 4, episodic.traps, {"infinite_values": True}, beyond("finite"))
    yield Kind("long-episodes", 4, episodic.long_episodes, coarse=False)
    yield _sized(contract, "long-chain", 2, episodic.stairs, (150, 2))


_BY_CRITERION: dict[str, Callable[[Contract], Iterator[Kind]]] = {
    "discounted": _discounted,
    "average": _average,
    "horizon": _horizon,
    "total": _total,
}


def _relaxed(contract: Contract, plain: Preset) -> Iterator[Kind]:
    """Problems with budgets or features. Under total reward, losses alone keep a relaxed LP bounded."""
    if contract.evaluates:
        return
    absent = (
        ""
        if contract.takes_problems
        else "only for a solver that is declared to solve an LP or another problem"
    )
    features = absent or contract.refusal("features")
    budgets = (
        absent or contract.refusal("constraints") or "constraints do not enter a loss" * contract.takes_theta
    )
    options: dict[str, Any] = {"max_discount": 0.9, "communicating": contract.flow.has_gain}
    losses = options | ({"rewards": (-1, -0.125)} if contract.is_episodic else {})
    tight = presets.tight_budgets(plain)
    yield Kind("constraints", 24, tight, options, budgets, {"constraints": (1, 3)})
    yield Kind(
        "constraints-with-masks",
        6,
        presets.tight_budgets(presets.masks),
        options,
        budgets or contract.refusal("masks"),
        {"constraints": (1, 2)},
    )
    wide = presets.with_draws(generic((3, 6), (2, 3)), discount=0.75)
    signed = presets.signed_features(
        plain if contract.penalised else wide, getattr(contract.solves, "q_form", False)
    )
    yield Kind("features", 24, signed, losses, features, {"features": "any"})
    both = {"features": ["aggregated", "random"], "constraints": 1}
    yield Kind("features-and-constraints", 8, tight, losses, features or budgets, both)


def _penalised(contract: Contract) -> Iterator[Kind]:
    """Well-conditioned problems, on which a general-purpose optimiser reaches its tolerance."""
    accepts, plain = contract.accepts, generic_problem((2, 4), (2, 3))
    yield Kind("square", 8, generic_problem((2, 4), None))
    yield Kind("plain", 12, plain)
    for name in PENALTIES if contract.solves is Convex else ():
        refusal = contract.refusal("penalties", name in accepts.penalties)
        yield Kind(name.replace("_", "-"), 6, plain, refusal=refusal, problem={"penalty": name})
    yield Kind("single-state", 4, fixed(state=1))
    yield Kind("single-action", 4, fixed(action=1))
    # In REPS, a μ_ref whose conditional is not π_ref would leave two readings of the policy.
    off_policy = presets.with_draws(
        plain, **{"off-policy": 1, "other conditional": int(contract.solves is not REPS)}
    )
    yield Kind("off-policy-reference", 10, off_policy, problem={"reference": "any"})
    if contract.solves in (REPS, QREPS):
        yield Kind("unnormalised-reference", 4, plain, ref_mass=2.0)
    if not contract.is_episodic:  # with no fixed mass, the occupancy itself would overflow
        rates = {"eta": (1, 2)} | ({} if contract.solves is REPS else {"alpha": (1, 2)})
        yield Kind("large-exponents", 6, options={"rewards": (998, 1000)}, problem=rates)
    yield Kind("masks", 8, presets.masks, {"masks": True}, contract.refusal("masks"))
    if not contract.flow.has_gain:
        yield Kind(
            "unreachable", 6, presets.unreachable, {"reachable": False}, contract.refusal("unreachable")
        )
    if "horizon" in contract.flow.keywords:
        yield from _steps(contract, plain)
    elif "discount" in contract.flow.keywords:
        refusal = contract.refusal("discount", accepts.discount[0] == 0)
        yield Kind("zero-discount", 4, fixed(discount=0.0), refusal=refusal)
    yield Kind("any", 40)
    yield _sized(contract, "many-states", 4, generic_problem((8, 20), (2, 5)), (20, 5))


def _sampled(contract: Contract) -> Iterator[Kind]:
    """Small models that mix fast, so that a modest number of samples sees every pair often."""
    options = {"max_discount": 0.75, "reachable": True, "proper": True, "horizon": (2, 4)}
    problem: dict[str, Any] = {}
    if contract.penalised:
        problem = {"rates": (0.5, 2.0), "skew": 0.25}
    elif contract.evaluates:
        problem = {"positive": True}
    for name, count, preset, refusal in (
        ("plain", 6, _PLAIN, ""),
        ("delayed-rewards", 4, presets.delayed_rewards, ""),
        ("negative-rewards", 3, presets.only_losses, ""),
        ("next-state-rewards", 4, presets.next_state_rewards, ""),
        ("masks", 4, presets.masks, contract.refusal("masks")),
    ):
        yield Kind(name, count, presets.well_mixed(preset), options, refusal, problem, coarse=False)
    yield Kind("hard-models", 0, refusal="declared sampling=True")
