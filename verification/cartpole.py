"""Model-free Q-REPS on Gymnasium's CartPole, with fixed random features and the empirical logistic loss.

Our settings were chosen on seeds 1000 to 1019, and seeds 0 to 49 are reported.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit
from study import BLUE, GREEN, ORANGE, SKY, panels, run, table

import lpmdp
from lpmdp import losses

DISCOUNT, LIMIT, BATCH = 0.99, 200, 4
RANGES = np.array([2.4, 2.0, 0.21, 2.0])  # of position, velocity, angle and angular velocity
PUBLISHED = 191  # the authors' return after 25 episodes


class Setting(NamedTuple):
    eta: float
    alpha: float
    width: int  # of the random layer f
    mixing: Any  # φ(x, a) = mixing[a] ⊗ f(x)
    minimiser: Callable[..., Any]  # of a loss, given a seed


SEPARATE = np.eye(2)
# The same span as SEPARATE, but the box now holds the difference between the actions 200 times as tightly as
# their mean. With one box for both, an action that a few episodes never tried is written off for good.
SHARED = np.array([[1, -0.005], [1, 0.005]])
BOX = 30.0


def newton(loss: Any, seed: Any) -> Any:
    return lpmdp.minimise(loss, bound=BOX)


COLD, WARM = partial(lpmdp.play_game, warm_start=False), partial(lpmdp.play_game, bound=BOX)
SETTINGS = {
    "their rates, game from θ = 0": (Setting(0.01, 0.01, 200, SEPARATE, COLD), SKY),
    "our rates, game from θ = 0": (Setting(10.0, 1.0, 50, SHARED, partial(COLD, bound=BOX)), BLUE),
    "our rates, default game": (Setting(10.0, 1.0, 50, SHARED, WARM), ORANGE),
    "our rates, Newton": (Setting(10.0, 1.0, 50, SHARED, newton), GREEN),
}


class Episode(NamedTuple):
    states: Any  # [T + 1, 4]
    actions: Any  # [T]
    fell: bool


def features(setting: Setting, weights: Any, states: Any) -> Any:
    """φ(x, ·), [states, 2, 2·width]."""
    layer = np.tanh(states / RANGES @ weights[:-1] + weights[-1])
    return (setting.mixing[None, :, :, None] * layer[:, None, None, :]).reshape(len(states), 2, -1)


def play(env: Any, phi: Callable[[Any], Any], policy: Any, rng: Any) -> Episode:
    """π(a|x) ∝ exp⟨φ(x, a), policy⟩."""
    states, actions, fell, timed_out = [env.reset()[0]], [], False, False
    while not (fell or timed_out):
        left, right = phi(states[-1][None])[0] @ policy
        actions.append(int(rng.random() < expit(right - left)))
        state, _, fell, timed_out, _ = env.step(actions[-1])
        states.append(state)
    return Episode(np.array(states), np.array(actions), fell)


def terms(setting: Setting, phi: Callable[[Any], Any], policy: Any, episodes: list[Episode]) -> Any:
    """Step t weighs (1−γ)γᵗ. The rest of the occupancy lies on a sink, whose features and reward are 0."""
    parts = []
    for states, actions, fell in episodes:
        T, both = len(actions), phi(states)
        both[T] = 0.0
        rewards = np.append(np.ones(T), 0.0)
        rewards[T - 1] += 0.0 if fell else DISCOUNT / (1 - DISCOUNT)  # a pole still up is taken to stay up
        weights = DISCOUNT ** np.arange(T + 1) * np.append(np.full(T, 1 - DISCOUNT), 1.0)
        taken, following = both[np.arange(T + 1), np.append(actions, 0)], both[[*range(1, T + 1), T]]
        parts.append((taken, rewards, following, both[:1], weights))
    taken, rewards, following, starts, weights = map(np.concatenate, zip(*parts, strict=True))
    return losses.array_terms(
        taken,
        rewards,
        following,
        starts,
        discount=DISCOUNT,
        eta=setting.eta,
        alpha=setting.alpha,
        next_logits=following @ policy,
        start_logits=starts @ policy,
        weights=weights,
    )


def learn(setting: Setting, seed: int, updates: int) -> list[float]:
    """The mean return of each batch of episodes, before the first update and after each."""
    rng, env = np.random.default_rng(seed), gymnasium.make("CartPole-v1", max_episode_steps=LIMIT)
    env.reset(seed=seed)
    phi = partial(features, setting, rng.standard_normal((len(RANGES) + 1, setting.width)))
    policy, batches = np.zeros(2 * setting.width), []
    for _ in range(updates + 1):
        if batches:
            found = setting.minimiser(terms(setting, phi, policy, batches[-1]), seed=rng)
            policy = policy + setting.alpha * found.theta
        batches.append([play(env, phi, policy, rng) for _ in range(BATCH)])
    return [float(np.mean([len(episode.actions) for episode in batch])) for batch in batches]


def study(quick: bool) -> tuple[Figure, str]:
    seeds, updates = (range(2), 1) if quick else (range(50), 6)
    figure, (axes,) = panels(1, 1)
    figure.set_size_inches(6, 4)
    rows, played = [], BATCH * np.arange(updates + 1)
    for label, (setting, colour) in SETTINGS.items():
        curves = np.array([learn(setting, seed, updates) for seed in seeds])
        mean, error = curves.mean(axis=0), curves.std(axis=0, ddof=1) / np.sqrt(len(seeds))
        axes.plot(played, mean, "o-", ms=3, color=colour, label=label)
        axes.fill_between(played, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
        last = [f"{mean[-1]:.1f} ± {error[-1]:.1f}", np.median(curves[:, -1]), curves[:, -1].min()]
        rows.append([label, setting.eta, setting.alpha, setting.width, *last])
    axes.plot(25, PUBLISHED, "k*", ms=10, label="the authors' result")
    axes.set(xlabel="episodes learned from", ylabel=f"return, of at most {LIMIT}", ylim=(0, LIMIT + 5))
    axes.legend(fontsize=8)
    return figure, "\n\n".join(
        [
            "# CartPole",
            f"γ = {DISCOUNT}, and an update every {BATCH} episodes. The table gives the return of the "
            f"{BATCH} episodes that follow {played[-1]} of learning, over {len(seeds)} seeds, each with its "
            f"own features. The authors report {PUBLISHED} after 25, with a loss that reduces to the mean TD "
            f"error. The last three rows share their loss and the box max |θ| ≤ {BOX:g}. The default game is "
            "started at Newton's minimum, since 300 single samples do not find it from θ = 0.",
            table(["setting", "η", "α", "features per action", "mean ± s.e.", "median", "worst"], rows),
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
