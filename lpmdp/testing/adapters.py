"""Other libraries' solvers in the kit's terms, as examples to copy.

The kit's tolerance is relative and these libraries' are absolute, so each adapter converts it.
"""

from typing import Any

import numpy as np

from lpmdp.errors import require
from lpmdp.formats.libraries import to_mdptoolbox, to_quantecon
from lpmdp.model.mdp import MDP
from lpmdp.testing.answer import Answer
from lpmdp.testing.tolerance import horizon


def quantecon(mdp: MDP, method: str = "policy_iteration", tolerance: float = 1e-6, **options: Any) -> Answer:
    """``DiscreteDP.solve``. Bind the arguments with ``functools.partial``."""
    result = to_quantecon(mdp, "product").solve(method, epsilon=_absolute(mdp, tolerance), **options)
    return Answer(values=result.v, policy=result.sigma)


def quantecon_backward_induction(mdp: MDP) -> Answer:
    """``backward_induction``, for ``criterion="horizon"``."""
    induction = require("quantecon.markov", "peers").backward_induction
    values, policy = induction(to_quantecon(mdp, "product"), mdp.horizon, mdp.terminal)
    return Answer(values=values, policy=policy)


def mdptoolbox(mdp: MDP, method: str = "ValueIteration", tolerance: float = 1e-6, **options: Any) -> Answer:
    """A class of ``mdptoolbox.mdp``. They take no masks, and refuse γ = 0."""
    if not method.startswith("PolicyIteration") or method.endswith("Modified"):
        options["epsilon"] = _absolute(mdp, tolerance)
    if not mdp.flow.has_gain:
        options["discount"] = mdp.discount
    solver = getattr(require("mdptoolbox.mdp", "peers"), method)(*to_mdptoolbox(mdp), **options)
    solver.run()
    return Answer(values=solver.V, policy=solver.policy, gain=getattr(solver, "average_reward", None))


def mdpsolver(mdp: MDP, tolerance: float = 1e-6, **options: Any) -> Answer:
    """``mdpsolver.model.solve``. It takes no masks, and refuses γ = 0."""
    P, r = mdp.to_arrays()
    model = require("mdpsolver", "peers").model()
    model.mdp(
        discount=0.5 if mdp.flow.has_gain else mdp.discount,  # unused under average reward
        rewards=r.tolist(),
        tranMatProbs=[[row[row > 0].tolist() for row in rows] for rows in P],
        tranMatColumns=[[np.flatnonzero(row).tolist() for row in rows] for rows in P],
    )
    model.solve(criterion=mdp.criterion, tolerance=_absolute(mdp, tolerance), **options)
    return Answer(values=model.getValueVector(), policy=model.getPolicy())


def _absolute(mdp: MDP, tolerance: float) -> float:
    return tolerance * mdp.reward_scale * horizon(mdp)
