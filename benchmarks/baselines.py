"""Two other ways to look for a counterexample. Each returns the trials that it needed, or None.

Neither pays for judging numerical error, confirming or shrinking: a violation of 1e-6 counts at once.
"""

import itertools
from contextlib import suppress

import hypothesis
import numpy as np
from hypothesis import strategies as st

from lpmdp.errors import LpmdpError
from lpmdp.instances.record import Draws
from lpmdp.instances.sources import Seeded
from lpmdp.testing.strategies import _Drawn


def slack(claim, case):
    """The largest relative violation, or None if the claim does not apply."""
    with suppress(LpmdpError, ZeroDivisionError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        floor = 1e-3 * getattr(case.instance, "reward_scale", 1.0)
        shares = [
            one.excess / (np.abs(one.left) + np.abs(one.right) + floor) for one in claim.relations(case)
        ]
        return max(float(np.nan_to_num(share, nan=-1.0).max()) for share in shares)
    return None


class Uniform(Draws):
    """Uniform sizes and numbers, and uniform distributions. Every other model is deterministic."""

    def __init__(self, rng, deterministic):
        super().__init__(Seeded(rng))
        self.rng, self.deterministic = rng, deterministic

    def size(self, name, low, high):
        self._given.setdefault(name, self.source.integer(low, high))
        return super().size(name, low, high)

    def number(self, name, low, high, kind="linear"):
        if kind != "log":
            self._given.setdefault(name, self.source.real(low, high))
        return super().number(name, low, high, kind)

    def table(self, name, axes, low, high):
        self._given.setdefault(name, self.rng.uniform(low, high, [self.made[x].value for x in axes]))
        return super().table(name, axes, low, high)

    def rows(self, name, axes, *fresh):
        weights = self.rng.exponential(size=[self.made[x].value for x in axes])
        if self.deterministic and len(axes) == 3:
            weights = (weights == weights.max(axis=-1, keepdims=True)) * 1.0
        self._given.setdefault(name, weights)
        return super().rows(name, axes)


def plain_draws(claim, seed, trials):
    rng = np.random.default_rng(seed)
    for trial in range(1, trials + 1):
        if (slack(claim, claim.family.build(Uniform(rng, trial % 2 == 0))) or 0) > 1e-6:
            return trial
    return None


def with_hypothesis(claim, seed, trials):
    """The family as a strategy, with ``target`` on the slack."""
    count, found = itertools.count(1), []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=trials,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.target],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(st.composite(lambda draw: claim.family.draw(_Drawn(draw)))())
    def holds(case):
        trial, violation = next(count), slack(claim, case)
        if violation is not None:
            hypothesis.target(violation)
            found.extend([trial] * (violation > 1e-6))
            assert violation <= 1e-6

    with suppress(AssertionError):
        holds()
    return found[0] if found else None
