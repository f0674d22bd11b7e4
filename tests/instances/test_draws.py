import itertools

import numpy as np
import pytest

import lpmdp
from lpmdp.instances import draws, families
from lpmdp.instances.cases import NotApplicable, model_of
from lpmdp.instances.ergodicity import is_ergodic
from lpmdp.instances.record import Draws, values_of
from lpmdp.instances.simpler import simpler
from lpmdp.instances.sources import Seeded
from lpmdp.instances.units import rescaled

EVERY = {
    "V": draws.values(),
    "bonus": draws.values(low=0),
    "Q": draws.table(-2, 3),
    "pi": draws.policy(positive=True),
    "choice": draws.policy(deterministic=True),
    "rho": draws.distribution(),
    "Psi": draws.features(),
    "Phi": draws.features(3, pairs=True, constant=True),
    "other": draws.model(),
    "near": draws.nearby_model(0.1, same_rewards=True),
    "errors": draws.sequence(draws.values(), (2, 4)),
    "models": draws.sequence(draws.model(), 2),
    "rates": draws.sequence((0, 1), 3),
}


def assert_valid(mdp, V, bonus, Q, pi, choice, rho, Psi, Phi, other, near, errors, models, rates):
    S, A, available = mdp.n_states, mdp.n_actions, mdp.available
    assert V.shape == bonus.shape == rho.shape == (S,) and bonus.min() >= 0 and rho.min() >= 0
    assert Q.shape == (S, A) and -2 <= Q.min() <= Q.max() <= 3
    assert ((pi > 0) == available).all() and (choice[available] == 1).sum() == S
    assert np.allclose([*pi.sum(axis=1), *choice.sum(axis=1), rho.sum()], 1)
    assert len(Psi) == S and np.linalg.matrix_rank(Psi) == Psi.shape[1]
    assert (Phi[:, 0] == 1).all() and np.linalg.matrix_rank(Phi[available.ravel()]) == Phi.shape[1] <= 3
    for second in (other, near, *models):
        assert (second.available == available).all() and second.discount == mdp.discount
    assert np.abs(near.to_arrays()[0] - mdp.to_arrays()[0]).sum(axis=2).max() <= 0.2 + 1e-12
    assert np.allclose(near.rewards, mdp.rewards)
    assert errors.shape[1:] == (S,) and 2 <= len(errors) <= 4 and len(models) == 2 and rates.shape == (3,)


@pytest.mark.parametrize("maker", [families.mdps, families.policies, families.loss_points])
def test_draws_meet_their_constraints_in_any_family_and_while_shrinking(maker):
    family = maker(max_states=4, parameters=EVERY)
    for seed in range(8):
        record = Draws(Seeded(seed))
        family.build(record)
        for given in [values_of(record.made), *itertools.islice(simpler(record.made), 0, 200, 20)]:
            instance, parameters = family.build(Draws(Seeded(0), given))
            assert_valid(model_of(instance), **parameters)


@pytest.mark.parametrize("rows", [3, 12])
def test_draws_fit_a_users_model(rows):
    mdp = lpmdp.models.gridworld(rows)
    assert_valid(mdp, **families.mdps(parameters=EVERY).around(mdp).draw(Seeded(0)).parameters)


def test_only_draws_in_units_of_reward_are_rescaled():
    family = families.loss_points(others=["u"], parameters=EVERY | {"eta": draws.rate()})
    case = family.draw(Seeded(3))
    before, after = case.parameters, rescaled(case, 4.0, kinds=family.parameters).parameters
    assert all(np.array_equal(after[name], 4 * before[name]) for name in ("V", "errors", "u"))
    assert all(np.array_equal(after[name], before[name]) for name in ("Q", "pi", "Psi", "rates"))
    assert after["eta"] == before["eta"] / 4
    assert np.array_equal(after["models"][1].rewards, 4 * before["models"][1].rewards)


def test_a_false_claim_about_drawn_values_shrinks_to_one_state():
    @lpmdp.claim(over=families.mdps(parameters={"V": draws.values(), "W": draws.values()}))
    def contracts_twice_as_fast(mdp, V, W):
        P, r = mdp.to_arrays()
        moved = (r + mdp.discount * P @ V).max(axis=1) - (r + mdp.discount * P @ W).max(axis=1)
        return lpmdp.at_most(np.abs(moved).max(), mdp.discount / 2 * np.abs(V - W).max())

    found = lpmdp.falsify(contracts_twice_as_fast, trials=200, jobs=1).counterexample
    assert found.parameters["V"].shape == (1,)


def every_chain_is_primitive(mdp):
    P, states = mdp.to_arrays()[0] > 0, np.arange(mdp.n_states)
    policies = itertools.product(*map(np.flatnonzero, mdp.available))
    return all(np.linalg.matrix_power(P[states, actions], len(P) ** 2).all() for actions in policies)


def test_ergodic_families_are_ergodic_under_every_deterministic_policy():
    family = families.qlp_problems(["tabular", "factored"], ergodic=True, max_states=4)
    models = [problem.mdp for problem in family.sample(60)]
    assert all(map(every_chain_is_primitive, models))
    assert any((mdp.transitions == 0).any() for mdp in models)


def test_the_test_of_ergodicity_agrees_with_trying_every_policy():
    models = families.mdps(max_states=4).sample(150)
    verdicts = [is_ergodic(mdp.transitions, mdp.pair_offsets) for mdp in models]
    assert verdicts == list(map(every_chain_is_primitive, models)) and 20 < sum(verdicts) < 130
    families.mdps(ergodic=True).around(lpmdp.models.chain(200))
    with pytest.raises(NotApplicable, match="ergodic"):
        families.mdps(ergodic=True).around(lpmdp.models.riverswim())


def test_a_draw_without_its_brackets_is_named():
    with pytest.raises(lpmdp.InvalidProblem, match="V is a function"):
        families.mdps(parameters={"V": draws.values})
