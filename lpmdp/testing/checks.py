"""The named checks: which instances each one takes, and how it judges the answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lpmdp.instances.cases import PolicyPoint, model_of
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem, Regularised
from lpmdp.numerics.arrays import Floats
from lpmdp.testing.cases.family import reward_options
from lpmdp.testing.cases.kinds import Kind, kinds, small
from lpmdp.testing.contract import Contract, Instance
from lpmdp.testing.findings import Fault, Finding, Skip
from lpmdp.testing.judges import invariance
from lpmdp.testing.judges.losses import judge_loss
from lpmdp.testing.judges.optimality import judge_evaluation, judge_optimality
from lpmdp.testing.judges.problems import judge_problem
from lpmdp.testing.process.session import Session
from lpmdp.testing.tolerance import Tolerance

MISS_CHANCE = 0.25  # that one run of a sound solver which samples is outside its tolerance
_CHANGES = {
    "reward-shift": invariance.shifted,
    "reward-scale": invariance.scaled,
    "potential-shaping": invariance.shaped,
    "relabelling": invariance.relabelled,
    "duplicated-action": invariance.with_action_twice,
    "duplicated-state": invariance.with_state_twice,
    "dense-against-sparse": invariance.made_sparse,
}


@dataclass(frozen=True)
class Check:
    """``judge`` returns if the solver passes on an instance, and otherwise raises a ``Finding``."""

    name: str
    kind: Kind
    judge: Callable[[Session, Instance], None]
    refusal: str = ""  # why it is not run

    def count(self, effort: float) -> int:
        return max(round(self.kind.count * effort), 1)


def all_checks(contract: Contract, effort: float, given: int | None) -> list[Check]:
    """If the user has ``given`` a number of instances, they replace the generated kinds."""
    chosen = kinds(contract) if given is None else [Kind("given", 0)]
    found = [
        Check(f"correct.{kind.name}", kind, partial(_correct, unjudged=kind.unjudged)) for kind in chosen
    ]
    if contract.false_alarm is not None:
        instances = given or sum(check.count(effort) for check in found)
        runs = math.ceil(math.log(contract.false_alarm / instances) / math.log(MISS_CHANCE))
        found = [replace(check, judge=partial(_correct_once_in, runs)) for check in found]
    for name, change in () if contract.takes_theta else _CHANGES.items():
        is_sparse = change is invariance.made_sparse
        refusal = _invariance_refusal(contract) or (_sparse_refusal(contract) if is_sparse else "")
        kind = small(contract, 3 if is_sparse else 8, refusal)
        found.append(Check(f"invariant.{name}", kind, partial(_invariant, change)))
    found.append(
        Check("invariant.input-unchanged", small(contract, 3 if contract.samples else 12), _unchanged)
    )
    return [replace(check, refusal=_kind_refusal(contract, check.kind)) for check in found]


def _kind_refusal(contract: Contract, kind: Kind) -> str:
    return kind.refusal or contract.refusal("rewards", bool(reward_options(contract, kind)))


def _invariance_refusal(contract: Contract) -> str:
    if contract.samples:
        return "declared sampling=True"
    is_served = contract.is_stationary and contract.solves in (MDP, LP, QLP, REPS, QREPS)
    return "" if is_served else "not stated for this kind of solver"


def _sparse_refusal(contract: Contract) -> str:
    if contract.penalised and contract.flow.has_gain:
        return "copies of a model have no common recurrent class"
    return contract.refusal("sparse") or contract.size_refusal(101)


def _correct(session: Session, instance: Instance, unjudged: tuple[str, ...] = ()) -> None:
    mdp = model_of(instance)
    tolerance = Tolerance.of(session.contract, mdp)
    if isinstance(instance, Regularised) and session.contract.takes_theta:
        for theta in _thetas(instance):
            try:
                judge_loss(instance, theta, session.ask(instance, theta), session.contract)
            except Finding as finding:
                finding.message += f"\ntheta = {theta.tolist()}"
                raise
        return
    if not (answer := {name: x for name, x in session.ask(instance).items() if name not in unjudged}):
        raise Skip(f"this check does not judge the {' or '.join(unjudged)}")
    if isinstance(instance, PolicyPoint):
        judge_evaluation(mdp, instance.policy, answer, tolerance)
    elif isinstance(instance, Problem) and not instance.is_plain:
        judge_problem(instance, answer, tolerance)
    else:
        judge_optimality(mdp, answer, tolerance)


def _correct_once_in(runs: int, session: Session, instance: Instance) -> None:
    """A solver that samples fails only if it misses on so many seeds in a row that chance is ruled out."""
    misses = []
    for _ in range(runs):
        try:
            return _correct(session, instance)
        except Finding as finding:
            if finding.kind is not Fault.WRONG:
                raise
            misses.append(finding)
    nearest = min(misses, key=lambda finding: finding.error)
    nearest.message += f"\nThat is the best of {runs} runs, each with its own seed."
    raise nearest


def _thetas(problem: Regularised) -> list[Floats]:
    """They follow from the problem alone, so that it is enough to repeat a failure."""
    mdp = problem.mdp
    tabular = mdp.available.shape if problem.q_form else (mdp.n_states,)
    shape = tabular if problem.basis is None else (problem.basis.shape[1],)
    quarters = ((5 * np.arange(np.prod(shape)) + 7) % 13 - 6).reshape(shape) / 4
    rate = problem.alpha if problem.q_form else problem.eta
    return [quarters, quarters + np.ceil(1000 / rate)]  # the second overflows an exponential with no shift


def _invariant(change: Callable[[MDP], invariance.Change], session: Session, instance: Instance) -> None:
    contract = session.contract
    if contract.penalised and not contract.wanted & {"objective", "policy", "occupancy"}:
        raise Skip("it compares objectives, policies or occupancies")
    if contract.flow.has_gain and contract.wanted <= {"values", "values_up_to_constant", "q_values"}:
        raise Skip("a bias is not unique, so two cannot be compared")
    if isinstance(instance, Problem) and (instance.features is not None or instance.constraints):
        raise Skip("it needs a problem with no features and no constraints")
    invariance.judge_change(contract, session.ask, instance, change(model_of(instance)))


def _unchanged(session: Session, instance: Instance) -> None:
    if isinstance(instance, Regularised) and session.contract.takes_theta:
        session.ask(instance, _thetas(instance)[0], watch=True)
    else:
        session.ask(instance, watch=True)
