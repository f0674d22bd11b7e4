"""The two ways in: a plain call, and a pytest decorator. Both run the same named checks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from numbers import Integral
from typing import Any

from lpmdp.errors import require
from lpmdp.instances.cases import model_of
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem
from lpmdp.testing.checks import Plan, plans
from lpmdp.testing.contract import Accepts, Contract, Instance, InvalidDeclaration, require_positive
from lpmdp.testing.report import Report, Result, Status
from lpmdp.testing.runner import Runner
from lpmdp.testing.session import Session


@dataclass(frozen=True, repr=False)
class Suite:
    """The checks of one solver. They share a worker, which starts when the first one runs."""

    runner: Runner
    plans: tuple[Plan, ...]

    def report(self, each: Callable[[Result], None] = lambda result: None) -> Report:
        results = []
        try:
            for plan in self.plans:
                results.append(self.runner.run(plan))
                each(results[-1])
        finally:
            self.runner.session.close()
        return Report(self.runner.solver_name, self.runner.seed, tuple(results))


def suite(
    solver: Callable[..., Any],
    provides: Iterable[str] | None = None,
    tolerance: float = 1e-6,
    seed: int = 0,
    *,
    solves: type = MDP,
    criterion: str = "discounted",
    accepts: Accepts | None = None,
    timeout: float | None = 10.0,
    effort: float = 1.0,
    only: str = "*",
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
    if provides is not None:
        provides = frozenset([provides] if isinstance(provides, str) else provides)
    contract = Contract(provides or frozenset(), tolerance, solves, criterion, accepts or Accepts())
    if provides is not None and not provides:
        raise InvalidDeclaration("provides is empty, so nothing could be checked. Name a quantity.")
    given = None if on is None else [_checked(contract, instance) for instance in _listed(on)]
    chosen = tuple(plan for plan in plans(contract, given is not None) if fnmatchcase(plan.name, only))
    return Suite(Runner(Session(solver, contract, timeout), seed, effort, given, exit_first), chosen)


def _listed(on: Any) -> Iterable[Any]:
    return on if isinstance(on, Iterable) else [on]


def _checked(contract: Contract, instance: Any) -> Instance:
    if not isinstance(instance, contract.solves):
        raise InvalidDeclaration(
            f"on holds a {type(instance).__name__}, and the solver takes a {contract.solves.__name__}. "
            "Declare solves= to match."
        )
    assert isinstance(instance, MDP | Problem)
    if (criterion := model_of(instance).criterion) != contract.criterion:
        raise InvalidDeclaration(f"on holds {instance!r}. Declare criterion={criterion!r}.")
    relaxed = getattr(instance, "features", None) is not None and not contract.regularised
    if relaxed or (isinstance(instance, Problem) and instance.constraints):
        raise InvalidDeclaration(f"on holds {instance!r}. The kit judges no constraints, and no relaxed LPs.")
    return instance


def check_solver(
    solver: Callable[..., Any],
    provides: Iterable[str] | None = None,
    tolerance: float = 1e-6,
    seed: int = 0,
    **options: Any,
) -> Report:
    """Test a solver, which takes an ``lpmdp.MDP`` and returns an ``Answer``.

    Args:
        provides: any of "policy", "values", "values_up_to_constant", "q_values", "occupancy", "objective"
            and "gain"; by default, what the first answer holds. With "loss", "gradient" or "update" the
            function takes ``(problem, theta)``.
        tolerance: the error allowed in V and Q, as a share of max |r| / (1−γ); in a gain or an objective, as
            a share of max |r|. A policy may lose twice that. Rounding error is allowed on top.
        solves: ``lpmdp.LP``, ``QLP``, ``REPS`` or ``QREPS`` hands the solver such a problem.
        criterion: "discounted" or "average".
        accepts: an ``Accepts``, if the solver does not take every model.
        timeout: the seconds after which a call has hung, 10 by default. ``None`` runs the solver in this
            process, unguarded.
        effort: multiplies the number of instances.
        only: a glob of the checks to run.
        on: your own instances, in place of the generated ones.
        exit_first: stop at the first failure.
    """
    return suite(solver, provides, tolerance, seed, **options).report()


def parametrize_checks(
    solver: Callable[..., Any],
    provides: Iterable[str] | None = None,
    tolerance: float = 1e-6,
    seed: int = 0,
    **options: Any,
) -> Any:
    """Make ``def test(check): check()`` one pytest test for each check of ``check_solver``."""
    pytest, checks = require("pytest", "testing"), suite(solver, provides, tolerance, seed, **options)
    ran: set[str] = set()
    parameters = [pytest.param(partial(_test, checks, plan, ran), id=plan.name) for plan in checks.plans]
    if not checks.runner.has_instances or all(plan.kind.refusal for plan in checks.plans):
        parameters.append(pytest.param(partial(pytest.fail, "No check can run.", False), id="nothing-ran"))
    return pytest.mark.parametrize("check", parameters)


def _test(checks: Suite, plan: Plan, ran: set[str]) -> None:
    __tracebackhide__ = True
    result = checks.runner.run(plan)
    ran.add(plan.name)
    if len(ran) == len(checks.plans):
        checks.runner.session.close()
    if result.failures:
        raise AssertionError("\n\n".join([result.note, *map(str, result.failures)]))
    if result.status is Status.SKIPPED:
        require("pytest", "testing").skip(result.reason)
