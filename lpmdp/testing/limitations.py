"""Limits that a sound solver may have on purpose, and the options that declare them.

A failure fits a limitation if the solver passes on the same instance once the feature is taken out of it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpmdp.instances.cases import Case, PolicyPoint, model_of, with_model
from lpmdp.instances.recipes.dynamics import likeliest
from lpmdp.instances.units import rescaled
from lpmdp.model.mdp import MDP
from lpmdp.model.terms import entropy
from lpmdp.testing.contract import Accepts, Contract, Instance
from lpmdp.testing.findings import Fault, Finding

_LARGE = 1e3  # the largest reward that counts as ordinary
Evidence = Sequence[tuple[Instance, Finding]]


@dataclass(frozen=True, eq=False)
class Limitation:
    words: str
    applies: Callable[[Any, Finding], Any]
    removed: Callable[[Any], Instance]
    declaration: Callable[[Accepts, Evidence], dict[str, Any]]  # fields of ``Accepts``, or ``absolute``


def _of_models(
    words: str, applies: Callable[[MDP], Any], removed: Callable[[MDP], MDP], declaration: Any
) -> Limitation:
    return Limitation(
        words,
        lambda instance, _: applies(model_of(instance)),
        lambda instance: with_model(instance, removed(model_of(instance))),
        declaration,
    )


def _without(option: str) -> Callable[[Accepts, Evidence], dict[str, Any]]:
    return lambda accepts, evidence: {option: False}


def _unmasked(mdp: MDP) -> MDP:
    """An action that is missing repeats the state's first one."""
    (P, r), states = mdp.to_arrays(), np.arange(mdp.n_states)[:, None]
    actions = np.where(mdp.available, np.arange(mdp.n_actions), mdp.available.argmax(axis=1)[:, None])
    P, r = P[..., states, actions, :], r[..., states, actions]
    paid = np.broadcast_to(r[..., None], P.shape) if mdp.varies else r
    return MDP(P, paid, initial=mdp.initial, criterion=mdp.criterion, **mdp.flow.options)


def _scaled_to(size: float) -> Callable[[Any], Instance]:
    def scaled(instance: Any) -> Instance:
        factor = 2.0 ** round(math.log2(size / model_of(instance).reward_scale))
        return rescaled(Case(instance), factor).instance

    return scaled


def _absolute(accepts: Accepts, evidence: Evidence) -> dict[str, Any]:
    """A power of ten with room to spare, since other instances will meet the same threshold."""
    largest = max(finding.error for _, finding in evidence)
    return {"absolute": float(f"1e{math.ceil(math.log10(5 * largest))}")}


def _penalties(accepts: Accepts, evidence: Evidence) -> dict[str, Any]:
    failed = {term.name for instance, _ in evidence for term in getattr(instance, "penalties", ())}
    return {"penalties": tuple(name for name in accepts.penalties if name not in failed) or ("entropy",)}


LIMITATIONS = (
    _of_models("a lack of masks", lambda mdp: not mdp.available.all(), _unmasked, _without("masks")),
    _of_models(
        "a refusal of γ = 0",
        lambda mdp: mdp.discount == 0,
        lambda mdp: mdp.replace(discount=0.01),
        lambda accepts, _: {"discount": (0.01, accepts.discount[1])},
    ),
    _of_models(
        "a limit on γ",
        lambda mdp: 0.9995 < mdp.discount < 1,
        lambda mdp: mdp.replace(discount=0.99),
        lambda accepts, _: {"discount": (accepts.discount[0], 0.999)},
    ),
    _of_models(
        "no discount within a horizon",
        lambda mdp: mdp.horizon and mdp.discount < 1,
        lambda mdp: mdp.replace(discount=1),
        lambda *_: {"discount": (1.0, 1.0)},
    ),
    _of_models(
        "no terminal rewards",
        lambda mdp: mdp.terminal is not None,
        lambda mdp: mdp.replace(terminal=None),
        _without("terminal_rewards"),
    ),
    _of_models("no goals", lambda mdp: mdp.goal, lambda mdp: mdp.replace(goal=None), _without("goals")),
    Limitation(
        "no constraints",
        lambda instance, _: getattr(instance, "constraints", ()),
        lambda problem: problem.replace(constraints=None),
        _without("constraints"),
    ),
    Limitation(
        "no features",
        lambda instance, _: getattr(instance, "features", None) is not None,
        lambda problem: problem.replace(features=None),
        _without("features"),
    ),
    Limitation(
        "a choice of penalties",
        lambda instance, _: not isinstance(getattr(instance, "penalty", None), entropy | None),
        lambda problem: problem.replace(penalty=entropy(1 / problem.mdp.reward_scale)),
        _penalties,
    ),
    Limitation(
        "deterministic policies",
        lambda instance, _: isinstance(instance, PolicyPoint) and instance.policy.max(axis=-1).min() < 1,
        lambda point: point._replace(policy=likeliest(point.policy)),
        _without("randomised"),
    ),
    Limitation(
        "a limit on the size of rewards",
        lambda instance, _: model_of(instance).reward_scale > _LARGE,
        _scaled_to(1.0),
        lambda accepts, _: {"rewards": (max(accepts.rewards[0], -_LARGE), min(accepts.rewards[1], _LARGE))},
    ),
    Limitation(
        "an absolute threshold",
        lambda instance, found: found.error < 1 and model_of(instance).reward_scale <= _LARGE / 10,
        _scaled_to(10 * _LARGE),
        _absolute,
    ),
)


def explanation(
    instance: Instance, finding: Finding, passes: Callable[[Instance], bool]
) -> tuple[Limitation, ...]:
    """A set of limitations that explains a failure, none of which could be left out. It may be empty."""

    def explain(limitations: Sequence[Limitation]) -> bool:
        changed = instance
        for limitation in limitations:
            changed = limitation.removed(changed)
        return bool(limitations) and passes(changed)

    needed = [limitation for limitation in LIMITATIONS if limitation.applies(instance, finding)]
    if finding.kind is Fault.HANG or not explain(needed):
        return ()
    for limitation in needed[:]:
        if explain(rest := [other for other in needed if other is not limitation]):
            needed = rest
    return tuple(needed)


@dataclass(frozen=True)
class Advice:
    """The keywords of ``check_solver`` that declare the limitations which every failure of a run fits."""

    limitations: tuple[str, ...]
    options: Mapping[str, Any]

    @classmethod
    def of(cls, contract: Contract, evidence: Mapping[Limitation, Evidence]) -> "Advice":
        accepts = contract.accepts
        options: dict[str, Any] = {}
        for limitation, seen in evidence.items():
            if "absolute" in (fields := limitation.declaration(accepts, seen)):
                options |= fields
            else:
                accepts = options["accepts"] = replace(accepts, **fields)
        return cls(tuple(limitation.words for limitation in evidence), options)

    @property
    def keywords(self) -> str:
        return ", ".join(
            f"{name}={'testing.' * (name == 'accepts')}{x!r}" for name, x in self.options.items()
        )

    @property
    def flags(self) -> str:
        """The same for ``lpmdp check``."""
        options = dict(self.options)
        options |= options.pop("accepts", Accepts()).changes()
        words = []
        for name, value in options.items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                words.append(f"--{'no-' * (not value)}{flag}")
            else:
                parts = value if isinstance(value, tuple) else (value,)
                words.append(f"--{flag} {(',' if name == 'penalties' else ' ').join(map(str, parts))}")
        return " ".join(words)

    def sentence(self, options: str) -> str:
        return f"Every failure fits {' or '.join(self.limitations)}. If that is meant, declare it: {options}"

    def __str__(self) -> str:
        return self.sentence(self.keywords)
