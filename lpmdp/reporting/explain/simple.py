"""Reads a model's floats as the fractions that a person meant: 0.1 as 1/10."""

from fractions import Fraction

import numpy as np

from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP

NOTE = "Each float is read as a simple fraction within 1e-15 of its size, or else as its shortest decimal."


def simple(number: float) -> Fraction:
    near = Fraction(number).limit_denominator(100_000)
    return near if abs(near - Fraction(number)) <= 1e-15 * abs(number) else Fraction(repr(float(number)))


def in_simple_fractions(mdp: MDP) -> MDP:
    """Numbers that were given exactly stay as they are. A note says if any other has changed."""
    exact, (state, action, target, chance, reward) = mdp.exact, mdp.entries[:5]
    # With floats for the rest, only the tables can be what was given exactly.
    exact_tables = mdp.replace(discount=0.5, initial=None).given_exactly
    if exact_tables:
        triples = [(pair, y, p) for pair, row in enumerate(exact.transitions) for y, p in row.items() if p]
        pairs, target = (np.array([triple[i] for triple in triples]) for i in (0, 1))
        state, action = mdp.pair_state[pairs], mdp.pair_action[pairs]
        chances = [p for _, _, p in triples]
        rewards = [exact.rewards[pair] for pair in pairs]
    else:
        chances, rewards = list(map(simple, chance)), list(map(simple, reward))
    floats, fractions = ([np.array(x, kind) for x in (chances, rewards)] for kind in (float, object))
    tidy = MDP.from_entries(
        Entries(state, action, target, floats[0], floats[1], fractions[0], fractions[1]),
        (mdp.n_states, mdp.n_actions),
        state_labels=mdp.state_labels,
        action_labels=mdp.action_labels,
        discount=None if mdp.criterion == "average" else _unless_exact(exact.discount),
        criterion=mdp.criterion,
        initial=_start(mdp),
        costs=mdp.costs,
        notes=mdp.notes,
    )
    same = all(
        getattr(tidy.exact, x) == getattr(exact, x) for x in ("transitions", "rewards", "initial", "discount")
    )
    return mdp if same else tidy.replace(notes=(*mdp.notes, NOTE))


def _unless_exact(number: Fraction) -> Fraction:
    return simple(float(number)) if float(number) == number else number


def _start(mdp: MDP) -> list[Fraction]:
    stored = list(map(Fraction, mdp.initial))
    from_floats = tuple(p / sum(stored) for p in stored) == mdp.exact.initial
    return list(map(simple, mdp.initial) if from_floats else mdp.exact.initial)
