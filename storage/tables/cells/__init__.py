"""What cells mean: as texts, numbers and dates. `fields` puts these together for one column."""

from bpsearch.storage.tables.cells.fields import MISSING_WORDS, Content, Field, Markers, contents, largest, setting
from bpsearch.storage.tables.cells.numbers import is_number
from bpsearch.storage.tables.cells.spelling import category, fold, spell, tidy, tidy_all
from bpsearch.storage.tables.cells.texts import Cells, Mask, Texts, as_texts, cells_of, is_missing, keeps_digits

__all__ = ["MISSING_WORDS", "Cells", "Content", "Field", "Markers", "Mask", "Texts", "as_texts", "category", "cells_of"]
__all__ += ["contents", "fold", "is_missing", "is_number", "keeps_digits", "largest", "setting", "spell", "tidy"]
__all__ += ["tidy_all"]
