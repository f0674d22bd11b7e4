# A cell shows its last expression, and marimo writes the signatures.
# ruff: noqa: B018
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 6. Bias, error propagation, and breaking a theorem

    ## The bias

    A sample shows one next state, so the loss that samples estimate, $\tilde G$, has the mean over next
    states outside the exponential. By Jensen's inequality and Hoeffding's lemma,

    $$0 \le \tilde G - G \le \eta\, \gamma^2\, \mathrm{span}(V)^2 / 8.$$

    Unlike that of the squared error, this **double-sampling bias** shrinks with $\eta$. Move the span of
    $V$.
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
    span = mo.ui.slider(1, 20, value=4, label="span(V)", show_value=True)
    span
    return (span,)


@app.cell
def _(lpmdp, machine, np, span):
    etas, q = np.logspace(-3, 0, 25), [[span.value, span.value], [0, 0]]
    _problems = [lpmdp.QREPS(machine(discount=0.5), eta=eta) for eta in etas]
    bias = [lpmdp.limit_loss(p, q).value - lpmdp.logistic_bellman_error(p, q).value for p in _problems]
    return bias, etas


@app.cell(hide_code=True)
def _(bias, etas, plt, span):
    _figure, _axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    _axes.loglog(etas, bias, label="bias")
    _axes.loglog(etas, etas * (0.5 * span.value) ** 2 / 8, "--", label="bound")
    _axes.set(xlabel="η", ylim=(1e-6, 1e2))
    _axes.legend()
    _figure


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## How errors add up

    Let step $k$ miss the minimum of $G$ by $\varepsilon_k$. If the model is linear in the features, and
    each step's own $\mu$ is the next reference (**mirror**), then

    $$\text{Regret} \le B_0 + \sum_k \varepsilon_k +
    \frac{\mathrm{span}(r)}{1-\gamma} \sum_k \sqrt{\alpha\, \varepsilon_k / 2}.$$

    Running the new policy samples its occupancy instead (**on-policy**). With features the two references
    differ, the sum no longer telescopes, and the bound needs a further term, the drift. Below, every step
    is exact, so the bound above is just $B_0$. Switch the reference.
    """)


@app.cell(hide_code=True)
def _(mo):
    reference = mo.ui.radio(["mirror", "on-policy"], value="mirror", label="reference", inline=True)
    reference
    return (reference,)


@app.cell
def _(lpmdp, plots, reference):
    problem = lpmdp.catalogue()["propagation.on-policy-factored"].stored_cases()[0].instance.problem
    plots.regret(lpmdp.iterate(problem, steps=12, reference=reference.value))
    return (problem,)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Break a theorem

    A claim is a function that gives the two sides of a relation. `falsify` searches for an instance that
    breaks it, and simplifies what it finds. Edit this one and try your own. A search that finds nothing
    says "held", which is not a proof.
    """)


@app.cell
def _(lpmdp):
    @lpmdp.claim(over=lpmdp.families.qreps_problems(max_states=2))
    def one_step_halves_the_gap(problem):
        step = next(lpmdp.iterate(problem))
        before = lpmdp.expected_return(problem.mdp, problem.ref_policy)
        return lpmdp.at_most(step.optimal_return - step.expected_return, (step.optimal_return - before) / 2)

    lpmdp.falsify(one_step_halves_the_gap, trials=200, seed=0, jobs=1)
    return (one_step_halves_the_gap,)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** On-policy, after how many steps does the regret above first pass $B_0$?
    """)


@app.cell
def _():
    first_failure = None
    return (first_failure,)


@app.cell(hide_code=True)
def _(check, first_failure, lpmdp, problem):
    _first = next(step.number for step in lpmdp.iterate(problem) if step.regret > step.initial_bound)
    check(first_failure, _first, "Choose on-policy above, or look at step.regret in lpmdp.iterate(problem).")


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** Large steps do not save the claim. One state's actions pay 1 and 0, and $\eta = \alpha = 10$.
    Find a probability $p > 0$ of the better action from which one step does not halve the gap.
    """)


@app.cell
def _():
    stubborn_probability = None
    return (stubborn_probability,)


@app.cell(hide_code=True)
def _(bandit, check, lpmdp, one_step_halves_the_gap, stubborn_probability):
    def _breaks(p):
        start = lpmdp.QREPS(bandit([1, 0]), eta=10, alpha=10, ref_policy=[[p, 1 - p]])
        return p > 0 and not one_step_halves_the_gap(start)

    check(stubborn_probability, _breaks, "A step multiplies the odds of the better action by a fixed factor.")


if __name__ == "__main__":
    app.run()
