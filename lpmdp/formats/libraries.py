"""From and to QuantEcon's ``DiscreteDP`` and pymdptoolbox's arrays. −∞ marks an unavailable action."""

from typing import Any

import numpy as np
from scipy import sparse as sp

from lpmdp.errors import InvalidModel, require
from lpmdp.formats.objective import Objective
from lpmdp.model import checks
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP
from lpmdp.model.tables import without_negative_rounding
from lpmdp.numerics.arrays import Floats, Ints, Matrix, dense


def from_quantecon(ddp: Any, discount: Any = None, *, criterion: str | None = None, **options: Any) -> MDP:
    """The model of a ``DiscreteDP`` in either form. ``options`` are further keywords of ``MDP``."""
    if not all(hasattr(ddp, name) for name in ("R", "Q", "beta", "s_indices", "a_indices")):
        raise InvalidModel(f"from_quantecon takes a quantecon.markov.DiscreteDP, not a {type(ddp).__name__}.")
    options |= Objective(discount, criterion, options.get("horizon"), options.get("goal")).keywords(
        {"discount": ddp.beta}
    )
    if ddp.s_indices is None:
        return MDP(ddp.Q, ddp.R, available=~np.isneginf(ddp.R), **options)
    rows, x, a = _matrix(ddp.Q, "Q"), ddp.s_indices, ddp.a_indices
    shape, rewards = (rows.shape[1], int(a.max()) + 1), checks.as_numbers(ddp.R, "R")[0]
    return _from_rows(rows, x, a, rewards, shape, tolerance=checks.sum_tolerance(ddp.Q), **options)


def to_quantecon(mdp: MDP, form: str = "pairs") -> Any:
    """A ``DiscreteDP``: with a sparse row for each available pair, or in the dense "product" form."""
    if form not in ("pairs", "product"):
        raise InvalidModel(f'The form is {form!r}. It must be "pairs" or "product".')
    if mdp.criterion not in ("discounted", "horizon"):
        raise InvalidModel(
            f"DiscreteDP has no {mdp.criterion}-reward criterion. Use mdp.replace(discount=...) first."
        )
    _require_stationary(mdp)
    build = require("quantecon.markov", "peers").DiscreteDP
    if form == "product":
        return build(mdp.to_table(mdp.rewards, -np.inf), _dense_with_loops(mdp), mdp.discount)
    rows = sp.csr_matrix(mdp.sparse_transitions, copy=True)
    return build(
        mdp.rewards.copy(), rows, mdp.discount, mdp.pair_state.astype(int), mdp.pair_action.astype(int)
    )


def from_mdptoolbox(transitions: Any, rewards: Any, discount: Any = None, **options: Any) -> MDP:
    """The model of pymdptoolbox's arrays. ``options`` are further keywords of ``MDP``.

    Args:
        transitions: [A, S, S], or A matrices, dense or sparse.
        rewards: [S, A], [S], or by transition like ``transitions``.
    """
    rows = _stacked(transitions, "transitions")
    A, S = rows.shape[0] // rows.shape[1], rows.shape[1]
    checks.check_size(S, A, rows.nnz)
    a, x = np.divmod(np.arange(A * S), S)
    paid = _toolbox_rewards(rewards, S, A)
    return _from_rows(
        rows, x, a, paid, (S, A), tolerance=checks.sum_tolerance(transitions[0]), discount=discount, **options
    )


def to_mdptoolbox(mdp: MDP, sparse: bool = False) -> tuple[Any, Floats]:
    """P as [A, S, S] or A sparse matrices, and R [S, A]. An unavailable pair stays and pays −∞."""
    _require_stationary(mdp)
    rewards = mdp.to_table(mdp.rewards, -np.inf)
    if not sparse:
        return np.ascontiguousarray(_dense_with_loops(mdp).transpose(1, 0, 2)), rewards
    S, A, entries = mdp.n_states, mdp.n_actions, mdp.entries
    x, a = np.nonzero(~mdp.available)
    place = (
        np.append(entries.action.astype(int) * S + entries.state, a * S + x),
        np.append(entries.next_state, x),
    )
    rows = sp.csr_matrix((np.append(entries.probability, np.ones(len(x))), place), (A * S, S))
    return [rows[action * S : (action + 1) * S] for action in range(A)], rewards


def _require_stationary(mdp: MDP) -> None:
    if mdp.varies or mdp.goal:
        raise InvalidModel("This library has no goals, and no models that vary with the step.")


def _dense_with_loops(mdp: MDP) -> Floats:
    """Both libraries want a distribution in every row."""
    transitions = mdp.to_arrays()[0]
    x, a = np.nonzero(~mdp.available)
    transitions[x, a, x] = 1.0
    return transitions


def _matrix(given: Any, name: str) -> sp.csr_array:
    numbers: Any = given if sp.issparse(given) else checks.as_numbers(given, name)[0]
    if numbers.ndim != 2 or numbers.dtype.kind not in "biuf":
        raise InvalidModel(
            f"{name} has shape {numbers.shape} and holds {numbers.dtype}. It must be a real matrix."
        )
    return sp.csr_array(numbers, dtype=float)


def _is_stack(given: Any) -> bool:
    """Whether ``given`` is a sequence of matrices."""
    given = np.asarray(given) if isinstance(given, np.matrix) else given  # a matrix's row is a matrix too
    is_sequence = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim > 0)
    if not is_sequence or not len(given):
        return False
    return sp.issparse(given[0]) or checks.as_numbers(given[0], "The first matrix")[0].ndim == 2


def _stacked(given: Any, name: str) -> sp.csr_array:
    """[A·S, S], with row a·S + x."""
    if not _is_stack(given):
        hint = " One sparse [S*A, S] matrix goes to lpmdp.MDP." * sp.issparse(given)
        raise InvalidModel(f"{name} must be [A, S, S], or a list of A matrices [S, S].{hint}")
    matrices = [_matrix(matrix, f"{name}[{a}]") for a, matrix in enumerate(given)]
    shape = (len(matrices), *matrices[0].shape)
    if any(matrix.shape != shape[1:] for matrix in matrices):
        raise InvalidModel(f"The matrices of {name} differ in shape. Each must be [S, S].")
    if shape[1] != shape[2] or not shape[1]:
        hint = ""
        if shape[0] == shape[2]:
            hint = " This looks like the [S, A, S] layout: use lpmdp.MDP."
        if shape[0] == shape[1]:
            hint = " This looks like MATLAB's [S, S, A] layout: pass its transpose(2, 0, 1)."
        raise InvalidModel(f"{name} has shape {shape}. It must be [A, S, S].{hint}")
    return sp.vstack(matrices, format="csr")


def _toolbox_rewards(given: Any, S: int, A: int) -> Matrix:
    """By row a·S + x: a vector, or a sparse matrix over next states."""
    if _is_stack(given):
        paid = _stacked(given, "rewards")
        if paid.shape == (A * S, S):
            return paid
        shape: tuple[int, ...] = (len(given), paid.shape[1], paid.shape[1])
    else:
        table = checks.as_numbers(dense(given) if sp.issparse(given) else given, "rewards")[0]
        if table.shape in ((S,), (S, A)):
            return np.broadcast_to(table.T, (A, S)).ravel()
        shape = table.shape
    raise InvalidModel(
        f"rewards has shape {shape}. With {S} states and {A} actions it must be {(S, A)}, {(S,)} or "
        f"{(A, S, S)}." + " This looks like [A, S]: pass its transpose." * (shape == (A, S))
    )


def _from_rows(
    rows: sp.csr_array, x: Ints, a: Ints, paid: Matrix, shape: tuple[int, int], **options: Any
) -> MDP:
    """Row i belongs to the pair (x[i], a[i]). ``paid`` is by row, or by row and next state."""
    row, y, p = sp.find(rows)
    # An empty row gets an entry of probability 0, so that it is checked.
    empty = np.flatnonzero(np.bincount(row, minlength=len(x)) == 0)
    row, y, p = np.append(row, empty), np.append(y, x[empty]), np.append(p, 0.0 * empty)
    r = paid[row] if paid.ndim == 1 else paid[row, y]
    kept = (np.bincount(row, r == -np.inf, len(x)) == 0)[row]
    entries = Entries(*(column[kept] for column in (x[row], a[row], y, p, r)))

    def place(what: str) -> checks.Place:
        return lambda i: "The {} of state {}, action {}, next state {}".format(
            what, *(c[i] for c in entries[:3])
        )

    checks.check_masses(without_negative_rounding(entries.probability), place("probability"))
    checks.check_finite(entries.reward, place("reward"))
    return MDP.from_entries(entries, shape, **options)
