#!/usr/bin/env python3
"""Draws where the device overtakes the CPU, from the points that the routing benchmark wrote."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

OPERATORS = ["select", "aggregate", "join", "sort"]
TABLES = ["cached", "streamed"]

# By mode: its label, its colour, and its line or marker.
MODES = {
    "off": ("off (DataFusion)", "tab:orange", "-"),
    "force": ("force (device)", "tab:blue", "-"),
    "auto": ("auto", "black", "o"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("points", type=Path, help="the file of `routing --json`")
    parser.add_argument("picture", type=Path, help="the file to write, such as routing.svg")
    arguments = parser.parse_args()
    points = json.loads(arguments.points.read_text())

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(2, 4, figsize=(11, 5.5), sharex=True, sharey=True)
    for row, data in zip(axes, TABLES, strict=True):
        for plot, operator in zip(row, OPERATORS, strict=True):
            own = [p for p in points if (p["query"], p["data"]) == (operator, data)]
            for mode, (label, colour, style) in MODES.items():
                sizes, times = [p["size"] for p in own], [p[mode] for p in own]
                plot.loglog(sizes, times, style, color=colour, label=label, markersize=4)
            plot.set_title(f"{operator}, {data}")
            plot.grid(alpha=0.3)
    axes[0][0].legend()
    figure.supxlabel("rows")
    figure.supylabel("hot median, ms")
    figure.tight_layout()
    figure.savefig(arguments.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
