import numpy as np
import pytest

from bpsearch import InputError
from bpsearch.search import memory
from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.loading import load_settings


def study_with_texts(n_words):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in words) for words in rng.integers(500, size=(200, n_words))]
    data = {"train": {"note": texts, "y": rng.normal(size=200)}, "target": "y", "text": ["note"]}
    return Preparation(load_settings({"data": data, "search": {"workers": 1}}))


def test_the_words_of_long_texts_count_towards_memory(monkeypatch):
    monkeypatch.setattr(memory, "free_memory_bytes", lambda: 1_000_000)
    memory.check_memory(study_with_texts(2))
    with pytest.raises(InputError, match="largest part is the encoded table"):
        memory.check_memory(study_with_texts(150))
