"""Runs a claim's own function without rounding, on rationals, balls or symbols.

``rebinding`` copies the function with its global names pointed at exact counterparts. Those of lpmdp's
models, problems and solvers are the generic classes of this folder, which hold numbers of any kind.
"""
