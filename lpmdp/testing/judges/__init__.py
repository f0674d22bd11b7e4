"""Decide whether an answer is right, and name the common mistakes that would give a wrong one."""
