"""A study of a made-up table, for the benchmarks that measure the machinery rather than the networks."""

from pathlib import Path

import numpy as np

from bpsearch.search.settings.keys import Settings
from bpsearch.search.settings.loading import load_settings


def toy_study(database: Path, rows: int, search: dict, space: dict) -> Settings:
    table = database.with_name(f"table{rows}.csv")
    if not table.exists():
        rng = np.random.default_rng(0)
        x = rng.normal(size=(rows, 8))
        y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3] + rng.normal(0, 0.3, rows)
        np.savetxt(table, np.column_stack([x, y]), "%.4f", ",", header="a,b,c,d,e,f,g,h,y", comments="")
    data = {"train": table, "target": "y", "validation": 0.2}
    return load_settings({"database": database, "data": data, "search": search, "space": space})
