# marimo writes the signatures of the cells.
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

    The constraints say that one update of value iteration raises no entry of $V$. Then no later update does,
    and the updates converge to $V^*$. So every feasible $V$ lies above $V^*$, and the dual finds the same
    values as value iteration.

    ## Move the discount

    Each pair of the machine gives one line. The feasible region has a least point, $V^*$, and the lines
    through it are the optimal actions. Watch which ones they are. Below the picture are the two
    programs in fractions, as `lpmdp explain` writes them.
    """)


@app.cell(hide_code=True)
def _():
    import marimo as mo

    from lpmdp import explain, plots
    from lpmdp.lessons import checkers, controls, machine, panels, show, slider

    return (
        checkers,
        controls,
        explain,
        machine,
        mo,
        panels,
        plots,
        show,
        slider,
    )


@app.cell(hide_code=True)
def _(controls, slider):
    discount = slider("γ", [k / 20 for k in range(2, 19)], value=0.5)
    controls(discount)
    return (discount,)


@app.cell
def _(discount, machine, panels, plots, show):
    show(lambda discount: plots.dual_region(machine(discount), ax=panels(1)).figure, discount)


@app.cell
def _(discount, explain, machine, show):
    show(lambda discount: explain(machine(discount)), discount)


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
def _(checkers, least_constant):
    checkers.least_constant(least_constant)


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
def _(checkers, tying_discount):
    checkers.tying_discount(tying_discount)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Reading

    See Manne (1960) and Puterman. The command `lpmdp verify --claim 'lp.*'` tests these facts on many models.
    """)


if __name__ == "__main__":
    app.run()
