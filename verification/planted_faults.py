"""Faults planted in the programs and the solvers. Each must give "disagree" and refute a duality claim.

A fault is an edit of one function's source, below ``lpmdp.solve``, with the real bounds and checks in place.
The exit status is 1 if a fault is missed, or if the sound code is accused.
"""

import inspect
import pkgutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from study import HERE, table

import lpmdp
from lpmdp import LP, QLP, QREPS, REPS, models
from lpmdp.model.problems import Problem


class Fault(NamedTuple):
    function: str
    sound: str
    faulty: str
    problem: Problem
    claim: str
    by_size: bool = False  # the claim then runs on the problem's model, since its own are too small


SMALL, LARGE = models.garnet(5, 3, 3, discount=0.9), models.garnet(150, 2, 3, discount=0.9)
AVERAGE = models.garnet(5, 3, 3, criterion="average")
TRAP = lpmdp.MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [0, 0]], criterion="average")
PSI, PHI = lpmdp.features.random(5, 2, constant=False), lpmdp.features.random(15, 4)
BUDGET = [(SMALL.to_table(SMALL.rewards), 0.55)]
_LP, _REPS, _QREPS = "lp.strong-duality", "reps.duality", "qreps.duality"

# fmt: off
FAULTS = {
    "The LP's dual looks 1% less far ahead": Fault(
        "programs.linear:lp_dual", "r + s.M @ V", "r + 0.99 * s.M @ V", LP(SMALL), _LP),
    "The LP's dual has its inequality reversed": Fault(
        "programs.linear:lp_dual", ") <= on(", ") >= on(", LP(SMALL), _LP),
    "The LP's dual drops one constraint in two": Fault(
        "programs.linear:lp_dual", "on(s.support, r + s.M @ V) <= on(s.support, s.E @ V)",
        "np.arange(s.r.size) % 2 * 1e3 + s.E @ V >= r + s.M @ V", LP(SMALL), _LP),
    "The LP's primal adds a constant": Fault(
        "programs.linear:lp_primal", "s.r @ mu", "s.r @ mu + 1e-3", LP(SMALL), _LP),
    "The masses may be negative": Fault(
        "programs.symbols:Symbols.masses", "nonneg=True", "nonneg=False", LP(SMALL), _LP),
    "The primal caps each mass": Fault(
        "programs.linear:flow_constraints", "| s.limits(mu)", '| s.limits(mu) | {"cap": mu <= 0.2}',
        LP(SMALL), _LP),
    "Both programs leave 1−γ out of the source": Fault(
        "programs.symbols:symbols_of", "else flow.source", "else flow.initial", LP(SMALL), _LP),
    "The flow equation is turned round, and with it its multiplier": Fault(
        "programs.linear:flow_constraints", "s.project(outflow) == s.project(s.M.T @ mu + s.source)",
        "s.project(s.M.T @ mu + s.source) == s.project(outflow)", REPS(SMALL, 2), _REPS),
    "The relaxed dual has no multiplier of Σμ = 1": Fault(
        "programs.linear:lp_dual", "s.priced()", "s.priced(offset=False)", LP(SMALL, PSI), "lp.relaxation"),
    "The Q-form's primal ignores its features": Fault(
        "programs.linear:q_flow_constraints", "s.project(mu) == s.project(d)",
        "s.project(mu) == s.project(d), 'tabular': mu == d", QLP(SMALL, PHI), "qlp.relaxation"),
    "The multichain dual lets the gain rise": Fault(
        "programs.linear:multichain_dual", "s.M @ g <= s.E @ g", "s.E @ g <= s.M @ g", LP(TRAP),
        "average.duality"),
    "The total mass is 1.001": Fault(
        "programs.symbols:Symbols.limits", "cp.sum(mu) == 1", "cp.sum(mu) == 1.001", LP(AVERAGE),
        "average.duality"),
    "The primal's budgets are too tight": Fault(
        "programs.symbols:Symbols.limits", "<= self.budgets", "<= self.budgets - 0.01",
        QREPS(SMALL, 9, 9, constraints=BUDGET), "constrained.duality"),
    "The dual's prices may be negative": Fault(
        "programs.symbols:Symbols.priced", "nonneg=True", "nonneg=False",
        QREPS(SMALL, 0.1, constraints=[(BUDGET[0][0], 0.7)]), "constrained.duality"),
    "The divergence forgets its reference": Fault(
        "programs.references:Reference.divergence", " - self.logs @ mu", "", REPS(SMALL, 2), _REPS),
    "The soft maximum has η 1% too large": Fault(
        "programs.references:Reference._exponents", "self.rate * scores", "1.01 * self.rate * scores",
        REPS(SMALL, 2), _REPS),
    "Both programs take η for α": Fault(
        "programs.regularised:reference_policy", "problem.alpha", "problem.eta", QREPS(SMALL, 1, 5), _QREPS),
    "Past 100 pairs, H weighs 5% more": Fault(
        "programs.regularised:qreps_primal", "H / pi_ref.rate",
        "H / pi_ref.rate * (1 + 0.05 * (mu.size > 100))", QREPS(LARGE, 2, 2), _QREPS, by_size=True),
    "Past 100 states, the dual starts in the first state": Fault(
        "programs.linear:lp_dual", "s.source @ V", "(0.1 * V[0] if V.size > 100 else s.source @ V)",
        LP(LARGE), _LP, by_size=True),
    "Dynamic programming reports values 0.1% too large": Fault(
        "solvers.dynamic.solve:solve_dynamic", "flow.objective(plan.values)",
        "1.001 * flow.objective(plan.values)", LP(SMALL), _LP),
    "Dynamic programming returns the first action everywhere": Fault(
        "solvers.dynamic.solve:solve_dynamic", "choice=plan.choice", "choice=flow.pair_offsets[:-1]",
        LP(SMALL), _LP),
    "Past 128 states, dynamic programming discounts 0.1% more": Fault(
        "solvers.dynamic.discounted:solve_automatically", "flow.n_states, flow.discount",
        "flow.n_states, flow.discount * (1 - 1e-3 * (flow.n_states > 128))", LP(LARGE), _LP, by_size=True),
    "Our solver's Q takes η for α": Fault(
        "solvers.regularised.solutions:tabular_solution", "problem.alpha", "problem.eta", QREPS(SMALL, 1, 5),
        _QREPS),
    "Past 100 states, our solver takes η 10% too large": Fault(
        "solvers.regularised.solve:solve_regularised", "    flow = problem.mdp.flow\n",
        "    flow = problem.mdp.flow\n"
        "    if flow.n_states > 100 and problem.on_policy:\n"
        "        near = problem.replace(eta=1.1 * problem.eta, ref_occupancy=problem.ref_occupancy)\n"
        "        return replace(solve_regularised(near, tolerance, bounder), problem=problem)\n",
        REPS(LARGE, 2), _REPS, by_size=True),
}
# fmt: on


@contextmanager
def planted(fault: Fault) -> Iterator[None]:
    function = pkgutil.resolve_name(f"lpmdp.{fault.function}")
    source, sound = textwrap.dedent(inspect.getsource(function)), function.__code__
    if fault.sound not in source:
        raise LookupError(f"{fault.function} no longer contains {fault.sound!r}.")
    header, _, body = source.replace(fault.sound, fault.faulty, 1).partition(":\n")
    edited = dict(function.__globals__)
    exec(f"{header}:\n    import numpy as np\n    from dataclasses import replace\n{body}", edited)
    function.__code__ = edited[function.__name__].__code__
    try:
        yield
    finally:
        function.__code__ = sound


def verdicts(fault: Fault) -> tuple[str, str]:
    """Those of ``crosscheck`` and of the claim."""
    on = {"model": fault.problem.mdp, "instances": 3} if fault.by_size else {}
    claim = lpmdp.catalogue()[fault.claim]
    return str(lpmdp.crosscheck(fault.problem).verdict), str(lpmdp.verify_claim(claim, **on).verdict)


def main() -> None:
    rows = []
    for name, fault in FAULTS.items():
        sound = verdicts(fault)
        with planted(fault):
            rows.append([name, f"`{fault.claim}`", *verdicts(fault), ", ".join(sound)])
    header = ["fault", "claim", "`crosscheck`", "the claim", "without the fault"]
    page = (
        f"# Planted faults\n\n{table(header, rows)}\n\nWritten by `python verification/planted_faults.py`.\n"
    )
    print(page)
    (HERE / "results" / "planted_faults.md").write_text(page, encoding="utf-8")
    sys.exit(any(row[2:] != ["disagree", "refuted", "agree, held"] for row in rows))


if __name__ == "__main__":
    main()
