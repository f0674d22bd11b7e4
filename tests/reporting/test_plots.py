import io
import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path

import lpmdp
from lpmdp import models, plots
from lpmdp.lessons import bandit, machine


@pytest.fixture
def ax():
    axes = Figure().add_subplot()
    yield axes
    axes.figure.savefig(io.BytesIO(), dpi=30)


def line(ax, name):
    return next(one for one in ax.lines if one.get_label() == name).get_xydata()


def test_an_arrows_width_is_its_flow(ax):
    assert plots.graph(machine(), [[0.6, 0], [0, 0.4]], ax=ax) is ax
    widths = np.array([arrow.get_linewidth() for arrow in ax.patches[:5]])
    assert (widths - widths.min()) / np.ptp(widths) * 0.4 == pytest.approx([0.3, 0.3, 0, 0, 0.4])
    assert [text.get_text() for text in ax.texts] == ["good\n0.60", "worn\n0.40"]


def test_labels_are_not_read_as_formulas(ax):
    P, r = machine().to_arrays()
    mdp = lpmdp.MDP(P, r, 0.5, state_labels=[r"$\nope$", "a\nb"], action_labels=["_x $", "$^$"])
    for plot in (plots.graph, plots.polytope, plots.dual_region):
        plot(mdp, ax=ax)
    assert r"\$\nope\$" in [text.get_text() for text in ax.texts]


def test_a_gridworlds_arrows_point_where_the_actions_go(ax):
    plots.gridworld([0, 1, 2, 3, 4, 5, 9], [0, 1, 2, 3, 0, 0, 0], shape=(2, 3), ax=ax)
    assert ax.images[0].get_array().tolist() == [[0, 1, 2], [3, 4, 5]]
    arrows = ax.collections[0]
    assert np.sign([arrows.U, arrows.V]).T[:4].tolist() == [[0, -1], [1, 0], [0, 1], [-1, 0]]
    assert ax.yaxis_inverted()


def test_the_polytopes_paths_run_from_the_start_to_the_best_vertex(ax):
    mdp = bandit([1, 0, 0])
    plots.polytope(mdp, steps=30, eta=math.log(4), ax=ax)
    pairs = [int(name[-2]) for name in (ax.get_xlabel(), ax.get_ylabel())]
    assert line(ax, "deterministic policies") == pytest.approx(np.eye(3)[:, pairs])
    assert line(ax, "REPS")[1] == pytest.approx(np.array([4, 1, 1])[pairs] / 6)
    for name in ("REPS", "Q-REPS", "policy iteration"):
        assert line(ax, name)[[0, -1]] == pytest.approx(
            np.array([[1 / 3] * 3, [1, 0, 0]])[:, pairs], abs=1e-6
        )


@pytest.mark.parametrize("mdp", [models.two_state_stochastic(), models.forest(), bandit([0, 0, 0, 0])])
def test_flat_and_projected_polytopes(ax, mdp):
    plots.polytope(mdp, steps=2, ax=ax)
    assert len(line(ax, "deterministic policies")) == mdp.n_actions**mdp.n_states


@pytest.mark.parametrize("sign", [1, -1])
def test_the_dual_region_holds_the_feasible_values(ax, sign):
    plots.dual_region(machine().replace(costs=sign < 0), ax=ax)
    assert line(ax, "V*")[0] == pytest.approx([sign * 2.8, sign * 0.4])
    P, r = machine().to_arrays()
    points = np.random.default_rng(0).uniform([2, -0.4], [4, 2], (200, 2))
    feasible = [(v[:, None] >= r + 0.5 * P @ v).all() for v in points]
    assert Path(ax.patches[0].get_xy()).contains_points(sign * points).tolist() == feasible
    assert sum("tight" in one.get_label() for one in ax.lines) == 2


def test_only_the_logistic_loss_is_convex(ax):
    plots.losses(lpmdp.QREPS(bandit([-2, -2])), ax=ax)
    t, squared = line(ax, "squared").T
    assert squared == pytest.approx(1.25 * t**2 - 2 * np.abs(t))
    assert line(ax, "logistic")[:, 1] == pytest.approx(2 * np.log(np.cosh(t)))


def test_regret_and_its_bound(ax):
    plots.regret(lpmdp.iterate(lpmdp.REPS(bandit([1, 0]), eta=math.log(3)), 3), ax=ax)
    assert line(ax, "regret")[:, 1] == pytest.approx(np.cumsum([1 / 4, 1 / 10, 1 / 28]))
    assert line(ax, "B₀")[0, 1] == pytest.approx(math.log(2) / math.log(3))


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plots.graph(models.chain(1000)),
        lambda: plots.graph(lpmdp.LP(machine())),
        lambda: plots.graph(machine(), positions=[[0, 0], [0, 0]]),
        lambda: plots.polytope(models.chain(1000)),
        lambda: plots.dual_region(models.forest()),
        lambda: plots.gridworld(np.zeros(7)),
        lambda: plots.gridworld(np.zeros(4), [0, 1, 2, 7]),
        lambda: plots.losses(lpmdp.LP(machine())),
        lambda: plots.regret([]),
    ],
)
def test_bad_input_is_refused(draw):
    with pytest.raises(lpmdp.LpmdpError):
        draw()


def test_a_table_of_values_keeps_its_shape():
    ax = plots.gridworld(np.arange(16).reshape(2, 8), ax=Figure().add_subplot())
    assert ax.images[0].get_array().shape == (2, 8)


def test_every_action_has_a_style_of_its_own():
    keys = plots.graph(lpmdp.models.garnet(3, 14, 1), ax=Figure().add_subplot()).get_legend().get_lines()
    assert len({(key.get_color(), str(key._unscaled_dash_pattern)) for key in keys}) == 14


def test_the_losses_under_a_horizon_are_refused_for_that_reason(ax):
    with pytest.raises(lpmdp.InvalidProblem, match="horizon 3"):
        plots.losses(lpmdp.QREPS(lpmdp.MDP([[[1], [1]]], [[1, 0]], horizon=3)), ax=ax)
