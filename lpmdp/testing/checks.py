"""The named checks: which instances each one takes, and how it judges the answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lpmdp.instances.cases import model_of
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS, Regularised
from lpmdp.numerics.arrays import Floats
from lpmdp.testing import metamorphic
from lpmdp.testing.contract import Contract, Instance
from lpmdp.testing.findings import Finding, Skip
from lpmdp.testing.kinds import Kind, kinds, small
from lpmdp.testing.optimality import judge_optimality
from lpmdp.testing.regularised import judge_pieces, judge_solver
from lpmdp.testing.session import Session

_CHANGES = {
    "reward-shift": metamorphic.shifted,
    "reward-scale": metamorphic.scaled,
    "potential-shaping": metamorphic.shaped,
    "relabelling": metamorphic.relabelled,
    "duplicated-action": metamorphic.with_action_twice,
    "duplicated-state": metamorphic.with_state_twice,
    "dense-against-sparse": metamorphic.made_sparse,
}


@dataclass(frozen=True)
class Plan:
    """``judge`` returns if the solver passes on an instance, and otherwise raises a ``Finding``."""

    name: str
    kind: Kind
    judge: Callable[[Session, Instance], None]


def plans(contract: Contract, given: bool) -> list[Plan]:
    """With instances that the user has ``given``, the kinds fall away."""
    chosen = [Kind("given", 0)] if given else kinds(contract)
    found = [Plan(f"correct.{kind.name}", kind, _correct) for kind in chosen]
    for name, change in () if contract.takes_theta else _CHANGES.items():
        is_sparse = change is metamorphic.made_sparse
        kind = small(contract, 3 if is_sparse else 8, _sparse_refusal(contract) if is_sparse else "")
        found.append(Plan(f"invariant.{name}", kind, partial(_invariant, change)))
    return [*found, Plan("invariant.input-unchanged", small(contract, 12), _unchanged)]


def _sparse_refusal(contract: Contract) -> str:
    if contract.regularised and contract.average:
        return "copies of a model have no common recurrent class"
    return contract.refusal("sparse", contract.accepts.sparse) or contract.size_refusal(101)


def _correct(session: Session, instance: Instance) -> None:
    contract = session.contract
    if not isinstance(instance, Regularised):
        mdp = model_of(instance)
        judge_optimality(mdp, session.ask(instance), contract.relative_error(mdp))
    elif not contract.takes_theta:
        judge_solver(instance, session.ask(instance), contract.relative_error(instance.mdp))
    else:
        for theta in _thetas(instance):
            try:
                judge_pieces(instance, theta, session.ask(instance, theta), contract.tolerance)
            except Finding as finding:
                finding.message += f"\ntheta = {theta.tolist()}"
                raise


def _thetas(problem: Regularised) -> list[Floats]:
    """They follow from the problem alone, so that it is enough to repeat a failure."""
    mdp = problem.mdp
    tabular = mdp.available.shape if problem.q_form else (mdp.n_states,)
    shape = tabular if problem.basis is None else (problem.basis.shape[1],)
    quarters = ((5 * np.arange(np.prod(shape)) + 7) % 13 - 6).reshape(shape) / 4
    rate = problem.alpha if isinstance(problem, QREPS) else problem.eta
    return [quarters, quarters + np.ceil(1000 / rate)]  # the second overflows an exponential with no shift


def _invariant(change: Callable[[MDP], metamorphic.Change], session: Session, instance: Instance) -> None:
    contract = session.contract
    if contract.regularised and not contract.wanted & {"objective", "policy", "occupancy"}:
        raise Skip("it compares objectives, policies or occupancies")
    if contract.average and contract.wanted <= {"values", "values_up_to_constant", "q_values"}:
        raise Skip("a bias is not unique, so two cannot be compared")
    if getattr(instance, "features", None) is not None:
        raise Skip("it needs a tabular problem")
    metamorphic.judge_change(contract, session.ask, instance, change(model_of(instance)))


def _unchanged(session: Session, instance: Instance) -> None:
    theta = (
        _thetas(instance)[:1] if isinstance(instance, Regularised) and session.contract.takes_theta else []
    )
    session.ask(instance, *theta, watch=True)
