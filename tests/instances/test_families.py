import numpy as np
import pytest

import lpmdp
from lpmdp import draws, families
from lpmdp.instances.cases import NotApplicable, model_of
from lpmdp.instances.record import Draws, values_of
from lpmdp.instances.simpler import simpler
from lpmdp.instances.sources import Seeded
from lpmdp.instances.units import rescaled
from lpmdp.model import features, graphs, structure
from lpmdp.model.policies import log_uniform_policy

STRICT = {"deterministic": True, "communicating": True, "rewards": (0, 1), "criterion": "both"}
MAKERS = {
    "mdps": families.mdps,
    "policies": lambda **bounds: families.policies(others=["other"], **bounds),
    "lp": lambda **bounds: families.lp_problems("any", constraints=(0, 2), **bounds),
    "reps": lambda **bounds: families.reps_problems("any", reference="any", **bounds),
    "convex": lambda **bounds: families.convex_problems(
        "any", penalty=["sparse", "hellinger+entropy"], reference="any", **bounds
    ),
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
        record = Draws(Seeded(seed))
        family.build(record)
        for given in [values_of(record.made), *list(simpler(record.made))[::5]]:
            mdp = model_of(family.build(Draws(Seeded(0), given)).instance)
            P, r = mdp.to_arrays()
            assert mdp.n_states <= 3 and np.isin(P, (0, 1)).all() and 0 <= r.min() <= r.max() <= 1
            assert (np.linalg.matrix_power(P.sum(axis=1) + np.eye(len(P)), 3) > 0).all()


@pytest.mark.parametrize("name", MAKERS)
def test_kept_draws_build_the_same_instance(name):
    from lpmdp.claims.storage.saved import case_document

    family = MAKERS[name](transition_rewards=True)
    for seed in range(20):
        record = Draws(Seeded(seed))
        first = family.build(record)
        again = family.build(Draws(Seeded(99), values_of(record.made)))
        assert case_document(first) == case_document(again)


def test_factored_problems_are_factored_and_references_are_skewed():
    problems = families.qreps_problems("factored").sample(60)
    assert all(features.is_factored(problem.mdp, problem.basis) for problem in problems)
    assert -10.5 < min(problem.log_ref_policy.min() for problem in problems) < -7


def test_convex_problems_have_every_penalty_and_rescale_with_their_rewards():
    problems = families.convex_problems(criterion="any").sample(60)
    assert len({problem.penalty.name for problem in problems}) == 6
    for problem in problems:
        log_mu = problem.mdp.flow.log_occupancy(log_uniform_policy(problem.mdp))
        (doubled,) = rescaled(families.Case(problem), 2.0).instance.penalties
        assert doubled.value(log_mu) == pytest.approx(
            2 * problem.penalties[0].value(log_mu), abs=1e-9 * problem.mdp.reward_scale
        )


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
     {"features": "linear"}, {"criterion": "finite"}, {"rewards": "small"}, {"reference": "off"}],
)  # fmt: skip
def test_bad_options_are_named(options):
    with pytest.raises(lpmdp.InvalidProblem, match=next(iter(options))):
        families.qreps_problems(**options)


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("criterion", ["horizon", "total"])
def test_the_other_criteria_build_while_shrinking_and_rescaling(name, criterion):
    drawn = {"V": draws.values(), "other": draws.model()}
    family = MAKERS[name](criterion=criterion, time_varying=True, terminal_rewards=True, parameters=drawn)
    for seed in range(8):
        record = Draws(Seeded(seed))
        case = family.build(record)
        mdp, doubled = model_of(case.instance), rescaled(case, 2.0, kinds=family.parameters)
        np.testing.assert_allclose(
            model_of(doubled.instance).flow.rewards, 2 * mdp.flow.rewards, atol=1e-9 * mdp.reward_scale
        )
        assert case.parameters["V"].shape == (*mdp.flow.steps, mdp.n_states)
        assert model_of(family.around(mdp).draw(Seeded(1)).instance) is mdp
        for given in list(simpler(record.made))[:120:15]:
            assert model_of(family.build(Draws(Seeded(0), given)).instance).criterion == criterion


def test_total_reward_is_finite_and_rich_in_endless_policies():
    models = families.mdps(criterion="total").sample(200)
    for mdp in models:
        assert np.isfinite(
            lpmdp.policy_values(mdp, mdp.available / mdp.available.sum(axis=1, keepdims=True))
        ).all()
        assert (mdp.rewards[graphs.end_components(mdp)[1]] <= 0).all()
    edges = {
        "a goal": lambda m: m.goal is not None,
        "a cycle that pays nothing": lambda m: m.flow.may_stop.any(),
        "a cycle that loses": lambda m: (m.rewards[graphs.end_components(m)[1]] < 0).any(),
        "a gain on the way": lambda m: m.rewards.max() > 0,
    }
    assert [name for name, test in edges.items() if sum(map(test, models)) < 5] == []
    assert not all(
        mdp.flow.usable.all() for mdp in families.mdps(criterion="total", infinite_values=True).sample(50)
    )


def test_in_a_proper_family_every_policy_ends_the_run():
    for problem in families.qlp_problems(
        ["tabular", "factored"], criterion="total", proper=True, rewards=(0, 1)
    ).sample(60):
        P, surviving = problem.mdp.to_arrays()[0], 1.0 - np.eye(problem.mdp.n_states)[-1]
        for _ in P:
            surviving = (P @ surviving).max(axis=1)
        assert surviving.max() < 1 - 1e-14
        assert problem.features is None or features.is_factored(problem.mdp, problem.basis)
