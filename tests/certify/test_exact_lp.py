import numpy as np
import pytest

import lpmdp
from lpmdp.certify.balls import rationals
from lpmdp.certify.primal import exact_lp
from lpmdp.certify.rational.simplex import dual_simplex


def test_an_exact_lp_stops_when_its_work_is_spent():
    program = rationals(np.array([1.0, 2.0])), rationals(np.ones((1, 2))), rationals(np.ones(1)), [None, None]
    assert list(dual_simplex(*program)[0]) == [1, 0]
    with pytest.raises(lpmdp.TooLarge, match="stopped after 1 pivots"):
        dual_simplex(*program, max_work=0)


def test_a_certificate_stands_where_the_search_for_the_support_is_given_up(monkeypatch):
    """The budget allows only the first action, so the dual is not attained."""
    mdp = lpmdp.models.garnet(4, 2, seed=1)
    problem = lpmdp.QREPS(mdp, eta=2, alpha=2, constraints=[(np.tile([0.0, 1.0], (4, 1)), 0.0)])
    answer = lpmdp.solve(problem)
    answer = {"policy": answer.policy, "q_values": 0 * answer.q_values, "shadow_prices": [0.0]}
    narrow = lpmdp.certify_solution(problem, answer)
    monkeypatch.setattr(exact_lp, "_OPTIONAL_WORK", 0)
    wide = lpmdp.certify_solution(problem, answer)
    assert wide.lower <= narrow.upper < wide.upper
