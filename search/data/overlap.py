"""Finds held-out rows that are not new to the model: repeats of training rows, and members of training groups."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.data.pitfalls.duplicates import count_among, share_with_twin
from bpsearch.search.settings.keys import DataSettings

MOSTLY = 0.5
_WORDS = {"train": "training", "validation": "validation", "test": "test"}


def refuse_overlapping_files(dataset: Dataset, data: DataSettings) -> None:
    for other, key in combinations(dataset.tables, 2):
        own, others = dataset.hashes[key], dataset.hashes[other]
        share = count_among(own, others) / len(own)
        # A table of few distinct rows repeats itself naturally, so only repeats beyond that are suspect.
        if np.array_equal(np.sort(own), np.sort(others)) or share - share_with_twin(others) > MOSTLY:
            fault = f"{share:.0%} of the {key} rows repeat {_WORDS[other]} rows"
            undoing = ""
        elif shared := set(dataset.tables[key].group_names) & set(dataset.tables[other].group_names) - {""}:
            fault = f"The {key} and {_WORDS[other]} files both hold {dataset.division.group} {min(shared)!r}"
            fault += f" and {len(shared) - 1:,} more" if len(shared) > 1 else ""
            undoing = "" if data.group else " If the model will only meet values that it knows, set group = false."
        else:
            continue
        raise InputError(
            f"{fault}, which would flatter the model. Give {key} other rows, or a fraction such as 0.2.{undoing}",
            f"data.{key}",
        )


def count_repeats(dataset: Dataset) -> Iterator[str]:
    """With folds, the first stands for all."""
    train, validation = dataset.validation.folds[0]
    comparisons = (
        ("validation", validation, "training", [train]),
        ("test", dataset.test, "training or validation", [train, validation]),
    )
    for name, part, others_name, others in comparisons:
        known = np.concatenate([dataset.hashes_of(other) for other in others])
        if repeats := count_among(dataset.hashes_of(part), known):
            yield f"{repeats:,} of {len(part):,} {name} rows equal a {others_name} row."
