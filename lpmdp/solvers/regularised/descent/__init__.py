"""Compiled descent on the logistic loss, in plain floats: the first thing tried on REPS and Q-REPS.

It stops on the same balance equations as the solvers in log space, and gives up where it cannot meet them.
"""
