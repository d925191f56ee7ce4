"""The measures of outcomes.py, on synthetic runs with a task and sudden movements. Usage: synthetic_outcomes.py [SEED]

A movement has two effects: one at the mask's edge that follows the head's position, which a component can hold, and a
smooth pattern that is new in each of one to three volumes, which none can.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage, signal, stats

import outcomes
import product
from task_dataset import write_task_run

GRID, VOXEL_SIZE_MM, RUN_SECONDS, NETWORK_COUNT = (28, 30, 24), 3.0, 320, 6
# The preset, its name in the outputs, and the repetition time.
CASES = {"smoothed": ("aroma", "boldrankAroma", 2.0), "unsmoothed, TR 0.8 s": ("none", "boldrank", 0.8)}
GOALS = {"gain": 1.015, "worst gain": 0.98, "retained": 0.9, "worst retained": 0.85, "motion": 0.25, "dof": 0.1}


def create_smooth_noise(rng, volume_count, mask, sigma):
    """Returns time by voxel, at a variance of 1."""
    values = ndimage.gaussian_filter(rng.standard_normal((volume_count, *GRID)), (0, sigma, sigma, sigma))[:, mask]
    return values / values.std()


def simulate_run(rng, repetition_time):
    """Returns the run, its mask, its motion parameters and its events."""
    volume_count = round(RUN_SECONDS / repetition_time)
    coordinates = np.moveaxis(np.indices(GRID), 0, -1)
    centred = (coordinates - np.subtract(GRID, 1) / 2) / (0.45 * np.array(GRID))
    radius = np.linalg.norm(centred, axis=-1)
    mask = radius < 1

    events = np.array([(onset, 16) for onset in range(16, RUN_SECONDS - 16, 36)])
    seconds = np.arange(volume_count) * repetition_time
    stimulus = sum((seconds >= onset) & (seconds < onset + duration) for onset, duration in events)
    drives = np.c_[stimulus, rng.standard_normal((volume_count, NETWORK_COUNT))]
    time_courses = stats.zscore(signal.lfilter(outcomes.build_response(repetition_time), 1, drives, axis=0))
    centres = rng.choice(coordinates[radius < 0.6], NETWORK_COUNT + 1)
    maps = np.exp(-((coordinates[mask] - centres[:, None]) ** 2).sum(-1) / 14)
    coefficient = np.exp(-repetition_time / 1.5)
    noise = signal.lfilter([1], [1, -coefficient], create_smooth_noise(rng, volume_count, mask, 0.7), axis=0)
    series = noise / noise.std() + time_courses @ maps

    motion = 0.01 * rng.standard_normal((volume_count, 6)).cumsum(0)
    for start in rng.choice(np.arange(5, volume_count - 5), 7, replace=False):
        for index in range(start, start + rng.integers(1, 4)):
            amplitude = rng.uniform(1, 3)
            motion[index, 3:] += 0.2 * amplitude * rng.choice([-1, 1], 3)
            series[index] += amplitude * create_smooth_noise(rng, 1, mask, 1.5)[0]
    motion[:, :3] /= 50
    series += 6 * motion[:, 3:] @ (centred[mask] * (radius[mask, None] > 0.85)).T

    bold = np.zeros((*GRID, volume_count), np.float32)
    bold[mask] = 1000 + 10 * series.T
    return bold, mask, motion, events


def find_faults(name, directory, rng):
    preset, description, repetition_time = CASES[name]
    print(name)
    affine, zooms = np.diag([-VOXEL_SIZE_MM, VOXEL_SIZE_MM, VOXEL_SIZE_MM, 1]), [VOXEL_SIZE_MM] * 3
    for subject in "01", "02", "03":
        bold, mask, motion, events = simulate_run(rng, repetition_time)
        write_task_run(directory / "input", subject, bold, mask, affine, zooms, repetition_time, motion, events)
    outcomes.run_cleaning(directory / "input", directory / "output", "--write-prepared", preset=preset)
    runs = list(outcomes.load_runs(directory / "input", directory / "output", description))
    scorers = [outcomes.create_task_scorer(run) for run in runs]
    uncleaned = outcomes.evaluate_method("uncleaned", outcomes.keep_uncleaned, runs, scorers)
    outcomes.evaluate_method("--strategy regfilt", outcomes.apply_regfilt, runs, scorers)
    result = outcomes.evaluate_method("boldrank", outcomes.read_cleaned, runs, scorers)
    return outcomes.compare_with_goals(name, result, GOALS | {"null": uncleaned["null"] + 0.01})


if __name__ == "__main__":
    generator, faults = np.random.default_rng(int(sys.argv[1]) if len(sys.argv) > 1 else 1), {}
    for case in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            faults |= find_faults(case, Path(scratch), generator)
    sys.exit(not product.report_results("synthetic outcomes", faults))
