"""The instances that a solver meets, by kind."""
