# marimo writes the signatures of the cells.
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 5. Q-REPS and the logistic Bellman error

    The REPS step weighs each pair by $e^{\eta \delta}$, and $\delta$ contains $PV$. So even with the right
    $V$ in hand, we need the model to act. Value iteration has the same trouble, and the same cure: keep a
    table $Q(x,a)$, and repeat $Q \leftarrow r + \gamma P \max_a Q$.

    If $Q$ is too large to store, it is usual to fit it by minimising the **squared Bellman error**, the mean
    of $(r + \gamma P \max_a Q - Q)^2$ over the pairs. That loss is not convex, so descent can get stuck.
    This lesson derives a convex one.

    ## A second price

    Call the last occupancy $\mu_{\text{ref}}$ and the last policy $\pi_{\text{ref}}$. An occupancy $d$ has
    the policy $\pi_d(a \mid x) = d(x,a) / \sum_b d(x,b)$. The **conditional relative entropy** is the
    relative entropy $D$ of lesson 4 between two policies, averaged over the states that $d$ visits:

    $$H(d \,\|\, \pi_{\text{ref}}) = \sum_{x,a} d(x,a)
    \log \frac{\pi_d(a \mid x)}{\pi_{\text{ref}}(a \mid x)}.$$

    A step of **Q-REPS** pays both prices, with a second step size $\alpha$. It gives the flow two names,
    $\mu = d$, one for each price:

    $$\max_{\text{flows } \mu = d}\ \langle \mu, r \rangle - \frac{1}{\eta} D(\mu \,\|\, \mu_{\text{ref}}) -
    \frac{1}{\alpha} H(d \,\|\, \pi_{\text{ref}}).$$

    ## Solving one step

    Take any $Q$ and $V$, and let $\Delta = r + \gamma PV - Q$. The Bellman error of lesson 4 splits into
    $\delta = \Delta + (Q - V)$. Give one part to each name in that lesson's equation (1):

    $$\langle \mu, r \rangle = \langle \mu, \Delta \rangle + \langle d, Q - V \rangle +
    (1-\gamma) \langle \nu_0, V \rangle.$$

    We are free to choose $V$. Let it be the soft maximum of $Q$ in each state, and let $\pi_Q$ be the policy
    that attains it:

    $$V(x) = \frac{1}{\alpha} \log \sum_a \pi_{\text{ref}}(a \mid x)\, e^{\alpha Q(x,a)},
    \qquad \pi_Q = \pi_{\text{ref}}\, e^{\alpha (Q - V)}.$$

    Now use equation (2) of lesson 4 twice. In each state, it turns $\langle d, Q - V \rangle$ less the
    second price into $-H(d \,\|\, \pi_Q)/\alpha$. Over the pairs, it turns $\langle \mu, \Delta \rangle$
    less the first price into a soft maximum of $\Delta$, less $D(\mu \,\|\, \mu_Q)/\eta$, where $\mu_Q$ is
    $\mu_{\text{ref}}\, e^{\eta \Delta}$ scaled to sum to 1. So every flow, with every $Q$, has

    $$\text{objective} = G(Q) - \frac{1}{\eta} D(\mu \,\|\, \mu_Q) -
    \frac{1}{\alpha} H(d \,\|\, \pi_Q), \tag{3}$$

    where $G$ is the **logistic Bellman error**:

    $$G(Q) = \frac{1}{\eta} \log \sum_{x,a} \mu_{\text{ref}}\, e^{\eta \Delta} +
    (1-\gamma) \langle \nu_0, V \rangle.$$

    $D$ and $H$ are never negative, so $G(Q)$ bounds the objective. Its gradient is $d_Q - \mu_Q$, where
    $d_Q$ takes what flows into each state under $\mu_Q$ and shares it among the actions by $\pi_Q$. At the
    minimum of $G$ the two are equal. Then $\mu_Q$ is a flow whose policy is $\pi_Q$, and by (3) it meets the
    bound. So **a step minimises $G$ and plays $\pi_Q$**, which needs no model once $Q$ is known.

    As $\alpha$ grows, $V$ becomes $\max_a Q$, and $\Delta$ becomes the change that value iteration makes to
    $Q$. So $G$ measures the same error as the squared loss. But a soft maximum is convex and increasing,
    which makes $V$, $\Delta$ and $G$ convex in $Q$. And the gradient is a difference of two distributions,
    so the sizes of its entries sum to at most 2.

    ## Move the two step sizes

    Here are both losses along $Q = (t, -t)$, for one state whose two actions pay −2. The squared one has two
    valleys. The logistic one has one, whatever $\eta$ and $\alpha$ are. Below it, three routes that share no
    formula test that the minimum of $G$ is the step's maximum, on the machine of lesson 1.
    """)


@app.cell(hide_code=True)
def _():
    import marimo as mo
    import numpy as np  # noqa: F401 (for the first exercise)

    import lpmdp
    from lpmdp import plots
    from lpmdp.lessons import bandit, checkers, controls, machine, panels, show, slider

    return (
        bandit,
        checkers,
        controls,
        lpmdp,
        machine,
        mo,
        panels,
        plots,
        show,
        slider,
    )


@app.cell(hide_code=True)
def _(controls, slider):
    eta = slider("η", [0.3, 1, 3, 10, 30, 100], value=1)
    alpha = slider("α", [0.3, 1, 3, 10, 30, 100], value=1)
    controls(eta, alpha)
    return alpha, eta


@app.cell
def _(alpha, bandit, eta, lpmdp, panels, plots, show):
    def _draw(eta, alpha):
        return plots.losses(lpmdp.QREPS(bandit([-2, -2]), eta=eta, alpha=alpha), ax=panels(1)).figure

    show(_draw, eta, alpha)


@app.cell
def _(alpha, eta, lpmdp, machine, show):
    show(lambda eta, alpha: lpmdp.crosscheck(lpmdp.QREPS(machine(), eta=eta, alpha=alpha)), eta, alpha)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## The regret of Q-REPS

    Put the optimal occupancy $d^*$ into (3), write out its objective, and rearrange:

    $$\begin{aligned} R^* - G(Q) = {} & \frac{1}{\eta} \big[ D(d^* \,\|\, \mu_{\text{ref}}) -
    D(d^* \,\|\, \mu_Q) \big] \\ & + \frac{1}{\alpha} \big[ H(d^* \,\|\, \pi_{\text{ref}}) -
    H(d^* \,\|\, \pi_Q) \big]. \end{aligned} \tag{4}$$

    Each step's $\mu_Q$ and $\pi_Q$ are the next step's references, and the minimum of $G$ is at most the new
    policy's return. So the sum cancels as in lesson 4, and leaves one term for each price:

    $$\sum_{k=1}^K \big( R^* - R(\pi_k) \big) \le B_0 = \frac{1}{\eta} D(d^* \,\|\, \mu_0) +
    \frac{1}{\alpha} H(d^* \,\|\, \pi_0).$$

    ## Take more steps

    The bottom right corner of this gridworld pays 1. An arrow's length is the probability of its action, and
    the colour is the policy's value. The policy starts uniform, and step by step turns towards that corner.
    Where right and down are about equally good, it keeps both.
    """)


@app.cell(hide_code=True)
def _(controls, slider):
    steps = slider("steps", [1, 2, 3, 5, 10, 20], value=10)
    controls(steps)
    return (steps,)


@app.cell
def _(lpmdp, panels, plots, show, steps):
    def _draw(steps):
        grid = lpmdp.models.gridworld(3, 4, discount=0.9)
        *_, last = lpmdp.iterate(lpmdp.QREPS(grid, eta=3, alpha=3), steps=steps)
        values = lpmdp.policy_values(grid, last.policy)
        return plots.gridworld(values, last.policy, shape=(3, 4), ax=panels(1)).figure

    show(_draw, steps)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Exercises

    **1.** Write the soft maximum $V$. The NumPy arrays `q` and `reference` have a row for each state.
    """)


@app.function
def soft_values(q, reference, alpha):
    return None


@app.cell(hide_code=True)
def _(checkers):
    checkers.soft_values(soft_values)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** One state's two actions pay 1 and 0, and the reference is uniform. What is $G(0)$ for
    $\eta = \log 3$?
    """)


@app.cell
def _():
    loss_at_zero = None
    return (loss_at_zero,)


@app.cell(hide_code=True)
def _(checkers, loss_at_zero):
    checkers.loss_at_zero(loss_at_zero)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **3.** One state has four actions, and one is best. What is the $B_0$ of Q-REPS for the uniform policy,
    $\eta = 1/2$ and $\alpha = 2$?
    """)


@app.cell
def _():
    q_regret_bound = None
    return (q_regret_bound,)


@app.cell(hide_code=True)
def _(checkers, q_regret_bound):
    checkers.q_regret_bound(q_regret_bound)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Reading

    Q-REPS is from *Logistic Q-Learning*, by Bas-Serrano, Curi, Krause and Neu
    ([arXiv:2010.11151](https://arxiv.org/abs/2010.11151)). For the price $H$, see Neu, Jonsson and Gómez.
    The command `lpmdp verify --claim 'lbe.*'` tests the properties of $G$, and `lpmdp falsify sbe.convex`
    finds a model on which the squared error is not convex.
    """)


if __name__ == "__main__":
    app.run()
