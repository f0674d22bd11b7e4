"""Minimises a logistic loss by either of two routes that share no formula."""

from lpmdp.losses.logistic import Loss
from lpmdp.model.checks import check_choice
from lpmdp.model.loss_terms import Terms
from lpmdp.solvers.sampled.barrier import newton, over_box
from lpmdp.solvers.sampled.minimum import Minimum, checked_bound, checked_terms


def minimise(loss: Terms | Loss, method: str = "newton", *, bound: float | None = None) -> Minimum:
    """Minimise a loss, given by its terms or by its value at any θ, by "newton" or in "cvxpy".

    With a ``bound`` the minimum is over max |θ| ≤ bound. Without one it is the true minimum if there is one,
    and otherwise over a default box. The result's ``bound`` and ``at_bound`` tell which.
    """
    terms, bound = checked_terms(loss), checked_bound(bound)
    check_choice(method, "method", ("newton", "cvxpy"))
    return newton(terms, bound) if method == "newton" else over_box(_by_cvxpy, terms, bound)


def _by_cvxpy(terms: Terms, bound: float) -> Minimum:
    from lpmdp.programs.logistic import logistic_loss

    theta = logistic_loss(terms, bound).solve()["theta"]
    return Minimum(terms, theta.clip(-bound, bound), bound, "cvxpy")
