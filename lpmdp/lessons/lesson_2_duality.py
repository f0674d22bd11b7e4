# A cell shows its last expression, and marimo writes the signatures.
# ruff: noqa: B018
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 2. The dual and complementary slackness

    Give each state's flow constraint a multiplier $V(x)$. The **dual** of the primal is

    $$\min_V\ (1-\gamma) \langle \nu_0, V \rangle \quad \text{with} \quad
    V(x) \ge r(x,a) + \gamma \sum_{x'} P(x' \mid x,a)\, V(x').$$

    For any flow $\mu$ and any $V$, the flow constraint gives

    $$(1-\gamma) \langle \nu_0, V \rangle - \langle \mu, r \rangle
    = \sum_{x,a} \mu(x,a)\, \big[ V(x) - r(x,a) - \gamma (PV)(x,a) \big].$$

    If $V$ is feasible, no term is negative, so $V$ bounds the return of every policy. At the optimum the
    two sides meet and every term is 0. That is **complementary slackness**: a pair has no mass, or its
    constraint is tight.

    ## Move the discount

    Each pair of the machine gives one line. The feasible region has a least point, $V^*$, and the lines
    through it are the optimal actions. Watch which ones they are.
    """)


@app.cell(hide_code=True)
def _():
    import marimo as mo

    import lpmdp
    from lpmdp import explain, plots
    from lpmdp.lessons import check, machine

    return check, explain, lpmdp, machine, mo, plots


@app.cell(hide_code=True)
def _(mo):
    discount = mo.ui.slider(0.1, 0.9, 0.05, value=0.5, label="γ", show_value=True)
    discount
    return (discount,)


@app.cell
def _(discount, machine, plots):
    mdp = machine(discount.value)
    plots.dual_region(mdp)
    return (mdp,)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    Here are the same two programs in fractions, as `lpmdp explain` writes them.
    """)


@app.cell
def _(explain, mdp):
    explain(mdp)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** With $\gamma = 1/2$, what is the least $c$ for which the constant $V = (c, c)$ is feasible?
    """)


@app.cell
def _():
    least_constant = None
    return (least_constant,)


@app.cell(hide_code=True)
def _(check, least_constant, lpmdp, machine):
    _relaxed = lpmdp.solve(lpmdp.LP(machine(0.5), features=[[1], [1]]))
    check(least_constant, _relaxed.objective / (1 - 0.5), "Every pair needs c ≥ r + γc.")


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** Find the discount at which three constraints are tight, so that two policies are optimal.
    """)


@app.cell
def _():
    tying_discount = None
    return (tying_discount,)


@app.cell(hide_code=True)
def _(check, explain, machine, tying_discount):
    check(
        tying_discount,
        lambda gamma: "tied" in explain(machine(gamma)).reasons(),
        "A worn machine that runs is worth 0. When is a repair worth 0 too?",
    )


if __name__ == "__main__":
    app.run()
