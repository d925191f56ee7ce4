"""Checks that the default estimate on real runs is robust to small changes. Usage: steady.py [RUN ...]

Each run is estimated without a preset and with both presets. Relative to the median result:
  - a few volumes fewer, or a little more noise, moves the count and the printed -d by at most 8%, or by 2;
  - another orientation of the same data moves neither by more than 1;
  - every count lies within every one of the ranges;
  - adding head motion does not lower the count by more than a tenth.
"""

import sys

import numpy as np
from scipy import ndimage

import product
import runs

TOLERANCE = 0.08


def add_motion(run):
    """Returns the run with simulated head motion: drift, and about 12 sudden shifts of 1.5 mm."""
    rng, volumes = np.random.default_rng(0), run.bold.shape[3]
    steps = 0.03 * rng.standard_normal((volumes, 3)) + (rng.random((volumes, 1)) < 12 / volumes) * rng.standard_normal(
        (volumes, 3)
    )
    path = steps.cumsum(0)
    path = (path - ndimage.gaussian_filter1d(path, 15, axis=0)) / run.zooms
    return np.stack([ndimage.shift(run.bold[..., t], path[t], order=1, mode="nearest") for t in range(volumes)], 3)


def generate_variants(run):
    bold, mask, zooms = run.bold, run.mask, run.zooms
    yield "same", bold, mask, zooms
    yield "same", bold[::-1], mask[::-1], zooms
    yield "same", bold.transpose(1, 0, 2, 3), mask.transpose(1, 0, 2), zooms[[1, 0, 2]]
    for kept in (slice(1, None), slice(2, None), slice(3, None), slice(None, -2)):
        yield "near", bold[..., kept], mask, zooms
    noise = (
        0.05 * np.median(abs(np.diff(bold[mask]))) * np.random.default_rng(0).standard_normal(bold.shape, np.float32)
    )
    yield "near", bold + noise * mask[..., None], mask, zooms
    yield "moved", add_motion(run), mask, zooms


def check_stability(results):
    """Returns the largest relative change, and the failures."""
    steady, failures, worst = [actual for kind, actual in results if kind != "moved"], [], 0
    for key in ("ModelOrder", "MelodicDim"):
        values = np.array([actual[key] for actual in steady])
        median = np.median(values)
        worst = max(worst, abs(values - median).max() / max(median, 1))
        failures += [f"{key} from {values.min()} to {values.max()}"] * int(
            abs(values - median).max() > max(2, TOLERANCE * median)
        )
        failures += [f"{key} depends on the orientation"] * int(
            np.ptp([actual[key] for kind, actual in results if kind == "same"]) > 1
        )
    counts, ranges = (
        [actual["ModelOrder"] for actual in steady],
        np.array([actual["ModelOrderRange"] for actual in steady]),
    )
    failures += ["outside its own range"] * int(min(counts) < ranges[:, 0].max() or max(counts) > ranges[:, 1].min())
    failures += ["falls with motion"] * int(results[-1][1]["ModelOrder"] < 0.9 * np.median(counts))
    return worst, ", ".join(failures)


if __name__ == "__main__":
    faults, largest_changes, counts = {}, [], {}
    for run in runs.load(sys.argv[1:]):
        results = {preset: [] for preset in ("none", "feat", "aroma")}
        for kind, bold, mask, zooms in generate_variants(run):
            with product.save_temporary_run(bold, mask, run.tr, zooms) as (bold_path, mask_path):
                for preset, sidecars in results.items():
                    sidecars.append(
                        (kind, product.run_json("dimest", bold_path, "--mask", mask_path, "--preset", preset))
                    )
        for preset, sidecars in results.items():
            worst, faults[f"{run.name}, {preset}"] = check_stability(sidecars)
            largest_changes.append(worst)
            counts[run.name, preset] = [actual["ModelOrder"] for _, actual in sidecars]
            print(f"{run.name:16}{preset:6}", counts[run.name, preset], flush=True)
    for preset in ("none", "feat", "aroma"):
        if ("still", preset) in counts and ("moving", preset) in counts:
            still, moving = counts["still", preset][5], counts["moving", preset][5]
            faults[f"moving against still, {preset}"] = f"{moving} against {still}" * (moving < 0.9 * still)
    print(f"largest change: {np.mean(largest_changes):.0%} on average, {max(largest_changes):.0%} at worst")
    sys.exit(not product.report_results("steady", faults))
