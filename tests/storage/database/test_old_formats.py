"""Every version opens the files of every earlier one. `tests/fixtures/make.py` writes them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from processes import command

from bpsearch.storage.database.results import Results

VERSIONS = sorted(path.parent for path in (Path(__file__).parents[2] / "fixtures").glob("*/results.db"))


def test_the_first_version_is_kept():
    assert "0.1.0" in [folder.name for folder in VERSIONS]


@pytest.mark.parametrize("task", ["multiclass", "regression"])
@pytest.mark.parametrize("original", VERSIONS, ids=lambda folder: folder.name)
def test_old_files_give_their_stored_predictions(tmp_path, original, task):
    folder = shutil.copytree(original, tmp_path / "copy")  # Opening a database may migrate it.
    with Results(folder / "results.db") as results:
        study = results.study(task)
        summary = study.summary()
        assert (summary["trials"], list(summary["picks"])) == (3, ["best", "ensemble", "smallest"])
        assert not Path(study.settings["data"]["train"]).is_absolute()
    command(folder, "export", "results.db", "--study", task, "--pick", "ensemble", "-o", "new.safetensors")
    for model in (f"{task}.safetensors", "new.safetensors"):
        command(folder, "predict", model, "rows.csv", "-o", "new.csv")
        pd.testing.assert_frame_equal(pd.read_csv(folder / "new.csv"), pd.read_csv(folder / f"{task}.csv"), atol=1e-5)
