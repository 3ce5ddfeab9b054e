"""What an input column is: numbers, categories, dates, or nothing that a network can learn from."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.schema import TIME_OF_DAY, Column
from bpsearch.model.phrases import listing
from bpsearch.storage.tables.cells import dates, numbers
from bpsearch.storage.tables.cells.fields import FLAGGED, Content, Field, largest, setting
from bpsearch.storage.tables.cells.spelling import fold, plainest, spell
from bpsearch.storage.tables.cells.texts import Texts, as_texts, holds_dates, is_missing
from bpsearch.storage.tables.limits import MAX_MAGNITUDE

FEW = 10
"""Up to this many distinct numbers may be codes or grades as well as amounts."""
_ZERO_PADDED = re.compile(r"0\d{2,}")
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")
_ID_NAME = re.compile(
    r"(^|[\W_])(id|uid|uuid|idx|key|rowid|rownames?|recordid|userid|customerid)$|^id[\W_]|(?-i:[a-z]I[Dd])$"
    r"|^(index|row|#|no\.?|nr\.?|unnamed: 0|__index_level_0__)$"
    r"|^(row|record|serial|case|s|sl|sr|customer|account|order|invoice|sample)[\W_]*(no|nr|num|number)\.?$",
    re.IGNORECASE,
)
_LETTERED = re.compile(r"\d+[A-Za-z]")
_COMPACT_DATE = re.compile(r"(18|19|20)\d\d[01]\d([0-3]\d(\d\d){0,3})?")


def infer(field: Field, role: str | None, date_format: str | None) -> Field:
    """Fills in the details of the role that is given, or else infers the role too."""
    if role is None and (pattern := _compact_format(field)):
        return field.read_as(role="date", date_format=pattern)
    if field.holds_numbers:
        return field
    if role in (None, "numeric") and (numeric := as_numbers(field, required=role is not None)):
        return numeric
    if role in (None, "date") and (pattern := _date_format(field, date_format, required=role is not None)):
        first_year = dates.first_year(as_texts(field.cells).levels, pattern) if "%y" in pattern else None
        return field.read_as(role="date", date_format=pattern, first_year=first_year)
    return field.read_as(role="text" if role == "text" else "categorical")


def as_numbers(field: Field, required: bool) -> Field | None:
    """None if the column is not required to hold numbers, and does not seem to."""
    cleaned = field.among_numbers()
    unit = None if is_zero_padded(field) else _number_unit(cleaned)
    if unit is None and not required:
        return None
    cells, percentages = cleaned.cells, []
    if isinstance(cells, Texts):
        percentages = [text for text in cells.levels if "%" in text]
        cells = numbers.parse_all(percentages or cells.levels[:20], field.column.decimal, unit or "")
    size = 0 if holds_dates(cells) else min(largest(cells[:10_000].astype(float)), MAX_MAGNITUDE)
    bound = 10.0 ** math.ceil(math.log10(size)) if size else None
    return cleaned.read_as(role="numeric", unit=unit or "", percent=bool(percentages), bound=bound)


def _number_unit(field: Field) -> str | None:
    """The unit, often empty, of a column of numbers that may have flags and a few stray words. None for any other."""
    if not isinstance(texts := field.cells, Texts):
        return None if holds_dates(texts) else ""
    if numbers.parse_plain(texts.levels, field.column.decimal) is not None:
        return "" if texts.levels else None
    glance = texts.levels[:: len(texts.levels) // 100 + 1]
    if len(texts.levels) > 1_000 and not any(map(numbers.parse, glance)):
        return None
    step = max(1, len(texts.levels) // 5_000)
    levels, counts = texts.levels[::step], texts.counts[::step]
    units = [number and number.unit for number in map(numbers.parse, levels)]
    unit, n_with_unit = Counter(filter(None, units)).most_common(1)[0] if any(units) else ("", 0)
    is_symbol = not unit.isalnum() or any(text.endswith(" " + unit) for text in levels[:FEW])
    if n_with_unit <= units.count("") or (n_with_unit <= FEW and not is_symbol):
        unit = ""
    fits = np.array([each in ("", unit) for each in units])
    if fits.sum() > FEW and 3 * fits.sum() > len(fits):
        fits |= [bool(FLAGGED.fullmatch(text)) and not _LETTERED.fullmatch(text) for text in levels]
    n_numbers, n_words = counts[fits].sum(), counts[~fits].sum()
    rare_words = n_words <= max(2, n_numbers / 20) and n_numbers > 2 * n_words
    few_words = fits.sum() > FEW and ((~fits).sum() <= 5 or n_words <= n_numbers / 10)
    return unit if rare_words or few_words else None


def is_zero_padded(field: Field) -> bool:
    texts = field.cells
    return (
        isinstance(texts, Texts)
        and all(map(str.isdigit, texts.levels))
        and any(map(_ZERO_PADDED.fullmatch, texts.levels))
    )


def settled(field: Field, content: Content) -> Column:
    """With only what later tables need to know of it."""
    column = field.column
    if not isinstance(content, Texts):
        return column.model_copy(update={"decimal": column.decimal if field.holds_numbers else None, "not_missing": ()})
    spared = tuple(word for word in dict.fromkeys(column.not_missing) if word in content.levels)
    spellings = _spellings(content) if column.role == "categorical" else None
    return Column(name=column.name, role=column.role, not_missing=spared, spellings=spellings)


def _spellings(texts: Texts) -> tuple[str, ...] | None:
    """See `Column.spellings`. None if there are no codes, or if some differ only in their spelling."""
    if len(texts.levels) > 1_000 and not any(map(plainest, texts.levels[::100])):
        return None
    codes = [(text, plain, n) for text, n in zip(texts.levels, texts.counts, strict=True) if (plain := plainest(text))]
    if not codes or len({plain for _, plain, _ in codes}) < len(codes):
        return None
    unusual = [(text, n) for text, plain, n in codes if text != plain]
    # A model holds nothing that singles out a row.
    return (tuple(text for text, n in unusual if n > 1) or None) if unusual else ()


def holds_words(texts: Texts) -> bool:
    """Whether many texts are too rare to learn as categories, while the words in them recur."""
    counts = texts.counts
    if len(counts) < 30 or counts[counts < 10].sum() < 0.05 * counts.sum():
        return False
    sample = texts.levels[:: len(counts) // 1_000 + 1]
    phrases = [set(_WORD.findall(text[:1_000].lower())) for text in sample if " " in text]
    occurrences = Counter(word for phrase in phrases for word in phrase)
    # A word that every text has, as in "Patient 17", tells nothing.
    recurring = {word for word, count in occurrences.items() if 3 <= count < 0.9 * len(sample)}
    n_telling = sum(not recurring.isdisjoint(phrase) for phrase in phrases)
    return len(recurring) >= 5 and 2 * n_telling > len(sample)


def _compact_format(field: Field) -> str | None:
    """Of a column in which every number is a date such as 20240131. Months such as 202401 take over a year of them."""
    cells = field.cells
    sample = "".join(cells.levels[:1]) if isinstance(cells, Texts) else spell(np.fmax.reduce(cells))
    if not _COMPACT_DATE.fullmatch(sample := sample.removesuffix(".0")):
        return None
    levels, pattern = as_texts(cells).levels, dates.COMPACT[len(sample)]
    enough = len(levels) > (12 if pattern == "%Y%m" else 2) and max(levels) < "22" and min(levels) > "18"
    return pattern if enough and not np.isnan(dates.parse_all(levels, pattern)).any() else None


def _date_format(field: Field, chosen: str | None, required: bool) -> str | None:
    if holds_dates(field.cells):
        return dates.ISO
    texts = as_texts(field.cells)
    if chosen and dates.fitting_formats(texts.levels, [chosen]):
        return chosen
    formats = dates.fitting_formats(texts.levels, [*dates.FORMATS, *(dates.COMPACT.values() if required else ())])
    if not formats:
        return (chosen or dates.ISO) if required else None
    # ISO dates fit every format alike, so they cannot tell formats apart.
    telling = [text for text in texts.levels if text[4:5] != "-" or len(text) < 10]
    if len(formats) == 1 or not telling or (len(texts.levels) == 1 and not required):  # A constant is ignored anyway.
        return formats[0]
    readings = {pattern: dates.parse_all(telling, pattern) for pattern in formats}
    fitted = {pattern: np.isfinite(seconds).sum() for pattern, seconds in readings.items()}
    best, *rivals = (pattern for pattern in formats if fitted[pattern] == max(fitted.values()))
    differ = {rival: np.abs(readings[best] - readings[rival]) > 0 for rival in rivals}
    rivals = [rival for rival in rivals if rival != TIME_OF_DAY and differ[rival].any()]
    if not rivals:
        return best
    if pattern := _evident(texts, [best, *rivals]):
        return pattern
    choices = " or ".join(f'"{pattern}"' for pattern in (best, *rivals))
    raise field.fault(
        texts.codes == texts.levels.index(telling[differ[rivals[0]].argmax()]),
        f"can be read in two ways, as can every date there. Set date_format = {choices}.",
        "data.date_format",
    )


def _evident(texts: Texts, formats: Sequence[str]) -> str | None:
    """The only format that sorts the rows into the shortest span, or else the only one whose days fill a month."""
    spans, ordered, filling = {}, [], []
    for pattern in formats:
        seconds = texts.spread(dates.parse_all(texts.levels, pattern), np.nan, np.float64)
        moments = seconds[~np.isnan(seconds)].astype("datetime64[s]")
        spans[pattern], steps = np.ptp(moments), np.diff(moments).astype(int)
        if np.count_nonzero(steps) >= FEW and (steps.min() >= 0 or steps.max() <= 0):
            ordered.append(pattern)
        days = np.unique((moments.astype("datetime64[D]") - moments.astype("datetime64[M]")).astype(int)) + 1
        if len(days) > FEW and days[0] <= 5 and days[-1] >= 29:
            filling.append(pattern)
    shortest = min(spans, key=spans.__getitem__)
    return shortest if [shortest] in (ordered, filling) else None


def reason_to_ignore(content: Content) -> str | None:
    """Why nothing at all can be learned from a column."""
    values = content.codes if isinstance(content, Texts) else content
    return "it is empty" if is_missing(content).all() else "it is constant" if (values == values[0]).all() else None


def reason_to_call_id(name: str, content: Content, unnamed: bool) -> str | None:
    """An amount can be distinct too, so it takes a name, or an unnamed first column, to mark an id among numbers."""
    if not isinstance(content, Texts):
        is_id = (unnamed or _ID_NAME.search(name)) and (content % 1 == 0).all()
        return "it is a row id" if is_id and len(np.unique(content)) >= 0.9 * len(content) else None
    counts = content.counts
    if counts.sum() >= 20:
        varied = 2 * len(counts) > counts.sum() and 5 * counts[counts >= 5].sum() < counts.sum()
    else:
        varied = len(counts) == len(content) >= FEW
    if varied and (words := _words_among_numbers(content.levels)):
        return f"it mixes numbers with texts such as {listing(words, 3)}; if it holds amounts, list it in numeric"
    return "most of its values differ, as in an id or free text" if varied else None


def counts_rows(values: Content, rows: NDArray[np.intp]) -> bool:
    """Whether numbers rise by one from row to row. Ages, years and a spreadsheet's days do too, but start elsewhere."""
    if isinstance(values, Texts) or len(values) < 20:
        return False
    start = values[0] - rows[0]
    likely = (start in (0, 1) or start >= 200) and not 1500 <= start <= 2100 and not 20_001 <= start < 50_000
    return bool(likely and values[-1] - rows[-1] == start and (values - rows == start).all())


def _words_among_numbers(levels: Sequence[str]) -> list[str]:
    """The texts that are not numbers, where most are numbers or bounds such as `<0.5`."""
    sample = levels[:: max(1, len(levels) // 200)]
    mostly_numbers = 2 * sum(numbers.parse(text.lstrip("<>≤≥= ")) is not None for text in sample) > len(sample)
    return [text for text in levels if not numbers.is_number(text)] if mostly_numbers else []


def doubts_about_categories(field: Field, texts: Texts) -> list[str]:
    """Sentences on what may be wrong with reading this column as categories."""
    words = _words_among_numbers(texts.levels)
    cause = f"mixes numbers with texts such as {listing(words, 3)}" if words else "has leading zeros"
    doubt = f"{field.name!r} {cause}, so it is read as categories. If it holds amounts, set "
    doubts = [f"{doubt}{setting('numeric', field.name)}."] if words or is_zero_padded(field) else []
    return doubts + near_duplicates(field.name, texts.levels[:2_000])


def near_duplicates(name: str, levels: Sequence[str]) -> list[str]:
    seen: dict[str, str] = {}
    for text in levels:
        if len(text) > 1 and (other := seen.setdefault(fold(text).rstrip("."), text)) != text:
            return [f"{name!r} has both {other!r} and {text!r}, which count as different values. Is one a typing slip?"]
    return []
