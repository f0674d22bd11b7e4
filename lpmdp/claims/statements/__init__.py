"""What a claim is: its function, its relations and the possible verdicts."""
