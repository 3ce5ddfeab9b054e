import numpy as np
import pytest
import untrained

import bpsearch
from bpsearch.model.inputs.words import Corpus, Vocabulary, terms_of
from bpsearch.storage.exports.model_file import model_from_bytes, model_to_bytes
from bpsearch.storage.tables import read_features


def corpus(texts):
    levels = list(dict.fromkeys(filter(None, texts)))
    return Corpus(np.array([levels.index(text) if text else -1 for text in texts], np.int32), tuple(levels))


def fit(texts, n_rows=None):
    return Vocabulary.fit(0, corpus(texts), np.arange(n_rows or len(texts)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Swift VDI, swift!", ["swift", "vdi", "swif*", "swift vdi", "vdi swift"]),
        ("Größe 1.2", ["größe", "1", "2", "größ*", "größe 1", "1 2"]),
        ("東京ok", ["東", "京", "ok", "東 京", "京 ok"]),
        ("?!", []),
    ],
)
def test_terms(text, expected):
    assert terms_of(text) == expected


def test_only_terms_of_three_training_rows_are_kept():
    texts = ["red fox", "red cat", "red fox", "owl owl owl", None, "fox", "cat", "cat"]
    assert fit(texts, 6).terms == ("fox", "red")
    assert fit(texts, 6) == fit(texts[:6])
    assert fit(texts, 2).terms == ()


@pytest.mark.parametrize("n_others", [0, 500])
def test_a_bag_holds_the_first_terms_and_pools_unknown_ones(n_others):
    vocabulary = Vocabulary(column=0, terms=("a", "b", "c", "a b", *"defghijklmnopq"), span=3)
    texts = ["c x a b", None, "x", "x b", "a b", *(f"w{i}" for i in range(n_others))]
    bags = vocabulary.encode(corpus(texts), np.array([4, 0, 1, 2, 3]))
    assert bags.tolist() == [[0, 1, 3], [2, 18, 0], [-1, -1, -1], [18, -1, -1], [18, 1, 18]]


def test_a_model_file_keeps_the_words_and_no_text():
    model = untrained.model(untrained.worded(), reading={"text": ("note",)})
    data, new = model_to_bytes(model), read_features(untrained.worded(seed=1), model.schema)
    np.testing.assert_array_equal(model_from_bytes(data, "model").outputs(new), model.outputs(new))
    assert b"not good" in data
    assert b"ref0x1" not in data.lower()
    assert not [name for name, _ in model.surprises(new) if name == "note"]


def test_a_column_with_no_common_word_is_harmless():
    columns = {"note": [f"{i}" for i in range(60)], "y": np.arange(60) / 7}
    model = untrained.model(columns, reading={"text": ("note",)})
    assert np.isfinite(model.outputs(read_features(columns, model.schema))).all()


def test_a_study_learns_from_words(tmp_path):
    settings = {
        "data": {"train": untrained.worded(), "target": "y"},
        "search": {"trials": 1, "workers": 1},
        "space": {"shapes": [[8]], "epochs": 30},
    }
    study = bpsearch.run(settings | {"database": tmp_path / "results.db"})
    new = untrained.worded(seed=1)
    assert (bpsearch.load(study).predict(new) == new["y"]).all()
