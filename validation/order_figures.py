"""Measures cleaning at several ICA orders. Usage: order_figures.py OUTCOMES_DIR > docs/figures/order-and-cleaning.tsv

OUTCOMES_DIR is written by gather_outcomes.py. outcomes.py defines the metrics.
`deno task figures order` plots the table.
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import outcomes
import product

ORDERS = 10, 20, 40, 80


def run_bids(dataset_directory, output_directory, *options):
    arguments = dataset_directory, output_directory, "participant", "--preset", "aroma", "--no-report", *options
    result = product.run("bids", *arguments)
    if result.returncode:
        raise SystemExit(f"bids exited with {result.returncode}: {result.stderr[-300:]}")


def read_mean_order(output_directory):
    paths = output_directory.glob("*/func/*boldrankAroma_mask.json")
    return np.mean([json.loads(path.read_text())["ComponentCount"] for path in paths])


def measure_dataset(name, dataset_directory, scratch):
    """Prints one row for each order and strategy. Each metric is a mean over the runs."""
    default_directory, melodic_directory = scratch / f"{name}-default", scratch / f"{name}-melodic"
    run_bids(dataset_directory, default_directory, "--write-prepared")
    run_bids(dataset_directory, melodic_directory, "--method", "melodic")
    own_orders = [f"{read_mean_order(directory):.0f}" for directory in (default_directory, melodic_directory)]
    task_runs = list(outcomes.load_runs(dataset_directory, default_directory))
    scorers = [outcomes.create_task_scorer(run) for run in task_runs]
    for order in ORDERS:
        with tempfile.TemporaryDirectory() as output_directory:
            for strategy in "adaptive", "regfilt":
                run_bids(dataset_directory, output_directory, "--dim", order, "--clean", "--strategy", strategy)
                rows = []
                for run, score_series in zip(task_runs, scorers):
                    prefix = run.output_prefix.replace(str(default_directory), output_directory)
                    series, dof, design = outcomes.read_cleaned(replace(run, output_prefix=prefix))
                    rows.append([*score_series(series, design), dof / len(series)])
                print(name, *own_orders, strategy, order, *(f"{x:.3f}" for x in np.mean(rows, 0)), sep="\t", flush=True)


if __name__ == "__main__":
    print("dataset\tdefault_order\tmelodic_order\tstrategy\torder\tgain\tretained\tdof")
    with tempfile.TemporaryDirectory() as directory:
        measure_dataset("tasks", Path(sys.argv[1], "tasks"), Path(directory))
