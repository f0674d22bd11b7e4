"""Descent on the logistic loss in plain floats: the first thing tried on REPS and Q-REPS.

It stops on the same balance equations as the solver in log space, and gives up where it cannot meet them.
"""
