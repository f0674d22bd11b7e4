# marimo writes the signatures of the cells.
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 6. Bias, error propagation, and breaking a theorem

    Lesson 5 minimised the logistic Bellman error $G$ exactly. A learner has only samples, and so misses the
    minimum. This lesson asks how large the error is, and what it does to the regret.

    ## The bias of one next state

    $G$ contains $\Delta = r + \gamma PV - Q$, where $PV$ is a mean over next states. A sample shows one next
    state $x'$, and gives $\hat\Delta = r + \gamma V(x') - Q$. This is $\Delta$ plus a noise $\xi$ of mean 0.
    The noise does not average out of a loss that is curved. For the squared Bellman error,

    $$\mathbb{E}\, \hat\Delta^2 = \Delta^2 + \gamma^2\, \mathrm{Var}\, V(x').$$

    The last term stays however many samples we take. It is called the **double-sampling bias**, because two
    independent next states of each pair would remove it. For the logistic error,

    $$\mathbb{E}\, e^{\eta \hat\Delta} = e^{\eta \Delta}\, \mathbb{E}\, e^{\eta \xi}.$$

    The last factor is at least 1, since $e^t \ge 1 + t$. To bound it above, we need the **span** of a
    vector, its largest entry less its smallest. The noise lies in an interval of length
    $w = \gamma\, \mathrm{span}(V)$. The function $\log \mathbb{E}\, e^{\eta \xi}$ has value and slope 0 at
    $\eta = 0$. Its second derivative is a variance on that interval, and so at most $w^2/4$. Hence the
    factor is at most $e^{\eta^2 w^2 / 8}$, which is Hoeffding's lemma.

    Let $\tilde G$ be the loss that endless samples would give. It is $G$ with that factor on each pair. Take
    the logarithm and divide by $\eta$:

    $$0 \le \tilde G - G \le \eta\, \gamma^2\, \mathrm{span}(V)^2 / 8.$$

    ## Shrink the step size

    On the left are both losses for the machine, where $Q$ is $t$ in the good state and 0 in the worn one.
    Lower $\eta$, and the gap between them closes. On the right is that gap at $t = 2$. It falls in
    proportion to $\eta$, and the bias of the squared error does not move.
    """)


@app.cell(hide_code=True)
def _():
    import marimo as mo
    import numpy as np

    import lpmdp
    from lpmdp import plots
    from lpmdp.lessons import checkers, choice, controls, drifting_problem, machine, panels, show, slider
    from lpmdp.losses.squared import squared_estimate

    return (
        checkers,
        choice,
        controls,
        drifting_problem,
        lpmdp,
        machine,
        mo,
        np,
        panels,
        plots,
        show,
        slider,
        squared_estimate,
    )


@app.cell(hide_code=True)
def _(controls, slider):
    eta = slider("η", [0.02, 0.05, 0.1, 0.2, 0.5, 1], value=1)
    controls(eta)
    return (eta,)


@app.cell(hide_code=True)
def _(eta, lpmdp, machine, np, panels, show, squared_estimate):
    def _losses(eta, t):
        problem, q = lpmdp.QREPS(machine(discount=0.9), eta=eta), [[t, t], [0, 0]]
        return lpmdp.logistic_bellman_error(problem, q).value, lpmdp.limit_loss(problem, q).value

    def _draw(eta):
        left, right = panels(2)
        ts = np.linspace(0, 3, 31)
        exact, sampled = np.transpose([_losses(eta, t) for t in ts])
        left.plot(ts, exact, color="black", label="$G$")
        left.plot(ts, sampled, label=r"$\tilde G$, from one next state")
        left.fill_between(ts, exact, sampled, alpha=0.25, label="bias")
        left.set(xlabel="t", ylabel="loss", ylim=(0.7, 1.4))

        etas, problem, q = np.geomspace(0.01, 1, 15), lpmdp.QREPS(machine(discount=0.9)), [[2, 2], [0, 0]]
        squared = squared_estimate(problem, q).value - lpmdp.squared_bellman_error(problem, q).value
        right.loglog(etas, [np.ptp(_losses(one, 2)) for one in etas], label="logistic error")
        right.loglog(eta, np.ptp(_losses(eta, 2)), "o", color="C0", markersize=10)
        right.loglog(etas, etas * (0.9 * 2) ** 2 / 8, "--", color="C0", label="its bound")
        right.axhline(squared, color="C1", label="squared error")
        right.set(xlabel="η", ylabel="bias at t = 2")
        left.legend()
        right.legend()
        return left.figure

    show(_draw, eta)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## How errors add up

    In value iteration, an error of $\varepsilon$ in every update can cost the greedy policy
    $2 \gamma \varepsilon / (1-\gamma)^2$ of its value. Here is the like result for Q-REPS. Let step $k$
    choose a $Q_k$ that misses the minimum of its loss $G_k$ by $\varepsilon_k$. Let $\mu_k$ and $\pi_k$ be
    its $\mu_Q$ and $\pi_Q$, and let $\hat\pi_k$ be the policy of the exact step, with occupancy $\hat d_k$.

    **First**, equation (4) of lesson 5 holds for every $Q$. If $\mu_k$ and $\pi_k$ are the next references,
    its sum still cancels, and leaves the bound of Q-REPS, with both of its terms:

    $$\sum_k \big( R^* - G_k(Q_k) \big) \le B_0 = \frac{1}{\eta} D(d^* \,\|\, \mu_0) +
    \frac{1}{\alpha} H(d^* \,\|\, \pi_0).$$

    **Second**, the minimum of $G_k$ is the exact step's return less two prices. So
    $G_k(Q_k) \le R(\hat\pi_k) + \varepsilon_k$.

    **Third**, $\pi_k$ is nearly as good as $\hat\pi_k$. Equation (3) of lesson 5, at the exact step, gives
    $H(\hat d_k \,\|\, \pi_k) \le \alpha \varepsilon_k$. Pinsker's inequality says that two distributions at
    relative entropy $D$ differ by moving at most $\sqrt{D/2}$ of their mass. Equation (1) of lesson 4, with
    $V$ the values of $\pi_k$, shows that $R(\hat\pi_k) - R(\pi_k)$ is the mean gain in $\pi_k$'s Q-values
    from moving that mass. Those values span at most $\mathrm{span}(r)/(1-\gamma)$. Add the three parts:

    $$\text{Regret} \le B_0 + \sum_k \varepsilon_k +
    \frac{\mathrm{span}(r)}{1-\gamma} \sum_k \sqrt{\alpha\, \varepsilon_k / 2}.$$

    The same holds if $Q$ is a combination of a few features, as long as $r$ and $P$ are linear in them too.

    ## Which reference?

    The first part took $\mu_k$ as the next reference, which is the **mirror** choice. But a learner gets its
    samples by running $\pi_k$, so its reference is that policy's occupancy $d_k$, the **on-policy** choice.
    With errors or with features, the two differ. The sum then no longer cancels, and every step but the last
    leaves a remainder, the **drift**, which must be added to the bound:

    $$\text{drift}_k = \frac{1}{\eta} \big[ D(d^* \,\|\, d_k) - D(d^* \,\|\, \mu_k) \big].$$

    Below are two states and three features. Every step is exact, so the bound without drift is just $B_0$.
    The mirror run stays below it. Switch the reference, and the regret passes it.
    """)


@app.cell(hide_code=True)
def _(choice, controls):
    reference = choice("reference", ["mirror", "on-policy"], value="mirror")
    controls(reference)
    return (reference,)


@app.cell
def _(drifting_problem, lpmdp, panels, plots, reference, show):
    def _draw(reference):
        run = lpmdp.iterate(drifting_problem(), steps=12, reference=reference)
        return plots.regret(run, ax=panels(1)).figure

    show(_draw, reference)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Break a theorem

    That model refutes a statement that sounds right. Here is another one: a step of Q-REPS halves the gap to
    the optimum. A claim is a function that gives the two sides of a relation. `falsify` searches for an
    instance that breaks it, and simplifies what it finds. Edit this one, for example by removing the `/ 2`.
    A search that finds nothing says "held", which is not a proof. Lesson 8 goes on from there.
    """)


@app.cell
def _(lpmdp):
    @lpmdp.claim(over=lpmdp.families.qreps_problems(max_states=2))
    def one_step_halves_the_gap(problem):
        best = lpmdp.solve(lpmdp.LP(problem.mdp)).objective
        before = lpmdp.expected_return(problem.mdp, problem.ref_policy)
        after = lpmdp.expected_return(problem.mdp, lpmdp.solve(problem).policy)
        return lpmdp.at_most(best - after, (best - before) / 2)

    lpmdp.falsify(one_step_halves_the_gap, trials=100, jobs=1)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** On-policy, after how many steps does the regret above first pass $B_0$? One dot lies just below
    the line. To be sure, print `step.regret` for each step of `lpmdp.iterate(drifting_problem(), steps=12)`.
    """)


@app.cell
def _():
    first_failure = None
    return (first_failure,)


@app.cell(hide_code=True)
def _(checkers, first_failure):
    checkers.first_failure(first_failure)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** Large steps do not always halve the gap either. One state's actions pay 1 and 0, and
    $\eta = \alpha = 10$. Find a probability $p > 0$ of the better action from which one step does not.
    """)


@app.cell
def _():
    stubborn_probability = None
    return (stubborn_probability,)


@app.cell(hide_code=True)
def _(checkers, stubborn_probability):
    checkers.stubborn_probability(stubborn_probability)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Reading

    For errors in value iteration, see Scherrer and Lesner, and `lpmdp claims avi.propagation`. The
    difference of two returns in the third part is after Kakade and Langford. The bias and the regret bound
    follow Neu's talk on *Logistic Q-Learning* ([arXiv:2010.11151](https://arxiv.org/abs/2010.11151)), with
    the constants and the drift worked out here. `lpmdp verify --claim 'propagation.*'` tests each form.
    """)


if __name__ == "__main__":
    app.run()
