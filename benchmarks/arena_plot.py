"""Draws error against time on the arena, for bpsearch and the published methods.

    python benchmarks/arena_plot.py FOLDER RESULTS docs/accuracy.png

FOLDER and RESULTS are those of arena.py. Only budgets that were run on every table are drawn.
"""

import json
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
import pandas as pd
from arena import UNIT, published

# TabArena's median training seconds, and its hardware.
PEERS = {
    "catboost_default": ("CatBoost, default (CPUs)", 22),
    "realmlp_default": ("RealMLP, default (GPU)", 39),
    "tabicl_v2": ("TabICLv2, pretrained (GPU)", 11),
    "autogluon_extreme_4h": ("AutoGluon extreme, pretrained (GPU)", 24 * 60),
    "autogluon_4h": ("AutoGluon (CPUs)", 1.9 * 3600),
    "tabm_tuned_ensembled": ("TabM, tuned (GPU)", 2.1 * 3600),
    UNIT: ("RealMLP, tuned (GPU)", 2.8 * 3600),
}
LABEL_SHIFTS = {"tabm_tuned_ensembled": 4, "autogluon_4h": -3, "tabicl_v2": -13}  # In points, where marks are close.


def draw(axes, about, runs):
    for column, (label, seconds) in PEERS.items():
        ratio, is_late = geometric_mean(about[column] / about[UNIT]), seconds > 1000
        axes.plot(seconds, ratio, "o", color="0.45")
        shift = (-7 if is_late else 7, LABEL_SHIFTS.get(column, 0))
        side = "right" if is_late else "left"
        axes.annotate(label, (seconds, ratio), shift, textcoords="offset points", ha=side, va="center", fontsize=8)
    runs = runs[runs.table.isin(about.index)]
    for pick, style in {"ensemble": "o-", "best": "s--"}.items():
        ratios = (runs[pick] / runs.table.map(about[UNIT])).groupby(runs.seconds).agg(geometric_mean)
        axes.plot(ratios.index, ratios, style, color="C0", label=f"bpsearch {pick} (one core)")
    axes.axhline(1, color="0.8", zorder=0)
    axes.set(xscale="log", xlabel="Seconds a table")


def main(folder, results, picture):
    about, runs = published(folder), pd.DataFrame(map(json.loads, results.read_text().splitlines()))
    runs = runs[(runs.split == 0) & ~runs.change.map(bool)]
    runs = runs[runs.groupby("seconds").table.transform("nunique") == len(about)]
    gains_most = runs.table[(runs.ensemble / runs.table.map(about[UNIT])).idxmin()]
    figure, (whole, rest) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    draw(whole, about, runs)
    draw(rest, about.drop(gains_most), runs)
    whole.set(title=f"All {len(about)} tables", ylabel="Test error over tuned RealMLP's")
    rest.set(title=f"Without {gains_most}")
    whole.legend(loc="center right", bbox_to_anchor=(1, 0.3), fontsize=8)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
