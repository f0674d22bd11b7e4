from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from tests.formats.samples import assert_same_model, optimal_values

# The forest of pymdptoolbox's documentation, and Puterman's example as in QuantEcon's, with their values.
FOREST_P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
FOREST_R = np.array([[0, 0], [0, 1], [4, 2]])
FOREST_VALUES = [26.244, 29.484, 33.484]
PUTERMAN = lpmdp.MDP(
    [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 0]]], [[5, 10], [-1, 0]], 0.95, None, [[1, 1], [1, 0]]
)
PUTERMAN_VALUES = [-8.57142857, -20]
BY_TRANSITION = np.repeat(FOREST_R.T[:, :, None], 3, axis=2)


def sparse_list(stack):
    return [sparse.csr_matrix(matrix) for matrix in stack]


@pytest.mark.parametrize(
    "P",
    [
        FOREST_P,
        FOREST_P.tolist(),
        FOREST_P.astype(np.float32),
        sparse_list(FOREST_P),
        np.array(sparse_list(FOREST_P)),
    ],
)
@pytest.mark.parametrize("R", [FOREST_R, FOREST_R.tolist(), BY_TRANSITION, sparse_list(BY_TRANSITION)])
def test_every_form_of_mdptoolbox(P, R):
    assert optimal_values(lpmdp.from_mdptoolbox(P, R, 0.9)) == pytest.approx(FOREST_VALUES)


def test_rewards_by_state():
    assert lpmdp.from_mdptoolbox(FOREST_P, [1, 2, 3], 0.9).rewards.tolist() == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_unavailable_actions_go_to_mdptoolbox_and_back(is_sparse):
    P, R = lpmdp.to_mdptoolbox(PUTERMAN, sparse=is_sparse)
    assert R[1, 1] == -np.inf
    assert all(np.allclose(matrix.sum(axis=1), 1) for matrix in P)
    assert_same_model(lpmdp.from_mdptoolbox(P, R, 0.95), PUTERMAN)


@pytest.mark.parametrize(
    ("P", "R", "message"),
    [
        (FOREST_P.transpose(1, 0, 2), FOREST_R, r"\[S, A, S\] layout"),
        (FOREST_P.transpose(1, 2, 0), FOREST_R, "MATLAB"),
        (FOREST_P, FOREST_R.T, "transpose"),
        (FOREST_P, BY_TRANSITION.transpose(1, 0, 2), r"\[S, A, S\] layout"),
        (sparse.csr_array(FOREST_P.reshape(6, 3)), FOREST_R, "lpmdp.MDP"),
        (FOREST_P * [[[1]], [[0]]], FOREST_R, "state 0, action 1 sum to 0"),
        (FOREST_P, FOREST_R * np.nan, "reward of state 0, action 0"),
        (None, None, "must be"),
    ],
)
def test_other_layouts_are_named(P, R, message):
    with pytest.raises(lpmdp.InvalidModel, match=message):
        lpmdp.from_mdptoolbox(P, R, 0.9)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_quantecons_pairs(form):
    Q, R = form([[0.5, 0.5], [0, 1], [0, 1], [0, 0]]), np.array([5, 10, -1, -np.inf])
    ddp = SimpleNamespace(
        R=R, Q=Q, beta=0.95, s_indices=np.array([0, 0, 1, 1]), a_indices=np.array([0, 1, 0, 1])
    )
    assert_same_model(lpmdp.from_quantecon(ddp), PUTERMAN)


@pytest.mark.parametrize("form", ["pairs", "product"])
def test_quantecon_takes_our_export(form):
    pytest.importorskip("quantecon")
    ddp = lpmdp.to_quantecon(PUTERMAN, form)
    assert ddp.solve().v == pytest.approx(PUTERMAN_VALUES)
    assert_same_model(lpmdp.from_quantecon(ddp), PUTERMAN)


def test_mdptoolbox_takes_our_export():
    solver = pytest.importorskip("mdptoolbox.mdp").PolicyIteration(*lpmdp.to_mdptoolbox(PUTERMAN), 0.95)
    solver.run()
    assert list(solver.V) == pytest.approx(PUTERMAN_VALUES)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_rewards_may_be_a_numpy_matrix():
    P, r = lpmdp.to_mdptoolbox(mdp := lpmdp.models.forest())
    assert lpmdp.from_mdptoolbox(list(map(np.matrix, P)), np.matrix(r), 0.9).exact == mdp.exact
