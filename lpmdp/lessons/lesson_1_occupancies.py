# A cell shows its last expression, and marimo writes the signatures.
# ruff: noqa: B018
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 1. Occupancies and the primal

    The **occupancy** of a policy $\pi$ is the discounted share of time that it spends in each state and
    action:

    $$\mu(x,a) = (1-\gamma) \sum_{t \ge 0} \gamma^t \Pr(x_t = x,\ a_t = a).$$

    The return is linear in it, $R(\pi) = \langle \mu, r \rangle$. And what leaves a state is what flows in
    or starts there:

    $$\sum_a \mu(x,a) = \gamma \sum_{x',a'} P(x \mid x',a')\, \mu(x',a') + (1-\gamma)\, \nu_0(x).$$

    Every $\mu \ge 0$ that obeys this **flow constraint** is some policy's occupancy. So finding the best
    policy is a linear program, the **primal**: maximise $\langle \mu, r \rangle$ over the flows.

    Our model is a machine that is good or worn, and equally likely to start as either. Here $\gamma = 1/2$.
    """)


@app.cell(hide_code=True)
def _():
    import marimo as mo
    import numpy as np
    from matplotlib import pyplot as plt

    import lpmdp
    from lpmdp import plots
    from lpmdp.lessons import check, machine

    return check, lpmdp, machine, mo, np, plots, plt


@app.cell
def _(machine):
    mdp = machine(discount=0.5)
    mdp
    return (mdp,)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Move the policy

    On the left, an arrow's width is its flow. On the right is the set of all flows, a polytope. Its
    vertices are the deterministic policies, and a linear objective is largest at a vertex.
    """)


@app.cell(hide_code=True)
def _(mo):
    when_good = mo.ui.slider(0, 1, 0.05, value=0.5, label="π(repair | good)", show_value=True)
    when_worn = mo.ui.slider(0, 1, 0.05, value=0.5, label="π(repair | worn)", show_value=True)
    mo.hstack([when_good, when_worn], justify="start", wrap=True)
    return when_good, when_worn


@app.cell
def _(lpmdp, mdp, np, plots, plt, when_good, when_worn):
    policy = np.array([[1 - p, p] for p in (when_good.value, when_worn.value)])
    mu = lpmdp.occupancy(mdp, policy)

    _figure, (_left, _right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    plots.graph(mdp, mu, ax=_left).set_title(f"return {lpmdp.expected_return(mdp, policy):.3f}")
    plots.polytope(mdp, steps=0, mark=mu, ax=_right)
    _figure


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** The machine is always run and never repaired. Solve the flow constraint of the good state on
    paper. What is $\mu(\text{good}, \text{run})$?
    """)


@app.cell
def _():
    good_mass = None
    return (good_mass,)


@app.cell(hide_code=True)
def _(check, good_mass, lpmdp, mdp):
    check(good_mass, lpmdp.occupancy(mdp, [0, 0])[0, 0], "Half of the runs stay good: μ = γμ/2 + (1−γ)ν₀.")


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** Recover the policy from an occupancy. Both are tables with a row for each state.
    """)


@app.function
def policy_of(occupancy):
    return None


@app.cell(hide_code=True)
def _(check, lpmdp, mdp):
    _policy = [[0.3, 0.7], [0.9, 0.1]]
    check(policy_of(lpmdp.occupancy(mdp, _policy)), _policy, "Divide each row by the mass of its state.")


if __name__ == "__main__":
    app.run()
