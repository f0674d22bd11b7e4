"""A CVXPY problem as the matrices that a solver takes, and the way back from a solver's vectors."""

import warnings
from types import SimpleNamespace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import Floats, Ints, Matrix


class Undefined(NotConverged):
    """A program divides by zero, or has a coefficient that is not finite."""


class ConicForm(NamedTuple):
    """Minimise ½xᵀPx + cᵀx subject to b − Ax ∈ K. The multipliers z satisfy Px + c + Aᵀz = 0 and z ∈ K*.

    K is a product of cones in CVXPY's order: zero, non-negative, second-order, semidefinite, exponential
    and power cones.
    """

    P: Matrix
    c: Floats
    A: Matrix
    b: Floats
    cones: Any

    @property
    def linear_rows(self) -> int:
        return self.cones.zero + self.cones.nonneg

    @property
    def is_linear(self) -> bool:
        return self.linear_rows == len(self.b) and not self.P.nnz

    @property
    def cone_sizes(self) -> Ints:
        """The rows of each cone, where each linear row counts as a cone."""
        cones = self.cones
        sizes = [*cones.soc, *(k * (k + 1) // 2 for k in cones.psd), *[3] * (cones.exp + len(cones.p3d))]
        return np.array([1] * self.linear_rows + sizes + [len(powers) + 1 for powers in cones.pnd], int)

    @property
    def exponential_rows(self) -> Ints:
        """The rows (u, v, w) of the cones v·e^{u/v} ≤ w, as three arrays."""
        first = self.cone_sizes[: self.linear_rows + len(self.cones.soc) + len(self.cones.psd)].sum()
        return first + np.arange(3 * self.cones.exp).reshape(-1, 3).T

    def value(self, x: Floats) -> float:
        return float(x @ (self.P @ x / 2 + self.c))


class Compiled:
    """One compilation serves every solver and every scaling.

    ``named`` marks the columns of the problem's own variables. The others are CVXPY's auxiliary ones.
    """

    def __init__(self, problem: cp.Problem, quadratic: bool = True) -> None:
        self.problem, self.sign = problem, -1 if isinstance(problem.objective, cp.Maximize) else 1
        try:
            with warnings.catch_warnings(action="ignore"):  # about CVXPY's speed, or its choice of cones
                self._data, self._chain, self._inverse = problem.get_problem_data(
                    cp.CLARABEL, ignore_dpp=True, solver_opts={"use_quad_obj": quadratic}
                )
        except cp.SolverError as error:
            raise NotConverged(f"CVXPY could not compile the program: {error}") from error
        except ValueError as error:
            raise Undefined(f"The program is not defined: {error}") from error
        data, size = self._data, len(self._data["c"])
        A, P = sparse.csr_array(data["A"]), sparse.csr_array(data.get("P", (size, size)))
        A.eliminate_zeros()
        self.form = ConicForm(P, data["c"], A, data["b"], data["dims"])
        if not all(np.isfinite(part).all() for part in (P.data, A.data, data["c"], data["b"])):
            raise Undefined("The program has a coefficient that is not finite, such as the logarithm of 0.")
        # Where x holds its own indices, each variable's value tells which columns are its own.
        probe = self._chain.invert(_result(np.arange(size, dtype=float), None, 0.0), self._inverse)
        self._constant, self.named = float(probe.opt_val), np.zeros(size, bool)
        for variable in problem.variables():
            self.named[np.ravel(probe.primal_vars.get(variable.id, [])).astype(int).clip(0, size - 1)] = True

    def objective(self, conic_value: float) -> float:
        return self.sign * conic_value + self._constant

    def load(self, x: Floats, z: Floats) -> None:
        """Give the problem's variables and constraints their values and multipliers."""
        with np.errstate(all="ignore"):
            self.problem.unpack_results(_result(x, z, self.form.value(x)), self._chain, self._inverse)

    def by_clarabel(self, form: ConicForm, options: dict[str, Any]) -> Any:
        data = self._data | {"P": form.P.tocsc(), "c": form.c, "A": form.A.tocsc(), "b": form.b}
        return self._chain.solve_via_data(self.problem, data, solver_opts=dict(options))


def _result(x: Floats, z: Floats | None, value: float) -> SimpleNamespace:
    """A result in Clarabel's format."""
    return SimpleNamespace(status="Solved", x=x, z=z, obj_val=value, solve_time=0.0, iterations=0)
