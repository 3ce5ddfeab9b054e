"""One module for each change of format."""
