"""Dynamic programming, Newton, the outer iteration and the two-player game."""
