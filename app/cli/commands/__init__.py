"""One function for each command, whose signature and docstring are its help."""
