"""What cells mean: as texts, missing values, numbers and dates. `fields` puts these together for one column."""

from bpsearch.storage.tables.cells.missing import MISSING_WORDS, Markers
from bpsearch.storage.tables.cells.spelling import category, fold, spell, tidy
from bpsearch.storage.tables.cells.texts import as_texts

__all__ = ["MISSING_WORDS", "Markers", "as_texts", "category", "fold", "spell", "tidy"]
