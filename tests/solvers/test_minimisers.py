"""Newton over a box, the two-player game, and the squared error's two methods."""

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp import losses, models

KINDS = ["qreps", "featured", "sparse", "reps", "featured-reps"]
OBJECTIVES = [{"discount": 0.8}, {"criterion": "average"}]


def build(kind, objective):
    mdp, random = models.garnet(5, 3, 3, **objective), lpmdp.features.random
    return {
        "qreps": lambda: lpmdp.QREPS(mdp, 4.0, 2.0),
        "featured": lambda: lpmdp.QREPS(mdp, 4.0, 2.0, random(15, 4)),
        "sparse": lambda: lpmdp.QREPS(mdp, 4.0, 2.0, sparse.csr_array(np.eye(4)[np.arange(15) % 4])),
        "reps": lambda: lpmdp.REPS(mdp, 4.0),
        "featured-reps": lambda: lpmdp.REPS(mdp, 4.0, random(5, 3)),
    }[kind]()


def sampled(problem, size, terms=losses.empirical_terms):
    return terms(problem, lpmdp.sample_transitions(problem.mdp, problem.ref_occupancy, size))


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_newton_agrees_with_cvxpy(kind, objective):
    problem = build(kind, objective)
    for terms, bound in [
        (losses.limit_terms(problem), None),
        (sampled(problem, 8), 3.0),
        (sampled(problem, 300, losses.pooled_terms), None),
        (sampled(problem, 60, lambda *given: losses.simulator_terms(*given, 3)), 0.05),
    ]:
        ours, theirs = (lpmdp.minimise(terms, method, bound=bound) for method in ("newton", "cvxpy"))
        assert ours.value == pytest.approx(theirs.value, abs=1e-6)
        assert ours.value <= theirs.value + 1e-10
        assert ours.at_bound == theirs.at_bound
        assert ours.gap < 1e-9
        assert np.abs(ours.theta).max() <= ours.bound


BANDIT = lpmdp.MDP([[[1], [1]]], [[1, 0]], 0.5)


@pytest.mark.parametrize("features", [None, np.eye(2)])
@pytest.mark.parametrize("bound", [1.0, 1000.0, None])
def test_an_unsampled_action_leaves_no_minimum(features, bound):
    """The loss is 1 + V − Q₀, which falls as Q₁ − Q₀ does. In the widest box it levels off unseen."""
    terms = losses.empirical_terms(
        lpmdp.QREPS(BANDIT, features=features), lpmdp.Samples(BANDIT, [0], [0], [0], [1])
    )
    found = lpmdp.minimise(terms, bound=bound)
    assert found.value == pytest.approx(1 + np.log((1 + np.exp(-2 * found.bound)) / 2), abs=1e-8)
    assert found.at_bound
    assert not found.attained
    assert "not active" not in repr(found)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_the_graph_and_the_linear_program_agree_on_which_losses_have_a_minimum(objective):
    mdp, verdicts = models.garnet(3, 2, 2, seed=1, initial=[1, 0, 0], **objective), []
    for seed in range(40):
        samples = lpmdp.sample_transitions(mdp, np.ones((3, 2)), 2 + seed % 14, seed=seed)
        for kind, size in ((lpmdp.QREPS, 6), (lpmdp.REPS, 3)):
            tabular, featured = (
                lpmdp.play_game(losses.empirical_terms(kind(mdp, features=features), samples), 1).attained
                for features in (None, np.eye(size))
            )
            assert tabular == featured
            verdicts.append(tabular)
    assert 10 < sum(verdicts) < 70


def test_the_default_box_never_cuts_off_a_minimum():
    """Nearly dependent features put the minimum far out."""
    tabular = lpmdp.QREPS(BANDIT)
    skewed = tabular.replace(features=[[1, 1], [1, 1.001]])
    found = lpmdp.minimise(sampled(skewed, 21))
    assert found.value == pytest.approx(lpmdp.minimise(sampled(tabular, 21)).value, abs=1e-9)
    assert np.abs(found.theta).max() > 100
    assert not found.at_bound


def test_a_large_sparse_loss_takes_the_matrix_free_route():
    problem = lpmdp.QREPS(models.garnet(400, 4), 3.0, 2.0)
    found = lpmdp.minimise(losses.exact_terms(problem), bound=50)
    assert found.value == pytest.approx(lpmdp.solve(problem).objective, abs=1e-10)
    assert lpmdp.minimise(sampled(problem, 2000)).gap < 1e-9


def test_the_limit_loss_is_minimised_on_rare_states_too():
    """Deterministic moves make it the exact loss."""
    problem = lpmdp.QREPS(models.chain(60, slip=0, discount=0.7), 5.0, 5.0)
    policy = lpmdp.minimise(lpmdp.limit_loss(problem, np.zeros(120))).loss.pi
    assert policy == pytest.approx(lpmdp.solve(problem).policy.ravel(), abs=1e-9)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_the_game_is_unbiased_and_converges_untuned(kind, objective):
    problem = build(kind, objective)
    for terms in (sampled(problem, 300), losses.exact_terms(problem)):
        theta = np.random.default_rng(1).normal(size=terms.size) / 3
        direction = lpmdp.learner_direction(terms, theta, 200_000)
        assert direction == pytest.approx(losses.Loss(terms, theta).gradient, abs=0.015)
        best = lpmdp.minimise(terms).value
        start = losses.Loss(terms, 0 * theta).value - best
        for sampler in ("exponentiated-gradient", "best-response"):
            assert (
                -1e-12
                < lpmdp.play_game(terms, 100_000, sampler, warm_start=False).value - best
                < 0.03 * start
            )


def test_the_game_keeps_to_its_box_its_seed_and_its_step():
    terms = sampled(build("qreps", {}), 10)
    first, again, other = (lpmdp.play_game(terms, bound=0.1, seed=seed) for seed in (1, 1, 2))
    assert np.abs(first.theta).max() <= 0.1 + 1e-12
    assert (first.theta == again.theta).all()
    assert (first.theta != other.theta).any()
    one_round = lpmdp.play_game(terms, 1, "best-response", learner_step=0.25).theta
    assert one_round == pytest.approx(-0.25 * lpmdp.learner_direction(terms, np.zeros(15)))


@pytest.mark.parametrize(("size", "step"), [(1, 0.05), (1, 500), (1e-35, 0.05)])
@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_the_game_with_a_feature_for_each_pair_is_the_tabular_game(kind, size, step):
    mdp = lpmdp.models.garnet(40, 3)
    tabular = lpmdp.QREPS(mdp, 2, 2)
    samples = lpmdp.sample_transitions(mdp, tabular.ref_occupancy, 45)

    def played(problem, unit):
        terms = lpmdp.losses.empirical_terms(problem, samples)
        return unit * lpmdp.play_game(terms, 200, learner_step=step / unit**2, bound=1e6 / unit).theta

    expected = played(tabular, 1)
    assert np.isfinite(expected).all()
    assert played(tabular.replace(features=kind(size * np.eye(120))), size) == pytest.approx(
        expected, abs=1e-9
    )


def test_the_default_game_copes_with_ill_conditioned_features():
    problem = lpmdp.QREPS(models.garnet(20, 2), 10, 1, np.vander(np.linspace(0, 1, 40), 6))
    terms = sampled(problem, 300)
    best = lpmdp.minimise(terms, bound=100).value
    warm, cold = (lpmdp.play_game(terms, bound=100, warm_start=w).value - best for w in (None, False))
    assert 0 < warm < 0.01 * cold


def test_the_game_serves_a_reference_with_zeros():
    problem = lpmdp.QREPS(models.garnet(3, 3), 3.0, 3.0, ref_policy=[[0.5, 0.5, 0]] * 3)
    found = lpmdp.play_game(losses.limit_terms(problem), 50_000)
    assert found.value == pytest.approx(lpmdp.minimise(found).value, abs=1e-3)
    assert not found.theta[2::3].any()


@pytest.mark.parametrize("features", [None, np.eye(8) + 0.1])
def test_fitted_q_and_descent_find_the_optimal_values(features):
    mdp = models.garnet(4, 2, 2, discount=0.5)
    terms, best = losses.exact_terms(lpmdp.QREPS(mdp, features=features)), lpmdp.solve(lpmdp.LP(mdp))
    assert lpmdp.fitted_q_iteration(terms).q == pytest.approx(best.q_values.ravel(), abs=1e-10)
    assert lpmdp.descend_squared(terms, 8000).q == pytest.approx(best.q_values.ravel(), abs=1e-2)


def test_fitted_q_settles_on_a_periodic_chain():
    mdp = models.wide_tree()
    fit = lpmdp.fitted_q_iteration(losses.exact_terms(lpmdp.QREPS(mdp)))
    assert fit.value < 1e-20
    assert lpmdp.expected_return(mdp, mdp.to_table(fit.pi)) == pytest.approx(1 / 3)


def test_fitted_q_diverges_on_the_theta_to_two_theta_example():
    terms = losses.array_terms([[1]], [0], [[2]], [[1]], discount=0.9)
    assert lpmdp.fitted_q_iteration(terms, 3, start=[1]).theta == pytest.approx([1.8**3])
    with pytest.raises(lpmdp.NotConverged, match="diverged"):
        lpmdp.fitted_q_iteration(terms, 2000, start=[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda terms: lpmdp.minimise(lpmdp.QREPS(BANDIT)), "not a loss"),
        (lambda terms: lpmdp.minimise(terms, "adam"), "method is 'adam'"),
        (lambda terms: lpmdp.minimise(terms, bound=0), "bound"),
        (lambda terms: lpmdp.play_game(terms, 0), "steps"),
        (lambda terms: lpmdp.play_game(terms, sampler="eg"), "Choose from"),
        (lambda terms: lpmdp.play_game(terms, sampler_step=2), "at most eta"),
        (lambda terms: lpmdp.learner_direction(terms, [0]), "takes 2 weights"),
        (lambda terms: lpmdp.descend_squared(terms, step_size=-1), "step_size"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(lpmdp.InvalidProblem, match=message):
        call(losses.exact_terms(lpmdp.QREPS(BANDIT)))
