"""What cells mean: as texts, missing values, numbers and dates. `fields` puts these together for one column."""

from bpsearch.storage.tables.cells.fields import Content, Field, contents, setting
from bpsearch.storage.tables.cells.missing import MISSING_WORDS, POSSIBLE_NAMES, Markers
from bpsearch.storage.tables.cells.spelling import category, fold, spell, tidy
from bpsearch.storage.tables.cells.texts import Cells, Texts, as_texts, is_missing

__all__ = ["MISSING_WORDS", "POSSIBLE_NAMES", "Cells", "Content", "Field", "Markers", "Texts"]
__all__ += ["as_texts", "category", "contents", "fold", "is_missing", "setting", "spell", "tidy"]
