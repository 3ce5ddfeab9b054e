"""Dates and clock times as seconds.

A format describes the day alone. A clock time may follow any day, and ISO 8601 is understood under every format.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.schema import TIME_OF_DAY

ISO = "%Y-%m-%d"
QUARTER = "year and quarter"
COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S", 6: "%Y%m", 4: "%Y"}
"""The formats that look like numbers, by their number of digits."""
FORMATS = (
    ISO,
    *(mark.join(["%Y", "%m", "%d"]) for mark in "/."),
    *(mark.join([*order, year]) for year in ("%Y", "%y") for order in (("%d", "%m"), ("%m", "%d")) for mark in "/-"),
    *("%d.%m.%Y", "%d.%m.%y", "%Y-%m", "%Y/%m", "%m/%Y", "%d%b%Y", "%Y年%m月%d日"),
    *(mark.join(["%y", "%m", "%d"]) for mark in "/-."),
    *(
        pattern.replace("%b", month)
        for pattern in ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%Y", "%b %d, %Y", "%b %d %Y", "%b %Y", "%b-%Y")
        for month in ("%b", "%B")
    ),
    *("%a, %d %b %Y", "%A, %B %d, %Y", "%Y%m%d:%H%M", "%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ"),
    *("%a %b %d %H:%M:%S %z %Y", "%YM%m", QUARTER),
    TIME_OF_DAY,
)
_HOUR = r"([01]?\d|2[0-4]|\d{2,4}(?=:\d\d:))"
_CLOCK = rf"{_HOUR}:([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([AP]M)? ?(?:Z|UTC|GMT)?(?:([-+])(\d\d?):?(\d\d)?)?"
_CLOCK_ALONE = re.compile(_CLOCK, re.IGNORECASE)
_CLOCK_AFTER_DAY = re.compile(rf"(?:,?[ T]|(?<=\d{{4}}):){_CLOCK}$", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1)
_DOTTED = re.compile(r"\d\d\.\d\d\.\d\d")
_YEARS_AHEAD = 10
_QUARTER = re.compile(r"(?=.*(\d{4}))(?=.*Q([1-4]))(?:\d{4}[- ]?Q\d|Q\d[- ]\d{4})")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def parse_all(texts: Sequence[str], pattern: str, first_year: int | None = None) -> NDArray[np.float64]:
    """Seconds since 1970, or since midnight for `TIME_OF_DAY`. NaN for each text that does not fit."""
    return np.array([_parse(text, pattern, first_year) for text in texts], np.float64)


def fitting_formats(texts: Sequence[str], formats: Sequence[str]) -> list[str]:
    """The formats that fit over half of some evenly spaced texts."""
    sample = texts[:: max(1, len(texts) // 12)]
    dated = [text for text in sample if len(text) < 50 and re.search(r"\d\d", text)]
    return [each for each in formats if 2 * np.isfinite(parse_all(dated, each)).sum() > len(sample)]


def first_year(texts: Sequence[str], pattern: str) -> int:
    """Of the century for two-digit years that keeps these dates closest together, and none far in the future."""
    seconds = parse_all(texts, pattern)
    years = seconds[~np.isnan(seconds)].astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970
    latest = datetime.now().year + _YEARS_AHEAD
    ages = np.unique(np.append((latest - years) % 100, [] if len(years) else [0])).astype(int)
    gaps = np.diff(ages, prepend=ages[-1] - 100)
    newest = latest - ages[gaps.argmax()]
    return int(newest + gaps.max() // 2 - 99)


def _parse(text: str, pattern: str, first_year: int | None) -> float:
    if pattern == TIME_OF_DAY:
        dotted = _DOTTED.fullmatch(text) and text < "25"
        clock = _CLOCK_ALONE.fullmatch(text.replace(".", ":") if dotted else text)
        return _clock_seconds(clock) if clock else np.nan
    if _ISO_DAY.match(text) and not pattern.startswith("%Y-%d"):
        try:
            return _seconds(datetime.fromisoformat(text))
        except ValueError:
            pattern = pattern if pattern.startswith(ISO) else ISO
    if pattern == QUARTER:
        quarter = _QUARTER.fullmatch(text)
        return _day_seconds(f"{quarter[1]}-{3 * int(quarter[2]) - 2}", "%Y-%m", None) if quarter else np.nan
    if "%M" not in pattern and (clock := _CLOCK_AFTER_DAY.search(text)):
        return _day_seconds(text[: clock.start()], pattern, first_year) + _clock_seconds(clock)
    if pattern in ("%d.%m.%y", "%y.%m.%d") and not _DOTTED.fullmatch(text):
        return np.nan  # 1.2.10 is a version number.
    if pattern in COMPACT.values() and COMPACT.get(len(text := text.removesuffix(".0"))) != pattern:
        return np.nan
    return _day_seconds(text, pattern, first_year)


@lru_cache(maxsize=4096)
def _day_seconds(text: str, pattern: str, first_year: int | None) -> float:
    try:
        moment = datetime.strptime(text, pattern)
        if first_year and "%y" in pattern:
            moment = moment.replace(year=first_year + (moment.year - first_year) % 100)
        return _seconds(moment)
    except (ValueError, re.error):
        return np.nan


def _seconds(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def _clock_seconds(clock: re.Match[str]) -> float:
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = clock.groups()
    hour = int(hours) % 12 + 12 * (half.upper() == "PM") if half else int(hours)
    zone = 60 * int(sign + zone_hours) + int(sign + (zone_minutes or "0")) if sign else 0
    return 60 * (60 * hour + int(minutes) - zone) + float(seconds or 0)
