"""Text columns in ONNX. No standard operator of this opset splits text, so the caller supplies the terms."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.words import MOST_WORDS, STEM, WORD, Vocabulary, terms_of
from bpsearch.storage.exports.onnx.graph import Graph, Value

TERMS_NOTE = (
    f"The terms of a text, which the caller makes. Put the text in lower case, and take as its words the first "
    f"{MOST_WORDS} matches of the Unicode pattern {WORD.pattern}. List the words; then, of each word that has at least "
    f'{STEM} characters, the first {STEM} with "*" added; then each two neighbouring words with a space between them. '
    'Drop repeats, keeping the first. Pad the rows with "" to one length, of at least 1.'
)


def padded_terms(texts: Sequence[str]) -> NDArray[np.object_]:
    """What `TERMS_NOTE` asks for."""
    terms = [terms_of(text) for text in texts]
    width = max([1, *map(len, terms)])
    return np.array([row + [""] * (width - len(row)) for row in terms], object)


def encode_terms(g: Graph, terms: Value, vocabulary: Vocabulary) -> Value:
    """(rows, up to the span). Padding gets the code after the last."""
    return g(
        "LabelEncoder",
        g("Slice", terms, [0], [vocabulary.span], [1]),
        keys_strings=[*vocabulary.terms, ""],
        values_int64s=[*range(len(vocabulary.terms)), vocabulary.count],
        default_int64=vocabulary.other,
    )
