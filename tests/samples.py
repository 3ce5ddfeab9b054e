"""Small seeded tables and studies for tests."""

import csv
import json

import numpy as np

from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings
from bpsearch.storage.database.results import Results

QUICK_SPACE = {"epochs": 8, "units": {"min": 4, "max": 24}}


def columns(task="binary", n=240, seed=0):
    """Two numbers (one with gaps), a colour, a town of 30 levels, and a target `y` that depends on them."""
    rng = np.random.default_rng(seed)
    a, b, colour = rng.normal(size=n), rng.uniform(0, 100, n), rng.choice(["red", "green", "blue"], n)
    signal = a + np.sin(b / 20) + (colour == "red") + rng.normal(0, 0.2, n)
    target = {
        "binary": np.where(signal > 0.5, "yes", "no"),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(signal, [0, 1])],
        "regression": (50 + 10 * signal).round(3),
    }[task]
    table = {"a": a.round(4), "b": b.round(2), "colour": colour, "town": rng.integers(30, size=n), "y": target}
    table = {name: values.tolist() for name, values in table.items()}
    table["b"] = [None if gap else value for value, gap in zip(table["b"], rng.random(n) < 0.05, strict=True)]
    table["town"] = [f"t{town}" for town in table["town"]]
    return table


def write_csv(path, table):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([table.keys(), *zip(*table.values(), strict=True)])
    return path


def write_study(folder, task="binary", *, file="study.toml", data=(), search=(), space=QUICK_SPACE, **top):
    """A quick study file, with `table.csv` beside it unless that exists. A key set to None is left out."""
    if not (folder / "table.csv").exists():
        write_csv(folder / "table.csv", columns(task))
    sections = {
        "": top,
        "[data]": {"train": "table.csv", "target": "y", **dict(data)},
        "[search]": {"trials": 4, "networks": 2, "workers": 1, **dict(search)},
        "[space]": space,
    }
    lines = []
    for heading, keys in sections.items():
        lines += [heading, *(f"{key} = {_toml(value)}" for key, value in keys.items() if value is not None)]
    (folder / file).write_text("\n".join(lines), "utf-8")
    return folder / file


def run(path, **options):
    """Runs a study file in this process, and returns its stored results."""
    settings = load_settings(path)
    run_study(settings, Observer(), **options)
    with Results(settings.database) as results:
        return results.study(settings.name)


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)
