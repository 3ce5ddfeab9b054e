"""Text on a terminal or in a notebook, for the command line and the Python API alike."""
