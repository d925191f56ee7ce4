"""Scores `ica` on simulated sources, and its agreement between seeds. Exits with 0 where the goal holds.

Usage: ica_figures.py synthetic [SEED] | agreement [RUN ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import accuracy
import handoff
import product
import runs
import synthetic as syn

MIN_RECOVERED_COUNT = 215
MIN_AGREEMENT = 0.85


def run_ica(bold: np.ndarray, mask: np.ndarray, tr: float, zooms: tuple, *options: object) -> np.ndarray:
    with (
        product.save_temporary_run(bold, mask, tr, zooms) as (bold_path, mask_path),
        tempfile.TemporaryDirectory() as directory,
    ):
        product.run_json("ica", bold_path, "--mask", mask_path, "-o", Path(directory, "run.ica"), *options)
        return np.loadtxt(Path(directory, "run.ica/melodic_mix"))


def find_best_correlations(expected: np.ndarray, actual: np.ndarray) -> np.ndarray:
    count = expected.shape[1]
    return abs(np.corrcoef(expected.T, actual.T)[:count, count:]).max(1)


def check_synthetic(seed: str = "1") -> bool:
    """Counts the sources that `ica` recovers from handoff.py's runs."""
    matches = []
    for scenario in (s for s in accuracy.BASIC if s.name in handoff.SCENARIO_NAMES):
        run = syn.make_run(scenario, int(seed))
        matches.extend(find_best_correlations(run.time_courses, run_ica(run.bold, run.mask, scenario.tr, (2, 2, 2))))
    recovered = (np.array(matches) > 0.7).sum()
    print(f"recovered {recovered} of {len(matches)} sources at r > 0.7 (goal {MIN_RECOVERED_COUNT})")
    return recovered >= MIN_RECOVERED_COUNT


def check_agreement(*names: str) -> bool:
    """Measures the fraction of components that two seeds share, on each real run after FEAT's filters."""
    fractions = []
    for run in runs.load(names):
        mixes = [run_ica(run.bold, run.mask, run.tr, run.zooms, "--preset", "feat", "--seed", seed) for seed in (1, 2)]
        fractions.append((find_best_correlations(*mixes) > 0.9).mean())
        print(f"{run.name:16}{fractions[-1]:.0%} of {mixes[0].shape[1]}", flush=True)
    print(f"seeds agree at r > 0.9 on {np.mean(fractions):.0%} of the components (goal {MIN_AGREEMENT:.0%})")
    return np.mean(fractions) >= MIN_AGREEMENT


if __name__ == "__main__":
    sys.exit(not {"synthetic": check_synthetic, "agreement": check_agreement}[sys.argv[1]](*sys.argv[2:]))
