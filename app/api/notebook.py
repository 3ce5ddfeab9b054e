"""The HTML forms of a study, a predictor and a run in progress. Users' text is always escaped."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from bpsearch import wording
from bpsearch.terminal.progress import Progress

if TYPE_CHECKING:
    from bpsearch.model.model import Model
    from bpsearch.storage.database.results import Study

_REDRAW_SECONDS = 0.25


def study_html(study: Study) -> str:
    """The summary, for viewers that drop frames, and the report, in a frame that keeps its styles to itself."""
    from bpsearch.report import render_report

    summary, trials = study.summary(), study.leaderboard()
    parts = [_paragraph(warning, "strong")] if (warning := wording.shortfall(study, summary, trials)) else []
    parts.append(_paragraph(f"Study {study.name}: {wording.headline(trials, study.seconds)}", "strong"))
    if summary["picks"]:
        parts.append(_table(*wording.score_table(summary, trials)))
        parts += map(_paragraph, wording.remarks(study, summary, trials))
    page = escape(render_report(study))
    frame = f'<iframe title="Report" sandbox srcdoc="{page}" style="width: 100%; height: 640px; border: 0"></iframe>'
    return "".join([*parts, f"<details open><summary>Report</summary>{frame}</details>"])


def model_html(model: Model) -> str:
    facts = "".join(map(_paragraph, wording.model_lines(model)))
    return facts + _table(["input", "role", "values"], wording.input_rows(model))


class NotebookProgress(Progress):
    """One output that is redrawn in place. It needs no widgets."""

    def __init__(self) -> None:
        super().__init__()
        self._notes: list[str] = []
        self._output: Any = None
        self._drawn = 0.0

    def close(self) -> None:
        self._draw()

    def note(self, text: str, style: str | None = None) -> None:
        self._notes.append(text)
        self._draw()

    def _show_start(self) -> None:
        self._draw()

    def _show_trial(self, line: str, is_news: bool, style: str | None) -> None:
        if time.monotonic() > self._drawn + _REDRAW_SECONDS:
            self._draw()

    def _draw(self) -> None:
        from IPython.display import display

        notes = escape(wording.plain("\n".join(self._notes)))
        html, text = f'<pre style="white-space: pre-wrap">{notes}</pre>', self._notes
        if self.has_started:
            value = "" if self._share is None else f' value="{self._share:.3f}"'
            html += f"<progress{value}></progress> {escape(self._status)}"
            text = [*text, self._status]
        forms = {"text/html": html, "text/plain": wording.plain("\n".join(text))}
        if self._output:
            self._output.update(forms, raw=True)
        elif text:
            self._output = display(forms, raw=True, display_id=True)
        self._drawn = time.monotonic()


def _paragraph(text: str, tag: str = "span") -> str:
    return f"<p><{tag}>{escape(wording.plain(text))}</{tag}></p>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(wording.cell(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line(row, "td") for row in rows)
    return f"<table><thead>{line(headings, 'th')}</thead><tbody>{body}</tbody></table>"
