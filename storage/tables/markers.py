"""The markers of missing cells, for the exports."""

from bpsearch.storage.tables.cells.missing import Markers

__all__ = ["Markers"]
