"""What shrinking gave, and what the size cost."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bpsearch.model.phrases import abridged, counted
from bpsearch.storage.exports.c.conversion import convert
from bpsearch.wording.figures import cell, table_lines
from bpsearch.wording.networks import layers
from bpsearch.wording.studies import score_table

if TYPE_CHECKING:
    from bpsearch.storage.database.results import Row, Study

_NAMES_SHOWN = 12


def shrunk_lines(study: Study) -> Iterator[str]:
    summary, model = study.summary(), study.model("shrunk")
    program, columns = convert(model)
    shape, weights = layers(model.members[0].network.architecture.units), "8-bit" if program.eight_bits else "float"
    yield from (*table_lines(*score_table(summary, study.leaderboard()), figures=("validation", "test")), "")
    yield f"Shrunk has {shape}, with {weights} weights."
    yield f"In C it takes at most {program.flash_bytes:,} bytes of flash and {program.stack_bytes:,} of stack."
    if unused := [name for name in model.schema.inputs if name not in columns.used]:
        yield f"It does without {counted(len(unused), 'column')}: {abridged(unused, _NAMES_SHOWN)}."
    if texts := model.schema.names("text"):
        yield f"C cannot read free text, such as {texts[0]}."
    yield _cost(summary["picks"], summary["metric"], model.head.sign)


def _cost(picks: Row, metric: str, sign: int) -> str:
    shrunk, ensemble = picks["shrunk"], picks["ensemble"]
    rows = "validation" if None in (shrunk["test"], ensemble["test"]) else "test"
    cost = sign * (shrunk[rows] - ensemble[rows])
    scores = f"{cell(shrunk[rows])} against the ensemble's {cell(ensemble[rows])}"
    return f"The size cost {cell(cost) if cost > 0 else 'nothing'} in {metric} on the {rows} rows: {scores}."
