"""Runs any CVXPY problem: compiles it once, rescales its conic form, and measures the error of each solve."""
