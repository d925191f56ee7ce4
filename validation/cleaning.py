"""Checks what cleaning makes of real runs.
Usage: cleaning.py outcome [--own [--regfilt]] [SEED ...] | cleaning.py parity

outcome: three real runs, realigned and with networks planted, go through `ica`, ICA-AROMA's rule and the regression.
         Ours is set beside `ica --method melodic`. Two of the runs have a real task. Without --own, the last two steps
         are aroma.py's; with it they are `classify` and `clean`, and `--strategy regfilt --shrink` is checked too.
         With --regfilt, every row is cleaned with that strategy, and none with the default.
parity:  `classify` against ICA-AROMA's features and labels, and `clean` against fsl_regfilt's formula.
"""

import json
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import fft, ndimage, stats

import aroma
import data
import product
import recovery
import runs
import synthetic as syn

REGFILT = ("--strategy", "regfilt")


def create_melodic_directory(name, scratch):
    recorded = data.get_public_path(f"aroma/{name}")
    directory = Path(shutil.copytree(recorded, scratch / "run.ica", copy_function=shutil.copyfile))
    maps = nib.load(recorded / "thresh_zstat.nii.gz")
    directory.chmod(0o755)
    (directory / "stats").mkdir()
    maps.to_filename(directory / "melodic_IC.nii.gz")
    for k, volume in enumerate(nib.four_to_three(maps)):
        volume.to_filename(directory / f"stats/thresh_zstat{k + 1}.nii.gz")
    return directory


def check_labels(case):
    with tempfile.TemporaryDirectory() as scratch:
        directory = create_melodic_directory(case["name"], Path(scratch))
        csf = ("--csf", directory / "csf.nii.gz") * (directory / "csf.nii.gz").exists()
        actual = product.run_json(
            "classify",
            directory,
            "--motion",
            directory / "motion.par",
            "--tr",
            case["tr"],
            *csf,
            "-o",
            directory / "labels.txt",
        )
    ours, expected = actual["Features"], case["Features"]
    errors = {
        key: abs(np.subtract(ours[key], expected[key])).max() for key in ("MotionCorrelation", "HighFrequencyContent")
    }
    edge = np.corrcoef(ours["EdgeFraction"], expected["EdgeFraction"])[0, 1]
    agreement = 1 - len(set(actual["NoiseComponents"]) ^ set(case["NoiseComponents"])) / len(expected["EdgeFraction"])
    print(
        f"{case['name']}: {agreement:.0%} of the labels agree, {'with' if csf else 'without'} a CSF map; "
        f"edge fractions correlate at {edge:.2f}"
    )
    failures = ["MotionCorrelation"] * bool(errors["MotionCorrelation"] > 0.02) + ["HighFrequencyContent"] * bool(
        errors["HighFrequencyContent"] > 1e-3
    )
    return ", ".join(
        failures + ["EdgeFraction"] * bool(edge < 0.85) + ["labels"] * (agreement < (0.88 if csf else 0.75))
    )


def check_regression(aggressive):
    run, noise = syn.make_run(syn.Scenario("", sources=8, volumes=90, peak=(4, 6), grid=(24, 26, 20)), 1), [0, 3, 4]
    with product.save_temporary_run(run.bold, run.mask, 2.0) as (bold, mask):
        directory, labels, output_path = (bold.with_name(name) for name in ("run.ica", "labels.txt", "clean.nii.gz"))
        product.run_json("ica", bold, "--mask", mask, "--dim", 8, "-o", directory)
        labels.write_text("[1, 4, 5]\n")
        product.run_json(
            "clean",
            bold,
            "--ica",
            directory,
            "--labels",
            labels,
            "-o",
            output_path,
            *REGFILT,
            *["--aggressive"] * aggressive,
        )
        in_mask, mix, image = (
            nib.load(directory / "mask.nii.gz").get_fdata() > 0,
            np.loadtxt(directory / "melodic_mix"),
            nib.load(output_path),
        )
        y, actual = run.bold[in_mask].T.astype(float), image.get_fdata()[in_mask].T
    return ", ".join(
        ["values"] * bool(abs(actual - aroma.regress_out_noise(y, mix, noise, aggressive)).max() > 1e-5 * y.mean())
        + ["TR"] * bool(image.header.get_zooms()[3] != 2)
    )


def apply_realignment(run):
    matrices = np.loadtxt(data.get_public_path(f"real/{run.name}_realignment.tsv")).reshape(-1, 3, 4)
    return np.stack(
        [ndimage.affine_transform(run.bold[..., t], m, order=1, mode="nearest") for t, m in enumerate(matrices)], 3
    )


def build_task_regressor(run, volume_count):
    if not (events := data.get_public_path("real") / f"{run.name}_events.tsv").exists():
        return np.full(volume_count, np.nan)
    seconds = np.arange(0, volume_count * run.tr, 0.1)
    stimulus = sum(
        (seconds >= onset) & (seconds < onset + duration)
        for onset, duration in np.loadtxt(events, skiprows=1, usecols=(0, 1))
    )
    response = stats.gamma.pdf(seconds[:300], 6) - stats.gamma.pdf(seconds[:300], 16) / 6
    return np.convolve(stimulus, response)[((np.arange(volume_count) + 0.5) * run.tr * 10).astype(int)]


def iterate_cleanings(prepared, directory, run, own):
    """Yields the options, the cleaned run as time by voxel, and the degrees of freedom lost."""
    motion, labels = data.get_public_path(f"real/{run.name}_motion.par"), directory.with_suffix(".txt")
    if not own:
        noise = aroma.find_noise_components(aroma.compute_features(directory, motion, run.tr))
        yield (
            "",
            aroma.regress_out_noise(
                nib.load(prepared).get_fdata()[run.mask].T, np.loadtxt(directory / "melodic_mix"), noise
            ),
            len(noise),
        )
        return
    product.run_json("classify", directory, "--motion", motion, "--tr", run.tr, "-o", labels)
    for options in REGFILT * ("--regfilt" in sys.argv), ("--shrink", *REGFILT):
        output_path = directory.with_name(f"{directory.stem}{len(options)}.nii")
        lost_dof = product.run_json(
            "clean", prepared, "--ica", directory, "--labels", labels, "-o", output_path, *options
        )["DegreesOfFreedomSpent"]
        yield " --shrink" * ("--shrink" in options), nib.load(output_path).get_fdata()[run.mask].T, lost_dof


def measure_outcomes(run, seed, own):
    """For each pipeline: the real task's t, and the fraction of its response that is retained; the planted regions'
    correlation with the truth; that of DVARS with head motion; and the fraction of the degrees of freedom lost."""
    bold = apply_realignment(run)
    volume_count, deep = bold.shape[3], ndimage.distance_transform_edt(run.mask, run.zooms) > 10
    time_courses, maps = recovery.draw_networks(np.random.default_rng(seed), replace(run, mask=deep), volume_count)
    bold[deep] += (time_courses @ maps).T * 1.05 * np.median(abs(np.diff(bold[run.mask])))
    with product.save_temporary_run(bold, run.mask, run.tr, run.zooms) as (path, mask):
        prepared, ours, melodic = (path.with_name(name) for name in ("prepared.nii", "ours.ica", "MELODIC.ica"))
        product.run_json(
            "ica",
            path,
            "--mask",
            mask,
            "--preset",
            "aroma",
            "--dummy-scans",
            0,
            "-o",
            ours,
            "--write-prepared",
            prepared,
        )
        product.run_json("ica", prepared, "--mask", mask, "--method", "melodic", "-o", melodic)
        rows = {
            directory.stem + name: row
            for directory in (ours, melodic)
            for name, *row in iterate_cleanings(prepared, directory, run, own)
        }
        before = nib.load(prepared).get_fdata()[run.mask].T

    drifts = fft.dct(np.eye(volume_count), axis=0, norm="ortho")[: int(2 * volume_count * run.tr / 128) + 1].T

    def remove_drifts(y):
        return y - drifts @ (drifts.T @ y)

    displacement = abs(
        np.diff(np.loadtxt(data.get_public_path(f"real/{run.name}_motion.par")) * [50, 50, 50, 1, 1, 1], axis=0)
    ).sum(1)
    task = remove_drifts(build_task_regressor(run, volume_count))

    def compute_t_map(y, lost_dof):
        r = task @ y / np.linalg.norm(task) / (np.linalg.norm(remove_drifts(y), axis=0) + 1e-9)
        return r / np.sqrt(1 - r**2) * np.sqrt(volume_count - drifts.shape[1] - 1 - lost_dof)

    def score_series(y, lost_dof):
        regions = remove_drifts(y[:, deep[run.mask]] @ (maps > 0.5).T)
        truth = np.diag(np.corrcoef(regions.T, remove_drifts(time_courses).T), recovery.PLANTED).mean()
        motion_left = np.corrcoef(np.sqrt((np.diff(y, axis=0) ** 2).mean(1)), displacement)[0, 1]
        return np.array(
            [
                compute_t_map(y, lost_dof)[active].mean(),
                (task @ y)[active].sum() / (task @ before)[active].sum(),
                truth,
                motion_left,
                lost_dof / volume_count,
            ]
        )

    active = np.argsort(compute_t_map(before, 0))[-len(before.T) // 33 :]
    scores = {
        name: score_series(*row)
        for name, row in (rows | {"uncleaned": (before, 0)}).items()
        if name != "MELODIC --shrink"
    }
    print(f"{run.name:8}", format_scores(scores), flush=True)
    return scores


def format_scores(scores):
    return " | ".join("{} {:.1f} {:.2f} {:.3f} {:.2f} {:.2f}".format(name, *row) for name, row in scores.items())


def check_outcomes(seeds, own):
    print("task t, retained, truth, motion left, dof")
    all_scores = [
        measure_outcomes(run, seed, own) for run in runs.load(("forrest", "decnef", "opennft")) for seed in seeds
    ]
    means = {name: np.nanmean([scores[name] for scores in all_scores], 0) for name in all_scores[0]}
    print(f"{'mean':8}", format_scores(means))
    ours, melodic = means["ours"], means["MELODIC"]
    faults = {
        "task": "over 2% below MELODIC's" * bool(ours[0] < 0.98 * melodic[0]),
        "retained": "under 0.96, or 0.9 on a run"
        * bool(ours[1] < 0.96 or any(scores["ours"][1] < 0.9 for scores in all_scores)),
        "truth": "below MELODIC's" * bool(ours[2] < melodic[2]),
        "motion": "over 0.04 more is left than by MELODIC's" * bool(ours[3] > melodic[3] + 0.04),
        "dof": "over 1.4 times MELODIC's" * bool(ours[4] > 1.4 * melodic[4]),
    }
    if own:
        shrunk = means["ours --shrink"]
        faults["--shrink"] = "not MELODIC's t for fewer degrees of freedom" * bool(
            shrunk[0] < melodic[0] or shrunk[4] > melodic[4]
        )
    return faults


if __name__ == "__main__":
    if sys.argv[1] == "outcome":
        data.require_data("real/forrest_motion.par")
        seeds = [int(word) for word in sys.argv[2:] if word.isdigit()] or [1, 2, 3]
        sys.exit(not product.report_results("cleaning", check_outcomes(seeds, "--own" in sys.argv)))
    try:
        faults = {
            case["name"]: check_labels(case)
            for case in json.loads(data.get_public_path("aroma/expected.json").read_text())
        }
    except data.MissingDataError as missing:
        faults = {"labels": missing}
    sys.exit(
        not product.report_results(
            "cleaning parity",
            faults | {"regression": check_regression(False), "aggressive regression": check_regression(True)},
        )
    )
