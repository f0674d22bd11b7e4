"""Average reward: duality on any chain structure, the limit of the discounted problem, and the bias."""

from collections.abc import Iterator

import numpy as np

from lpmdp import LP, MDP, QREPS, REPS, Relation, UnsupportedChain, at_most, claim, draws, families, solve
from lpmdp.quantities import bias, diameter, optimal_return, span
from lpmdp.theorems import limits
from lpmdp.theorems.routes import routes_agree


@claim(
    "average.duality",
    over=families.mdps(criterion="average", parameters={"eta": draws.rate(), "alpha": draws.rate()}),
    source="talk",
    latex=r"\max_\mu \langle \mu, r \rangle = \min_{g, V} \langle \nu_0, g \rangle"
    r" = \langle \nu_0, g^* \rangle",
    test="The LP is checked on every chain structure. REPS and Q-REPS are checked where they are defined.",
    instances=25,
    inconclusive=limits.POOR_SOLVES,
    too_costly=limits.cone_programs,
)
def average_duality(mdp: MDP, eta: float, alpha: float) -> Iterator[Relation]:
    """Under average reward the LP's primal and dual equal the optimal gain, and the three routes agree
    for REPS and Q-REPS."""
    yield from routes_agree(LP(mdp))
    try:
        problems = REPS(mdp, eta), QREPS(mdp, eta, alpha)
    except UnsupportedChain:  # they are defined only for one recurrent class
        return
    for problem in problems:
        yield from routes_agree(problem)


@claim(
    "average.discount-limit",
    over=families.mdps(criterion="average"),
    source="derived",
    latex=r"|R^*_\gamma - \langle \nu_0, g^* \rangle| \le (1-\gamma) \, \mathrm{span}(h)",
    test="At 1−γ = 1e-2, 1e-4 and 1e-6 the distance is at most (1−γ)·span(h), for an optimal bias h.",
    instances=60,
    max_pairs=20_000,
)
def discount_limit(mdp: MDP) -> Relation:
    """The optimal discounted return R* tends to the optimal gain as γ → 1."""
    average, discounts = solve(LP(mdp)), np.array([0.99, 0.9999, 0.999999])
    returns = np.array([optimal_return(mdp.replace(discount=discount)) for discount in discounts])
    return at_most(abs(returns - average.objective), (1 - discounts) * span(average.values))


@claim(
    "average.span",
    over=families.mdps(criterion="average", communicating=True),
    source="literature",
    after="Jaksch, Ortner, Auer",
    latex=r"\mathrm{span}(h^*) \le D \, \mathrm{span}(r)",
    instances=40,
    max_pairs=600,
)
def bias_is_within_the_diameter(mdp: MDP) -> Relation:
    """A communicating model has an optimal bias h with span(h) ≤ diameter × span(r)."""
    return at_most(span(bias(mdp)), diameter(mdp) * span(mdp.rewards))
