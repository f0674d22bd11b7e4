import importlib
import re
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from click.testing import CliRunner

import lpmdp
from lpmdp import families
from lpmdp.claims.confirmation.judge import judge
from lpmdp.claims.loading import load_named
from lpmdp.cli.main import main
from lpmdp.instances.cases import Case
from lpmdp.programs.runner import solvers
from lpmdp.quantities import backup


@pytest.fixture
def duals(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "verification")
    return importlib.import_module("duals")


def verdicts(claim, count):
    return (str(judge(claim, Case(mdp)).verdict) for mdp in claim.family.sample(count))


def ridge(mdp, mu, eta=1.0):
    return cp.sum(cp.multiply(mdp.flow.to_table(mdp.flow.rewards), mu)) - cp.sum_squares(mu) / (2 * eta)


def errors(mdp, V):
    return backup(mdp, V) - V[..., None]


def ridge_dual(mdp, V, eta=1.0):
    return mdp.flow.source @ V.flatten(order="C") + eta * cp.sum_squares(cp.pos(errors(mdp, V))) / 2


def test_true_duals_hold_and_their_twins_do_not(duals):
    for name in duals.PAIRS:
        true, twin = duals.claims(name)
        assert set(verdicts(true, 6)) - {"not-applicable"} == {"held"}, name
        assert "refuted" in verdicts(twin, 12), name


@pytest.mark.parametrize("criterion", ["discounted", "horizon", "total"])
def test_each_criterion_and_the_formula_for_the_solution(criterion):
    def claim(factor):
        over = families.mdps(
            criterion=criterion, reward_scales=(1,), **{"proper": True} if criterion == "total" else {}
        )
        return lpmdp.duality(
            over=over, primal=ridge, dual=ridge_dual, solution=lambda mdp, V: factor * errors(mdp, V).clip(0)
        )

    assert set(verdicts(claim(1), 10)) - {"not-applicable"} == {"held"}
    assert "refuted" in verdicts(claim(2), 10)


def test_each_function_gets_the_parameters_that_it_names():
    over = families.mdps(parameters={"eta": [0.5, 4.0], "unused": [1]})
    assert (
        lpmdp.verify_claim(lpmdp.duality(over=over, primal=ridge, dual=ridge_dual), instances=8).verdict
        == "held"
    )
    fixed = lpmdp.duality(over=over, primal=ridge, dual=lambda mdp, V: ridge_dual(mdp, V))
    assert judge(fixed, Case(lpmdp.models.forest(), {"eta": 4.0, "unused": 1})).verdict == "refuted"


@pytest.mark.parametrize("iterations", [2, 4, 6])
def test_a_poor_solve_never_refutes(monkeypatch, duals, iterations):
    true = solvers.Clarabel.__call__

    def hasty(self, *given):
        return true(self._replace(options={"max_iter": iterations}), *given)

    monkeypatch.setattr(solvers.Clarabel, "__call__", hasty)
    found = [v for name in ("REPS", "soft Bellman equation") for v in verdicts(duals.claims(name)[0], 4)]
    assert "inconclusive" in found
    assert "refuted" not in found


@pytest.mark.parametrize(
    ("primal", "dual", "message"),
    [
        (lambda mdp, mu: cp.sum_squares(mu), ridge_dual, "The primal is not concave"),
        (ridge, lambda mdp, V: -cp.max(V), "The dual is not convex"),
        (ridge, lambda mdp, V: np.float64(1), "does not depend on V"),
    ],
)
def test_a_side_that_is_no_convex_program_is_named(primal, dual, message):
    claim = lpmdp.duality(over=families.mdps(), primal=primal, dual=dual)
    assert message in judge(claim, Case(lpmdp.models.forest())).reason


def test_the_commands_take_it_from_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "import cvxpy as cp, lpmdp\n"
        "def lp(first):\n"
        "    return lpmdp.duality(\n"
        "        over=lpmdp.families.mdps(),\n"
        "        primal=lambda mdp, mu: cp.sum(cp.multiply(mdp.to_table(mdp.rewards), mu)),\n"
        "        dual=lambda mdp, V: (first(mdp) @ V, [lpmdp.quantities.backup(mdp, V) <= V[:, None]]))\n"
        "right, wrong = lp(lambda mdp: (1 - mdp.discount) * mdp.initial), lp(lambda mdp: mdp.initial)\n"
    )
    run, file = CliRunner().invoke, tmp_path / "mine.py"
    assert run(main, ["verify", "--claim", f"{file}:right", "--instances", "5", "--jobs", "1"]).exit_code == 0
    refuted = run(main, ["falsify", f"{file}:wrong", "--trials", "20", "--jobs", "1"])
    assert refuted.exit_code == 1
    left, right, gap = map(
        float, re.search(r"left = (\S+) ≠ right = (\S+) .*gap is (\S+)\)", refuted.output).groups()
    )
    assert gap == pytest.approx(abs(left - right), rel=1e-2)
    assert (
        lpmdp.replay(
            "wrong.counterexample.json", claim=load_named(f"{file}:wrong")
        ).counterexample.instance.n_pairs
        <= 2
    )


def test_a_reference_of_zero_sets_the_model_aside(duals, monkeypatch):
    monkeypatch.setattr(duals, "reference", lambda mdp: lpmdp.occupancy(mdp, mdp.available / mdp.n_actions))
    apart = lpmdp.MDP(np.eye(2)[:, None], [[1], [0]], 0.5, [1, 0])
    for name in "REPS", "χ²":
        assert judge(duals.claims(name)[0], Case(apart)).verdict == "not-applicable"
