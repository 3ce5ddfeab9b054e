"""A whole model in C: its members' weighted average, and its decision rule. Mirrors `model.model`."""

from typing import NamedTuple

from bpsearch.model.model import Model
from bpsearch.model.record import Record
from bpsearch.storage.exports.c import intervals
from bpsearch.storage.exports.c.columns import Columns
from bpsearch.storage.exports.c.heads import OUTPUTS, decide, decode
from bpsearch.storage.exports.c.network import Forward
from bpsearch.storage.exports.c.program import CannotMirror, Program
from bpsearch.storage.exports.c.weights import fits_eight_bits

MAX_PARAMETERS = 20_000_000
"""Their source is 300 MB."""

_MIRRORED = {
    "Architecture": "n_numbers embedded bins levels embedding_width input_scale units activation block "
    "n_outputs loss classifies",
    "Encoder": "numbers squash flagged cycles pairs crosses categories target ranges",
    "TargetScale": "centre scale low high link trends",
}
"""The fields that this package takes into account. A model that sets any other is refused, and not written wrongly."""


class Converted(NamedTuple):
    program: Program
    columns: Columns


def convert(model: Model) -> Converted:
    """Quick enough to size a model by, since it writes no constant out."""
    if model.n_parameters > MAX_PARAMETERS:
        cause = f"{model.n_parameters:,} parameters are more than a compiler can take"
        raise CannotMirror(cause, "Make a smaller one with bpsearch shrink.")
    head, schema = model.head, model.schema
    models = [model, model.spread.noise] if model.spread and model.level else [model]
    p = Program(eight_bits=all(fits_eight_bits(member.network) for each in models for member in each.members))
    p.begin("predict")
    columns = Columns(p, schema, [encoder for each in models for encoder in each.encoders])
    _average(p, columns, model, OUTPUTS)
    n_amounts = head.n_outputs + _intervals(p, columns, model)
    p.paragraph()
    if schema.exposure:
        p.call("set_share", OUTPUTS, OUTPUTS, columns.number(schema.exposure), n_amounts)
    decide(p, head)
    if schema.names("categorical"):
        p.begin("category")
        columns.find_category()
    if head.labels:
        p.begin("label")
        p.give("find_label", "position", p.texts("labels", list(head.labels)), len(head.labels))
    return Converted(p, columns)


def _average(p: Program, columns: Columns, model: Model, total: str) -> None:
    for i, member in enumerate(model.members):
        for part in (member.network.architecture, member.encoder, *member.encoder.target):
            _check_mirrored(part)
        p.paragraph(f"Network {i + 1} of {len(model.members)}, for {total}." if len(model.members) > 1 else None)
        y = Forward(p, columns, member).write()
        decode(p, columns, model.head, member, y)
        p.call("add_share" if i else "set_share", total, y, float(member.weight), model.head.n_outputs)


def _intervals(p: Program, columns: Columns, model: Model) -> int:
    """Returns how many outputs they add."""
    if not (model.spread and model.level):
        return 0
    (noise, tails), n = model.spread, model.head.n_outputs
    p.paragraph("The intervals. Further networks predict the size of the error.")
    numbers, sizes = intervals.noise_inputs(p, columns, model), p.buffer("sizes", n)
    _average(p, columns.with_numbers(noise.schema, numbers), noise, sizes)
    intervals.widen(p, model.ranges, numbers, sizes, n)
    intervals.ends(p, tails, sizes, model.level)
    return 2 * n


def _check_mirrored(part: Record) -> None:
    if others := part.model_dump(exclude=set(_MIRRORED[type(part).__name__].split()), exclude_defaults=True):
        raise CannotMirror(f"C has no form for its {', '.join(others)}", "Export it to .onnx instead.")
