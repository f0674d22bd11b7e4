"""Calls the solver, in another process unless it is being debugged."""
