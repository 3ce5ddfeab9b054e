"""Find the best small neural network for a table."""
