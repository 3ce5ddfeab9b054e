"""Study settings, splits, the space, the ask/tell loop, executors and picks."""
