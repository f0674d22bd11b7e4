"""The comparisons between routes that the duality claims share."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from lpmdp import NotConverged, Problem, Relation, Solution, WrongAnswer, crosscheck, equal, programs, solve
from lpmdp.numerics.arrays import Floats

Answer = TypeVar("Answer")


def best_found(solving: Callable[[], Answer]) -> Answer:
    """The answer, or else the best point of a solve that could not prove its own accuracy.

    Such a point confirms a value if it agrees with another route. Its error bound keeps it from refuting one.
    """
    try:
        return solving()
    except NotConverged as failure:
        if failure.partial is None:
            raise
        return failure.partial


def solved_three_ways(problem: Problem) -> list[Solution]:
    """The answers of our own solver, the CVXPY primal and the CVXPY dual. A wrong one refutes the claim."""
    check = crosscheck(problem)
    if check.faults:
        raise WrongAnswer(" ".join(f"Route {route}: {fault}" for route, fault in check.faults.items()))
    own = check.solutions.get("auto") or solve(problem)
    sides = ("primal", "dual")
    return [own, *(check.solutions.get(side) or best_found(partial(solve, problem, side)) for side in sides)]


def routes_agree(problem: Problem) -> Iterator[Relation]:
    """The CVXPY primal and the CVXPY dual both have the value that our own solver finds."""
    own, primal, dual = solved_three_ways(problem)
    yield equal(primal, own, label=f"{type(problem).__name__} primal = {own.method}")
    yield equal(dual, own, label=f"{type(problem).__name__} dual = {own.method}")


def optimal_vertex(problem: Problem) -> Floats:
    """An optimal occupancy of a linear program, [S, A]. HiGHS returns a vertex even where optima tie."""
    mdp = problem.mdp
    unit_rewards = mdp.replace(rewards=mdp.to_table(mdp.rewards / mdp.reward_scale))
    for found in programs.primal(problem.replace(mdp=unit_rewards)).optima():
        if isinstance(found, programs.Optimum) and found.solver == "HiGHS" and found.error <= 1e-8:
            return mdp.to_table(found["occupancy"])
    raise NotConverged("HiGHS found no vertex.")
