"""The heads in C. Mirrors `model.heads` and `model.inputs.target_scale`."""

import numpy as np

from bpsearch.model.heads import Classes, Head, SeveralLabels, SeveralValues, Values
from bpsearch.model.inputs.target_scale import TargetScale
from bpsearch.model.model import Member
from bpsearch.storage.exports.c.columns import Columns
from bpsearch.storage.exports.c.program import Program

OUTPUTS = "outputs"


def decode(p: Program, columns: Columns, head: Head, member: Member, y: str) -> None:
    """Turns a network's outputs into the user's terms, in place. Probabilities are so already."""
    if not isinstance(head, Values | SeveralValues):
        return
    scales, n = member.encoder.target, head.n_outputs
    spreads, centres, lows, highs = np.transpose([(each.spread, each.centre, each.low, each.high) for each in scales])
    p.call("multiply", y, p.floats("target_spreads", spreads), n)
    p.call("add", y, p.floats("target_centres", centres), n)
    if head.clip:
        p.call("clip", y, p.floats("target_lows", lows), p.floats("target_highs", highs), n)
    for k, scale in enumerate(scales):
        _follow_link(p, columns, scale, p.buffer(y, 1, k))


def _follow_link(p: Program, columns: Columns, scale: TargetScale, value: str) -> None:
    if trends := scale.trends:
        positions = p.integers("trending", columns.positions(trend.column for trend in trends))
        lines = p.floats("trends", [(trend.slope, trend.centre, trend.low, trend.high) for trend in trends])
        routine = "multiply_by_trend" if scale.link == "log" else "add_trend"
        p.call(routine, value, columns.numbers, positions, lines, len(trends))
    if scale.link == "log1p":
        p.call("undo_log1p", value)


def decide(p: Program, head: Head) -> None:
    """Ends the function, once `outputs` holds the members' average."""
    if isinstance(head, Classes):
        _choose_class(p, head)
        return
    if isinstance(head, SeveralLabels):
        thresholds = p.floats("thresholds", [part.threshold or 0 for part in head.parts])
        p.call("answer_each", f"{OUTPUTS} + {head.n_outputs}", OUTPUTS, thresholds, head.n_outputs)
    p.give_zero()


def _choose_class(p: Program, head: Classes) -> None:
    n = head.n_outputs
    if head.threshold is not None and head.positive is not None:
        p.give("reaches", OUTPUTS, head.positive, float(head.threshold))
    elif head.class_factors:
        p.call("set_share", p.buffer("a", n), OUTPUTS, 1.0, n)
        p.call("multiply", "a", p.floats("class_factors", head.class_factors), n)
        p.give("largest", "a", n)
    else:
        p.give("largest", OUTPUTS, n)
