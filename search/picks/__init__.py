"""From trials to the models that a user takes away."""
