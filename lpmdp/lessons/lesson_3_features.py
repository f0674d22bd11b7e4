# marimo writes the signatures of the cells.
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

    import lpmdp
    from lpmdp.lessons import checkers, controls, panels, show, slider

    return checkers, controls, lpmdp, mo, np, panels, show, slider


@app.cell
def _(lpmdp, np):
    mdp = lpmdp.models.chain(8, discount=0.8)
    exact = lpmdp.solve(lpmdp.LP(mdp))
    polynomials = np.polynomial.legendre.legvander(np.linspace(-1, 1, 8), 7)
    relaxed = {m: lpmdp.solve(lpmdp.LP(mdp, features=polynomials[:, :m])) for m in range(1, 9)}
    return exact, relaxed


@app.cell(hide_code=True)
def _(controls, slider):
    size = slider("number of features", range(1, 9), value=2)
    controls(size)
    return (size,)


@app.cell(hide_code=True)
def _(exact, panels, relaxed, show, size):
    def _draw(size):
        left, right = panels(2)
        left.plot(exact.values, "k.-", label="V*")
        left.plot(relaxed[size].values, "o--", label="Ψϑ")
        left.set(xlabel="state", ylabel="value")
        right.plot(list(relaxed), [one.objective for one in relaxed.values()], ".-", label="relaxed")
        right.plot(size, relaxed[size].objective, "o", color="C0", markersize=12)
        right.axhline(exact.objective, color="black", linestyle=":", label="R*")
        right.set(xlabel="number of features", ylabel="value of the program")
        left.legend()
        right.legend()
        return left.figure

    show(_draw, size)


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
def _(checkers, one_feature_value):
    checkers.one_feature_value(one_feature_value)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** Two features are enough for the chain of eight states with $\gamma = 0.8$. Give an 8×2 matrix whose
    relaxation loses nothing. You may use `exact`, the solution above.
    """)


@app.cell
def _():
    two_features = None
    return (two_features,)


@app.cell(hide_code=True)
def _(checkers, two_features):
    checkers.two_features(two_features)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Reading

    For how much a relaxation can lose, see de Farias and Van Roy, and `lpmdp claims alp.error`. Bas-Serrano
    and Neu study its policy, which can be poor even when its value is right:
    `lpmdp claims saddle.realisable`.
    """)


if __name__ == "__main__":
    app.run()
