"""A retrained study beside its parent."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bpsearch.model.phrases import counted
from bpsearch.wording.figures import cells_like, shortened, table_lines

if TYPE_CHECKING:
    from bpsearch.storage.database.results import Row

_SHIFTS_SHOWN = 8


def comparison_lines(metric: str, parent: Row) -> Iterator[str]:
    """`parent` is the entry of that name in a study's summary."""
    if scores := parent["picks"]:
        yield f"Retrained from {parent['study']}. On {counted(parent['rows'], 'test row')} that neither learned from:"
        show = cells_like(score for pair in scores.values() for score in pair.values())
        rows = [[name, show(pair["old"]), show(pair["new"])] for name, pair in scores.items()]
        yield from ("", *table_lines([metric, "old", "new"], rows, figures=("old", "new")), "")
    else:
        yield f"Retrained from {parent['study']}, whose models were not compared. {parent['reason']}"
    if parent["new_rows"] is not None:
        yield from _shift_lines(parent["new_rows"], parent["shifts"])


def _shift_lines(n_rows: int, shifts: list[Row]) -> Iterator[str]:
    rows = counted(n_rows, "new row")
    if not shifts:
        yield f"No column has clearly shifted in the {rows}." if n_rows else "The table has no new rows."
        return
    yield f"Shifted in the {rows}:"
    for shift in shifts[:_SHIFTS_SHOWN]:
        cells = shortened(shift["cells"])
        yield f"  {shortened(shift['column'])}: {shift['new']:.0%} are {cells}, against {shift['old']:.0%} before"
    if len(shifts) > _SHIFTS_SHOWN:
        yield f"  and {len(shifts) - _SHIFTS_SHOWN:,} more"
