"""The one table reader.

`sources` opens any file or in-memory table as a `Grid` of untyped cells. `training` settles what its columns mean, as a
`Schema`, and `matching` reads every later table by that schema.
"""

from bpsearch.storage.tables.labelled import Table, Unused
from bpsearch.storage.tables.matching import Batch, read_batches, read_like, source_rows
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.shortcuts import read_features
from bpsearch.storage.tables.sources import Source
from bpsearch.storage.tables.training import read_table

__all__ = [
    "Batch",
    "ReadOptions",
    "Source",
    "Table",
    "Unused",
    "read_batches",
    "read_features",
    "read_like",
    "read_table",
    "source_rows",
]
