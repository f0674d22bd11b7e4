import numpy as np
import pytest

import lpmdp


def load(folder, layout=None, **arrays):
    np.savez(folder / "model.npz", **arrays)
    return lpmdp.load(folder / "model.npz", None if "gamma" in arrays else 0.9, layout=layout)


def assert_arrays(mdp, P, r):
    for found, expected in zip(mdp.to_arrays(), (P, r), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("axes", ["san", "asn", "sna"])
def test_shapes_decide_the_layout(tmp_path, axes):
    P, r = lpmdp.models.garnet(4, 3).to_arrays()
    moved = np.einsum(f"san->{axes}", P)
    assert_arrays(load(tmp_path, P=moved, R=r), P, r)
    assert_arrays(load(tmp_path, T=moved.astype(np.float32), rewards=moved), P, (P * P).sum(axis=2))
    mdp = load(tmp_path, transitions=moved, C=r[:, 0], gamma=0.5, initial=[0, 1, 0, 0])
    assert_arrays(mdp, P, -r[:, [0, 0, 0]])
    assert (mdp.discount, mdp.costs, mdp.initial[1]) == (0.5, True, 1)


def test_as_many_states_as_actions_is_ambiguous(tmp_path):
    P, r = lpmdp.models.garnet(3, 3).to_arrays()
    moved = P.transpose(1, 0, 2)
    with pytest.raises(lpmdp.InvalidModel, match=r'ambiguous.*"san,sa" or "asn,sa" or "asn,as"\?'):
        load(tmp_path, P=moved, R=r)
    with pytest.raises(lpmdp.InvalidModel, match="ambiguous"):
        load(tmp_path, "asn", P=moved, R=r)
    assert_arrays(load(tmp_path, "asn,as", P=moved, R=r.T), P, r)
    assert_arrays(load(tmp_path, "san", P=P, R=r), P, r)


def test_minus_infinity_marks_an_unavailable_action(tmp_path):
    P, r = lpmdp.models.garnet(3, 2).to_arrays()
    P[1, 0] = 0
    with pytest.raises(lpmdp.InvalidModel, match="state 1, action 0 sum to 0, not 1"):
        load(tmp_path, P=P, R=r)
    r[1, 0] = -np.inf
    assert load(tmp_path, P=P, R=r).available.tolist() == [[1, 1], [0, 1], [1, 1]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": np.ones((1, 1, 1))}, "Name the transitions P"),
        ({"P": np.ones((2, 3, 4)), "R": np.ones(2)}, "no usual layout"),
        ({"P": np.ones((1, 1, 1)), "R": np.ones(1), "layout": "xyz"}, "Order the letters"),
    ],
)
def test_other_archives_are_refused(tmp_path, arrays, message):
    with pytest.raises(lpmdp.InvalidModel, match=message):
        load(tmp_path, **arrays)
