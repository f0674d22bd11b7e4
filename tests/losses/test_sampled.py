"""The losses against their formulas, written out on dense tables."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

import lpmdp
from lpmdp import losses

S, A, ETA, ALPHA = 4, 3, 1.7, 0.6
RNG = np.random.default_rng(0)
P, R = RNG.dirichlet(np.ones(S), (S, A)), RNG.random((S, A, S))
POLICY, PHI, PSI = RNG.dirichlet(np.ones(A), S), RNG.normal(size=(S, A, 5)), RNG.normal(size=(S, 5))
THETA = RNG.normal(size=5)


@pytest.fixture(params=[(kind, gamma) for kind in ("qreps", "reps") for gamma in (0.8, 1.0)], ids=str)
def case(request):
    """A problem, Δ̂ by (x, a, x'), the loss's second term, and samples."""
    kind, gamma = request.param
    mdp = lpmdp.MDP(P, R, gamma) if gamma < 1 else lpmdp.MDP(P, R, criterion="average")
    if kind == "qreps":
        problem, Q = lpmdp.QREPS(mdp, ETA, ALPHA, PHI.reshape(-1, 5), POLICY), PHI @ THETA
        V = logsumexp(ALPHA * Q, b=POLICY, axis=1) / ALPHA
    else:
        problem, V = lpmdp.REPS(mdp, ETA, PSI, POLICY), PSI @ THETA
        Q = V[:, None]
    samples = lpmdp.sample_transitions(mdp, problem.ref_occupancy, 40)
    return problem, R + gamma * V - Q[:, :, None], (1 - gamma) * V.mean(), samples


def soft_mean(errors):
    return np.log(np.exp(ETA * np.array(errors)).mean()) / ETA


def test_each_loss_is_its_formula(case):
    problem, errors, start, samples = case
    x, a, y = samples.states, samples.actions, samples.next_states
    pooled = [errors[x, a, y][samples.pairs == pair].mean() for pair in samples.pairs]
    for loss, expected in [
        (
            lpmdp.limit_loss(problem, THETA),
            logsumexp(ETA * errors, b=problem.ref_occupancy[..., None] * P) / ETA,
        ),
        (lpmdp.empirical_loss(problem, THETA, samples), soft_mean(errors[x, a, y])),
        (lpmdp.simulator_loss(problem, THETA, samples), soft_mean((P * errors).sum(axis=2)[x, a])),
        (lpmdp.pooled_loss(problem, THETA, samples), soft_mean(pooled)),
    ]:
        assert loss.value == pytest.approx(expected + start, abs=1e-13)


def test_the_simulator_runs_from_the_limit_loss_to_the_exact_one(case):
    problem, *_, few = case
    many = lpmdp.sample_transitions(problem.mdp, problem.ref_occupancy, 200_000)
    one_draw = lpmdp.simulator_loss(problem, THETA, many, 1, seed=1).value
    assert one_draw == pytest.approx(lpmdp.limit_loss(problem, THETA).value, abs=0.02)
    many_draws = lpmdp.simulator_loss(problem, THETA, few, 20_000).value
    assert many_draws == pytest.approx(lpmdp.simulator_loss(problem, THETA, few).value, abs=0.02)


def test_random_rewards_of_one_transition_stay_apart():
    mdp = lpmdp.MDP([[[1]]], [[0]], 0.5)
    samples = lpmdp.Samples(mdp, [0] * 3, [0] * 3, [0] * 3, [1, -1, 1])
    assert lpmdp.empirical_loss(lpmdp.QREPS(mdp, ETA), [0], samples).value == pytest.approx(
        soft_mean([1, -1, 1])
    )


def test_plain_arrays_give_the_same_loss(case):
    problem, errors, start, samples = case
    x, a, y, gamma = samples.states, samples.actions, samples.next_states, problem.mdp.discount
    options = {"discount": gamma} if gamma < 1 else {"criterion": "average"}
    if problem.q_form:
        options |= {"alpha": ALPHA, "next_logits": np.log(POLICY)[y] + 3, "start_logits": np.log(POLICY)}
    taken, table = (PHI[x, a], PHI) if problem.q_form else (PSI[x], PSI)
    terms = losses.array_terms(
        taken, samples.rewards, table[y], table if gamma < 1 else None, eta=ETA, **options
    )
    assert losses.Loss(terms, THETA).value == pytest.approx(soft_mean(errors[x, a, y]) + start, abs=1e-13)


def test_plain_arrays_average_several_next_states_and_take_weights():
    terms = losses.array_terms(
        [[1], [0]], [1, 0], [[[[2]], [[4]]], [[[0]], [[0]]]], [[6]], discount=0.5, weights=[1, 3]
    )
    assert losses.Loss(terms, np.ones(1)).value == pytest.approx(np.log(np.exp(1.5) / 4 + 3 / 4) + 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start_features": None}, "needs start_features"),
        ({"rewards": [0, 1]}, "rewards has shape"),
        ({"next_features": [[1, 2]]}, "next_features has shape"),
        ({"next_logits": [-np.inf]}, "next_logits in row 0"),
        ({"features": [[np.nan]]}, "finite"),
        ({"weights": [-1]}, "negative"),
        ({"eta": 0}, "eta"),
    ],
)
def test_bad_arrays_are_named(change, message):
    good = {
        "features": [[1]],
        "rewards": [0],
        "next_features": [[1]],
        "start_features": [[1]],
        "discount": 0.5,
    }
    with pytest.raises(lpmdp.InvalidProblem, match=message):
        losses.array_terms(**good | change)


def test_samples_of_another_model_are_refused(case):
    with pytest.raises(lpmdp.InvalidProblem, match="other states"):
        losses.pooled_terms(lpmdp.QREPS(lpmdp.models.chain(6)), case[-1])


@pytest.mark.parametrize("objective", [{"discount": 0.8}, {"criterion": "average"}])
def test_the_squared_error_its_estimate_and_its_gradient(objective):
    problem, Q = lpmdp.QREPS(lpmdp.MDP(P, R, **objective), features=PHI.reshape(-1, 5)), PHI @ THETA
    mu, errors = problem.ref_occupancy, R + problem.mdp.discount * Q.max(axis=1) - Q[:, :, None]
    errors -= (mu[..., None] * P * errors).sum() * ("criterion" in objective)
    exact = lpmdp.squared_bellman_error(problem, THETA)
    assert exact.value == pytest.approx((mu * (P * errors).sum(axis=2) ** 2).sum())
    assert losses.squared_estimate(problem, THETA).value == pytest.approx(
        (mu[..., None] * P * errors**2).sum()
    )
    slope = approx_fprime(THETA, lambda theta: lpmdp.squared_bellman_error(problem, theta).value)
    assert exact.gradient == pytest.approx(slope, abs=1e-5)
