"""The generated tables on which `interfaces.py` times everything, each with a finished study."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import bpsearch


class Shape(NamedTuple):
    rows: int
    numeric: int
    categorical: int
    most_levels: int = 12


SHAPES = {
    "small": Shape(200, 6, 2),
    "usual": Shape(10_000, 16, 4),
    "large": Shape(100_000, 16, 4),
    "wide": Shape(2000, 2000, 0),
    "categorical": Shape(10_000, 0, 100, most_levels=2000),
    "long": Shape(200, 6, 2),
}
SEARCH = {"trials": 2, "networks": 2}
SHORT_STUDY = "[search]\n" + "".join(f"{key} = {value}\n" for key, value in SEARCH.items())
LONG_STUDY = """\
[search]
trials = {trials}
networks = 2
sampler = "random"
prune = false
[space]
epochs = 4
units = {{ min = 4, max = 32 }}
"""


@dataclass(frozen=True)
class Case:
    """Its folder holds table.csv, study.toml, results.db and model.safetensors."""

    heading: str
    folder: Path
    inputs: pd.DataFrame
    amounts: np.ndarray
    labels: np.ndarray
    is_long: bool
    """A long study differs from a short one only for those who read its results."""


def make_case(name: str, folder: Path, long_trials: int) -> Case:
    shape, is_long = SHAPES[name], name == "long"
    inputs, amounts = _generate(shape)
    labels = np.where(amounts > np.median(amounts), "yes", "no")
    inputs.assign(y=labels).to_csv(folder / "table.csv", index=False)
    search = LONG_STUDY.format(trials=long_trials) if is_long else SHORT_STUDY
    (folder / "study.toml").write_text(f'[data]\ntrain = "table.csv"\ntarget = "y"\n{search}')
    study = bpsearch.run(folder / "study.toml")
    with study.database:
        bpsearch.load(study).export(folder / "model.safetensors")
    size = f"{shape.rows:,} x {inputs.shape[1]:,}{'' if shape.numeric else ' categories'}"
    return Case(f"{long_trials:,} trials" if is_long else size, folder, inputs, amounts, labels, is_long)


def _generate(shape: Shape) -> tuple[pd.DataFrame, np.ndarray]:
    """The target is a product of two columns, so that a network beats the linear model."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(shape.numeric, shape.rows)).round(3)
    levels = np.geomspace(2, shape.most_levels, shape.categorical).round().astype(int)
    codes = rng.integers(levels[:, None], size=(shape.categorical, shape.rows))
    columns = {f"n{j}": column for j, column in enumerate(numbers)}
    columns |= {f"c{j}": np.char.add("level ", column.astype(str)) for j, column in enumerate(codes)}
    first, second = numbers[:2] if shape.numeric else codes[:2] - 0.5
    return pd.DataFrame(columns), 4 * first * second + first + rng.normal(0, 0.3, shape.rows)
