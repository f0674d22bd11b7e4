"""How closely the three routes agree on Q-REPS, across η, α and γ."""

import numpy as np
from matplotlib.figure import Figure
from study import panels, run, table

import lpmdp

FLOOR = 1e-9


def problems(eta: float, alpha: float, discount: float) -> list[lpmdp.QREPS]:
    garnet = lpmdp.models.garnet(10, 3, 3, discount=discount)
    return [
        lpmdp.QREPS(garnet, eta, alpha),
        lpmdp.QREPS(garnet, eta, alpha, features=lpmdp.features.random(30, 6)),
        lpmdp.QREPS(lpmdp.models.riverswim(6, discount=discount), eta, alpha),
    ]


def study(quick: bool) -> tuple[Figure, str]:
    rates = np.logspace(-4, 4, 2 if quick else 9)
    discounts = [0.9] if quick else [0.5, 0.9, 0.999, 0.99999]
    figure, axes = panels(2, 2)
    rows = []
    for one, discount in zip(axes, discounts, strict=False):
        grid = [
            [[lpmdp.crosscheck(p) for p in problems(eta, alpha, discount)] for eta in rates]
            for alpha in rates
        ]
        worst = np.array([[np.fmax.reduce([c.difference for c in cell]) for cell in row] for row in grid])
        powers = np.log10(rates)
        image = one.pcolormesh(powers, powers, np.log10(worst.clip(FLOOR)), vmin=np.log10(FLOOR), vmax=-6)
        for (i, j), _ in np.ndenumerate(worst):
            if refused := sum(len(check.refusals) for check in grid[i][j]):
                one.text(
                    powers[j],
                    powers[i],
                    refused,
                    ha="center",
                    va="center",
                    fontsize=8,
                    bbox={"fc": "white", "lw": 0, "pad": 1.5},
                )
        one.set(xlabel="log₁₀ η", ylabel="log₁₀ α", title=f"γ = {discount:g}")
        one.grid(False)
        checks = [check for row in grid for cell in row for check in cell]
        verdicts = [
            sum(check.verdict == word for check in checks) for word in ("agree", "inconclusive", "disagree")
        ]
        differences = [check.difference for check in checks if check]
        own = [np.ptp(check.solutions["auto"].bounds) for check in checks if "auto" in check.solutions]
        spread = np.quantile(differences, [0.5, 1]) if differences else ["", ""]
        rows.append([f"{discount:g}", *verdicts, *spread, len(checks) - len(own), max(own)])
    figure.colorbar(image, ax=axes, label="log₁₀ of the largest difference between objectives")
    figure.suptitle(
        "Three routes on three problems. A number counts the solves that were refused.", fontsize=10
    )
    header = ["γ", "agree", "inconclusive", "disagree", "median difference", "largest difference"]
    return figure, "\n\n".join(
        [
            "# How closely the routes agree",
            "Q-REPS on a 10-state Garnet, tabular and with 6 random features, and on a 6-state RiverSwim. "
            "η and α run from 1e-4 to 1e4. A difference is the range of the three objectives, as a share of "
            "their scale. A check is inconclusive if a route could not bound its own error by 1e-6.",
            table([*header, "refused by our solver", "widest bounds of our solver"], rows, 2),
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
