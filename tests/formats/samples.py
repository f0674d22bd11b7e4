"""Small models, and comparisons of them, for the tests of the formats."""

import numpy as np

import lpmdp

MACHINE = """\
state,action,next_state,probability,reward
good,run,good,0.75,1250.5
good,run,worn,0.25,1250.5
worn,run,worn,0.5,400
worn,run,good,0.5,-2000
worn,repair,good,1,-1500.25
"""


def load_text(folder, text, name="model.csv", discount="0.9", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return lpmdp.load(folder / name, discount, **options)


def optimal_values(mdp):
    """By value iteration on the dense arrays."""
    P, r = mdp.to_arrays()
    values = np.zeros(mdp.n_states)
    for _ in range(int(30 / (1 - mdp.discount))):
        values = np.where(mdp.available, r + mdp.discount * P @ values, -np.inf).max(axis=1)
    return values


def assert_same_model(first, second):
    for name in ("n_states", "n_actions", "discount", "criterion", "state_labels", "action_labels", "costs"):
        assert getattr(first, name) == getattr(second, name)
    for one, other in zip(first.entries[:5], second.entries[:5], strict=True):
        np.testing.assert_array_equal(one, other)
    np.testing.assert_array_equal(first.rewards, second.rewards)
    np.testing.assert_array_equal(first.initial, second.initial)
    assert first.exact == second.exact


SAVED_AS = [
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: " " + text.replace(" ", " \t").replace("\n", " \n "),
    lambda text: text.rstrip(),
    lambda text: text + "\n\n",
]
