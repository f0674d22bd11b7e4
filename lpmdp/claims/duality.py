"""``lpmdp.duality``: the claim that a user's conjectured dual has the optimum of their primal.

No refutation rests on a solver's word. The primal is at least its value at a policy's true occupancy, and the
dual is at most its value at any V. The two other bounds come from conic dual points that are verified.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lpmdp.claims.decorator import CheckableClaim, claim
from lpmdp.claims.statements.relations import Relation, assume, at_most, equal
from lpmdp.errors import InvalidProblem, NotConverged
from lpmdp.instances.cases import model_of
from lpmdp.instances.family import Family
from lpmdp.model.convex import Convex
from lpmdp.model.mdp import MDP
from lpmdp.model.point import solution_at
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.model.structure import reachable
from lpmdp.numerics.arrays import Floats
from lpmdp.routes.conic_bounds import feasible_value
from lpmdp.routes.watch import noted

if TYPE_CHECKING:
    from lpmdp.programs.conjectured import ConjecturedDual, DualPoint

TOLERANCE = 1e-6  # on the optima, as a share of the objective's size. Ten times as much refutes.
_MASSES, _WRONG_MASSES = 1e-3, 0.02  # on a formula's occupancy, which a solve fixes to the root of its gap


def duality(
    id: str | None = None,
    *,
    over: Family,
    primal: Callable[..., Any],
    dual: Callable[..., Any],
    solution: Callable[..., Any] | None = None,
    **options: Any,
) -> CheckableClaim:
    """The claim that the maximum of ``primal`` over the flows equals the minimum of ``dual`` over V.

    Each function also gets those of the family's parameters that it names.

    Args:
        over: a family of models.
        primal: ``primal(mdp, mu)`` is a concave CVXPY expression of the [S, A] occupancy.
        dual: ``dual(mdp, V)`` is a convex CVXPY expression, or that and a list of constraints. It may make
            further variables, which are minimised over too.
        solution: ``solution(mdp, V)`` is the optimal occupancy at the dual's minimiser, given as an array.
        options: those of ``lpmdp.claim``, such as ``expected`` or ``statement``.
    """
    for name, function in (("primal", primal), ("dual", dual), ("solution", solution or dual)):
        if not callable(function):
            raise InvalidProblem(f"{name}= takes a function, such as lambda mdp, ...: ..., not {function!r}.")

    def duality(instance: Any, **parameters: Any) -> Iterator[Relation]:
        if isinstance(instance, Problem):
            raise InvalidProblem("duality takes a family of models, such as lpmdp.families.mdps().")
        given = (None if f is None else _applied(f, instance, parameters) for f in (primal, dual, solution))
        return _where_defined(model_of(instance), *given)

    duality.__module__ = getattr(dual, "__module__", None) or "__main__"
    defaults: dict[str, Any] = {
        "statement": "The primal's maximum equals the dual's minimum.",
        "inconclusive": 0.02,
        "max_pairs": 5000,
    }
    return claim(id, over=over, **defaults | options)(duality)


def _applied(function: Callable[..., Any], instance: Any, parameters: dict[str, Any]) -> Callable[[Any], Any]:
    """A user's function of μ or V alone, given the instance and the parameters that it names."""
    taken = inspect.signature(function).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in taken.values())
    named = {name: value for name, value in parameters.items() if takes_any or name in list(taken)[2:]}
    return partial(function, instance, **named)


class _Primal(NamedTuple):
    problem: Convex
    solution: Solution
    value: float  # at a true occupancy
    scale: float


def _where_defined(mdp: MDP, *functions: Any) -> Iterator[Relation]:
    """A policy's occupancy is 0 at a state that cannot be reached, and users divide by it as a reference."""
    from lpmdp.programs.runner.conic_form import Undefined

    try:
        yield from _relations(mdp, *functions)
    except Undefined:
        assume(mdp.flow.support(mdp.flow.usable).all(), "a side is not defined where no flow has mass")
        raise


def _relations(mdp: MDP, primal: Any, dual: Any, solution: Any) -> Iterator[Relation]:
    from lpmdp.programs.build import primal as primal_program
    from lpmdp.programs.conjectured import ConjecturedDual

    best = _solved_primal(mdp, primal)
    primal_maximum, scale = best.value, best.scale
    conjectured, slack = ConjecturedDual(mdp, dual, scale), TOLERANCE * scale
    compare = {"scale": scale, "tolerance": TOLERANCE}

    points = _minimised(conjectured, best)
    least = min(points, key=lambda point: point.value + point.error)
    dual_minimum, gap = least.value, least.value - primal_maximum
    if gap > 10 * slack:  # this is no refutation unless neither solve has fallen short
        upper = primal_program(best.problem).bound(enough=primal_maximum + gap / 8)
        if not conjectured.program.bound(enough=dual_minimum - gap / 8) - upper > max(10 * slack, gap / 2):
            raise NotConverged("the optima differ, but the solves are too poor to show that they must")
    elif not (abs(gap) + least.error <= slack or gap + least.error < -10 * slack):
        raise NotConverged("the optima could be neither matched nor told apart")
    label = f"max primal = min dual; the gap is {abs(gap):.3g}"
    yield equal(primal_maximum, dual_minimum, label=label, **compare)
    if abs(gap) > slack:
        return

    for V in _drawn(best, least.values, 1 if len(conjectured.program.problem.variables()) > 1 else 4):
        at = conjectured.at(V)
        dual_at_V = max(at.value + at.error, primal_maximum - scale)
        yield at_most(primal_maximum, dual_at_V, label="max primal ≤ dual at a drawn V", **compare)
    if solution is not None:
        yield from _formula(solution, best, [p.values for p in points if p.value <= dual_minimum + slack])


def _solved_primal(mdp: MDP, primal: Callable[[Any], Any]) -> _Primal:
    from lpmdp.programs.expressions import as_penalty, penalty_size
    from lpmdp.programs.points import Reading, readings

    flow = mdp.flow
    if flow.has_gain:  # every stationary distribution is a flow, wherever the run starts
        mdp = mdp.replace(initial=np.full(mdp.n_states, 1 / mdp.n_states))
    elif not flow.has_fixed_mass:
        going = ~flow.terminal[flow.pair_state]
        is_plain = going.any() and (flow.support(going) == going).all() and not flow.may_stop.any()
        assume(is_plain, "some state cannot be reached, or cannot end the run")
    mdp.flow.check_reference("duality", None, None)
    problem = Convex(mdp, as_penalty(flow, primal))
    size, best = max(mdp.reward_scale, penalty_size(problem)), None
    for reading in readings(problem, "primal"):
        if isinstance(reading, Reading):
            found = solution_at(problem, reading.point, "primal", by_cvxpy=True)
            value = feasible_value(found)
            if value > (-np.inf if best is None else best.value):
                best = _Primal(problem, found, value, max(size, abs(value)))
            if best and abs(found.objective - best.value) + reading.error <= TOLERANCE * best.scale / 30:
                break
    if best is None:
        raise NotConverged("no solver found an occupancy at which the primal is finite")
    noted(best.solution)
    return best


def _minimised(dual: "ConjecturedDual", primal: _Primal) -> list["DualPoint"]:
    """Solve until the minimum is settled. Failing that, try the primal's multipliers."""
    points, slack = [], TOLERANCE * primal.scale
    for point in dual.minima(floor=primal.value - primal.scale):
        points.append(point)
        gap = point.value - primal.value
        repeated = len(points) > 1 and abs(point.value - points[-2].value) + point.error <= slack / 10
        if abs(gap) + point.error <= slack / 10 or (repeated and gap < np.inf):
            return points
    if not points:
        raise NotConverged("no solver found a point of the dual")
    flow, V = primal.problem.flow, primal.solution.state_values
    if not flow.is_distribution or flow.has_gain:
        return [*points, dual.at(V)]
    # A constant added to V lowers every Bellman error, which mends a V that just misses the dual's domain.
    # At a state that no flow reaches, the minimum may be approached only as V grows without end.
    unreached = ~reachable(primal.problem.mdp) * primal.scale / TOLERANCE * 100
    lifts = [share * slack + far * unreached for share in (0, 1e-4, 0.1) for far in {0, unreached.any()}]
    lifted = (dual.at(V + lift / (1 - flow.discount)) for lift in lifts)
    return points + [
        point._replace(error=min(point.error, slack / 10)) if unreached.any() else point for point in lifted
    ]


def _drawn(primal: _Primal, minimiser: Floats, count: int) -> Iterator[Floats]:
    """Values far from the minimiser and near it. The model is what varies from one trial to the next."""
    noise = np.random.default_rng(0).standard_normal((count, len(minimiser))) * primal.scale
    for size, draw in zip((1, 10, 0.1, 0.001), noise, strict=False):
        yield size * draw + minimiser * (size < 1)


def _formula(solution: Callable[[Any], Any], primal: _Primal, minimisers: list[Floats]) -> Iterator[Relation]:
    """The formula must give the primal's solution or, where there are several, some optimal flow."""
    from lpmdp.programs.expressions import penalty_function

    flow, penalty = primal.problem.flow, penalty_function(primal.problem)
    optimal = np.exp(primal.solution.log_occupancy)

    def occupancy(V: Floats) -> Floats:
        table = solution(flow.to_state_table(V))
        return flow.to_pairs(getattr(table, "value", table), "The solution")

    def miss(mu: Floats) -> float:
        unmet = np.abs(flow.outflow(mu) - flow.inflow(mu)).sum() - mu.clip(None, 0).sum()
        unmet += np.abs(flow.totals @ mu - flow.masses).sum()
        loss = abs(mu @ flow.rewards - penalty(mu.clip(0)) - primal.value) / primal.scale
        return float(np.nan_to_num(np.fmin(np.abs(mu - optimal).sum(), np.maximum(unmet, loss)), nan=np.inf))

    V = min(minimisers, key=lambda values: miss(occupancy(values)))
    by_formula, mass = occupancy(V), max(optimal.sum(), 1.0)
    if miss(by_formula) <= _MASSES * mass:
        return
    # The solve fixes V only to its tolerance, so a formula that is steep there cannot be judged.
    nudges = TOLERANCE * primal.scale * np.random.default_rng(0).standard_normal((4, len(V)))
    spread = max(np.abs(occupancy(V + nudge) - by_formula).sum() for nudge in nudges)
    if not miss(by_formula) > max(_WRONG_MASSES * mass, 100 * spread):
        raise NotConverged("the solve does not fix V well enough to test the formula for the solution")
    distance = np.abs(by_formula - optimal).sum()
    yield at_most(
        distance, 0.0, scale=mass, tolerance=_MASSES, label="the formula's distance from the solution"
    )
