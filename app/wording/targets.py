"""What is said of each of several targets, and of prediction intervals."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from bpsearch.wording.figures import cells_like, interval, shortened

if TYPE_CHECKING:
    from bpsearch.storage.database.results import Row

_TARGETS_SHOWN = 6


def target_table(by_pick: Mapping[str, Mapping[str, Row]]) -> tuple[list[str], list[list[object]]]:
    """Headings and rows: each target's own score under each pick, with its 95% interval."""
    first = next(iter(by_pick.values()))
    rows: list[list[object]] = []
    for name, about in first.items():
        figures = [targets[name] for targets in by_pick.values()]
        show = cells_like(figure["score"] for figure in figures)
        scores = [_with_interval(figure, show) for figure in figures]
        rows.append([shortened(name), about["metric"], about["rows"], *scores])
    return ["target", "metric", "rows", *by_pick], rows


def _with_interval(figure: Row, show: Callable[[float | None], str]) -> str:
    ends = interval(figure["low"], figure["high"], show)
    return f"{show(figure['score'])} ({ends})" if ends else show(figure["score"])


def coverage_lines(by_pick: Mapping[str, Mapping[str, Row]], is_several: bool) -> Iterator[str]:
    for name, first in list(next(iter(by_pick.values())).items())[:_TARGETS_SHOWN]:
        held = ", ".join(f"{targets[name]['held']:.0%} for {pick}" for pick, targets in by_pick.items())
        of_target = f" of {shortened(name)}" if is_several else ""
        yield f"Test rows within the {first['level']:.0%} prediction intervals{of_target}: {held}."
