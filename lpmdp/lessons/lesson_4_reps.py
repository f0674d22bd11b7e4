# marimo writes the signatures of the cells.
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 4. REPS as mirror descent

    Value iteration and policy iteration trust the greedy action completely. If the values are a little
    wrong, the policy can change a lot. **Relative entropy policy search** (REPS) takes small steps instead.
    This lesson derives its step, and then a bound on how much those steps lose.

    ## What we need from lessons 1 and 2

    Write $\langle \mu, r \rangle$ for $\sum_{x,a} \mu(x,a)\, r(x,a)$, and $(PV)(x,a)$ for the mean of $V$ at
    the next state. A *flow* $\mu$ is the occupancy of some policy, and $\langle \mu, r \rangle$ is that
    policy's return. The **Bellman error** of a vector $V$ is

    $$\delta(x,a) = r(x,a) + \gamma (PV)(x,a) - V(x).$$

    The Bellman equation says that $\max_a \delta = 0$ in every state, and value iteration is the update
    $V \leftarrow V + \max_a \delta$. Multiply the flow constraint by $V(x)$ and sum over the states. For
    every flow $\mu$ and every $V$, that gives

    $$\langle \mu, r \rangle = \langle \mu, \delta \rangle + (1-\gamma) \langle \nu_0, V \rangle. \tag{1}$$

    ## A price for moving

    The **relative entropy** of two distributions measures how far apart they are:

    $$D(\mu \,\|\, q) = \sum_{x,a} \mu(x,a) \log \frac{\mu(x,a)}{q(x,a)}.$$

    It is 0 if $\mu = q$. Otherwise it is positive, because $\log t \ge 1 - 1/t$. All logarithms are natural.
    Step $k$ of REPS earns as much as it can, less a price for leaving the last occupancy:

    $$\mu_k = \arg\max_{\text{flows } \mu}\ \langle \mu, r \rangle - \frac{1}{\eta} D(\mu \,\|\, \mu_{k-1}).$$

    The **step size** $\eta > 0$ makes moving cheap or dear. The new policy $\pi_k$ is $\mu_k$ with each
    state's row scaled to sum to 1. With a squared distance in place of $D$ this would be projected gradient
    ascent. With $D$ it is called **mirror descent**.

    ## Solving one step

    First forget the flow constraint. Take any scores $g$ and any distribution $q$. Let
    $Z = \sum q\, e^{\eta g}$, so that $p = q\, e^{\eta g} / Z$ is a distribution. Then
    $\eta g = \log(p/q) + \log Z$. Average this over any distribution $\mu$:

    $$\langle \mu, g \rangle - \frac{1}{\eta} D(\mu \,\|\, q) =
    \frac{1}{\eta} \log Z - \frac{1}{\eta} D(\mu \,\|\, p). \tag{2}$$

    So the left side is at most $(\log Z)/\eta$, which is called the **soft maximum** of $g$, and it reaches
    that at $\mu = p$.

    Now put (1) into the step's objective, and use (2) with $g = \delta$ and $q = \mu_{k-1}$. Whatever $V$
    is, no flow scores more than

    $$G(V) = \frac{1}{\eta} \log \sum_{x,a} \mu_{k-1}\, e^{\eta \delta} +
    (1-\gamma) \langle \nu_0, V \rangle.$$

    This is the step's **dual**, and we want its least value. The derivative of $G$ in $V(x)$ is what flows
    into $x$ under $p$, less what flows out. At the minimum it is 0, so $p$ is a flow, and $p$ scores exactly
    $G(V)$. No flow scores more, so it is the step:

    $$\mu_k = \mu_{k-1}\, e^{\eta \delta} / Z, \quad \text{at the } V \text{ that minimises } G.$$

    Pairs with a larger Bellman error gain mass. As $\eta$ grows, the soft maximum becomes $\max \delta$, and
    minimising $G$ becomes the dual LP of lesson 2, whose solution is the $V^*$ that value iteration finds.

    ## How much the small steps lose

    Let $d^*$ be an optimal occupancy, and $R^*$ its return. The **regret** of $K$ steps is the sum of
    $R^* - R(\pi_k)$. Use (2) once more, now with $\mu = d^*$ and $p = \mu_k$, and add (1):

    $$R^* - G(V) = \frac{1}{\eta} \big[ D(d^* \,\|\, \mu_{k-1}) - D(d^* \,\|\, \mu_k) \big].$$

    The minimum $G(V)$ is the return $R(\pi_k)$ less a price, so $R^* - R(\pi_k)$ is at most the left side. A
    step can therefore be poor only if it brings us much nearer to $d^*$. Sum over $k$. All the terms on the
    right cancel but the first and the last, and the last is not positive:

    $$\sum_{k=1}^K \big( R^* - R(\pi_k) \big) \le B_0 = \frac{1}{\eta} D(d^* \,\|\, \mu_0).$$

    The bound does not grow with $K$, so the mean loss falls like $1/K$. This $B_0$ is that of REPS. The
    Q-REPS of the next lesson pays a second price, and its $B_0$ has a second term.

    ## Move the step size

    The first picture shows the flows of lesson 1's machine, with $\gamma = 0.8$. Policy iteration, which
    finds a policy's values and then turns greedy for them, jumps to a wrong vertex and from there to the best
    one. REPS keeps inside, and as $\eta$ grows its first step nears the optimum. Q-REPS also pays for
    changing the policy, and takes another path. In the second, the regret of REPS stays below $B_0$.
    """)


@app.cell(hide_code=True)
def _():
    import marimo as mo

    import lpmdp
    from lpmdp import plots
    from lpmdp.lessons import checkers, controls, machine, panels, show, slider

    return checkers, controls, lpmdp, machine, mo, panels, plots, show, slider


@app.cell(hide_code=True)
def _(controls, slider):
    eta = slider("η", [0.5, 1, 2, 4, 8, 16, 64], value=8)
    controls(eta)
    return (eta,)


@app.cell
def _(eta, machine, panels, plots, show):
    mdp, start = machine(discount=0.8), [[0.1, 0.9], [0.95, 0.05]]

    def _draw(eta):
        return plots.polytope(mdp, steps=30, eta=eta, alpha=eta / 2, start=start, ax=panels(1)).figure

    show(_draw, eta)
    return mdp, start


@app.cell
def _(eta, lpmdp, mdp, panels, plots, show, start):
    def _draw(eta):
        run = lpmdp.iterate(lpmdp.REPS(mdp, eta=eta, ref_policy=start), steps=30)
        return plots.regret(run, ax=panels(1)).figure

    show(_draw, eta)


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
def _(better_probability, checkers):
    checkers.better_probability(better_probability)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** One state has four actions, and one is best. What is the $B_0$ of REPS for the uniform policy and
    $\eta = 1/2$?
    """)


@app.cell
def _():
    regret_bound = None
    return (regret_bound,)


@app.cell(hide_code=True)
def _(checkers, regret_bound):
    checkers.regret_bound(regret_bound)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Reading

    REPS is due to Peters, Mülling and Altün, and mirror descent to Nemirovski and Yudin (1983). Zimin and
    Neu study rewards that change at every step. This lesson and the next two follow Gergely Neu's talk on
    Logistic Q-Learning. The command `lpmdp verify --claim 'reps.*'` tests the step on many models.
    """)


if __name__ == "__main__":
    app.run()
