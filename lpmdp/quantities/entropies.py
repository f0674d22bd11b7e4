"""Entropy and relative entropy, in nats, with 0 log 0 = 0."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def entropy(p: ArrayLike) -> Any:
    """−Σ p log p, along the last axis."""
    return special.entr(p).sum(axis=-1)


def relative_entropy(p: ArrayLike, q: ArrayLike, axis: int | None = None, *, logs: bool = False) -> Any:
    """D(p‖q) = Σ p log(p/q), over all the entries or along an axis.

    With ``logs`` both are given as logarithms, which suits masses below the smallest float.
    """
    return np.sum(_terms(p, q) if logs else special.rel_entr(p, q), axis)


def conditional_entropy(d: ArrayLike, policy: ArrayLike, *, logs: bool = False) -> Any:
    """H(d‖π) = Σ d(x, a) log(π_d(a|x)/π(a|x)), for two tables. With ``logs`` both are logarithms."""
    with np.errstate(divide="ignore"):
        log_d, log_policy = (d, policy) if logs else (np.log(d), np.log(policy))
    log_nu = np.logaddexp.reduce(log_d, axis=-1, keepdims=True)
    return _terms(log_d, log_nu + log_policy).sum()


def _terms(log_p: Any, log_q: Any) -> Any:
    """p log(p/q). It is ∞ wherever q is 0 and p is not, however small p may be."""
    present, both = np.isfinite(log_p), np.isfinite(log_p) & np.isfinite(log_q)
    ratios = np.where(both, log_p, 0) - np.where(both, log_q, 0)
    return np.where(present & ~both, np.inf, np.exp(log_p) * ratios)
