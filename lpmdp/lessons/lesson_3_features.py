# A cell shows its last expression, and marimo writes the signatures.
# ruff: noqa: B018
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 3. Features and relaxation

    The primal has a constraint for each state, which is too many. Take features $\Psi$, a matrix with a row
    for each state, and ask only that the flow balance along each of its columns:

    $$\Psi^\top E^\top \mu = \Psi^\top \big( \gamma P^\top \mu + (1-\gamma) \nu_0 \big),
    \qquad \textstyle\sum \mu = 1,$$

    where $E^\top \mu$ sums $\mu$ over the actions. This is a **relaxation**: more $\mu$ are feasible, so
    its value is at least $R^*$, and its solution need not be any policy's occupancy.

    Fewer constraints in the primal are fewer variables in the dual. If the constant lies in the span of the
    features, the dual is the old one with $V = \Psi\vartheta$. So $V$ is still feasible, and lies above
    $V^*$.

    ## Add features

    The model is a chain of eight states whose last one pays 1. The features are polynomials in the
    position.
    """)


@app.cell(hide_code=True)
def _():
    import marimo as mo
    import numpy as np
    from matplotlib import pyplot as plt

    import lpmdp
    from lpmdp.lessons import check, machine

    return check, lpmdp, machine, mo, np, plt


@app.cell
def _(lpmdp, np):
    mdp = lpmdp.models.chain(8, discount=0.8)
    exact = lpmdp.solve(lpmdp.LP(mdp))
    polynomials = np.polynomial.legendre.legvander(np.linspace(-1, 1, 8), 7)
    relaxed = {m: lpmdp.solve(lpmdp.LP(mdp, features=polynomials[:, :m])) for m in range(1, 9)}
    return exact, mdp, relaxed


@app.cell(hide_code=True)
def _(mo):
    size = mo.ui.slider(1, 8, value=2, label="number of features", show_value=True)
    size
    return (size,)


@app.cell(hide_code=True)
def _(exact, plt, relaxed, size):
    _figure, (_left, _right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    _left.plot(exact.values, "k.-", label="V*")
    _left.plot(relaxed[size.value].values, "o--", label="Ψϑ")
    _left.set(xlabel="state", ylabel="value")
    _right.plot(list(relaxed), [solution.objective for solution in relaxed.values()], ".-", label="relaxed")
    _right.plot(size.value, relaxed[size.value].objective, "o", color="C0", markersize=12)
    _right.axhline(exact.objective, color="black", linestyle=":", label="R*")
    _right.set(xlabel="number of features", ylabel="value of the program")
    _left.legend()
    _right.legend()
    _figure


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** The machine of the first lesson has the rewards 2, 1, 0 and −1. What is the value of its relaxed
    primal if the only feature is the constant 1?
    """)


@app.cell
def _():
    one_feature_value = None
    return (one_feature_value,)


@app.cell(hide_code=True)
def _(check, lpmdp, machine, one_feature_value):
    _relaxed = lpmdp.solve(lpmdp.LP(machine(), features=[[1], [1]]))
    check(one_feature_value, _relaxed.objective, "Any distribution over the pairs is now feasible.")


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** Two features are enough for the chain. Give an 8×2 matrix whose relaxation loses nothing.
    """)


@app.cell
def _():
    two_features = None
    return (two_features,)


@app.cell(hide_code=True)
def _(check, exact, lpmdp, mdp, np, two_features):
    def _loses_nothing(features):
        value = lpmdp.solve(lpmdp.LP(mdp, features=features)).objective
        return np.shape(features) == (8, 2) and np.isclose(value, exact.objective)

    check(two_features, _loses_nothing, "The dual must be able to express V*, which is exact.values.")


if __name__ == "__main__":
    app.run()
