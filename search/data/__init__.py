"""A study's rows: how they are split, and the checks that keep a score honest."""
