"""What an input column is: numbers, categories, dates, or nothing that a network can learn from."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.schema import TIME_OF_DAY, Column
from bpsearch.model.phrases import listing
from bpsearch.storage.tables import dates, numbers
from bpsearch.storage.tables.cells import Texts, as_texts, fold, holds_dates, is_missing
from bpsearch.storage.tables.fields import Field, setting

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
_COUNTER_NAME = re.compile(
    r"instant|column_1|sample|record|obs(ervation)?|case|number|num|seq(uence)?|serial", re.IGNORECASE
)


def number_unit(field: Field) -> str | None:
    """The unit, often empty, of a column that holds numbers with at most a few stray words. None for any other."""
    texts = field.cells
    if not isinstance(texts, Texts):
        return None if holds_dates(texts) else ""
    if numbers.parse_plain(texts.levels, field.decimal) is not None:
        return ""
    glance = texts.levels[:: len(texts.levels) // 100 + 1]
    if len(texts.levels) > 1_000 and not any(map(numbers.parse, glance)):
        return None
    step = max(1, len(texts.levels) // 5_000)
    units = [number and number.unit for number in map(numbers.parse, texts.levels[::step])]
    unit, n_with_unit = Counter(filter(None, units)).most_common(1)[0] if any(units) else ("", 0)
    is_symbol = not unit.isalnum() or any(text.endswith(" " + unit) for text in texts.levels[:FEW])
    if n_with_unit <= units.count("") or (n_with_unit <= FEW and not is_symbol):
        unit = ""
    fits, counts = np.array([each in ("", unit) for each in units]), texts.counts()[::step]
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


def infer_column(field: Field, role: str | None, date_format: str | None) -> Column:
    """Fills in the details of the role that the user set, or else infers the role too."""
    if role == "numeric" or (role is None and not is_zero_padded(field)):
        unit = number_unit(field)
        if unit is not None or role:
            return Column(name=field.name, role="numeric", decimal=field.decimal, unit=unit or "")
    if role in (None, "date") and (pattern := _date_format(field, date_format, required=role is not None)):
        return Column(name=field.name, role="date", date_format=pattern)
    return Column(name=field.name, role="text" if role == "text" else "categorical")


def holds_words(texts: Texts) -> bool:
    """Whether many texts are too rare to learn as categories, while the words in them recur."""
    counts = texts.counts()
    if len(counts) < 30 or counts[counts < 10].sum() < 0.05 * counts.sum():
        return False
    sample = texts.levels[:: len(counts) // 1_000 + 1]
    phrases = [set(_WORD.findall(text[:1_000].lower())) for text in sample if " " in text]
    occurrences = Counter(word for phrase in phrases for word in phrase)
    # A word that every text has, as in "Patient 17", tells nothing.
    recurring = {word for word, count in occurrences.items() if 3 <= count < 0.9 * len(sample)}
    n_telling = sum(not recurring.isdisjoint(phrase) for phrase in phrases)
    return len(recurring) >= 5 and 2 * n_telling > len(sample)


def _date_format(field: Field, chosen: str | None, required: bool) -> str | None:
    if holds_dates(field.cells):
        return dates.ISO
    texts = as_texts(field.cells)
    if chosen and dates.fitting_formats(texts.levels, [chosen]):
        return chosen
    formats = dates.fitting_formats(texts.levels, dates.FORMATS + (dates.DIGITS_ONLY if required else ()))
    if not formats:
        return (chosen or dates.ISO) if required else None
    # ISO dates fit every format alike, so they cannot tell formats apart.
    telling = [text for text in texts.levels if text[4:5] != "-" or len(text) < 10]
    if len(formats) == 1 or not telling:
        return formats[0]
    readings = {pattern: dates.parse_all(telling, pattern) for pattern in formats}
    fitted = {pattern: np.isfinite(seconds).sum() for pattern, seconds in readings.items()}
    best, *rivals = (pattern for pattern in formats if fitted[pattern] == max(fitted.values()))
    differ = {rival: np.abs(readings[best] - readings[rival]) > 0 for rival in rivals}
    rivals = [rival for rival in rivals if rival not in (TIME_OF_DAY, *dates.DIGITS_ONLY) and differ[rival].any()]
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
    """The format that spans the least time, if it alone puts the rows in order or, where none does, fills the month.

    Order alone proves nothing: day-first dates that were sorted as text are in order when read year first. Days from
    the start of a month to its end would, read as years, have to run from 2005 or earlier to 2029 or later.
    """
    spans, ordered, filling = {}, [], []
    for pattern in formats:
        seconds = texts.spread(dates.parse_all(texts.levels, pattern), np.nan, np.float64)
        seconds = seconds[~np.isnan(seconds)]
        spans[pattern], steps = np.ptp(seconds), np.diff(seconds)
        if np.count_nonzero(steps) >= FEW and (steps.min() >= 0 or steps.max() <= 0):
            ordered.append(pattern)
        moments = seconds.astype("datetime64[s]")
        days = np.unique((moments.astype("datetime64[D]") - moments.astype("datetime64[M]")).astype(int)) + 1
        if len(days) > FEW and days[0] <= 5 and days[-1] >= 29:
            filling.append(pattern)
    shortest = min(spans, key=spans.__getitem__)
    return shortest if (ordered or filling) == [shortest] else None


def reason_to_ignore(name: str, content: Texts | NDArray[np.float64], is_date: bool, is_first: bool) -> str | None:
    present = ~is_missing(content)
    if not present.any():
        return "it is empty"
    values = content.codes if isinstance(content, Texts) else content
    if (values == values[0]).all():
        return "it is constant"
    if isinstance(content, Texts):
        counts, n_present = content.counts(), present.sum()
        if n_present >= 20:
            varied = 2 * len(counts) > n_present and 5 * counts[counts >= 5].sum() < n_present
        else:
            varied = len(counts) == len(values) >= FEW
        if varied and (words := _words_among_numbers(content.levels)):
            advice = "if it holds amounts, correct those or list them in missing"
            return f"it mixes numbers with texts such as {listing(words, 3)}; {advice}"
        return "most of its values differ, as in an id or free text" if varied else None
    return "it is a row id" if not is_date and _is_row_id(name, values, is_first) else None


def _words_among_numbers(levels: Sequence[str]) -> list[str]:
    """The texts that are not numbers, where most are numbers or bounds such as `<0.5`."""
    sample = levels[:: max(1, len(levels) // 200)]
    mostly_numbers = 2 * sum(numbers.parse(text.lstrip("<>≤≥= ")) is not None for text in sample) > len(sample)
    return [text for text in levels if not numbers.is_number(text)] if mostly_numbers else []


def _is_row_id(name: str, values: NDArray[Any], is_first: bool) -> bool:
    """An amount can be sorted and distinct too, so it takes a name to mark an id."""
    if _ID_NAME.search(name):
        return bool((values % 1 == 0).all()) and len(np.unique(values)) >= 0.9 * len(values)
    may_count = is_first and _COUNTER_NAME.fullmatch(name) and len(values) >= 20 and values[0] in (0, 1)
    return bool(may_count and (np.diff(values) == 1).all())


def doubts_about_categories(field: Field, texts: Texts) -> list[str]:
    """Sentences on what may be wrong with reading this column as categories."""
    levels, doubts = texts.levels[:2_000], []
    if is_zero_padded(field):
        doubts.append(
            f"{field.name!r} has leading zeros, so it is read as categories. "
            f"If it holds amounts, set {setting('numeric', field.name)}."
        )
    elif words := _words_among_numbers(texts.levels):
        doubts.append(
            f"{field.name!r} mixes numbers with texts such as {listing(words, 3)}, so it is read as categories. "
            "If it holds amounts, correct those texts or list them in missing."
        )
    return doubts + near_duplicates(field.name, levels)


def near_duplicates(name: str, levels: Sequence[str]) -> list[str]:
    seen: dict[str, str] = {}
    for text in levels:
        if len(text) > 1 and (other := seen.setdefault(fold(text).rstrip("."), text)) != text:
            return [f"{name!r} has both {other!r} and {text!r}, which count as different values. Is one a typing slip?"]
    return []
