"""A small model's primal and dual LPs, written out and solved in fractions."""

from lpmdp.reporting.explain.explanation import Explanation, explain

__all__ = ["Explanation", "explain"]
