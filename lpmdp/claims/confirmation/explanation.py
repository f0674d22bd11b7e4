"""Why a counterexample fails: the claim's variables, the place at fault, and what played no part."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from lpmdp.claims.confirmation.outside_solvers import InaccuracyWarnings
from lpmdp.claims.confirmation.recheck import is_small
from lpmdp.claims.confirmation.variables import traced
from lpmdp.claims.running.supervision import Timed
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.relations import Relation
from lpmdp.claims.storage import display
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.instances.cases import Case, model_of, subject_of
from lpmdp.instances.record import normalised
from lpmdp.instances.sources import Seeded
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Solution

_MAX_VARIABLES = 16


def explained(
    found: Counterexample, claim: Claim, position: int, entry: int | tuple[int, ...]
) -> Counterexample:
    """``position`` is that of the relation which fails, and ``entry`` an index into its sides."""
    case = found.case
    with Timed(case), np.errstate(all="ignore"), InaccuracyWarnings(), suppress(Exception):
        relation, variables = traced(claim, case, position)
        shape = np.shape(relation.left)
        index = entry if isinstance(entry, tuple) else tuple(map(int, np.unravel_index(entry, shape)))
        place, state = _place(claim, case, position, shape, index)
        label = ", ".join(filter(None, (relation.label, place)))
        unread = tuple(_unread(claim, case, position, relation)) if is_small(case) else ()
        return replace(
            found, label=label, state=state, variables=_shown(variables, case, state), unread=unread
        )
    return found  # in floats the claim raises before it reaches this relation


def _shown(variables: dict[str, Any], case: Case, state: int | None) -> dict[str, str]:
    """The variables that hold numbers, apart from those that only repeat the instance."""
    mdp, instance = model_of(case.instance), case.instance
    given = [*case.parameters.values(), *(instance if isinstance(instance, tuple) else ())]
    tables = dict(zip("pr", mdp.to_arrays(), strict=True)) if is_small(case) else {}  # as P and r, or rewards
    shown = {}
    for name, value in variables.items():
        if name.startswith("_") or any(value is one for one in given):
            continue
        if isinstance(value, np.ndarray) and np.array_equal(value, tables.get(name[0].lower(), ())):
            continue
        if isinstance(value, Solution):
            name, value = f"{name}.objective", value.objective
        if isinstance(value, list | tuple) and value and all(isinstance(x, Real) for x in value):
            value = np.array(value, float)
        is_array = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        if isinstance(value, Real) or is_array:
            shown[name] = display.by_state(value, mdp, state)
    return dict(list(shown.items())[-_MAX_VARIABLES:])


def _place(
    claim: Claim, case: Case, position: int, shape: tuple[int, ...], index: tuple[int, ...]
) -> tuple[str, int | None]:
    """An entry of the sides in words, and its state if it has one."""
    mdp = model_of(case.instance)
    layouts = _layouts(mdp, shape)
    if layouts and claim.family.model is None:  # a length may match the number of states by chance
        for seed in range(8):
            with suppress(Exception):
                other = claim.family.draw(Seeded(seed))
                layouts &= _layouts(model_of(other.instance), np.shape(claim.relations(other)[position].left))
    if "table" in layouts:
        *leading, state, action = index
        place = f"state {mdp.state_name(state)}, action {mdp.action_name(action)}"
    elif "states" in layouts:
        *leading, state = index
        place = f"state {mdp.state_name(state)}"
    elif "pairs" in layouts:
        *leading, pair = index
        place, state = mdp.pair_name(pair), int(mdp.pair_state[pair])
    else:
        return f"entry {list(index)}" if np.prod(shape) > 1 else "", None
    return f"entry {leading}, {place}" if leading else place, state


def _layouts(mdp: MDP, shape: tuple[int, ...]) -> set[str]:
    endings = {"table": (mdp.n_states, mdp.n_actions), "states": (mdp.n_states,), "pairs": (mdp.n_pairs,)}
    return {name for name, ending in endings.items() if shape[-len(ending) :] == ending}


class _Unreadable:
    """Stands in for a parameter. Whatever is done with it fails."""

    def _fail(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError

    __eq__ = __ne__ = __bool__ = __hash__ = __repr__ = __array__ = _fail


def _unread(claim: Claim, case: Case, position: int, relation: Relation) -> Iterator[str]:
    """The names, as they are displayed, of the parts of a case that the relation does not depend on."""

    def unchanged(other: Case) -> bool:
        again = claim.relations(other)[position]
        return np.array_equal([again.left, again.right], [relation.left, relation.right])

    for name in case.parameters:
        with suppress(Exception):
            if unchanged(Case(case.instance, {**case.parameters, name: _Unreadable()})):
                yield name

    instance, subject, mdp = case.instance, subject_of(case.instance), model_of(case.instance)
    starts = [mdp.replace(initial=start) for start in np.eye(mdp.n_states)[[0, -1]]] * (mdp.n_states > 1)
    others = {"ν₀": [one if subject is mdp else subject.replace(mdp=one) for one in starts]}
    for symbol, name in (("η", "eta"), ("α", "alpha")):
        if np.isfinite(rate := getattr(subject, name, np.inf)):
            others[symbol] = [subject.replace(**{name: rate * factor}) for factor in (1e-3, 1e3)]
    if isinstance(subject, Regularised):
        weights = (mdp.available * base ** np.arange(mdp.n_actions) for base in (0.1, 10.0))
        others["π_ref"] = [subject.replace(ref_policy=normalised(one)) for one in weights]
    for symbol, subjects in others.items():
        instances = [
            type(instance)(one, *instance[1:]) if subject is not instance else one for one in subjects
        ]
        with suppress(Exception):
            if instances and all(unchanged(Case(one, case.parameters)) for one in instances):
                yield symbol
