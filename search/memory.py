"""Refuses a study that could not fit in memory, before it starts to swap."""

from itertools import pairwise
from math import prod

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.derived.fitting import MOST_CROSS_INPUTS
from bpsearch.model.inputs.derived.pair_search import MOST_PAIRS
from bpsearch.model.inputs.words import Vocabulary
from bpsearch.model.network.architecture import D_EMBEDDING
from bpsearch.search.data.parts import Part
from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.dimensions import Dimension, Range
from bpsearch.search.space.sizing import MAX_PARAMETERS
from bpsearch.storage.machine import free_memory_bytes

_SIZES = ("units", "hidden_layers", "batch_size")
_COPIES_IN_TRAINING = 8  # Parameters at the start, now and at the best epoch; their gradient, moments and average.


def check_memory(study: Preparation) -> None:
    """A rough count of float32 numbers, with the largest network that the user's `[space]` insists on."""
    problem, space, search, workers = study.problem, study.space, study.settings.search, study.workers
    sizes, n_columns = problem.sizes, len(problem.table.columns)
    most = {name: _insisted(space.dimensions[name], search.sampler) for name in _SIZES if name in space.dimensions}
    shapes = space.stated["shapes"].grid() if "shapes" in space.stated else [[most["units"]] * most["hidden_layers"]]
    widths = [n_columns * (1 + D_EMBEDDING), *max(shapes, key=sum), problem.head.n_outputs]
    parameters = sum(a * b for a, b in pairwise(widths))
    parameters = min(parameters, search.max_parameters or MAX_PARAMETERS, MAX_PARAMETERS)
    kept = study.dataset.validation.n_networks * 4  # A trial in training, and the fewest leaders.
    n_encodings = prod(len(space.dimensions[name].grid()) for name in ("scaling", "loss"))
    plain_width = n_columns + _terms_per_row(study.dataset.seen)
    most_derived = min(n_columns**2, MOST_PAIRS + MOST_CROSS_INPUTS)
    row_width = sum(plain_width + most_derived * (kind != "none") for kind in space.dimensions["derived"].grid())
    needs = {
        'the encoded table; set derived = "none", or use a fraction for validation, or fewer rows or columns': (
            (sizes["train"] + sizes["validation"]) * row_width * problem.folds * n_encodings
        ),
        "the validation outputs; lower validation or networks": kept * sizes["validation"] * widths[-1],
        "the weights; lower max_parameters, networks or workers": (kept + workers * _COPIES_IN_TRAINING) * parameters,
        "the batches; lower batch_size or workers": workers * min(most["batch_size"], sizes["train"]) * 3 * sum(widths),
    }
    needed, total = 4 * sum(needs.values()), free_memory_bytes()
    if needed > total:
        raise InputError(
            f"This study could need {needed / 1e9:.1f} GB of memory, and {total / 1e9:.1f} GB is free. "
            f"The largest part is {max(needs, key=needs.__getitem__)}."
        )


def _terms_per_row(part: Part) -> int:
    """The codes that an encoded row has for its texts."""
    schema, features = part.table.schema, part.table.features
    columns = map(schema.coded.index, schema.names("text"))
    return sum(Vocabulary.fit(j, features.corpus(j), part.rows).span for j in columns)


def _insisted(dimension: Dimension, sampler: str) -> int:
    """A range is cut to what can be afforded, unless it is a grid's."""
    return int(dimension.nearest(0 if isinstance(dimension, Range) and sampler != "grid" else 10**9))
