"""Solves one ordinary problem by every route, and judges each answer."""

import dataclasses
import math
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from judging import INFEASIBLE, certified_optimum, judge_objective, judge_unbounded, kind_of
from ordinary_instances import instance
from ordinary_states import CannotTell, state_faults

import lpmdp
from lpmdp.certify.intervals import Interval
from lpmdp.certify.solution import Certificate
from lpmdp.errors import Unbounded, WrongAnswer
from lpmdp.model.problems import Problem

DEFAULT, CONIC, TEXTBOOK = "auto", ("primal", "dual"), ("policy-iteration", "value-iteration")
VERDICTS = ("right", "wrong", "undecided", "crashed", "refused", "stated limit", "ill-posed")
ALWAYS_CROSSCHECKED = 300  # states, or steps × states; of larger problems, every fifth goes through CVXPY


class Verdict(NamedTuple):
    name: str
    note: str = ""


class Outcome(NamedTuple):
    index: int
    about: str
    kind: str
    states: int
    infeasible: bool
    routes: dict[str, Verdict]
    crosscheck: str
    seconds: dict[str, float]


def _nearly_dependent(problem: Problem) -> bool:
    """Whether the features have a singular value that is neither clearly positive nor rounding error."""
    if problem.features is None:
        return False
    sizes = np.linalg.svd(problem.features / np.abs(problem.features).max(axis=0), compute_uv=False)
    return bool(((sizes > 1e-15 * sizes[0]) & (sizes < 1e-12 * sizes[0])).any())


def _attempt(problem: Problem, work: Callable[[], Any]) -> Any:
    """What ``work`` returns, ``INFEASIBLE``, or the verdict on its failure."""
    try:
        return work()
    except lpmdp.Infeasible:
        return INFEASIBLE
    except lpmdp.TooLarge as error:
        return Verdict("stated limit", str(error))
    except Unbounded as error:
        return Verdict("ill-posed" if judge_unbounded(problem) == "right" else "wrong", repr(error))
    except WrongAnswer as error:
        return Verdict("wrong", repr(error))
    except lpmdp.LpmdpError as error:
        return Verdict("ill-posed" if _nearly_dependent(problem) else "refused", repr(error))
    except Exception:
        return Verdict("crashed", traceback.format_exc(limit=-3))


def _solved(problem: Problem, route: str, solution: Any = None) -> Any:
    """A solution with its lazy parts computed, so that they are judged too."""

    def work() -> lpmdp.Solution:
        found = solution or lpmdp.solve(problem, route)
        _ = found.bounds, found.q_values, problem.is_plain and found.policy
        return dataclasses.replace(found, log_mu=found.log_occupancy)

    return _attempt(problem, work)


def _crosschecked(problem: Problem) -> tuple[dict[str, Any], str]:
    """The answers of the CVXPY routes, and the verdict of ``crosscheck``."""
    check = _attempt(problem, lambda: lpmdp.crosscheck(problem))
    if isinstance(check, Verdict) or check == INFEASIBLE:
        crashed = isinstance(check, Verdict) and check.name == "crashed"
        return {route: _solved(problem, route) for route in CONIC}, "crashed" if crashed else "raised"
    refused = "ill-posed" if _nearly_dependent(problem) else "refused"
    answers = {route: Verdict(refused, reason) for route, reason in check.refusals.items()}
    answers |= {route: _solved(problem, route, found) for route, found in check.solutions.items()}
    answers |= {route: Verdict("wrong", reason) for route, reason in check.errors.items()}
    return {route: answers[route] for route in CONIC}, str(check.verdict)


def _verdict(
    problem: Problem, answer: Any, optimum: Interval | None, certificate: Certificate | None, default: Any
) -> Verdict:
    if isinstance(answer, Verdict):
        return answer
    verdict = judge_objective(problem, answer, optimum)[0]
    if verdict == "silently wrong":
        return Verdict("wrong", f"The answer is {answer!r}, and the optimum is in {optimum}.")
    if optimum is None or answer == INFEASIBLE:
        return Verdict(verdict)
    lower, upper = answer.bounds
    if not (lower <= optimum.upper and upper >= optimum.lower):
        return Verdict("wrong", f"The bounds are {answer.bounds}, and the optimum is in {optimum}.")
    try:
        if faults := state_faults(problem, answer, default):
            return Verdict("wrong", faults)
    except (lpmdp.TooLarge, CannotTell) as error:
        return Verdict("undecided", f"Judging each state: {error}")
    if verdict == "undecided" or (
        answer is default and not answer.by_cvxpy and certificate and not certificate.accepts(1e-6)
    ):
        return Verdict("undecided", f"The objective is {answer.objective!r}. {certificate or optimum}")
    return Verdict("right")


def judge(index: int, group: str, default_only: bool = False) -> Outcome:
    about, problem = instance(index, group)
    if problem is None:
        return Outcome(
            index, about, "cannot be stated", 0, False, {DEFAULT: Verdict("ill-posed")}, "not run", {}
        )
    mdp, marks = problem.mdp, [time.process_time()]
    answers, agreement = {DEFAULT: _solved(problem, DEFAULT)}, "not run"
    marks.append(time.process_time())
    size, fills_in = (
        mdp.flow.n_states,
        about.startswith(("garnet", "clusters")),
    )  # CVXPY takes minutes on those
    if not default_only and (
        size <= ALWAYS_CROSSCHECKED or (index % 5 == 0 and not (fills_in and size > 1000))
    ):
        more, agreement = _crosschecked(problem)
        answers |= more
        if problem.is_plain and not problem.q_form and mdp.flow.is_distribution:
            routes = TEXTBOOK if mdp.discount <= 0.99 else TEXTBOOK[:1]
            answers |= {route: _solved(problem, route) for route in routes}
    marks.append(time.process_time())
    given = {route: None if isinstance(answer, Verdict) else answer for route, answer in answers.items()}
    found = _attempt(problem, lambda: certified_optimum(problem, given))
    if isinstance(found, Verdict):
        failure = Verdict("crashed" if found.name == "crashed" else "undecided", f"Certifying: {found.note}")
        optimum: Interval | None = Interval(-math.inf, math.inf)
        routes = {route: failure if given[route] else answer for route, answer in answers.items()}
    else:
        optimum, certificates = found
        routes = {
            route: _verdict(problem, answer, optimum, certificates.get(route), given[DEFAULT])
            for route, answer in answers.items()
        }
    marks.append(time.process_time())
    seconds = dict(zip(("default route", "other routes", "certificates"), np.diff(marks), strict=True))
    return Outcome(
        index,
        f"{about}: {problem!r}",
        kind_of(problem),
        mdp.n_states,
        optimum is None,
        routes,
        agreement,
        seconds,
    )
