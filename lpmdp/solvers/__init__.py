"""Dynamic programming, descent, Newton, the outer iteration and the two-player game."""
