"""Numbers and users' names, as the report writes them."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime

from markupsafe import Markup, escape

_TINY, _HUGE = 1e-4, 1e12
"""Numbers beyond these are written with a power of ten."""
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u200f\u202b\u202e\u2067]"


def number(value: float | None) -> str:
    """At least four digits, or four decimals: 0.9812, 53.27, 533,412, 0.001234."""
    if value is None:
        return "\N{EN DASH}"
    size = abs(value)
    if size and not _TINY <= size < _HUGE:
        return _power_of_ten(value, digits=4)
    if size >= 1000:
        return f"{value:,.0f}"
    return f"{value:.4f}" if 0.01 <= size < 10 or not size else f"{value:#.4g}".rstrip(".")


def tick(value: float) -> str:
    """As short as a round number can be: 0.25, 40,000, 2.5M."""
    size = abs(value)
    if size and not _TINY <= size < _HUGE:
        return _power_of_ten(value, digits=6)
    for unit, suffix in (1e9, "bn"), (1e6, "M"):
        if size >= unit:
            return f"{value / unit:.10g}{suffix}"
    return f"{value or 0:,.10g}"  # Without the sign of a negative zero.


def day(moment: str) -> str:
    date = datetime.fromisoformat(moment)
    return f"{date.day} {date:%B %Y}"


def name(text: str) -> Markup:
    """Set apart, so that a right-to-left name cannot reorder the words around it."""
    return Markup("<bdi>{}</bdi>").format(text)


def prose_with(names: Iterable[str]) -> Callable[[str], Markup]:
    """Sets right-to-left text apart within a finished sentence: each of these names whole, and other such words."""
    known = sorted((text for text in names if re.search(_RIGHT_TO_LEFT, text)), key=len, reverse=True)
    words = f"{_RIGHT_TO_LEFT}+(?: {_RIGHT_TO_LEFT}+)*"
    pattern = re.compile(f"({'|'.join([*map(re.escape, known), words])})")

    def prose(sentence: str) -> Markup:
        parts = pattern.split(sentence)  # The matches are at the odd positions.
        return Markup().join(name(part) if at % 2 else escape(part) for at, part in enumerate(parts))

    return prose


def _power_of_ten(value: float, digits: int) -> str:
    factor, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{float(factor):g}\N{MULTIPLICATION SIGN}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"
