"""Families of instances, rich in edge cases and valid by construction.

Every one takes the keywords of ``Bounds`` (``max_states``, ``discount``, ``rewards``, ``deterministic``, ...)
and ``parameters``, a dictionary for ``Family.with_parameters``.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lpmdp.errors import InvalidProblem
from lpmdp.instances.bounds import Bounds, Range, checked_range
from lpmdp.instances.cases import Case, LossPoint, PolicyPoint, Run
from lpmdp.instances.family import Family, Parameters, Recipe
from lpmdp.instances.recipes import models
from lpmdp.instances.recipes.problems import Penalties, Problems, Regulariser, weights
from lpmdp.instances.record import Draws
from lpmdp.model.checks import checked_count
from lpmdp.model.convex import Convex
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem
from lpmdp.model.terms import PENALTIES, Penalty

__all__ = [
    "Bounds",
    "Case",
    "Family",
    "LossPoint",
    "PolicyPoint",
    "Run",
    "convex_problems",
    "loss_points",
    "lp_problems",
    "mdps",
    "policies",
    "qlp_problems",
    "qreps_problems",
    "reps_problems",
    "runs",
]

_RATE_NAMES: dict[type[Problem], tuple[str, ...]] = {
    REPS: ("eta",),
    QREPS: ("eta", "alpha"),
    Convex: ("eta", "alpha"),
}


def mdps(**bounds: Any) -> Family:
    """Models."""
    return _family("models", lambda *given: Case(models.model(*given).mdp), **bounds)


def policies(*, positive: bool = False, others: Sequence[str] = (), **bounds: Any) -> Family:
    """``PolicyPoint(mdp, policy)``. Each name in ``others`` is one more policy, passed as a keyword."""

    def recipe(draws: Draws, within: Bounds, own: MDP | None) -> Case:
        mdp = models.model(draws, within, own).mdp
        first, *rest = (
            models.policy(draws, mdp, 1e-4 * positive, f"{x} policy".strip()) for x in ("", *others)
        )
        return Case(PolicyPoint(mdp, first), dict(zip(others, rest, strict=True)))

    return _family("models with a policy", recipe, **bounds)


def lp_problems(features: str | Sequence[str] = "tabular", **options: Any) -> Family:
    """``LP`` problems, with state features. The options are those of ``qreps_problems`` that apply."""
    return _problem_family(*_problems(LP, features, **options))


def qlp_problems(features: str | Sequence[str] = "tabular", **options: Any) -> Family:
    """``QLP`` problems. The options are those of ``qreps_problems`` that apply."""
    return _problem_family(*_problems(QLP, features, **options))


def reps_problems(features: str | Sequence[str] = "tabular", **options: Any) -> Family:
    """``REPS`` problems, with state features. The options are those of ``qreps_problems`` that apply."""
    return _problem_family(*_problems(REPS, features, **options))


def qreps_problems(features: str | Sequence[str] = "tabular", **options: Any) -> Family:
    """``QREPS`` problems. Under average reward their models are communicating.

    Args:
        features: "tabular", "factored", "random" or "aggregated"; several of them; or "any".
        max_features: 4 by default.
        constant: whether the first random feature is 1 everywhere. By default it is, unless it is the only
            one that ``max_features`` allows.
        constraints: how many, or a range. The budgets are strictly feasible.
        eta, alpha: ranges. With either, rewards lie in [−1, 1] unless their bounds are given.
        rates: the range of η and α, where not given, times the scale of the rewards; (0.01, 100) by default.
        reference: "on-policy" (default) draws the reference policy; "any" may draw an unrelated occupancy
            too; "uniform" draws neither.
        skew: the least ratio of two probabilities of the reference policy; 1e-4 by default.
    """
    return _problem_family(*_problems(QREPS, features, **options))


def convex_problems(
    features: str | Sequence[str] = "tabular", *, penalty: Any = "any", **options: Any
) -> Family:
    """``Convex`` problems, with the options of ``qreps_problems``. Features describe states or pairs.

    ``penalty`` is the name or class of one, a sum such as "chi_squared+entropy", or a list of these to choose
    from. "any" is each of the built-in ones alone.
    """
    listed = (
        list(PENALTIES) if penalty == "any" else penalty if isinstance(penalty, list | tuple) else [penalty]
    )
    sums = tuple(tuple(map(_penalty, x.split("+") if isinstance(x, str) else [x])) for x in listed or [None])
    problems, bounds = _problems(Convex, features, **options)
    regulariser = Penalties(**vars(problems.regulariser), sums=sums)
    return _problem_family(replace(problems, regulariser=regulariser), bounds)


def _penalty(given: Any) -> type[Penalty]:
    kind = PENALTIES.get(given.strip()) if isinstance(given, str) else given
    if not (isinstance(kind, type) and issubclass(kind, Penalty)):
        raise InvalidProblem(
            f"penalty is {given!r}. Give a class, with no rate, or one of: {', '.join(PENALTIES)}."
        )
    return kind


def loss_points(
    features: str | Sequence[str] = "tabular",
    *,
    kind: type[Problem] = QREPS,
    theta: Range = (0.01, 10.0),
    others: Sequence[str] = (),
    **options: Any,
) -> Family:
    """``LossPoint(problem, theta)``, with the options of ``qreps_problems``.

    ``theta`` is the range of max|θ|'s bound, in units of the rewards' scale. Each name in ``others`` is one
    more vector like θ, passed as a keyword.
    """
    problems, bounds = _problems(kind, features, **options)
    sizes = checked_range(theta, "theta", 1e-100, 1e100)

    def recipe(draws: Draws, within: Bounds, own: MDP | None) -> Case:
        problem, scale = problems.draw(draws, within, own)
        size = scale * draws.number("size of theta", *sizes, "log")
        first, *rest = (size * weights(draws, problem, f"{x} theta") for x in ("", *others))
        return Case(LossPoint(problem, first), dict(zip(others, rest, strict=True)))

    return _family(f"points θ of {_name(problems)}", recipe, **bounds)


def runs(
    features: str | Sequence[str] = "tabular",
    *,
    kind: type[Problem] = QREPS,
    min_steps: int = 1,
    max_steps: int = 20,
    errors: Range | float = (0.001, 3.0),
    **options: Any,
) -> Family:
    """``Run(problem, steps, errors)``, with the options of ``qreps_problems``.

    ``errors`` is the range of the errors' size, in units of the rewards' scale, or 0 for exact runs. They
    repeat with a period that is drawn too, so that a search can find one that is short enough to write down.
    """
    problems, bounds = _problems(kind, features, **options)
    checked_count(max_steps, "max_steps", checked_count(min_steps, "min_steps"))
    low, high = checked_range(errors, "errors", 0, 1e100)

    def recipe(draws: Draws, within: Bounds, own: MDP | None) -> Case:
        problem, scale = problems.draw(draws, within, own)
        steps = int(draws.number("steps", min_steps, max_steps, "count"))
        if not high:
            tabular = problem.mdp.flow.n_pairs if problem.q_form else problem.mdp.flow.n_states
            width = tabular if problem.basis is None else problem.basis.shape[1]
            return Case(Run(problem, steps, np.zeros((steps, width))))
        period = draws.size("period", 1, draws.option("longest period", (min(2, steps),) * 3 + (steps,)))
        size = scale * draws.number("size of errors", low, high, "log" if low else "linear")
        cycle = size * weights(draws, problem, "errors", ("period",))
        return Case(Run(problem, steps, cycle[np.arange(steps) % period]))

    return _family(f"runs of {_name(problems)}", recipe, **bounds)


def _family(name: str, recipe: Recipe, parameters: Parameters = None, **bounds: Any) -> Family:
    return Family(name, recipe, Bounds.checked(**bounds)).with_parameters(**parameters or {})


def _problem_family(problems: Problems, bounds: dict[str, Any]) -> Family:
    return _family(_name(problems), lambda *given: Case(problems.draw(*given)[0]), **bounds)


def _name(problems: Problems) -> str:
    return f"{problems.kind.__name__} problems ({' or '.join(problems.features)})"


def _problems(
    kind: type[Problem],
    features: str | Sequence[str],
    max_features: int = 4,
    constant: bool | None = None,
    constraints: int | tuple[int, int] = 0,
    **options: Any,
) -> tuple[Problems, dict[str, Any]]:
    """The recipe, and the options that are left for ``Bounds``."""
    pairs = (kind.q_form,) if hasattr(kind, "q_form") else (False, True)
    known = ("tabular", "aggregated", "random", "factored")[: 3 + any(pairs)]
    given: Any = known if features == "any" else features
    styles = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not styles or not all(isinstance(style, str) and style in known for style in styles):
        raise InvalidProblem(f"features is {features!r}. For {kind.__name__} use: {', '.join(known)}, any.")
    fewest, most = map(int, checked_range(constraints, "constraints", 0, 100))
    regulariser = _regulariser(_RATE_NAMES[kind], options) if kind in _RATE_NAMES else None
    count = checked_count(max_features, "max_features")
    constant = count > 1 if constant is None else constant
    return Problems(kind, styles, pairs, count, constant, (fewest, most), regulariser), options


def _regulariser(names: tuple[str, ...], options: dict[str, Any]) -> Regulariser:
    """Takes its own options out of ``options``."""
    ranges = {x: checked_range(options.pop(x), x, 1e-100, 1e100) if x in options else None for x in names}
    if any(ranges.values()):
        options.setdefault("reward_scales", (1.0,))
    rates = checked_range(options.pop("rates", (0.01, 100.0)), "rates", 1e-100, 1e100)
    reference = options.pop("reference", "on-policy")
    if reference not in ("on-policy", "any", "uniform"):
        raise InvalidProblem(f'reference is {reference!r}. Use "on-policy", "any" or "uniform".')
    return Regulariser(
        ranges, rates, reference, checked_range(options.pop("skew", 1e-4), "skew", 1e-100, 1)[0]
    )
