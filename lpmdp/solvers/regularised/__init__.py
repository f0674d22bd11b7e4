"""REPS and Q-REPS, solved on their closed-form duals."""
