"""Models with random parameters, which exercise every architecture without the cost of training."""

import numpy as np
import samples

from bpsearch.model.heads import HEADS
from bpsearch.model.model import Member, Model
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.search.data.encoding import training_set
from bpsearch.search.data.parts import Part
from bpsearch.storage.tables import ReadOptions, read_table


def table(task="multiclass", seed=0):
    """The sample columns, with hourly dates on both sides of 1970, rare towns to pool, and gaps in both."""
    columns, rng = samples.columns(task, seed=seed), np.random.default_rng(seed)
    when = np.datetime64("1969-03-01T00", "us") + rng.integers(20_000, size=240) * np.timedelta64(1, "h")
    when[5::40] = np.datetime64("NaT", "us")
    columns["town"][:3] = [f"rare{seed}", f"rarer{seed}", None]
    return columns | {"when": when}


def interacting(seed=0, n=600):
    """A target that depends on a ratio, on a cross of two categories, and on a cross of a category and a number."""
    rng = np.random.default_rng(seed)
    a, b = rng.lognormal(size=(2, n)).round(3) + 0.01
    colour, town, size = rng.integers(3, size=n), rng.integers(20, size=n), rng.integers(4, size=n)
    y = np.sin(3 * np.log(a / b)) + (colour + town) % 3 + (colour + size) % 2
    names = {"colour": [("red", "green", "blue")[k] for k in colour], "town": [f"t{k}" for k in town]}
    return {"a": a.tolist(), "b": b.tolist(), "size": size.tolist(), **names, "y": y}


def worded(seed=0, n=240):
    """A `note` of a few words, most of which say nothing. The target is whether it holds "good" but not "not good"."""
    rng = np.random.default_rng(seed)
    filler = ["the", "table", "Größe", "東京", "was", "quite", "really", "delivered", "delivery", "box"]
    verdicts = rng.choice(["Good", "not good", "bad"], n)
    notes = [f"{' '.join(rng.choice(filler, 4))}, {verdict}. Ref{seed}x{i}" for i, verdict in enumerate(verdicts)]
    plain = samples.columns(n=n, seed=seed)
    return {"a": plain["a"], "note": notes, "colour": plain["colour"], "y": np.where(verdicts == "Good", "yes", "no")}


def model(columns, *designs, head=(), reading=(), **design):
    """One member for each design, each with an encoder fitted on different rows."""
    read, rng = read_table(columns, "y", ReadOptions(**dict(reading))), np.random.default_rng(0)
    labels, designs, members = read.schema.labels, designs or [design], []
    stated_head = {"metric": "accuracy", "labels": labels} if labels else {"metric": "rmse"}
    head = HEADS[read.schema.task](**stated_head | dict(head))
    for i, (stated, weight) in enumerate(zip(designs, rng.dirichlet([5] * len(designs)), strict=True)):
        settings = Hyperparameters(**{"units": (12, 40, 7), "loss": head.default_loss} | stated)
        data = training_set(Part(read, np.arange(20 * i, len(read.targets))), head, settings.encoding)
        network, encoder = data.initialise(settings, rng), data.encoder
        if settings.input_scale:
            network.tensors()["input_scale"][:] = rng.uniform(0.5, 1.5, network.architecture.layout.d_in)
        members.append(Member(network, encoder, float(weight)))
    return Model(read.schema, head, tuple(members), {"study": "untrained"})


def new_rows():
    """Rows with gaps where training had none, unseen categories, and numbers and dates far from those of training."""
    columns = table(seed=1)
    del columns["y"]
    columns["a"][:3] = [None, 9.0, -9.0]
    columns["colour"][3:5] = [None, "mauve"]
    columns["when"][6] = np.datetime64("2031-05-06T07:08:09")
    return columns


def plain_arrays(columns):
    """Strings with "" for a gap, and doubles with NaN, where dates are seconds since 1970."""

    def convert(values):
        if isinstance(values, np.ndarray) and values.dtype.kind == "M":
            return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if any(isinstance(value, str) for value in values):
            return np.array([value or "" for value in values], object)
        return np.array(values, float)

    return {name: convert(values) for name, values in columns.items()}


def trending():
    """A target that grows with the date, and is all but linear in a number."""
    columns = table("regression")
    days = np.nan_to_num((columns["when"] - np.datetime64("1969-01-01")) / np.timedelta64(1, "D"), nan=480)
    columns["a"] = np.random.default_rng(0).normal(size=240).tolist()
    return columns | {"y": 100 + days / 5 + 10 * np.array(columns["a"])}


LINKS = [
    ({"metric": "rmse", "clocks": (2,)}, "squared"),
    ({"metric": "rmsle", "clocks": (2,)}, "squared"),
    ({"metric": "poisson_deviance", "clocks": (2,)}, "poisson"),
]
"""Heads and losses that give `trending` each link, with trends."""
