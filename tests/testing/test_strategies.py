import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from hypothesis import strategies as st

import lpmdp
from lpmdp import testing
from lpmdp.formats.documents import to_document
from lpmdp.model.features import is_factored

quick = settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
shrinking = settings(quick, max_examples=300, phases=[Phase.generate, Phase.shrink])


@quick
@given(st.data(), testing.mdps(criterion="both", transition_rewards=True, max_states=12))
def test_policies_and_features_fit_their_model(data, mdp):
    policy = data.draw(testing.policies(mdp, positive=True))
    assert ((policy > 0) == mdp.available).all()
    assert lpmdp.occupancy(mdp, policy).sum() == pytest.approx(1)
    assert len(data.draw(testing.features(mdp))) == mdp.available.size
    assert len(data.draw(testing.features(mdp, pairs=False))) == mdp.n_states


@quick
@given(testing.factored_mdps())
def test_factored_models_are_factored(drawn):
    mdp, features = drawn
    assert is_factored(mdp, features[mdp.available.ravel()])


@pytest.mark.parametrize("name", ["LP", "QLP", "REPS", "QREPS"])
@quick
@given(data=st.data())
def test_problems_keep_their_bounds(name, data):
    problem = data.draw(getattr(testing, f"{name.lower()}_problems")(features="any", discount=(0.2, 0.4)))
    assert type(problem) is getattr(lpmdp, name)
    assert 0.2 <= problem.mdp.discount <= 0.4


def test_models_shrink_to_simple_numbers():
    def greed_fails(mdp):
        return not lpmdp.certify_policy(mdp, mdp.to_table(mdp.rewards, -np.inf).argmax(axis=1)).optimal

    mdp = find(testing.mdps(), greed_fails, settings=shrinking)
    P, r = mdp.to_arrays()
    assert mdp.n_states <= 3
    assert mdp.n_actions == 2
    assert all((16 * numbers % 1 == 0).all() for numbers in (P, r))


@quick
@given(st.data(), testing.mdps(criterion=["horizon", "total"], time_varying=True))
def test_draws_fit_a_model_of_any_criterion(data, mdp):
    assert data.draw(testing.from_draw(lpmdp.draws.values(), mdp)).shape == (*mdp.flow.steps, mdp.n_states)
    assert np.isfinite(lpmdp.policy_values(mdp, data.draw(testing.policies(mdp, positive=True)))).all()
    assert data.draw(testing.from_draw(lpmdp.draws.model(), mdp)).horizon == mdp.horizon


@pytest.mark.parametrize("strategy", [testing.mdps, testing.convex_problems])
def test_a_failure_prints_code_for_an_example(strategy):
    seen = []

    @quick
    @given(strategy(rewards=(0.25, 0.75), min_states=2))
    def fails(instance):
        seen.append(instance)
        raise AssertionError

    with pytest.raises(AssertionError) as caught:
        fails()
    call = next(note for note in caught.value.__notes__ if "fails(" in note)
    pasted = eval(call[call.index("fails(") :], {"fails": lambda instance: instance, "lpmdp": lpmdp})
    assert to_document(pasted) == to_document(seen[-1])


def test_a_new_process_loads_the_solvers_early_and_takes_the_seed_of_hypothesis(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "import sys, lpmdp\n"
        "from lpmdp import testing\n"
        "testing.mdps()\n"
        "print('loaded', 'lpmdp.routes.solve' in sys.modules and bool(testing.strategies._WARM))\n"
        "@testing.parametrize_checks(lambda mdp: 0 * mdp.initial, {'values'}, only='*plain', timeout=None)\n"
        "def test_solver(check): check()\n"
    )
    command = [sys.executable, "-m", "pytest", "-s", "--hypothesis-seed=17", "test_mine.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "loaded True" in output and "with seed 17" in output
