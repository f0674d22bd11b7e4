import numpy as np
import pytest

import lpmdp
from lpmdp import families
from lpmdp.instances.cases import NotApplicable, model_of
from lpmdp.instances.record import Draws, values_of
from lpmdp.instances.simpler import simpler
from lpmdp.instances.sources import Seeded
from lpmdp.model import features, structure

STRICT = {"deterministic": True, "communicating": True, "rewards": (0, 1), "criterion": "both"}
MAKERS = {
    "mdps": families.mdps,
    "policies": lambda **bounds: families.policies(others=["other"], **bounds),
    "lp": lambda **bounds: families.lp_problems("any", constraints=(0, 2), **bounds),
    "reps": lambda **bounds: families.reps_problems("any", reference="any", **bounds),
    "points": lambda **bounds: families.loss_points("any", others=["u"], **bounds),
    "runs": lambda **bounds: families.runs("any", **bounds),
}


def test_models_are_rich_in_edge_cases():
    models = families.mdps().sample(200)
    edges = {
        "one state": lambda m: m.n_states == 1,
        "myopic": lambda m: m.discount == 0,
        "far-sighted": lambda m: m.discount > 0.99,
        "tiny rewards": lambda m: m.reward_scale < 1e-5,
        "huge rewards": lambda m: m.reward_scale > 1e5,
        "ties": lambda m: len(set(m.rewards)) < m.n_pairs,
        "masks": lambda m: not m.available.all(),
        "unreachable": lambda m: m.discount > 0 and not structure.reachable(m).all(),
        "absorbing": lambda m: m.n_states > 1 and (m.to_arrays()[0][-1, :, -1] == 1).all(),
        "deterministic": lambda m: m.n_states > 2 and m.to_arrays()[0].max(axis=2).min() == 1,
    }
    assert [name for name, test in edges.items() if sum(map(test, models)) < 2] == []


@pytest.mark.parametrize("name", MAKERS)
def test_assumptions_hold_on_samples_and_on_their_simpler_neighbours(name):
    family = MAKERS[name](max_states=3, **STRICT)
    for seed in range(6):
        draws = Draws(Seeded(seed))
        family.build(draws)
        for given in [values_of(draws.made), *list(simpler(draws.made))[::5]]:
            mdp = model_of(family.build(Draws(Seeded(0), given)).instance)
            P, r = mdp.to_arrays()
            assert mdp.n_states <= 3 and np.isin(P, (0, 1)).all() and 0 <= r.min() <= r.max() <= 1
            assert (np.linalg.matrix_power(P.sum(axis=1) + np.eye(len(P)), 3) > 0).all()


@pytest.mark.parametrize("name", MAKERS)
def test_kept_draws_build_the_same_instance(name):
    from lpmdp.claims.storage.saved import case_document

    family = MAKERS[name](transition_rewards=True)
    for seed in range(20):
        draws = Draws(Seeded(seed))
        first = family.build(draws)
        again = family.build(Draws(Seeded(99), values_of(draws.made)))
        assert case_document(first) == case_document(again)


def test_factored_problems_are_factored_and_references_are_skewed():
    problems = families.qreps_problems("factored").sample(60)
    assert all(features.is_factored(problem.mdp, problem.basis) for problem in problems)
    assert -10.5 < min(problem.log_ref_policy.min() for problem in problems) < -7


def test_ranges_and_parameters_are_kept():
    parameters = {"c": (2, 3), "k": range(1, 4), "kind": ["a", "b"]}
    family = families.qreps_problems(eta=(1, 2), alpha=5, discount=(0.2, 0.3), parameters=parameters)
    cases = [family.draw(Seeded(seed)) for seed in range(40)]
    assert all(1 <= p.eta <= 2 and p.alpha == 5 and 0.2 <= p.mdp.discount <= 0.3 for p, _ in cases)
    assert all(2 <= given["c"] <= 3 for _, given in cases)
    assert {(given["k"], given["kind"]) for _, given in cases} == {(k, x) for k in (1, 2, 3) for x in "ab"}


@pytest.mark.parametrize("name", MAKERS)
def test_a_family_builds_around_a_users_model(name):
    mdp = lpmdp.models.gridworld(3, discount=0.9)
    assert all(model_of(instance) is mdp for instance in MAKERS[name](max_states=2).around(mdp).sample(8))


@pytest.mark.parametrize(
    "bounds",
    [{"deterministic": True}, {"rewards": (0, 1e-3)}, {"discount": (0, 0.5)}, {"criterion": "average"}],
)
def test_a_users_model_is_tested_against_the_assumptions(bounds):
    with pytest.raises(NotApplicable, match=next(iter(bounds))):
        families.mdps(**bounds).around(lpmdp.models.riverswim(discount=0.9))


@pytest.mark.parametrize(
    "options",
    [{"max_state": 3}, {"max_states": 0}, {"max_states": 10**6}, {"discount": (0, 1)}, {"eta": (2, 1)},
     {"features": "linear"}, {"criterion": "total"}, {"rewards": "small"}, {"reference": "off"}],
)  # fmt: skip
def test_bad_options_are_named(options):
    with pytest.raises(lpmdp.InvalidProblem, match=next(iter(options))):
        families.qreps_problems(**options)
