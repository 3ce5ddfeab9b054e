"""One network: its settings, shape, cost and training."""
