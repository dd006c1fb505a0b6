#!/usr/bin/env python3
"""Sets each query's hot and streamed times side by side, as a Markdown table and a chart.

It reads what `versus_duckdb.py --json` wrote in two runs of one workload, the second with --files.
"""

import argparse
import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

# By column of the table: milliseconds for each query.
Times = dict[str, list[float]]

# By chart: its title, and the columns of lanesql and of DuckDB.
CHARTS = [
    ("Hot, with the columns cached", "Hot", "DuckDB, in memory"),
    ("Streamed from Parquet in every run", "Streamed", "DuckDB, from Parquet"),
]


def read_times(cached_file: Path, streamed_file: Path) -> tuple[list[str], Times]:
    cached, streamed = (json.loads(file.read_text()) for file in (cached_file, streamed_file))
    names = [report["name"] for report in cached]
    if names != [report["name"] for report in streamed]:
        sys.exit("The two runs are of different workloads.")
    if lacking := [report["name"] for report in cached + streamed if "duckdb_ms" not in report]:
        sys.exit(f"These queries failed, or did not run on DuckDB: {', '.join(lacking)}")
    if differing := {report["name"] for report in cached + streamed if report["answer"] != "same"}:
        print(f"These answers differ from DuckDB's: {', '.join(sorted(differing))}\n")
    columns = {
        "Hot": (cached, "hot_ms"),
        "DuckDB, in memory": (cached, "duckdb_ms"),
        "Streamed": (streamed, "hot_ms"),
        "DuckDB, from Parquet": (streamed, "duckdb_ms"),
    }
    times = {name: [report[key] for report in run] for name, (run, key) in columns.items()}
    return [name.lstrip("0") for name in names], times


def print_table(names: list[str], times: Times) -> None:
    print(f"| Query | {' | '.join(times)} |\n|---|{'--:|' * len(times)}")
    rows = zip([*names, "Total"], *([*column, sum(column)] for column in times.values()))
    for name, *cells in rows:
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in cells)} |")


def draw(names: list[str], times: Times, picture: Path) -> None:
    plt.rcParams["svg.fonttype"] = "none"
    numbers = [name.partition("_")[0] for name in names]
    figure, plots = plt.subplots(len(CHARTS), figsize=(max(9, len(names) / 5), 5), sharex=True)
    for plot, (title, ours, theirs) in zip(plots, CHARTS, strict=True):
        for label, column, shift in [("lanesql", ours, -0.2), (theirs, theirs, 0.2)]:
            places = [place + shift for place in range(len(names))]
            total = sum(times[column]) / 1e3
            plot.bar(places, times[column], 0.4, label=f"{label}: {total:.2f} s in all")
        plot.set(title=title, ylabel="ms", xticks=range(len(names)), xticklabels=numbers)
        plot.margins(x=0.01, y=0.3)
        plot.legend(loc="upper left", ncols=2, frameon=False)
    figure.supxlabel("query")
    figure.tight_layout()
    figure.savefig(picture, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cached", type=Path, help="the figures of a run without --files")
    parser.add_argument("streamed", type=Path, help="those of a run with it")
    parser.add_argument("picture", type=Path, help="the file to write, such as tpch.svg")
    arguments = parser.parse_args()
    try:
        names, times = read_times(arguments.cached, arguments.streamed)
        print_table(names, times)
        draw(names, times, arguments.picture)
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
