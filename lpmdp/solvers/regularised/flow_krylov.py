"""BiCGSTAB (van der Vorst) on the tabular Jacobian. SciPy's spends longer between products than in them."""

from typing import Any

import numpy as np

from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import kernel
from lpmdp.numerics.products import dot
from lpmdp.solvers.regularised.flow_kernels import response, split_errors


@kernel
def _product(
    graph: Any, shares: Any, pi: Floats, nu: Floats, eta: float, beta: float, values: Floats
) -> Floats:
    means, rest = split_errors(*graph, pi, pi[:0], values)
    mean, pinned = dot(nu, means), eta * dot(nu, values)
    for x in range(len(nu)):
        means[x] -= mean
    change = response(graph[0], graph[1], graph[2], *shares, eta, means, beta, rest)
    for x in range(len(nu)):
        change[x] += pinned
    return change


@kernel
def bicgstab(
    graph: Any,
    shares: Any,
    pi: Floats,
    nu: Floats,
    eta: float,
    beta: float,
    right: Floats,
    accuracy: float,
    limit: int,
) -> tuple[Floats, bool]:
    """The solution, and whether its residual fell to ``accuracy`` times ``right`` within ``limit`` steps."""
    solution, r, p = np.zeros(len(right)), right.copy(), right.copy()
    rho = dot(r, r)
    goal = accuracy**2 * rho
    for _ in range(limit if rho > 0 else 0):
        along = _product(graph, shares, pi, nu, eta, beta, p)
        alpha = rho / dot(right, along)
        for x in range(len(r)):
            solution[x], r[x] = solution[x] + alpha * p[x], r[x] - alpha * along[x]
        if not dot(r, r) > goal:
            break
        across = _product(graph, shares, pi, nu, eta, beta, r)
        omega = dot(across, r) / dot(across, across)
        for x in range(len(r)):
            solution[x], r[x] = solution[x] + omega * r[x], r[x] - omega * across[x]
        if not dot(r, r) > goal:
            break
        last, rho = rho, dot(right, r)
        kept = rho / last * alpha / omega
        for x in range(len(r)):
            p[x] = r[x] + kept * (p[x] - omega * along[x])
    return solution, dot(r, r) <= goal
