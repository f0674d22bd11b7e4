# A cell shows its last expression, and marimo writes the signatures.
# ruff: noqa: B018
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 4. REPS as mirror descent

    Relative entropy policy search climbs the primal's objective in small steps, each of which stays near
    the last occupancy in the relative entropy $D$:

    $$\mu_k = \arg\max_{\text{flows } \mu}\ \langle \mu, r \rangle - \frac{1}{\eta} D(\mu \,\|\, \mu_{k-1}).$$

    That is **mirror descent** on the polytope. With $\delta = r + \gamma PV - V$, a step's dual has no
    constraints, and its minimiser gives the step in closed form:

    $$\min_V\ \frac{1}{\eta} \log \sum_{x,a} \mu_{k-1}\, e^{\eta \delta} +
    (1-\gamma) \langle \nu_0, V \rangle, \qquad \mu_k \propto \mu_{k-1}\, e^{\eta \delta}.$$

    Each step's loss against an optimal occupancy $d^*$ is at most its progress towards it, over $\eta$. The
    sum telescopes, so the **regret** is bounded however long the run is:

    $$\sum_{k=1}^K \big( R^* - R(\pi_k) \big) \le B_0 = \frac{1}{\eta} D(d^* \,\|\, \mu_0).$$

    ## Move the step size

    Policy iteration jumps between vertices. REPS keeps inside, and as $\eta$ grows its first step nears the
    optimum. Q-REPS, the subject of the next lesson, takes a path of its own.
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
    eta = mo.ui.slider(steps=[0.25, 0.5, 1, 2, 4, 8, 16], value=2, label="η", show_value=True)
    eta
    return (eta,)


@app.cell
def _(eta, lpmdp, machine, plots, plt):
    mdp, start = machine(discount=0.5), [[0.2, 0.8], [0.95, 0.05]]
    run = list(lpmdp.iterate(lpmdp.REPS(mdp, eta=eta.value, ref_policy=start), steps=30))

    _figure, (_left, _right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    plots.polytope(mdp, steps=30, eta=eta.value, alpha=eta.value, start=start, ax=_left)
    plots.regret(run, ax=_right)
    _figure


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** One state has two actions, which pay 1 and 0. From the uniform policy, REPS takes one step with
    $\eta = \log 3$. What is the probability of the better action now?
    """)


@app.cell
def _():
    better_probability = None
    return (better_probability,)


@app.cell(hide_code=True)
def _(bandit, better_probability, check, lpmdp, np):
    _step = lpmdp.solve(lpmdp.REPS(bandit([1, 0]), eta=np.log(3)))
    check(better_probability, _step.policy[0, 0], "With one state V cancels, and the weights are exp(ηr).")


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** One state has four actions, and one is best. What is $B_0$ for the uniform policy and
    $\eta = 1/2$?
    """)


@app.cell
def _():
    regret_bound = None
    return (regret_bound,)


@app.cell(hide_code=True)
def _(bandit, check, lpmdp, regret_bound):
    _step = next(lpmdp.iterate(lpmdp.REPS(bandit([1, 0, 0, 0]), eta=0.5)))
    check(regret_bound, _step.initial_bound, "d* has all its mass on a pair to which μ₀ gives 1/4.")


if __name__ == "__main__":
    app.run()
