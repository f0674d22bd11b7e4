"""REPS and Q-REPS by Newton's method on balance equations in log space, which resolve any mass."""
