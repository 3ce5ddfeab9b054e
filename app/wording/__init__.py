"""Results in words, as every front door puts them."""

from bpsearch.wording.figures import cell, cells_like, class_figures, interval, plain, shortened, table_lines
from bpsearch.wording.models import derived_inputs, describe_model, input_rows, model_lines
from bpsearch.wording.networks import blocks, layers, settings_in_effect, shape, size_of, trial_lines
from bpsearch.wording.studies import (
    headline,
    reading_lines,
    remarks,
    score_rows,
    score_table,
    summary_lines,
)
from bpsearch.wording.verdict import shortfall, standard_error

__all__ = [
    "blocks",
    "cell",
    "cells_like",
    "class_figures",
    "derived_inputs",
    "describe_model",
    "headline",
    "input_rows",
    "interval",
    "layers",
    "model_lines",
    "plain",
    "reading_lines",
    "remarks",
    "score_rows",
    "score_table",
    "settings_in_effect",
    "shape",
    "shortened",
    "shortfall",
    "size_of",
    "standard_error",
    "summary_lines",
    "table_lines",
    "trial_lines",
]
