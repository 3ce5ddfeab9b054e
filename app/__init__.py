"""Find the best small neural network for a table. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bpsearch.model.errors import BPSearchError, DataWarning, InputError

if TYPE_CHECKING:
    from bpsearch.api.predictor import Predictor, load
    from bpsearch.api.studies import Results, Study, open_results, run, shrink
else:

    def __getattr__(name: str) -> Any:
        """Imports on first use, since the command line has to start without NumPy and SQLAlchemy."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "api.predictor" if name in ("Predictor", "load") else "api.studies"
        return getattr(import_module(f"{__name__}.{module}"), name)


__all__ = [
    "BPSearchError",
    "DataWarning",
    "InputError",
    "Predictor",
    "Results",
    "Study",
    "load",
    "open_results",
    "run",
    "shrink",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
