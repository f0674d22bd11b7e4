"""Which differences between the Q-REPS authors' code and the talk explain their figures.

The differences were read from their public code, github.com/sebascuri/qreps. The game is written out here in
NumPy, for all seeds at once, so that each can be switched on.
"""

from typing import Any

import numpy as np
from authors import EPISODE, PUBLISHED, UPDATES
from matplotlib.figure import Figure
from scipy.special import softmax
from study import BLUE, panels, run, table

import lpmdp

ROUNDS, SAMPLER_STEP, MIXING = 300, 0.1, 1e-4
LEARNER_STEPS = dict(zip(PUBLISHED, (0.05, 0.1, 0.05, 0.01, 0.01, 0.05, 0.03), strict=True))
DIFFERENCES = {
    "last iterate": "The update is the learner's last θ, and not its average.",
    "full batch": "The learner's direction is its expectation under z and π_θ, and not one draw.",
    "unweighted V": "The soft maximum has no π_ref weights.",
    "carried Q": "Q is the mean of θ over the updates, θ starts where it ended, and the logits are αkQ.",
    "weighted sampler": "The sampler's step on a sample is multiplied by Nz, and z is smoothed.",
    "resampling": "Each round draws N of the N samples with replacement, and both players use only those.",
    "double step": "The optimiser is given θ twice, as Q's and as V's, so it takes each step twice.",
    "simulator": "Next states are fresh in each round. Their bias experiment does this, with 10 draws for "
    "which P stands in here. Their script for these figures switches it off.",
}


def pick(masses: Any, rng: Any) -> Any:
    """One index from each row."""
    return (masses.cumsum(axis=1)[:, :-1] <= rng.random((len(masses), 1))).sum(axis=1)


def play(episodes: list[Any], logits: Any, q: Any, rate: float, step: float, on: set[str], rng: Any) -> Any:
    """What the game adds to Q, [seeds, S, A], on one episode of average reward for each seed."""
    (K, S, A), seeds = q.shape, np.arange(len(q))
    taken = np.array([episode.pairs for episode in episodes]) + S * A * seeds[:, None]
    following = np.array([episode.next_states for episode in episodes]) + S * seeds[:, None]
    rewards, mdp = np.array([episode.rewards for episode in episodes]), episodes[0].mdp
    P, fresh = mdp.to_arrays()[0].reshape(S * A, S), "simulator" in on
    prior = np.zeros_like(q) if "unweighted V" in on else np.log(softmax(logits, axis=2).clip(1e-300))
    change, total = np.zeros_like(q), np.zeros_like(q)
    scores, z = np.zeros((K, EPISODE)), np.full((K, EPISODE), 1 / EPISODE)
    for _ in range(ROUNDS):
        exponents = prior + rate * (q + change)
        top = exponents.max(axis=2, keepdims=True)
        weights = np.exp(exponents - top)
        values = (top[..., 0] + np.log(weights.sum(axis=2))) / rate
        pi = (weights / weights.sum(axis=2, keepdims=True)).reshape(K * S, A)
        targets = (mdp.rewards + values @ P.T).take(taken) if fresh else rewards + values.take(following)
        errors = targets - (q + change).take(taken)
        counts = rng.multinomial(EPISODE, np.full(EPISODE, 1 / EPISODE), K) if "resampling" in on else 1
        if "full batch" in on:
            masses = (counts * z).ravel()
            mu = np.bincount(taken.ravel(), masses, q.size)
            arrivals = mu.reshape(K, -1) @ P if fresh else np.bincount(following.ravel(), masses, K * S)
            direction = (pi * arrivals.reshape(-1, 1)).ravel() - mu
        else:
            n, direction = pick(z, rng), np.zeros(q.size)
            x = pick(P[taken[seeds, n] % (S * A)], rng) + S * seeds if fresh else following[seeds, n]
            direction[x * A + pick(pi[x], rng)] += 1
            direction[taken[seeds, n]] -= 1
        change = change - (2 if "double step" in on else 1) * step * direction.reshape(q.shape)
        total += change
        weight = EPISODE * z if "weighted sampler" in on else 1
        scores += SAMPLER_STEP * counts * weight * (errors - np.log(EPISODE * z.clip(1e-300)) / rate)
        z = softmax(scores, axis=1)
        z = (1 - MIXING) * z + MIXING / EPISODE if "weighted sampler" in on else z
    return change if "last iterate" in on else total / ROUNDS


def final_gains(name: str, on: set[str], seeds: int, updates: int) -> Any:
    mdp, rate, rng = lpmdp.models.AUTHORS[name](), PUBLISHED[name].rate, np.random.default_rng(0)
    logits, theta, earlier = np.zeros((3, seeds, mdp.n_states, mdp.n_actions))
    for k in range(1, updates + 1):
        episodes = [lpmdp.sample_trajectory(mdp, pi, EPISODE, seed=rng) for pi in softmax(logits, axis=2)]
        if "carried Q" in on:  # θ is one k-th of Q, so a step in θ moves Q by a k²-th of the direction
            q, step = (earlier + theta) / k, LEARNER_STEPS[name] / k**2
            theta = theta + k * play(episodes, logits, q, rate, step, on, rng)
            earlier = earlier + theta
            logits = rate * k * (earlier + theta) / (k + 1)
        else:
            logits = logits + rate * play(episodes, logits, 0 * theta, rate, LEARNER_STEPS[name], on, rng)
    return np.array([lpmdp.expected_return(mdp, pi) for pi in softmax(logits, axis=2)])


def cell(gains: Any, published: str) -> tuple[str, bool]:
    """The mean and its standard error. Their figure is a mean of as many seeds, with a like error."""
    digits, error = len(published.partition(".")[2]), gains.std(ddof=1) / np.sqrt(len(gains))
    reached = round(gains.mean() + 2 * np.sqrt(2) * error, digits) >= float(published)
    mean = f"{gains.mean():.{digits}f}"
    return f"{f'**{mean}**' if reached else mean} ± {error:.{digits}f}", reached


def study(quick: bool) -> tuple[Figure, str]:
    seeds, updates, names = (2, 1, list(PUBLISHED)[:1]) if quick else (50, UPDATES, list(PUBLISHED))
    order, (figure, axes) = list(DIFFERENCES), panels(2, 4)
    together, alone = [], []
    for one, name in zip(axes, names, strict=False):
        published = PUBLISHED[name].qreps
        added = [final_gains(name, set(order[:count]), seeds, updates) for count in range(len(order) + 1)]
        single = [added[1], *(final_gains(name, {difference}, seeds, updates) for difference in order[1:])]
        cells = [cell(gains, published) for gains in added]
        first = next(
            (label for label, (_, hit) in zip(["the talk", *order], cells, strict=True) if hit), "never"
        )
        together.append([name, published, *(text for text, _ in cells), first])
        alone.append([name, published, *(cell(gains, published)[0] for gains in single)])
        one.barh(["the talk", *(f"+ {label}" for label in order)], np.mean(added, axis=1), color=BLUE)
        one.axvline(float(published), color="black", ls=":")
        one.set(title=name, xlabel="gain")
        one.invert_yaxis()
    axes[-1].axis("off")
    return figure, "\n\n".join(
        [
            "# How the authors' code differs from the talk",
            f"The gain after {updates} updates at the authors' rates and step sizes: mean ± standard error "
            f"over {seeds} seeds. Bold is above their figure, or within two standard errors of the "
            "difference from it.",
            table(["difference", "in their code"], DIFFERENCES.items()),
            "## Added one after another",
            table(
                ["environment", "theirs", "the talk", *(f"+ {label}" for label in order), "first reached"],
                together,
            ),
            "## Each alone",
            table(["environment", "theirs", *order], alone),
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
