# marimo writes the signatures of the cells.
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 8. A conjecture of your own

    This lesson takes one guess through three tools. `falsify` looks for a counterexample, `sharpen` finds
    the constant that the guess was missing, and `prove` settles the mended claim for every small model.

    ## The guess

    Value iteration repeats $V \leftarrow TV$, where $(TV)(x) = \max_a\, (r + \gamma PV)(x,a)$. When should
    it stop? We cannot see the **error** $\|V - V^*\|$, but we can see the **residual** $\|TV - V\|$. Here
    $\|\cdot\|$ is the largest size of any entry. So let us guess that the error is at most the residual.

    Here are both, along a run on the machine of lesson 1. The guess looks right at first. Raise the discount.
    """)


@app.cell(hide_code=True)
def _():
    import marimo as mo
    import numpy as np

    import lpmdp
    from lpmdp import at_most, draws, families
    from lpmdp.lessons import checkers, controls, machine, panels, show, slider
    from lpmdp.quantities import bellman, norm, optimal_values

    return (
        at_most,
        bellman,
        checkers,
        controls,
        draws,
        families,
        lpmdp,
        machine,
        mo,
        norm,
        np,
        optimal_values,
        panels,
        show,
        slider,
    )


@app.cell(hide_code=True)
def _(controls, slider):
    discount = slider("γ", [0.1, 0.3, 0.5, 0.7, 0.9, 0.95], value=0.1)
    controls(discount)
    return (discount,)


@app.cell
def _(bellman, discount, machine, norm, np, optimal_values, panels, show):
    def _draw(discount):
        mdp, run = machine(discount), [np.zeros(2)]
        for _ in range(10):
            run.append(bellman(mdp, run[-1]))
        axes = panels(1)
        axes.semilogy([norm(V - optimal_values(mdp)) for V in run], "o-", label="error")
        axes.semilogy([norm(bellman(mdp, V) - V) for V in run], ".--", label="residual")
        axes.set(xlabel="updates")
        axes.legend()
        return axes.figure

    show(_draw, discount)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Falsify it

    A claim is a function that returns the two sides of a relation. Its family says what it is about: here,
    models with at most two states and two actions, and any vector $V$. `bellman(mdp, V)` is $TV$.
    """)


@app.cell
def _(at_most, bellman, draws, families, lpmdp, norm, optimal_values):
    small_models = families.mdps(max_states=2, max_actions=2, parameters={"V": draws.values()})

    @lpmdp.claim(over=small_models)
    def guess(mdp, V):
        error = norm(V - optimal_values(mdp))
        residual = norm(bellman(mdp, V) - V)
        return at_most(error, residual)

    lpmdp.falsify(guess, trials=200, jobs=1)
    return guess, small_models


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    The counterexample was made as small as it would go, so check it on paper. **Certified** means that the
    claim was run again in exact arithmetic, so that rounding is not to blame.

    ## Sharpen it

    Perhaps the guess lacks only a factor. `sharpen` searches for the largest ratio of the left side to the
    right, here at each of several discounts, and suggests a formula that fits.
    """)


@app.cell
def _(guess, lpmdp):
    lpmdp.sharpen(guess, by="discount", trials=400)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Prove it

    A search can miss the worst case, so that formula is still a guess. `prove` runs the same lines on
    symbols instead of numbers, and asks the solver z3 whether any values of them break the claim. That
    covers every reward, transition, discount and $V$, but only up to the size that we name.
    """)


@app.cell
def _(at_most, bellman, lpmdp, norm, optimal_values, small_models):
    @lpmdp.claim(over=small_models)
    def mended(mdp, V):
        error = norm(V - optimal_values(mdp))
        residual = norm(bellman(mdp, V) - V)
        return at_most((1 - mdp.discount) * error, residual)

    lpmdp.prove(mended, states=2, actions=2)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    For all sizes we need an argument, and now we know what to aim for. A mean or a maximum moves by no more
    than its entries do, so $\|TV - TW\| \le \gamma \|V - W\|$. And $TV^* = V^*$. Hence

    $$\|V - V^*\| \le \|V - TV\| + \|TV - TV^*\| \le \|V - TV\| + \gamma \|V - V^*\|,$$

    and moving the last term to the left gives the mended claim.

    ## Your turn

    The claim below says that an update never raises the residual. It holds, which means only that nothing
    tried broke it. Is there a factor to spare? Change the last line to
    `lpmdp.sharpen(mine, by="discount", trials=400)`. Put the factor into the claim, try `lpmdp.prove(mine)`,
    and then write a conjecture of your own.

    `lpmdp.quantities` has more words, such as `greedy`, `policy_values` and `span`, and plain NumPy works
    too. If the verdict is **inconclusive**, the tool could not decide, and says why.
    """)


@app.cell
def _(at_most, bellman, lpmdp, norm, small_models):
    @lpmdp.claim(over=small_models)
    def mine(mdp, V):
        updated = bellman(mdp, V)
        return at_most(norm(bellman(mdp, updated) - updated), norm(updated - V))

    lpmdp.falsify(mine, trials=200, jobs=1)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** When value iteration stops, it may as well return $TV$. What is the least $c$ for which
    $\|TV - V^*\| \le c\, \|TV - V\|$ on every model with $\gamma = 0.9$?
    """)


@app.cell
def _():
    best_constant = None
    return (best_constant,)


@app.cell(hide_code=True)
def _(best_constant, checkers):
    checkers.best_constant(best_constant)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** Refute a conjecture by hand: "if $V$ is within 1/4 of $V^*$, its greedy policy is optimal". The
    machine with $\gamma = 1/2$ has $V^* = (2.8, 0.4)$. Give a $V$ that breaks it, as a list of two numbers.
    """)


@app.cell
def _():
    misleading_values = None
    return (misleading_values,)


@app.cell(hide_code=True)
def _(checkers, misleading_values):
    checkers.misleading_values(misleading_values)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Reading

    The contraction is after Blackwell, and Puterman covers value iteration. For what a greedy policy can
    lose, see Singh and Yee, and Williams and Baird. `lpmdp claims bellman.sandwich` shows a better rule for
    stopping, after MacQueen, and `lpmdp claims` lists many more statements to sharpen or to break.
    """)


if __name__ == "__main__":
    app.run()
