# A cell shows its last expression, and marimo writes the signatures.
# ruff: noqa: B018
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 5. Q-REPS and the logistic Bellman error

    The REPS update needs $\delta$, and so needs $P$. Q-REPS splits the occupancy into two copies,
    $\mu = d$, and also penalises the change $H$ in the policy of $d$:

    $$\max_{\mu, d}\ \langle \mu, r \rangle - \frac{1}{\eta} D(\mu \,\|\, \mu_{\text{ref}}) -
    \frac{1}{\alpha} H(d \,\|\, \pi_{\text{ref}}).$$

    The multiplier of $\mu = d$ is a Q-function. It gives a soft maximum, and a new policy that needs no
    model:

    $$V(x) = \frac{1}{\alpha} \log \sum_a \pi_{\text{ref}}(a \mid x)\, e^{\alpha Q(x,a)},
    \qquad \pi = \pi_{\text{ref}}\, e^{\alpha (Q - V)}.$$

    With the Bellman error $\Delta = r + \gamma PV - Q$, the dual is the **logistic Bellman error**

    $$G(Q) = \frac{1}{\eta} \log \sum_{x,a} \mu_{\text{ref}}\, e^{\eta \Delta} +
    (1-\gamma) \langle \nu_0, V \rangle.$$

    It is convex, and its gradient is never longer than 2 in the 1-norm. The squared Bellman error has
    neither property.

    ## Move the two step sizes

    On the left are both losses along $Q = (t, -t)$, for one state whose two actions pay −2. On the right is
    one step from the uniform policy, in a gridworld whose last corner pays 1.
    """)


@app.cell(hide_code=True)
def _():
    import marimo as mo
    import numpy as np
    from matplotlib import pyplot as plt

    import lpmdp
    from lpmdp import plots
    from lpmdp.lessons import bandit, check, machine

    return bandit, check, lpmdp, machine, mo, np, plots, plt


@app.cell(hide_code=True)
def _(mo):
    _steps = [0.3, 1, 3, 10, 30, 100]
    eta = mo.ui.slider(steps=_steps, value=3, label="η", show_value=True)
    alpha = mo.ui.slider(steps=_steps, value=3, label="α", show_value=True)
    mo.hstack([eta, alpha], justify="start", wrap=True)
    return alpha, eta


@app.cell
def _(alpha, bandit, eta, lpmdp, plots, plt):
    problem = lpmdp.QREPS(lpmdp.models.gridworld(4), eta=eta.value, alpha=alpha.value)
    solution = lpmdp.solve(problem)

    _figure, (_left, _right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    plots.losses(lpmdp.QREPS(bandit([-2, -2]), eta=eta.value, alpha=alpha.value), ax=_left)
    plots.gridworld(solution.values, solution.policy, ax=_right)
    _figure


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    The minimum of $G$ should equal the primal's maximum. Three routes that share no formula put that to the
    test.
    """)


@app.cell
def _(alpha, eta, lpmdp, machine):
    lpmdp.crosscheck(lpmdp.QREPS(machine(), eta=eta.value, alpha=alpha.value))


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** Write the soft maximum $V$. The tables `q` and `reference` have a row for each state.
    """)


@app.function
def soft_values(q, reference, alpha):
    return None


@app.cell(hide_code=True)
def _(check, lpmdp, machine, np):
    _q, _reference = np.array([[1.0, 0.0], [-1.0, 2.0]]), np.array([[0.3, 0.7], [0.9, 0.1]])
    _loss = lpmdp.logistic_bellman_error(lpmdp.QREPS(machine(), alpha=2, ref_policy=_reference), _q)
    check(soft_values(_q, _reference, 2), _loss.values, "Weigh exp(αq) by the reference, and sum each row.")


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** One state's two actions pay 1 and 0, and the reference is uniform. What is $G(0)$ for
    $\eta = \log 3$?
    """)


@app.cell
def _():
    loss_at_zero = None
    return (loss_at_zero,)


@app.cell(hide_code=True)
def _(bandit, check, loss_at_zero, lpmdp, np):
    _loss = lpmdp.logistic_bellman_error(lpmdp.QREPS(bandit([1, 0]), eta=np.log(3)), [0, 0])
    check(loss_at_zero, _loss.value, "At Q = 0 the soft maximum is 0, so Δ = r.")


if __name__ == "__main__":
    app.run()
