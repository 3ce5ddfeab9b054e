"""A whole model in C: its members' weighted average, and its decision rule. Mirrors `model.model`."""

from typing import NamedTuple

from bpsearch.model.model import Model
from bpsearch.model.record import Record
from bpsearch.storage.exports.c.encoding import Columns
from bpsearch.storage.exports.c.heads import FORMS, OUTPUTS
from bpsearch.storage.exports.c.network import Forward
from bpsearch.storage.exports.c.program import CannotMirror, Program
from bpsearch.storage.exports.c.weights import fits_eight_bits

MAX_PARAMETERS = 20_000_000
"""Their source is 300 MB."""

_MIRRORED = {
    "Architecture": "n_numbers embedded bins levels input_scale units activation block n_outputs loss classifies",
    "Encoder": "numbers squash flagged cycles categories target ranges",
    "TargetScale": "centre scale low high",
    "Classes": "task metric labels positive threshold class_weights class_factors",
    "Values": "task metric clip clocks power support searched_losses",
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
    scales = [scale for encoder in model.encoders for scale in encoder.target]
    for part in (model.head, *model.encoders, *scales, *(member.network.architecture for member in model.members)):
        _check_mirrored(part)
    head, form = model.head, FORMS[type(model.head)]
    p = Program(eight_bits=all(fits_eight_bits(member.network) for member in model.members))
    p.begin("predict")
    columns = Columns(p, model.schema, model.encoders)
    for i, member in enumerate(model.members):
        p.paragraph(f"Network {i + 1} of {len(model.members)}." if len(model.members) > 1 else None)
        raw = Forward(p, columns, member).write()
        form.decode(p, head, member, raw)
        p.call("add_share" if i else "set_share", OUTPUTS, raw, float(member.weight), head.n_outputs)
    p.paragraph()
    form.decide(p, head)
    if model.schema.coded:
        p.begin("category")
        columns.find_category()
    if head.labels:
        p.begin("label")
        p.give("find_label", "position", p.texts("labels", list(head.labels)), len(head.labels))
    return Converted(p, columns)


def _check_mirrored(part: Record) -> None:
    mirrored = set(_MIRRORED.get(type(part).__name__, "").split())
    if others := part.model_dump(exclude=mirrored, exclude_defaults=True):
        raise CannotMirror(f"C has no form for its {', '.join(others)}", "Export it to .onnx instead.")
