"""Average reward: duality on any chain structure, and the limit of the discounted problem."""

from collections.abc import Iterator

from lpmdp.claims.statements.claim import claim
from lpmdp.claims.statements.relations import Relation, at_most
from lpmdp.errors import UnsupportedChain
from lpmdp.instances import families
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QREPS, REPS
from lpmdp.numerics.arrays import span
from lpmdp.routes.solve import solve
from lpmdp.theorems.comparing import CONIC_PAIRS, routes_agree

_RATE = [1.0, 0.1, 0.3, 3.0, 10.0, 30.0]  # times the scale of the rewards


@claim(
    "average.duality",
    over=families.mdps(criterion="average", parameters={"eta": _RATE, "alpha": _RATE}),
    source="talk",
    latex=r"\max_\mu \langle \mu, r \rangle = \min_{g, V} \langle \nu_0, g \rangle"
    r" = \langle \nu_0, g^* \rangle",
    test="The LP is checked on every chain structure. REPS and Q-REPS are checked where they are defined.",
    instances=25,
    max_pairs=CONIC_PAIRS,
)
def average_duality(mdp: MDP, eta: float, alpha: float) -> Iterator[Relation]:
    """Under average reward the LP's primal and dual equal the optimal gain, and the three routes agree
    for REPS and Q-REPS."""
    yield from routes_agree(solve(LP(mdp)))
    eta, alpha = eta / mdp.reward_scale, alpha / mdp.reward_scale
    try:
        problems = REPS(mdp, eta), QREPS(mdp, eta, alpha)
    except UnsupportedChain:
        return
    for problem in problems:
        yield from routes_agree(solve(problem))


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
    average, leaks = solve(LP(mdp)), (1e-2, 1e-4, 1e-6)
    distances = [
        abs(solve(LP(mdp.replace(discount=1 - leak))).objective - average.objective) for leak in leaks
    ]
    return at_most(distances, [leak * span(average.values) for leak in leaks], scale=mdp.reward_scale)
