"""Which decimal mark each column uses, and so whether `1,234` is near one or over a thousand."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

from bpsearch.storage.tables.cells.numbers import parse, parse_plain
from bpsearch.storage.tables.cells.texts import Cells, Texts


def decimal_marks(
    columns: Mapping[int, Cells], separator: str | None, usual: Mapping[int, str | None]
) -> dict[int, str | None]:
    """The mark of each column: the one that it shows, or its usual one, or else the table's."""
    texts = {at: _marked(cells) for at, cells in columns.items() if isinstance(cells, Texts)}
    shown = {position: _shown(levels) for position, levels in texts.items()}
    marks = set(shown.values()) - {None}
    if marks == {","} and separator in (",", None):
        marks.add(".")  # Such a table may well mix both.
    if marks:
        fallback = marks.pop() if len(marks) == 1 else None
    else:
        commas = any("," in text and parse(text.strip()) for levels in texts.values() for text in levels[:20])
        fallback = None if separator == ";" or (commas and separator != ",") else "."
    # Where one column has given up its usual mark, `1,234` in another could mean either, and so is left to the user.
    doubted = {usual[at] for at, mark in shown.items() if mark and usual[at] and mark != usual[at]}
    return {at: shown.get(at) or (None if mark in doubted else mark or fallback) for at, mark in usual.items()}


def _marked(texts: Texts) -> list[str]:
    """Enough of the texts with a point or a comma to tell which is the decimal mark; the telling ones first."""

    def marked(telling: bool) -> Iterator[str]:
        for text in islice(texts.levels, 20_000):
            if ("." in text or "," in text) and text not in texts.typed:
                may_be_thousands = text.rstrip()[-4:-3] in ".," and text.lstrip(" -")[:1] != "0"
                if may_be_thousands != telling:
                    yield text

    return list(islice(chain(marked(telling=True), marked(telling=False)), 50))


def _shown(texts: Sequence[str]) -> str | None:
    """The decimal mark that some texts with a point or comma prove, if they do: `1,5` does and `1,500` does not."""
    if parse_plain(texts, ".") is not None:  # Then one text settles it.
        return "." if any(number and len(number.values) == 1 for number in map(parse, texts)) else None
    numbers = [parse(text.strip()) for text in texts]
    marks = Counter(mark for number in numbers if number and len(number.values) == 1 for mark in number.values)
    mostly_numbers = 2 * numbers.count(None) < len(numbers)
    return marks.most_common(1)[0][0] if marks and mostly_numbers else None
