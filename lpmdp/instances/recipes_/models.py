"""Models, features and problems, each built from named draws and valid whatever those are."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lpmdp.errors import UnsupportedChain
from lpmdp.instances import patterns
from lpmdp.instances.bounds import Bounds, Range
from lpmdp.instances.cases import NotApplicable
from lpmdp.instances.ergodicity import is_ergodic
from lpmdp.instances.record import Draws, normalised
from lpmdp.model import policies
from lpmdp.model.entries import Entries
from lpmdp.model.features import aggregated
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS, Problem, Regularised
from lpmdp.numerics.arrays import Bools, Floats

PAIR = ("state", "action")
_MAX_FACTORS = 200_000  # cells of Φ up to which a user's model is factored by its repeated rows


class Model(NamedTuple):
    mdp: MDP
    scale: float  # of its rewards
    factors: Floats | None = None  # Φ, if it was built as P = ΦM


def model(
    draws: Draws, bounds: Bounds, own: MDP | None, max_factors: int = 0, unichain: bool = False
) -> Model:
    """A model within ``bounds``, or the user's ``own``. With ``max_factors`` it is factored linear."""
    if own is not None:
        draws.size("state", own.n_states, own.n_states)
        draws.size("action", own.n_actions, own.n_actions)
        return Model(own, own.reward_scale, _repeated_rows(own) if max_factors else None)
    S = draws.size("state", bounds.min_states, bounds.max_states)
    A = draws.size("action", bounds.min_actions, bounds.max_actions)
    criteria = ("discounted", "average") if bounds.criterion == "both" else (bounds.criterion,)
    criterion, discount = draws.option("criterion", criteria), None
    if criterion == "discounted":
        least, most = bounds.discount or (0, bounds.max_discount)
        discount = draws.number("discount", least, most, "discount")
    if unichain and criterion == "average":
        bounds = replace(bounds, communicating=True)

    available = np.ones((S, A), bool)
    if bounds.masks is not False:
        available = ~draws.flags("unavailable", PAIR)
        available[:, 0] |= bounds.communicating or ~available.any(axis=1)
    low, high = bounds.rewards or (-1.0, 1.0)
    scale = reward_scale(draws, bounds, own)
    factor = 1.0 if bounds.rewards else scale

    Phi = None
    if max_factors:
        Phi, P = _factored(draws, bounds, available, max_factors)
        r = np.clip(Phi @ draws.table("reward weights", ("feature",), low, high), low, high)
    else:
        P = transitions(draws, bounds, available)
        by_move = bounds.transition_rewards and draws.option("rewards by transition", (False, False, True))
        r = draws.table("rewards", (*PAIR, "state") if by_move else PAIR, low, high)

    if bounds.reachable:
        initial = draws.positive_rows("initial", ("state",), 1e-2)
    else:
        initial = draws.rows("initial", ("state",), patterns.start)
    mask = None if available.all() else available
    mdp = MDP(P, factor * r, discount, initial, mask, criterion=criterion)
    return Model(mdp, scale, None if Phi is None else Phi.reshape(S * A, -1))


def like(mdp: MDP, entries: Entries, **changes: Any) -> MDP:
    """A model of other transitions, with the shape, labels and objective of ``mdp``."""
    kept = {
        name: getattr(mdp, name)
        for name in ("state_labels", "action_labels", "criterion", "initial", "costs")
    }
    kept["discount"] = mdp.discount if mdp.discount < 1 else None
    return MDP.from_entries(entries, (mdp.n_states, mdp.n_actions), **kept | changes)


def reward_scale(draws: Draws, bounds: Bounds, own: MDP | None) -> float:
    """A bound on the size of the rewards, which other quantities are drawn in proportion to."""
    if own is not None:
        return own.reward_scale
    if bounds.rewards:
        return max(map(abs, bounds.rewards)) or 1.0
    scales = bounds.reward_scales
    return draws.option("reward scale", scales[:1] * (2 * len(scales)) + scales[1:])


def time_scale(mdp: MDP) -> float:
    """About how many steps' rewards a value adds up."""
    return 1 / (1 - mdp.discount) if mdp.discount < 1 else float(mdp.n_states)


def transitions(draws: Draws, bounds: Bounds, available: Bools, name: str = "transitions") -> Floats:
    """[S, A, S]. Where what was drawn fails an assumption, it is mixed with a tour of the states."""
    P, S = draws.rows(name, (*PAIR, "state"), patterns.transitions), len(available)
    P = likeliest(P) if bounds.deterministic else P
    if bounds.ergodic and not _is_ergodic(P, available):
        share = draws.option(f"mixing of {name}", (1 / 2, 1 / 8, 1 / 128))
        P = (1 - share) * P + share * (_cycle(S) + np.eye(S))[:, None] / 2
    if bounds.communicating and not _communicates(P, available):
        P, first = P.copy(), (np.arange(S), available.argmax(axis=1))
        P[first] = _cycle(S) if bounds.deterministic else (P[first] + _cycle(S)) / 2
    return P


def _factored(draws: Draws, bounds: Bounds, available: Bools, most: int) -> tuple[Floats, Floats]:
    """Φ [S, A, m] and P = ΦM, where the rows of Φ and of M are distributions."""
    S, sure, linked = len(available), bounds.deterministic, bounds.communicating
    least = S if sure and linked else 1  # a tour of the states needs a feature for each
    draws.size("feature", least, max(least, most))
    Phi, M = draws.rows("features", (*PAIR, "feature")), draws.rows("successors", ("feature", "state"))
    if sure:
        Phi, M = likeliest(Phi), likeliest(M)
    unmixed = bounds.ergodic and not _is_ergodic(Phi @ M, available)
    if unmixed or (linked and not _communicates(Phi @ M, available)):
        if sure:
            Phi[:, 0], M[:S] = np.eye(S, len(M)), _cycle(S)
        else:
            M = 0.75 * M + 0.25 / S
    return Phi, Phi @ M


def likeliest(rows: Floats) -> Floats:
    """Each distribution with all its mass moved to its likeliest place."""
    return (rows.argmax(axis=-1)[..., None] == np.arange(rows.shape[-1])) * 1.0


def _cycle(states: int) -> Floats:
    return np.roll(np.eye(states), 1, axis=1)


def _communicates(P: Floats, available: Bools) -> bool:
    reach = (P * available[:, :, None]).any(axis=1) + np.eye(len(P))
    for _ in range(len(P).bit_length()):
        reach = np.sign(reach @ reach)
    return bool(reach.all())


def _is_ergodic(P: Floats, available: Bools) -> bool:
    return is_ergodic(P[available], np.append(0, available.sum(axis=1).cumsum()))


def _repeated_rows(mdp: MDP) -> Floats | None:
    """Every model is factored by indicators of its distinct (P, r) rows. None stands for tabular ones."""
    if mdp.n_states * mdp.n_actions * mdp.n_states > _MAX_FACTORS:
        return None
    rows = np.column_stack([mdp.sparse_transitions.toarray(), mdp.rewards])
    Phi = aggregated(np.unique(rows, axis=0, return_inverse=True)[1])
    return None if Phi.shape[1] == mdp.n_pairs else mdp.to_table(Phi).reshape(-1, Phi.shape[1])


def policy(
    draws: Draws, mdp: MDP, least: float = 0.0, name: str = "policy", leading: tuple[str, ...] = ()
) -> Floats:
    """[S, A], with every available action possible if ``least`` is positive."""
    axes = (*leading, *PAIR)
    weights = draws.positive_rows(name, axes, least) if least else draws.rows(name, axes)
    if mdp.available.all():
        return weights
    weights = weights * mdp.available
    return normalised(weights + mdp.available * ~weights.any(axis=-1, keepdims=True))


def weights(draws: Draws, problem: Problem, name: str, leading: tuple[str, ...] = ()) -> Floats:
    """Numbers in [−1, 1], one for each weight θ of the problem, along the last axis."""
    if problem.basis is not None:
        if "feature" not in draws.made:
            draws.size("feature", problem.basis.shape[1], problem.basis.shape[1])
        return draws.table(name, (*leading, "feature"), -1, 1)
    if problem.q_form:
        return draws.table(name, (*leading, *PAIR), -1, 1)[..., problem.mdp.available]
    return draws.table(name, (*leading, "state"), -1, 1)


@dataclass(frozen=True)
class Problems:
    """The recipe of a problem. ``families.qreps_problems`` explains the fields."""

    kind: type[Problem]
    features: tuple[str, ...]
    max_features: int
    constant: bool
    constraints: tuple[int, int]
    eta: Range | None = None
    alpha: Range | None = None
    rates: Range = (1.0, 1.0)
    reference: str = "uniform"
    skew: float = 1.0

    def draw(self, draws: Draws, bounds: Bounds, own: MDP | None) -> tuple[Problem, float]:
        """A problem, and the scale of its rewards."""
        style, regularised = (
            draws.option("kind of features", self.features),
            issubclass(self.kind, Regularised),
        )
        mdp, scale, features = model(
            draws, bounds, own, self.max_features * (style == "factored"), regularised
        )
        if style in ("random", "aggregated"):
            features = self._features(draws, style, own)
        arguments: dict[str, Any] = {"features": features, "constraints": self._constraints(draws, mdp)}
        if regularised:
            arguments |= self._reference(draws, mdp)
            for name, given in (("eta", self.eta), ("alpha", self.alpha))[: 1 + (self.kind is QREPS)]:
                arguments[name] = draws.number(name, *given or self.rates, "log") / (1 if given else scale)
        try:
            return self.kind(mdp, **arguments), scale
        except UnsupportedChain as error:
            raise NotApplicable("needs a weakly communicating model") from error

    def _features(self, draws: Draws, style: str, own: MDP | None) -> Floats:
        m = draws.size("feature", 1 if own is None else self.max_features, self.max_features)
        axes = (*PAIR, "feature") if self.kind.q_form else ("state", "feature")
        if style == "aggregated":
            return likeliest(draws.rows("groups", axes, patterns.points)).reshape(-1, m)
        matrix = draws.table("random features", axes, -1, 1).reshape(-1, m).copy()
        if self.constant:
            matrix[:, 0] = 1.0
        return matrix

    def _constraints(self, draws: Draws, mdp: MDP) -> list[tuple[Floats, float]]:
        """Budgets that the uniform policy meets with room to spare, so that they are strictly feasible."""
        if not self.constraints[1] or not draws.size("constraint", *self.constraints):
            return []
        costs = draws.table("costs", ("constraint", *PAIR), 0, 1)
        spare = draws.table("spare budget", ("constraint",), 1 / 64, 1 / 4)
        uniform = np.exp(policies.log_occupancy(mdp, policies.log_uniform_policy(mdp)))
        budgets = np.ceil(64 * (costs[:, mdp.available] @ uniform + spare)) / 64
        return list(zip(costs, budgets.tolist(), strict=True))

    def _reference(self, draws: Draws, mdp: MDP) -> dict[str, Floats]:
        if self.reference == "uniform":
            return {}
        reference = {"ref_policy": policy(draws, mdp, self.skew, "reference policy")}
        if self.reference == "any" and draws.option("off-policy", (False, True)):
            states = draws.positive_rows("reference states", ("state",), self.skew**0.5)
            actions = reference["ref_policy"]
            if draws.option("other conditional", (False, True)):
                actions = policy(draws, mdp, self.skew**0.5, "reference actions")
            reference["ref_occupancy"] = states[:, None] * actions
        return reference
