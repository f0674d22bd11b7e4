# marimo writes the signatures of the cells.
# mypy: ignore-errors
# ruff: noqa: B018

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

    import lpmdp
    from lpmdp import plots
    from lpmdp.lessons import checkers, controls, machine, panels, show, slider

    return (
        checkers,
        controls,
        lpmdp,
        machine,
        mo,
        np,
        panels,
        plots,
        show,
        slider,
    )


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
def _(controls, slider):
    _steps = [k / 20 for k in range(21)]
    when_good = slider("π(repair | good)", _steps, value=0.5)
    when_worn = slider("π(repair | worn)", _steps, value=0.5)
    controls(when_good, when_worn)
    return when_good, when_worn


@app.cell
def _(lpmdp, mdp, np, panels, plots, show, when_good, when_worn):
    def _draw(when_good, when_worn):
        policy = np.array([[1 - p, p] for p in (when_good, when_worn)])
        mu = lpmdp.occupancy(mdp, policy)
        left, right = panels(2)
        plots.graph(mdp, mu, ax=left).set_title(f"return {lpmdp.expected_return(mdp, policy):.3f}")
        plots.polytope(mdp, steps=0, mark=mu, ax=right)
        return left.figure

    show(_draw, when_good, when_worn)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** The machine is always run and never repaired, and $\gamma = 1/2$. Solve the flow constraint of the
    good state on paper. What is $\mu(\text{good}, \text{run})$?
    """)


@app.cell
def _():
    good_mass = None
    return (good_mass,)


@app.cell(hide_code=True)
def _(checkers, good_mass):
    checkers.good_mass(good_mass)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** Recover the policy from an occupancy. Both are NumPy arrays with a row for each state.
    """)


@app.function
def policy_of(occupancy):
    return None


@app.cell(hide_code=True)
def _(checkers):
    checkers.policy_of(policy_of)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Reading

    The linear program is due to Manne (1960). Puterman covers it beside value iteration and policy iteration.
    """)


if __name__ == "__main__":
    app.run()
