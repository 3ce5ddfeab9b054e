"""How the Python API says what the command line prints as a note."""

import inspect
import warnings

from bpsearch.model.errors import DataWarning


def warn(note: str) -> None:
    """Points at the caller's own line, however deep in the package the note arose."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("bpsearch."):
        frame, level = frame.f_back, level + 1
    warnings.warn(note, DataWarning, stacklevel=level)
