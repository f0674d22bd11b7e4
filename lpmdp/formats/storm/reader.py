"""Lists the transitions of a model that Storm has built."""

import re
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import numbers
from lpmdp.formats.listing import Listing, some
from lpmdp.formats.objective import Objective
from lpmdp.formats.storm import building
from lpmdp.model.checks import quoted
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Ints

_LABEL = re.compile(r'"?([^\W\d]\w*)"?')


def read(path: Path, objective: Objective, rewards: Any = None, constants: Any = None) -> MDP:
    """A goal is a label, a list of states, or in a PRISM or JANI file a condition on the variables."""
    goal = objective.goal
    goal = goal[0] if isinstance(goal, list | tuple) and len(goal) == 1 and isinstance(goal[0], str) else goal
    label = _LABEL.fullmatch(goal) if isinstance(goal, str) else None
    condition = goal if isinstance(goal, str) and not label and not goal.isdecimal() else None
    with building.session() as (stormpy, folder):
        formula = None
        if path.suffix.lower() == ".tra":
            model, rewards = building.from_explicit(stormpy, folder, path, rewards), None
        elif path.suffix.lower() == ".drn":
            model = building.from_drn(stormpy, folder, path)
        else:
            model, formula = building.from_program(stormpy, folder, path, constants, condition)
        building.check_kind(model)
        if label:
            name = _chosen(label[1], model.labeling.get_labels(), "label", "goal")
            goal = list(model.labeling.get_states(name))
        elif formula is not None:
            goal = list(stormpy.model_checking(model, formula).get_truth_values_vector())
        structure = _chosen(rewards, model.reward_models, "reward structure", "rewards")
        listing = _listing(model, model.reward_models[structure])
    return listing.model(replace(objective, goal=goal))


def _chosen(name: Any, names: Any, what: str, option: str) -> str:
    names = sorted(names)
    if not names:
        raise InvalidModel(f"The model has no {what}. Add one, for there is nothing to optimise without it.")
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    absent = "" if name is None else f"There is no {what} {numbers.excerpt(str(name))}. "
    raise InvalidModel(
        f"{absent}The model's {what}s are {some(list(map(quoted, names)))}. Choose one with --{option}, or "
        f"{option}= in Python."
    )


def _listing(model: Any, rewards: Any) -> Listing:
    """A row of Storm's matrix is a choice, which is a state-action pair. Numbers pass through their text."""
    S, matrix = model.nr_states, model.transition_matrix
    offsets = model.nondeterministic_choice_indices if model.is_nondeterministic_model else range(S + 1)
    state = np.repeat(np.arange(S), np.diff(offsets))
    action, action_labels = _actions(model, state)
    choice, y, exact_p = _cells(matrix)
    exact = cache(Fraction)
    paid = np.zeros(len(state), object)
    if rewards.has_state_rewards:
        paid += np.array([exact(str(r)) for r in rewards.state_rewards], object)[state]
    if rewards.has_state_action_rewards:
        paid += np.array([exact(str(r)) for r in rewards.state_action_rewards], object)
    exact_r = paid[choice]
    if rewards.has_transition_rewards:
        by_move = {(i, j): exact(r) for i, j, r in zip(*_cells(rewards.transition_rewards), strict=True)}
        exact_r += np.array([by_move.get(move, 0) for move in zip(choice, y, strict=True)], object)

    p = np.array(list(map(cache(lambda text: float(Fraction(text))), exact_p)))
    notes = numbers.check_rows(
        choice,
        p,
        np.zeros_like,
        lambda what, i: (
            f"The {what} of state {state[choice[i]]}, choice {choice[i] - offsets[state[choice[i]]]}"
        ),
        tolerance=1e-5,  # as PRISM allows; Storm keeps no printed digits to judge the rounding by
    )
    if model.is_partially_observable:
        notes.insert(0, "This is a POMDP. The fully observed model is solved.")
    starts = np.isin(np.arange(S), model.initial_states)
    if starts.sum() != 1:
        starts |= not starts.any()
        notes.append(f"The start is uniform over {starts.sum():,} initial states.")
    entries = Entries(state[choice], action[choice], y, p, exact_r.astype(float), exact_p, exact_r)
    shape = S, int(action.max()) + 1
    return Listing(entries, shape, _state_labels(model), action_labels, starts / starts.sum(), notes=notes)


def _cells(matrix: Any) -> tuple[Ints, Ints, list[str]]:
    cells = [(i, cell.column, str(cell.value)) for i in range(matrix.nr_rows) for cell in matrix.get_row(i)]
    rows, columns, texts = zip(*cells, strict=True) if cells else ((), (), ())
    return np.array(rows, int), np.array(columns, int), list(texts)


def _actions(model: Any, state: Ints) -> tuple[Ints, list[str] | None]:
    """An action for each choice. Those of one state that share a label, or have none, are numbered."""
    labels = [""] * len(state)
    for label in sorted(model.choice_labeling.get_labels()) if model.has_choice_labeling() else ():
        for choice in model.choice_labeling.get_choices(label):
            labels[choice] = label
    seen: Counter[tuple[int, str]] = Counter()
    index: dict[str, int] = {}
    actions = []
    for x, label in zip(state.tolist(), labels, strict=True):
        earlier = seen[x, label]
        seen[x, label] += 1
        name = label + f" {earlier + 1}" * (earlier > 0) if label else f"({earlier})"
        actions.append(index.setdefault(name, len(index)))
    return np.array(actions), list(index) if any(labels) else None


def _state_labels(model: Any) -> list[str] | None:
    if not model.has_state_valuations():
        return None
    texts = map(model.state_valuations.to_string, range(model.nr_states))
    labels = [text.strip("[]").replace("\t& ", " ") for text in texts]
    return labels if len(set(labels)) == len(labels) else None
