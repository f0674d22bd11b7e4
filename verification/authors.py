"""Sampled Q-REPS on its authors' seven environments, with their sample budget, beside their figures.

Each method has one setting for all seven, in units of the rewards' span. The settings were chosen on seeds
1000 to 1099, and seeds 0 to 49 are reported. The authors' figures and rates are those of their public code,
github.com/sebascuri/qreps.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from study import BLUE, GREEN, GREY, ORANGE, PINK, SKY, panels, run, table

import lpmdp
from lpmdp import losses

EPISODE, UPDATES = 200, 9


class Published(NamedTuple):
    rate: float  # η = α
    qreps: str  # mean gain after nine updates, to the digits read off their figure
    others: str  # the best of their DQN, PPO, VMPO and REPS


PUBLISHED = {
    "two-state-deterministic": Published(0.5, "2.000", "1.978"),
    "two-state-stochastic": Published(0.5, "1.000", "0.992"),
    "single-chain": Published(5.0, "10.00", "7.601"),
    "double-chain": Published(0.5, "9.166", "1.999"),
    "fast-riverswim": Published(2.5, "0.716", "0.560"),
    "wide-tree": Published(0.5, "0.333", "0.333"),
    "windy-grid": Published(0.5, "33.95", "48.27"),
}


def span(mdp: lpmdp.MDP) -> float:
    return float(np.ptp(mdp.entries.reward))


def learn(problem: Any, rng: Any, updates: int = UPDATES, **options: Any) -> list[lpmdp.Step]:
    """One episode for each update."""
    return list(lpmdp.iterate(problem, updates, samples=EPISODE, sampling="trajectory", seed=rng, **options))


def gains(steps: Iterable[lpmdp.Step]) -> list[float]:
    return [step.expected_return for step in steps]


def their_rates(name: str, mdp: lpmdp.MDP, rng: Any) -> list[float]:
    rate = PUBLISHED[name].rate
    return gains(learn(lpmdp.QREPS(mdp, rate, rate), rng, loss="empirical", minimiser="game"))


def steady(mdp: lpmdp.MDP) -> lpmdp.QREPS:
    return lpmdp.QREPS(mdp, 30 / span(mdp), 3 / span(mdp))


def by_game(loss: str) -> Callable[[str, lpmdp.MDP, Any], list[float]]:
    return lambda _, mdp, rng: gains(learn(steady(mdp), rng, loss=loss, minimiser="game"))


def warmed_up(_: str, mdp: lpmdp.MDP, rng: Any) -> list[float]:
    """Three timid updates explore, so that no action is written off before its reward has been seen."""
    eta, options = 1000 / span(mdp), {"loss": "pooled", "bound": span(mdp)}
    timid = learn(lpmdp.QREPS(mdp, eta, 0.2 / span(mdp)), rng, 3, **options)
    bold = lpmdp.QREPS(mdp, eta, 10 / span(mdp), ref_policy=timid[-1].policy)
    return gains(timid + learn(bold, rng, UPDATES - 3, **options))


def reps(_: str, mdp: lpmdp.MDP, rng: Any) -> list[float]:
    return gains(learn(lpmdp.REPS(mdp, 2 / span(mdp)), rng, loss="empirical", minimiser="game"))


def fitted_q(_: str, mdp: lpmdp.MDP, rng: Any) -> list[float]:
    """Explores uniformly, refits on all episodes so far, and is judged by its greedy policy."""
    problem, episodes, curve = lpmdp.QREPS(mdp), [], []
    for _update in range(UPDATES):
        seen = lpmdp.sample_trajectory(mdp, problem.ref_policy, EPISODE, seed=rng)
        episodes.append([seen.states, seen.actions, seen.next_states, seen.rewards])
        samples = lpmdp.Samples(mdp, *np.concatenate(episodes, axis=1))
        greedy = mdp.to_table(lpmdp.fitted_q_iteration(losses.pooled_terms(problem, samples), 60).pi)
        curve.append(lpmdp.expected_return(mdp, greedy))
    return curve


METHODS = {
    "Q-REPS, their rates": (their_rates, SKY, "empirical loss, game; their η = α for each environment"),
    "Q-REPS": (by_game("empirical"), BLUE, "empirical loss, game; η = 30, α = 3"),
    "pooled": (by_game("pooled"), PINK, "pooled loss, game; η = 30, α = 3"),
    "pooled, warm-up": (warmed_up, GREEN, "pooled loss, Newton, bound 1; η = 1000, α = 0.2 thrice, then 10"),
    "REPS": (reps, ORANGE, "empirical loss, game; η = 2. Its policy update is given the true P"),
    "fitted Q": (fitted_q, GREY, "60 sweeps over all episodes so far, which the uniform policy plays"),
}


def cell(finals: Any, published: str) -> tuple[str, bool]:
    """Mean ± standard error, and whether the mean reaches the published figure to that figure's digits."""
    digits, error = len(published.partition(".")[2]), finals.std(ddof=1) / np.sqrt(len(finals))
    reached = round(finals.mean(), digits) >= float(published)
    mean = f"{finals.mean():.{digits}f}"
    return f"{f'**{mean}**' if reached else mean} ± {error:.{digits}f}", reached


def study(quick: bool) -> tuple[Figure, str]:
    seeds = range(2 if quick else 50)
    figure, axes = panels(2, 4)
    rows, unsampled, reached = [], [], np.zeros(len(METHODS), int)
    for one, (name, published) in zip(axes, PUBLISHED.items(), strict=False):
        mdp = lpmdp.models.AUTHORS[name]()
        start = lpmdp.expected_return(mdp, lpmdp.QREPS(mdp).ref_policy)
        best, cells = lpmdp.solve(lpmdp.LP(mdp)).objective, []
        for label, (method, colour, _) in METHODS.items():
            curves = np.array([[start, *method(name, mdp, np.random.default_rng(seed))] for seed in seeds])
            mean, error = curves.mean(axis=0), curves.std(axis=0, ddof=1) / np.sqrt(len(seeds))
            one.plot(mean, "--" if label == "pooled" else "-", color=colour, label=label)
            one.fill_between(range(UPDATES + 1), mean - error, mean + error, color=colour, alpha=0.15, lw=0)
            cells.append(cell(curves[:, -1], published.qreps))
        one.axhline(best, color="black", ls=":", label="optimal gain")
        one.plot(UPDATES, float(published.qreps), "k*", ms=10, label="the authors' Q-REPS")
        one.set(title=name, xlabel="updates", ylabel="gain")
        rows.append([name, best, published.qreps, published.others, *(text for text, _ in cells)])
        reached += [hit for _, hit in cells]
        ends = [gains(lpmdp.iterate(steady(mdp), UPDATES, loss=loss))[-1] for loss in ("limit", "exact")]
        unsampled.append([name, best, *ends])
    axes[-1].axis("off")
    axes[-1].legend(*axes[0].get_legend_handles_labels(), loc="center", frameon=False)
    rows.append(["reached, of 7", "", "", "", *reached])
    return figure, "\n\n".join(
        [
            "# The authors' seven environments",
            f"The policy's exact gain after {UPDATES} updates, each from one episode of {EPISODE} steps: "
            f"mean ± standard error over {len(seeds)} seeds. Bold reaches the authors' Q-REPS figure.",
            table(["environment", "optimum", "their Q-REPS", "their best other", *METHODS], rows),
            "Rates and bounds are in units of the rewards' span, except for their own rates. A game has 300 "
            "rounds. The first two methods are the talk's algorithm.",
            table(["method", "setting"], [[label, about] for label, (_, _, about) in METHODS.items()]),
            "## Where the talk's algorithm misses",
            "The same nine updates at η = 30 and α = 3, with no sampling and no optimisation error. A miss "
            "that the limit loss shares is the double-sampling bias, which more samples cannot cure and "
            "pooling does. The other misses need the noise of 200 samples and 300 rounds.",
            table(["environment", "optimum", "limit loss", "exact loss"], unsampled, 4),
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
