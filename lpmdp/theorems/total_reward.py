"""The expected total reward, with no discount."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp import LP, MDP, QREPS, REPS, Relation, UnsupportedChain, at_most, claim, draws, equal, families
from lpmdp.instances.cases import Case
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import bellman, greedy, norm, optimal_values, policy_values
from lpmdp.theorems import limits
from lpmdp.theorems.examples import case, deterministic
from lpmdp.theorems.routes import routes_agree

known = partial(claim, source="literature", instances=40)


@known(
    "total.duality",
    over=families.mdps(criterion="total", parameters={"eta": draws.rate(), "alpha": draws.rate()}),
    after="Kallenberg",
    latex=r"\max_{E^\top \mu = P^\top \mu + \nu_0} \langle \mu, r \rangle = \min_V \langle \nu_0, V \rangle",
    test="REPS and Q-REPS are checked where they are defined.",
    instances=12,
    inconclusive=limits.POOR_SOLVES,
    too_costly=limits.cone_programs,
)
def total_duality(mdp: MDP, eta: float, alpha: float) -> Iterator[Relation]:
    """Primal = dual = the optimal total reward, and the routes agree for REPS and Q-REPS."""
    yield from routes_agree(LP(mdp))
    try:
        problems = REPS(mdp, eta), QREPS(mdp, eta, alpha)
    except UnsupportedChain:  # they need a reference policy that stops
        return
    for problem in problems:
        yield from routes_agree(problem)


@known(
    "total.stopping",
    over=families.mdps(),
    after="Derman",
    latex=r"V^*_\gamma = V^*_{\mathrm{total}} \text{ for the transitions } (\gamma P, 1 - \gamma)",
    too_costly=limits.dense_arrays,
)
def discounting_is_stopping(mdp: MDP) -> Relation:
    """Discounting equals total reward on the model that stops with probability 1−γ at each step."""
    (P, r), last = mdp.to_arrays(), np.arange(mdp.n_states + 1) == mdp.n_states
    stops = np.full((*r.shape, 1), 1) * (1 - mdp.discount)
    moves = np.concatenate([np.concatenate([mdp.discount * P, stops], axis=2), [[last] * mdp.n_actions]])
    available = np.vstack([mdp.available, mdp.available[0]])
    stopping = MDP(moves, np.vstack([r, 0 * r[0]]), available=available, criterion="total")
    return equal(optimal_values(stopping)[:-1], optimal_values(mdp))


def _two_steps() -> list[Case]:
    """V − W is w itself."""
    return [
        case(
            deterministic([[1], [2], [2]], [[0], [0], [0]], criterion="total", goal=[2]),
            V=[2, 1, 0],
            W=[0, 0, 0],
        )
    ]


@known(
    "total.contraction",
    over=families.mdps(criterion="total", proper=True, parameters={"V": draws.values(), "W": draws.values()}),
    after="Bertsekas, Tsitsiklis",
    latex=r"\|(TV - TW)/w\| \le (1 - 1/\max w) \|(V - W)/w\|",
    test="V and W are 0 at the terminal states.",
    tight=True,
    examples=_two_steps,
)
def bellman_operator_contracts_by_steps(mdp: MDP, V: Floats, W: Floats) -> Iterator[Relation]:
    """If every policy stops, and w is the most expected steps from each state, then T contracts the norm
    ‖·/w‖ by the factor 1 − 1/max w."""
    going = ~mdp.flow.terminal
    w = optimal_values(mdp.replace(rewards=going[:, None] * np.ones(mdp.n_actions)))[going]
    if going.any():
        moved = (bellman(mdp, V) - bellman(mdp, W))[going]
        yield at_most(norm(moved / w), (1 - 1 / w.max()) * norm((V - W)[going] / w))


@known(
    "total.greedy",
    over=families.mdps(criterion="total"),
    after="Puterman",
    expected="refuted",
    latex=r"\pi \text{ greedy for } V^* \Rightarrow V^\pi = V^*",
    # Waiting costs nothing, so it ties with collecting the reward.
    examples=lambda: [deterministic([[0, 1], [1, 1]], [[0, 1], [0, 0]], criterion="total")],
)
def greedy_policy_is_optimal(mdp: MDP) -> Relation:
    """Under total reward, every policy that is greedy for V* is optimal.

    It need not be: a greedy policy may put off its reward for ever.
    """
    best = optimal_values(mdp)
    return at_most(best, policy_values(mdp, greedy(mdp, best)))
