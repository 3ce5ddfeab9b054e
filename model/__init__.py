"""Encoder, network, trainer, metrics and prediction. Knows nothing of Optuna, SQL or the terminal."""
