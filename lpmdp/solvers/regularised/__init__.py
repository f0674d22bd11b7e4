"""Our own solvers of REPS and Q-REPS under discounted and average reward."""
