# marimo writes the signatures of the cells.
# mypy: ignore-errors

import marimo

__generated_with = "0.26.1"
app = marimo.App()


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    # 7. Other penalties and their duals

    REPS pays for moving in relative entropy, and its step came out as an exponential. That was a choice.
    This lesson derives the dual for a whole family of prices, or **penalties**, and then tests a dual of our
    own.

    ## One derivation for them all

    Let $w = \mu / \mu_{\text{ref}}$ be the factor by which a pair's mass changes. Take a convex function $f$
    that is least, and 0, at $w = 1$. The penalty $\sum \mu_{\text{ref}}\, f(w)$ is called an
    **$f$-divergence**, and the problem is

    $$\max_{\text{flows } \mu}\ \langle \mu, r \rangle - \frac{1}{\eta} \sum_{x,a} \mu_{\text{ref}}\, f(w).$$

    Take any $V$, with its Bellman error $\delta = r + \gamma PV - V$. By equation (1) of lesson 4, a flow's
    objective is

    $$(1-\gamma) \langle \nu_0, V \rangle +
    \frac{1}{\eta} \sum_{x,a} \mu_{\text{ref}} \big[ w\, \eta \delta - f(w) \big].$$

    Each bracket depends on one number $w$. The most that it can be is the **convex conjugate** of $f$, at
    $y = \eta \delta$:

    $$f^*(y) = \max_{w \ge 0}\ w y - f(w).$$

    So every $V$ gives an upper bound, and the **dual** looks for the least one:

    $$\min_V\ (1-\gamma) \langle \nu_0, V \rangle +
    \frac{1}{\eta} \sum_{x,a} \mu_{\text{ref}}\, f^*(\eta \delta).$$

    The slope of $f^*$ is the best $w$. So, as in lesson 4, the dual's derivative in $V(x)$ is the inflow
    less the outflow of $\mu = \mu_{\text{ref}}\, w$. At the minimum that $\mu$ is a flow, and it meets the
    bound.

    To find the best $w$, solve $f'(w) = y$, and take 0 if the solution is negative. For $f = (w-1)^2/2$ that
    gives $w = (1+y)_+$, where $t_+$ means $\max(t, 0)$. The others are found in the same way.

    | Penalty | $f(w)$ | Best $w$ | $f^*(y)$ |
    |---|---|---|---|
    | `kl` | $w \log w - w + 1$ | $e^y$ | $e^y - 1$ |
    | `chi_squared` | $(w-1)^2/2$ | $(1+y)_+$ | $((1+y)_+^2 - 1)/2$ |
    | `reverse_kl` | $w - 1 - \log w$ | $1/(1-y)$ | $-\log(1-y)$, for $y < 1$ |
    | `hellinger` | $(\sqrt{w} - 1)^2$ | $1/(1-y)^2$ | $y/(1-y)$, for $y < 1$ |

    The first row is REPS. With no penalty, $f^*$ is 0 for $y \le 0$ and infinite beyond, which is the
    constraint $\delta \le 0$ of lesson 2. A penalty replaces that wall by a slope.

    ## Change the penalty

    On the left is the best $w$, with a dot for each pair of the machine. On the right are the masses that
    result. Once $y \le -1$, `chi_squared` gives a pair no mass at all. The others only shrink it, and
    `reverse_kl` does so most slowly. As $\eta$ grows, all four near the optimum of the LP.
    """)


@app.cell(hide_code=True)
def _():
    import cvxpy as cp
    import marimo as mo
    import numpy as np

    import lpmdp
    from lpmdp.lessons import checkers, choice, controls, machine, panels, show, slider
    from lpmdp.quantities import backup

    return (
        backup,
        checkers,
        choice,
        controls,
        cp,
        lpmdp,
        machine,
        mo,
        np,
        panels,
        show,
        slider,
    )


@app.cell(hide_code=True)
def _(choice, controls, slider):
    penalty = choice("penalty", ["kl", "chi_squared", "reverse_kl", "hellinger"], value="chi_squared")
    eta = slider("η", [0.1, 0.3, 1, 3, 10, 30], value=10)
    controls(penalty, eta)
    return eta, penalty


@app.cell(hide_code=True)
def _(backup, eta, lpmdp, machine, np, panels, penalty, show):
    def _draw(name, eta):
        mdp, term = machine(discount=0.5), getattr(lpmdp.penalties, name)(eta)
        solution = lpmdp.solve(lpmdp.Convex(mdp, term))
        reference = lpmdp.occupancy(mdp, np.full((2, 2), 0.5)).ravel()
        mu = solution.occupancy.ravel()
        y = eta * (backup(mdp, solution.values) - solution.values[:, None]).ravel()

        left, right = panels(2)
        ys = np.linspace(min(y.min(), -2), y.max() + 0.05, 200)
        left.plot(ys, term.maximiser(ys), label=f"best w for {name}")
        left.plot(y, mu / reference, "o", color="black", label="the four pairs")
        left.set(xlabel="y = ηδ", ylabel="w")
        bars = {"reference": reference, name: mu, "LP": lpmdp.solve(lpmdp.LP(mdp)).occupancy.ravel()}
        for place, (label, masses) in enumerate(bars.items()):
            drawn = right.bar(np.arange(4) + 0.3 * (place - 1), masses, 0.3, label=label)
            right.bar_label(drawn, fmt="%.2g", size=7)
        right.set_xticks(range(4), [f"{x}, {a}" for x in mdp.state_labels for a in mdp.action_labels])
        right.set(ylabel="mass")
        left.legend()
        right.legend()
        return left.figure

    show(_draw, penalty, eta)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## A penalty on the policy gives value iteration back

    Suppose that we pay only the price $H(\mu \,\|\, \pi_{\text{ref}})/\alpha$ of lesson 5. Equation (2) of
    lesson 4 now applies in each state apart. It bounds what a state adds to the objective by its mass times
    the soft maximum of $\delta$ there. Choose the $V$ that makes all these soft maxima 0:

    $$V(x) = \frac{1}{\alpha} \log \sum_a \pi_{\text{ref}}(a \mid x)\, e^{\alpha (r + \gamma PV)(x,a)}.$$

    Then no flow scores more than $(1-\gamma) \langle \nu_0, V \rangle$, and the policy
    $\pi_{\text{ref}}\, e^{\alpha \delta}$ scores exactly that. This is the Bellman equation with a soft
    maximum, and value iteration solves it as before. The two numbers below should agree.
    """)


@app.cell
def _(backup, lpmdp, machine, np):
    _mdp, _alpha, _V = machine(discount=0.5), 2.0, np.zeros(2)
    for _ in range(50):
        _V = np.log(np.exp(_alpha * backup(_mdp, _V)).mean(axis=1)) / _alpha

    _program = lpmdp.solve(lpmdp.Convex(_mdp, lpmdp.penalties.entropy(_alpha)))
    print(f"soft value iteration: {(1 - _mdp.discount) * _mdp.initial @ _V:.9f}")
    print(f"the convex program:   {_program.objective:.9f}")


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Test a dual of your own

    Take the penalty $\sum \mu^2 / 2$. The most that $\mu \delta - \mu^2/2$ can be seems to be $\delta^2/2$,
    which gives the dual below. `lpmdp.duality` makes the claim that its minimum is the primal's maximum, and
    `falsify` searches for a model on which it is not. Both sides are written in CVXPY.
    """)


@app.cell
def _(backup, cp, lpmdp, np):
    def primal(mdp, mu):
        rewards = backup(mdp, np.zeros(mdp.n_states))
        return cp.sum(cp.multiply(mu, rewards)) - cp.sum_squares(mu) / 2

    def dual(mdp, V):
        delta = backup(mdp, V) - V[:, None]
        return (1 - mdp.discount) * mdp.initial @ V + cp.sum_squares(delta) / 2

    _models = lpmdp.families.mdps(max_states=2, rewards=(-3, 3))
    lpmdp.falsify(lpmdp.duality(over=_models, primal=primal, dual=dual), trials=20, jobs=1)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    As it was first written, the dual's minimum is too large, so the derivation has a mistake. The second
    exercise finds it.

    ## Exercises

    **1.** One state's two actions pay 1 and 0, and the reference is uniform. With the penalty `chi_squared`
    and $\eta = 1/2$, what is the probability of the better action?
    """)


@app.cell
def _():
    chi_squared_probability = None
    return (chi_squared_probability,)


@app.cell(hide_code=True)
def _(checkers, chi_squared_probability):
    checkers.chi_squared_probability(chi_squared_probability)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    **2.** Write the conjugate $f^*(y)$ of $f(w) = w^2/2$, for one number $y$. Then mend the dual above until
    it holds. In CVXPY, $t_+$ is `cp.pos(t)`.
    """)


@app.function
def conjugate(y):
    return None


@app.cell(hide_code=True)
def _(checkers):
    checkers.conjugate(conjugate)


@app.cell(hide_code=True)
def _(mo):
    mo.md(r"""
    ## Reading

    The duals of $f$-divergences are after Nachum and Dai. For penalties on the policy, see Neu, Jonsson and
    Gómez, and Geist, Scherrer and Pietquin. Lee, Choi and Oh study one whose policies are sparse, which is
    `lpmdp.penalties.sparse`. The command `lpmdp verify --claim 'divergence.*'` tests the table above.
    """)


if __name__ == "__main__":
    app.run()
