"""The one table reader.

`formats` opens any file or table in memory as a `Grid` of cells, and `cells` says what cells mean. `inferring` settles
a training table's `Schema`, and `applying` reads every later table by it.
"""

from bpsearch.storage.tables.applying import Batch, read_batches, read_like, source_rows
from bpsearch.storage.tables.formats import Source, open_grid
from bpsearch.storage.tables.inferring import EveryColumn, read_table
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.quick_rows import read_features
from bpsearch.storage.tables.table import Table, Unused

__all__ = ["Batch", "EveryColumn", "ReadOptions", "Source", "Table", "Unused"]
__all__ += ["open_grid", "read_batches", "read_features", "read_like", "read_table", "source_rows"]
