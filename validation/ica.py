"""Checks `boldrank ica` against MELODIC's recorded output, and times it. Usage: ica.py parity | ica.py speed

parity: given MELODIC's own mixing matrix through --mix, the maps, the thresholded maps and the spectra are MELODIC's.
speed:  the full command, including the order estimate, against floor.py. A benchmark: not for CI.
"""

import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np

import data
import product
import speed

# MELODIC 3.15's wall time over the floor's and its peak MiB, with --Ostats and -d 55, 40 and 40; then our time goal.
SPEED = {"forrest": (148, 341, 7.4), "epi": (90, 246, 4.5), "mni": (100, 1403, 3.3)}


def load_voxels(path):
    values = nib.load(path).get_fdata()
    return values.reshape(np.prod(values.shape[:3]), -1)


def get_forrest_paths():
    return [data.get_public_path(f"real/forrest_{part}.nii.gz") for part in ("bold", "mask")]


def check_synthetic(directory, name, order):
    bold, mask = (directory / f"melodic/{name}_{part}.nii.gz" for part in ("bold", "mask"))
    return check_parity(name, directory / "ica", bold, mask, np.arange(order))


def check_forrest():
    """Only the first and last six of its 51 maps were recorded."""
    return check_parity("forrest", data.get_public_path("melodic-ica/forrest"), *get_forrest_paths(), np.r_[:6, 45:51])


def check_parity(title, reference, bold, mask, component_indices):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "run.ica")
        product.run_json("ica", bold, "--mask", mask, "--mix", reference / "melodic_mix", "-o", output)
        maps, expected_maps = (
            load_voxels(output / "melodic_IC.nii.gz")[:, component_indices],
            load_voxels(reference / "melodic_IC.nii.gz"),
        )
        kept = np.stack(
            [load_voxels(output / f"stats/thresh_zstat{k + 1}.nii.gz")[:, -1] != 0 for k in component_indices], 1
        )
        tables = {name: np.loadtxt(output / name) for name in ("melodic_mix", "melodic_FTmix", "melodic_ICstats")}
    reference_kept = load_voxels(reference / "thresh_zstat.nii.gz") != 0
    error = abs(maps - expected_maps).max(0) / abs(expected_maps).max(0)
    dice = 2 * (kept & reference_kept).sum(0) / (kept.sum(0) + reference_kept.sum(0))
    print(
        f"{title}: maps off by {np.median(error):.1e} (worst {error.max():.1e}); "
        f"Dice {np.median(dice):.3f} (worst {dice.min():.3f})"
    )
    # The mixture's stopping point is sensitive to rounding, so one map in ten may deviate.
    failures = ["maps"] * bool(np.median(error) > 0.01 or np.quantile(error, 0.9) > 0.05)
    failures += ["thresholds"] * bool(np.median(dice) < 0.97 or np.quantile(dice, 0.1) < 0.85)
    for name, actual in tables.items():
        if (reference / name).exists():
            columns = slice(2) if name == "melodic_ICstats" else slice(None)
            expected = np.loadtxt(reference / name)[:, columns]
            failures += [name] * (
                not np.allclose(actual[:, columns], expected, atol=1e-4 * abs(expected).max(), rtol=0)
            )
    return ", ".join(failures)


def check_speed(name):
    bold, mask = get_forrest_paths() if name == "forrest" else speed.write_case(name)
    melodic, melodic_peak, goal = SPEED[name]
    rounds = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as scratch:
            floor = speed.measure_command([sys.executable, Path(__file__).with_name("floor.py"), bold, mask])
            rounds.append(
                (
                    floor,
                    speed.measure_command(
                        [*product.COMMAND, "ica", bold, "--mask", mask, "-o", Path(scratch, "run.ica")]
                    ),
                )
            )
    (floor, _), (seconds, peak) = map(min, zip(*rounds))
    print(
        f"{name}: {seconds:.1f} s, {seconds / floor:.1f}x the floor (goal {goal}; MELODIC {melodic}); "
        f"{peak:.0f} MiB (MELODIC {melodic_peak})",
        flush=True,
    )
    return ", ".join(["slow"] * (seconds / floor > goal) + ["memory"] * (peak > max(250, melodic_peak / 2)))


if __name__ == "__main__":
    if sys.argv[1] == "speed":
        sys.exit(
            not product.report_results(
                "ica speed", {name: data.run_unless_missing(check_speed, name) for name in SPEED}
            )
        )
    synthetic = (data.REFERENCES, "g02_white_sources_neuro", 7), (data.TESTS, "g11_strong_sources", 15)
    faults = {name: check_synthetic(directory, name, order) for directory, name, order in synthetic}
    sys.exit(not product.report_results("ica parity", faults | {"forrest": data.run_unless_missing(check_forrest)}))
