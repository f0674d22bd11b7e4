"""The two ways in: a plain call, and a pytest decorator. Both run the same named checks."""

import sys
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from numbers import Integral
from typing import Any

from lpmdp.errors import require
from lpmdp.instances.cases import PolicyPoint, model_of
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import pair_policy
from lpmdp.testing.checks import Check, all_checks
from lpmdp.testing.contract import Accepts, Contract, Instance, InvalidDeclaration, require_positive
from lpmdp.testing.process.session import Session
from lpmdp.testing.report import CheckResult, Report, Status
from lpmdp.testing.runner import Runner


@dataclass(frozen=True, repr=False)
class Suite:
    """The checks of one solver. They share a worker, which starts when the first one runs."""

    runner: Runner
    checks: tuple[Check, ...]
    unselected: int

    def report(self, each: Callable[[CheckResult], None] = lambda result: None) -> Report:
        runner, results = self.runner, []
        try:
            for check in self.checks:
                results.append(runner.run(check))
                each(results[-1])
        finally:
            runner.session.close()
        false_alarm = runner.session.contract.false_alarm
        return Report(
            runner.solver_name, runner.seed, tuple(results), runner.advice(), self.unselected, false_alarm
        )


def suite(
    solver: Callable[..., Any],
    provides: Iterable[str] | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    *,
    absolute: float = 0.0,
    solves: Any = MDP,
    criterion: str = "discounted",
    accepts: Accepts | None = None,
    sampling: bool = False,
    false_alarm: float = 1e-3,
    timeout: float | None = 10.0,
    effort: float = 1.0,
    only: str = "*",
    exclude: str | Iterable[str] = (),
    on: Iterable[Instance] | None = None,
    exit_first: bool = False,
) -> Suite:
    """Check a declaration, and list what follows from it. ``check_solver`` explains the arguments."""
    if not callable(solver):
        raise InvalidDeclaration(f"The solver must be a function, not a {type(solver).__name__}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InvalidDeclaration(f"seed is {seed!r}. It must be a whole number from 0.")
    require_positive("effort", effort)
    if timeout is not None:
        require_positive("timeout", timeout)
    names = frozenset(() if provides is None else [provides] if isinstance(provides, str) else provides)
    if provides is not None and not names:
        raise InvalidDeclaration("provides is empty, so nothing could be checked. Name a quantity.")
    contract = Contract(
        names,
        (0.05 if sampling else 1e-6) if tolerance is None else tolerance,
        absolute,
        PolicyPoint if solves == "evaluation" else solves,
        criterion,
        accepts or Accepts(),
        false_alarm if sampling else None,
    )
    given = None if on is None else [_checked(contract, instance) for instance in _listed(on)]
    every = _excluded(all_checks(contract, effort, None if given is None else len(given)), exclude)
    chosen = tuple(check for check in every if fnmatchcase(check.name, only))
    runner = Runner(Session(solver, contract, timeout, seed), seed, effort, given, exit_first)
    return Suite(runner, chosen, len(every) - len(chosen))


def _excluded(every: list[Check], exclude: str | Iterable[str]) -> list[Check]:
    for pattern in [exclude] if isinstance(exclude, str) else exclude:
        matches = [
            fnmatchcase(check.name, pattern) or fnmatchcase(check.name, f"*.{pattern}") for check in every
        ]
        if not any(matches):
            raise InvalidDeclaration(
                f"exclude has {pattern!r}, which matches no check. A verbose report lists them."
            )
        every = [
            replace(check, refusal="excluded") if hit else check
            for check, hit in zip(every, matches, strict=True)
        ]
    return every


def _listed(on: Any) -> Iterable[Any]:
    return on if isinstance(on, Iterable) and not isinstance(on, PolicyPoint) else [on]


def _checked(contract: Contract, instance: Any) -> Instance:
    if (
        contract.evaluates
        and isinstance(instance, tuple)
        and len(instance) == 2
        and isinstance(instance[0], MDP)
    ):
        instance = PolicyPoint(instance[0], instance[0].flow.to_table(pair_policy(*instance)))
    if not isinstance(instance, contract.solves):
        taken = "pair (mdp, policy)" if contract.evaluates else contract.solves.__name__
        raise InvalidDeclaration(
            f"on holds a {type(instance).__name__}, and the solver takes a {taken}. Declare solves= to match."
        )
    checked: Any = instance
    if (criterion := model_of(checked).criterion) != contract.criterion:
        raise InvalidDeclaration(f"on holds {checked!r}. Declare criterion={criterion!r}.")
    return checked


def check_solver(
    solver: Callable[..., Any],
    provides: Iterable[str] | None = None,
    tolerance: float | None = None,
    seed: int = 0,
    **options: Any,
) -> Report:
    """Test a solver, which takes an ``lpmdp.MDP`` and returns an ``Answer``.

    Args:
        provides: any of "policy", "values", "values_up_to_constant", "q_values", "occupancy", "objective",
            "gain", "theta" and "shadow_prices"; by default, what the first answer holds. With "loss",
            "gradient" or "update" the function takes ``(problem, theta)``.
        tolerance: the error allowed in V and Q, as a share of max |r| times the horizon, 1e-6 by default. A
            policy may lose twice that. Rounding error is allowed on top.
        absolute: an error that is allowed besides, for a solver that stops at an absolute threshold.
        solves: ``lpmdp.LP``, ``QLP``, ``REPS``, ``QREPS`` or ``Convex`` hands the solver such a problem. With
            "evaluation" it takes ``(mdp, policy)``.
        criterion: "discounted", "average", "horizon" or "total".
        accepts: an ``Accepts``, if the solver does not take every model.
        sampling: the solver draws samples, and is within the tolerance, then 0.05 by default, on at least
            three runs in four. It gets easy models, and a fresh ``seed`` if it has that parameter.
        false_alarm: the largest chance that such a solver fails, 0.001 by default.
        timeout: the seconds after which a call has hung, 10 by default. ``None`` runs the solver in this
            process, unguarded.
        effort: multiplies the number of instances.
        only, exclude: a glob of the checks to run, and one or more of those to skip.
        on: your own instances, in place of the generated ones.
        exit_first: stop at the first failure.
    """
    return suite(solver, provides, tolerance, seed, **options).report()


def parametrize_checks(
    solver: Callable[..., Any],
    provides: Iterable[str] | None = None,
    tolerance: float | None = None,
    seed: int | None = None,
    **options: Any,
) -> Any:
    """Make ``def test(check): check()`` one pytest test for each check of ``check_solver``.

    The seed is by default that of ``pytest --hypothesis-seed``, or else 0.
    """
    pytest = require("pytest", "testing")
    selected = suite(solver, provides, tolerance, _hypothesis_seed() if seed is None else seed, **options)
    ran: set[str] = set()
    parameters = [
        pytest.param(partial(_test, selected, check, ran), id=check.name) for check in selected.checks
    ]
    if not selected.runner.has_instances or all(check.refusal for check in selected.checks):
        parameters.append(pytest.param(partial(pytest.fail, "No check can run.", False), id="nothing-ran"))
    return pytest.mark.parametrize("check", parameters)


def _hypothesis_seed() -> int:
    """Hypothesis's pytest plugin has stored the option by the time that tests are collected."""
    seed = getattr(sys.modules.get("hypothesis.core"), "global_force_seed", None) or 0
    return seed if isinstance(seed, int) and seed >= 0 else zlib.crc32(str(seed).encode())


def _test(selected: Suite, check: Check, ran: set[str]) -> None:
    __tracebackhide__ = True
    result = selected.runner.run(check)
    ran.add(check.name)
    if len(ran) == len(selected.checks):
        selected.runner.session.close()
    if result.failures:
        advice = selected.runner.advice()
        so_far = [f"So far: {advice}"] if advice else []
        raise AssertionError(
            "\n\n".join([result.note, *(x.text(brief=True) for x in result.failures), *so_far])
        )
    if result.status is Status.SKIPPED:
        require("pytest", "testing").skip(result.reason)
