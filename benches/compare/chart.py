"""Draw the leads in the figures that compare.py saved: `python chart.py FIGURES.json OUT.svg`."""

import json
import math
import sys
from itertools import cycle
from pathlib import Path

import matplotlib.pyplot as plt
from compare import MEASURES, lead

MARKERS = "osD^vP<>X*ph"


def draw(figures: dict[str, dict[str, dict[str, float]]], target: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bifolio"})
    figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
    leads = {
        table: [lead("bifolio", what, row[what]) or math.nan for what in MEASURES]
        for table, row in figures.items()
    }
    means = [math.prod(row) ** (1 / len(row)) for row in zip(*leads.values(), strict=True)]
    labels = [f"{what}  {mean:.2f}x" for what, mean in zip(MEASURES, means, strict=True)]
    axes.barh(labels, [mean - 1 for mean in means], left=1, color="#cfdcec", label="mean")
    for (table, row), marker in zip(leads.items(), cycle(MARKERS), strict=False):
        axes.scatter(row, labels, marker=marker, s=24, label=table, zorder=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 5, 10, 20]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.set_xlabel(
        "The best of Parquet, Lance and Vortex over Bifolio: right of 1x, Bifolio leads"
    )
    axes.legend(loc="upper right", frameon=False, ncols=2, fontsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(target, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text())["figures"], Path(sys.argv[2]))
