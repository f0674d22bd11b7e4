"""CVXPY primals and duals."""
