"""Limits that keep the memory for a model in proportion to the file that describes it."""

from lpmdp.errors import InvalidModel
from lpmdp.model.checks import check_size

MAX_BYTES = 32_000_000_000  # of a file, or of an unpacked archive
MAX_EXPANSION = 10_000_000  # numbers that a file may imply without listing them
MAX_UNUSED = 10_000  # declared states, actions or features, beyond one for each listed number


def check_declared(count: int, what: str, listed: int) -> None:
    if count > listed + MAX_UNUSED:
        raise InvalidModel(
            f"The file declares {count:,} {what}, and lists only {listed:,} entries for them. The limit is "
            f"{MAX_UNUSED:,} that are never used. Declare the true number."
        )


def check_shape(n_states: int, n_actions: int, n_transitions: int) -> None:
    """A solution has tables of states × actions, so those must not dwarf the transitions."""
    check_size(n_states, n_actions, n_transitions)
    check_declared(n_states, "states", 2 * n_transitions)
    check_declared(n_actions, "actions", n_transitions)
    if n_states * n_actions > (limit := 100 * max(n_transitions, MAX_EXPANSION // 10)):
        raise InvalidModel(
            f"The model has {n_states * n_actions:,} states × actions for {n_transitions:,} transitions, and "
            f"the limit is {limit:,}. Use the same few names for the actions of every state."
        )


def check_expansion(count: int, where: str, listed: int = 0) -> None:
    if count > listed + MAX_EXPANSION:
        raise InvalidModel(
            f"{where} expands to {count:,} entries, and the limit is {MAX_EXPANSION:,} more than the file "
            "lists. List them in full, or build the model in Python."
        )
