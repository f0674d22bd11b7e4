import math

import numpy as np
import pytest

import lpmdp
from lpmdp.lessons import check, checkers

CHAIN = np.column_stack(
    [np.ones(8), lpmdp.exact_optimum(lpmdp.models.chain(8, discount=0.8)).values.astype(float)]
)


def soft(q, reference, alpha, **options):
    return np.log((reference * np.exp(alpha * q)).sum(axis=1, **options)) / alpha


# For each exercise: right answers, worked on paper; a near miss; and a likely wrong answer.
ANSWERS = {
    "good_mass": ([1 / 3, 0.33, 0.333, [0.33]], 0.3, 0.5),
    "policy_of": (
        [lambda mu: mu / mu.sum(axis=1, keepdims=True)],
        lambda mu: 1.02 * mu / mu.sum(axis=1, keepdims=True),
        lambda mu: mu / mu.sum(axis=0),
    ),
    "least_constant": ([4], 3.9, 2),
    "tying_discount": ([2 / 5], 0.41, 0.5),
    "one_feature_value": ([2], 1.95, 0.8),
    "two_features": ([CHAIN, CHAIN.round(3), CHAIN[:, ::-1]], CHAIN + np.eye(8, 2, -2) * 0.004, np.eye(8, 2)),
    "better_probability": ([3 / 4], 0.74, 2 / 3),
    "regret_bound": ([2 * math.log(4), 2.77], 2.8, math.log(4)),
    "soft_values": (
        [soft, lambda *arguments: soft(*arguments, keepdims=True)],
        lambda *arguments: 1.02 * soft(*arguments),
        lambda q, reference, alpha: q.max(axis=1),
    ),
    "loss_at_zero": ([math.log(2) / math.log(3), 0.63], 0.6, 0.5),
    "q_regret_bound": ([2.5 * math.log(4)], 3.5, 2 * math.log(4)),
    "first_failure": ([8], 7, 3),
    # The odds grow by e⁵, so the gap halves from p = 1/(e⁵ − 1) = 0.0068 upwards.
    "stubborn_probability": ([0.006, 1e-9], 0.007, 0.5),
    "chi_squared_probability": ([5 / 8, 0.62, 0.63], 0.6, 0.75),
    "conjugate": ([lambda y: max(y, 0) ** 2 / 2], lambda y: 0.51 * max(y, 0) ** 2, lambda y: y**2 / 2),
    "best_constant": ([9], 8.9, 10),
    "misleading_values": ([[2.55, 0.65], [2.6, 0.6]], [2.5, 0.7], [2.7, 0.5]),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_checker_tells_right_from_close_from_wrong(name):
    checker, (right, near, wrong) = getattr(checkers, name), ANSWERS[name]
    assert [checker(answer).text for answer in right] == ["✓ Correct."] * len(right)
    assert (checker(near).correct, checker(near).text[:7]) == (False, "≈ Close")
    assert (checker(wrong).correct, checker(wrong).text[:9]) == (False, "✗ Not yet")


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.parametrize("answer", ["<b>", math.nan, math.inf, -1, [], [[1, 2], [3]], {}, 1j, len])
def test_any_answer_gets_feedback(name, answer):
    feedback = getattr(checkers, name)(answer)
    assert feedback.correct is False
    assert "<b>" not in feedback._repr_html_()


def test_a_wrong_shape_is_named():
    assert "Wrong shape" in checkers.two_features(CHAIN.T).text
    assert "Wrong shape" in checkers.good_mass([1 / 3, 1 / 3]).text
    assert "shape (3,), and yours is one number" in checkers.soft_values(lambda q, *_: q.max()).text


def test_a_functions_exception_is_feedback():
    assert "IndexError" in checkers.policy_of(lambda mu: mu[7]).text


def test_a_small_number_is_not_matched_by_any_other_small_number():
    assert not check(0.004, 0.001, "").correct
    assert not check(0, 0.001, "").correct
