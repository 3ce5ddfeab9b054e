"""Encodes rows for the trainer."""

from bpsearch.model.arrays import Rows
from bpsearch.model.heads import Head
from bpsearch.model.inputs.derived.fitting import with_derived
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.network.hyperparameters import Encoding
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.search.data.parts import Part
from bpsearch.storage.machine import usable_cores


def training_set(part: Part, head: Head, encoding: Encoding) -> TrainingSet:
    """With an encoder that has seen no other rows."""
    table = part.table
    scales = head.fit_scale(part.truth, part.raw, encoding.log_link)
    encoder = Encoder.fit(table.schema, table.features, part.rows, encoding, scales)
    rows = encoded(part, head, encoder)
    if encoding.derived != "none":
        encoder, rows = with_derived(
            encoding.derived, encoder, table.schema, part.features.numbers, rows, head.n_outputs
        )
    return TrainingSet(encoder, rows, head.n_outputs, head.classifies, table.schema.date_positions)


def encoded(part: Part, head: Head, encoder: Encoder) -> Rows:
    rows = encoder.encode(part.table.features, part.rows, workers=usable_cores())
    return head.encode(rows, part.truth, encoder.target, part.raw)
