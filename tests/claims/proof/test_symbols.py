"""The symbolic and the float form of each quantity, at the same seeded points."""

from fractions import Fraction

import numpy as np
import pytest

from lpmdp import draws, families
from lpmdp import quantities as q
from lpmdp.arithmetic.arrays import exact, objects
from lpmdp.arithmetic.symbols import Symbol
from lpmdp.claims.exact.rebinding import Rebinder
from lpmdp.claims.proof import smt
from lpmdp.claims.proof.branches import branches
from lpmdp.claims.proof.instances import Symbolic
from lpmdp.claims.proof.system import System
from lpmdp.instances.record import Draws
from lpmdp.instances.sources import Seeded

DRAWN = {"V": draws.values(), "pi": draws.policy(), "mu": draws.table(0, 1), "other": draws.nearby_model()}
QUANTITIES = {
    "backups": lambda mdp, V, pi, **_: (
        q.backup(mdp, V),
        q.bellman(mdp, V),
        q.bellman(mdp, V, pi),
        q.bellman_error(mdp, V),
    ),
    "greedy": lambda mdp, V, mu, **_: (q.greedy(mdp, V), q.greedy_in(mdp, mu)),
    "policy": lambda mdp, pi, **_: (q.policy_values(mdp, pi), q.q_values(mdp, pi), q.advantages(mdp, pi)),
    "occupancy": lambda mdp, pi, **_: (
        q.occupancy(mdp, pi),
        q.state_occupancy(mdp, pi),
        q.expected_return(mdp, pi),
    ),
    "optimum": lambda mdp, **_: (
        q.optimal_values(mdp),
        q.advantages(mdp),
        q.optimal_return(mdp),
        q.optimal_policy(mdp),
    ),
    "flows": lambda mdp, mu, **_: (
        q.flow_residual(mdp, mu),
        q.norm(mu - q.occupancy(mdp, q.policy_of(mdp, mu)), 1),
    ),
    "norms": lambda mdp, V, pi, mu, **_: (
        q.norm(V),
        q.norm(V, 1),
        q.norm(mu, 2, pi),
        q.span(V),
        q.total_variation(pi, mu),
    ),
    "means": lambda mdp, pi, mu, **_: (
        q.inner(pi, mu),
        q.mean(pi, mu),
        q.variance(pi, mu),
        q.project_on_simplex(mu),
    ),
    "models": lambda mdp, other, pi, **_: (q.policy_values(other, pi), q.transition_matrix(other, pi)),
    "algorithms": lambda mdp, V, pi, **_: (
        *q.value_iteration(mdp, V, steps=2),
        *q.policy_iteration(mdp, pi, steps=1),
    ),
}
DISCOUNTED_ONLY = {
    "next": lambda mdp, V, **_: (q.next_values(mdp, V), q.next_variance(mdp, V)),
    "solve": lambda mdp, V, mu, **_: (
        np.linalg.solve(mu + 2 * np.eye(2), V),
        V / (1 - mdp.discount * mu[0, 0]),
    ),
}
CASES = [(name, {}) for name in QUANTITIES | DISCOUNTED_ONLY]
CASES += [
    (name, {"horizon": 2, "terminal_rewards": True}) for name in ("backups", "policy", "occupancy", "models")
]


def pins(symbolic, seed):
    """Equations that give each drawn unknown a value, which sum to 1 over a distribution."""
    system, rng = symbolic.system, np.random.default_rng(seed)
    weights = rng.permutation(len(system.unknowns)) + 1
    for index, unknown in enumerate(system.unknowns):
        total = weights[list(unknown.simplex)].sum() if unknown.simplex else len(weights)
        value = Fraction(int(weights[index]), int(total)) - (0 if unknown.sense else Fraction(1, 2))
        yield (system.atom(Symbol(system, system.atom(0, "=").polynomial.context().gen(index)) - value, "="),)


class AtPoint(System):
    """Takes the branch that a point lies on."""

    pins = None

    def decide(self, polynomial, signs):
        if self.pins is None:
            return super().decide(polynomial, signs)
        return np.sign(round(self.values([Symbol(self, polynomial)])[0], 13)) in signs

    def values(self, numbers):
        results = [self.new("result") for _ in numbers]
        equations = [(self.atom(result - x, "="),) for result, x in zip(results, numbers, strict=True)]
        answer = smt.check(self.formula([*self.pins, *equations]).text(), 60, with_values=True)
        assert answer.status == "sat"
        self.point = answer.values
        return [answer.values[self.unknowns[self.index(result)].name] for result in results]


@pytest.mark.parametrize("name, options", CASES)
def test_symbols_agree_with_floats(name, options):
    function, family = (
        (QUANTITIES | DISCOUNTED_ONLY)[name],
        families.mdps(masks=False, parameters=DRAWN, **options),
    )
    for seed in range(2):
        system = AtPoint(next(branches()))
        symbolic = Symbolic(system, family, 2, 2)
        mdp, parameters = symbolic.case()
        system.pins = list(pins(symbolic, seed))
        parts = Rebinder("").translate(function)(mdp, **parameters)
        found = system.values([x for part in parts for x in objects(exact(part)).flat])

        widened, given = symbolic.found(system.point)
        mdp, parameters = widened.build(Draws(Seeded(0), given))
        expected = np.concatenate([np.ravel(part) for part in function(mdp, **parameters)])
        np.testing.assert_allclose(found, expected, atol=1e-9)
