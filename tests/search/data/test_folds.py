import numpy as np
import pytest

from bpsearch import InputError
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.settings.loading import load_settings


def validation(n_rows, rare_share=0.5, data=(), **search):
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=n_rows), "y": np.where(rng.random(n_rows) < rare_share, "yes", "no")}
    settings = {"data": {"train": table, "target": "y", "test": 0, **dict(data)}, "search": search}
    return Dataset(load_settings(settings)).validation


@pytest.mark.parametrize(("n_rows", "networks", "dealt"), [(1000, 5, 5), (9000, 3, 9), (28_000, 2, 14)])
def test_a_larger_table_has_fewer_networks_that_each_train_on_more_of_it(n_rows, networks, dealt):
    chosen = validation(n_rows)
    held = np.concatenate([fold.validation.rows for fold in chosen.folds])
    assert (chosen.n_networks, chosen.team_size) == (networks, networks)
    assert len(set(held)) == len(held) == n_rows * networks // dealt
    assert all(sorted([*training.rows, *own.rows]) == list(range(n_rows)) for training, own in chosen.folds)


def test_a_rare_class_keeps_every_row_for_validation():
    assert validation(9000, rare_share=0.01).covers_all_rows


def test_stated_networks_and_folds_are_kept():
    assert validation(9000, data={"validation": "folds"}, networks=4).covers_all_rows
    assert validation(28_000, data={"validation": "folds"}).team_size == 5
    chosen = validation(1000, data={"folds": 10}, networks=2)
    assert [len(fold.validation) for fold in chosen.folds] == [100, 100]
    assert validation(28_000, sampler="grid").n_networks == 5


@pytest.mark.parametrize("keys", [{"data": {"folds": 3}, "networks": 4}, {"data": {"folds": 3, "validation": 0.2}}])
def test_folds_that_cannot_be_are_refused(keys):
    with pytest.raises(InputError, match="folds"):
        validation(1000, **keys)
