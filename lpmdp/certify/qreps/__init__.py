"""What the statements about Q-REPS steps and runs are built from."""
