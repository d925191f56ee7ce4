"""Small studies and helpers for workflow_faults.py and downstream.py. A case returns an empty string if its result is
correct.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage, optimize, stats

import product
import synthetic as syn

GRID, VOLUME_COUNT, NETWORK_COUNT, VOXEL_SIZE_MM, TIMEOUT_SECONDS = (20, 22, 18), 60, 4, 4.0, 120
MASK = syn.create_ellipsoid(GRID)
AFFINE = np.diag([VOXEL_SIZE_MM] * 3 + [1])
MOTION_NAMES = ["rot_x", "rot_y", "rot_z", "trans_x", "trans_y", "trans_z"]
NETWORK_CENTRES = [(6, 7, 9), (13, 7, 8), (6, 14, 8), (12, 15, 10)]
TEMPORARY_ROOT = tempfile.TemporaryDirectory()
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def create_directory():
    return Path(tempfile.mkdtemp(dir=TEMPORARY_ROOT.name))


def run_command(*arguments):
    result = product.run(*arguments, timeout=TIMEOUT_SECONDS)
    if os.environ.get("VERBOSE"):
        print("   ", arguments[0], "exit", result.returncode, format_stderr(result), file=sys.stderr, flush=True)
    return result


def run_checked(*arguments):
    """Raises RuntimeError if the exit code is not 0."""
    result = run_command(*arguments)
    if result.returncode:
        raise RuntimeError(f"{arguments[0]} exited with {result.returncode}: {format_stderr(result)}")
    return result


def format_stderr(result):
    return re.sub(r"\S*/", "", result.stderr.strip())[-330:].replace("\n", " | ")


def join_faults(*faults):
    return "; ".join(fault for fault in faults if fault)


def run_cases(title, cases):
    """Runs the cases named in sys.argv, or all. Returns the exit code."""
    faults = {}
    for name in sys.argv[1:] or cases:
        try:
            faults[name] = cases[name]()
        except RuntimeError as error:
            faults[name] = str(error)
    return int(not product.report_results(title, faults))


@dataclass(frozen=True)
class Subject:
    bold: np.ndarray  # x, y, z, time
    motion: np.ndarray  # time by 6, in MCFLIRT's order and units


@cache
def make_network_maps():
    """Network by in-mask voxel."""
    voxels = np.argwhere(MASK)
    return np.array([np.exp(-((voxels - centre) ** 2).sum(1) / 6) for centre in NETWORK_CENTRES])


@cache
def make_subject(seed, volume_count=VOLUME_COUNT):
    """NETWORK_COUNT shared low-frequency networks, and one edge artefact that is proportional to rot_x."""
    rng = np.random.default_rng(seed)
    motion = rng.standard_normal((volume_count, 6)).cumsum(0) * ([0.0004] * 3 + [0.03] * 3)
    motion[:, 0] += 0.012 * (rng.random(volume_count) < 0.12)
    edge = (MASK & ~ndimage.binary_erosion(MASK) & (np.indices(GRID)[0] > 12))[MASK]
    courses = stats.zscore(ndimage.gaussian_filter1d(rng.standard_normal((volume_count, NETWORK_COUNT)), 1.5, axis=0))
    series = syn.gaussian(rng, (volume_count, *GRID), 1)[:, MASK] + 4 * courses @ make_network_maps()
    series += 2 * np.outer(stats.zscore(motion[:, 0]), edge)
    bold = np.zeros((*GRID, volume_count), np.float32)
    bold[MASK] = (1000 + 15 * series).T
    return Subject(bold, motion)


def save_image(path, values, affine=AFFINE, repetition_time=2.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nib.Nifti1Image(values.astype(np.uint8) if values.dtype == bool else values, affine)
    image.header.set_xyzt_units("mm", "sec")
    if values.ndim == 4:
        image.header.set_zooms((*image.header.get_zooms()[:3], repetition_time))
    image.to_filename(path)
    return path


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_table(path, columns):
    """`columns` maps each name to its values. NaN is written as n/a."""
    rows = ["\t".join("n/a" if np.isnan(value) else f"{value:.10g}" for value in row) for row in zip(*columns.values())]
    return write_text(path, "\n".join(["\t".join(columns), *rows, ""]))


def write_fmriprep_run(root, number, space="MNI152NLin6Asym", entities="task-rest", subject=None, columns=None):
    """Writes the run, mask, sidecar and confounds of participant `number`. Returns the run's path."""
    subject, prefix = subject or make_subject(number), root / f"sub-{number:02}/func/sub-{number:02}_{entities}"
    description = {
        "Name": "test",
        "BIDSVersion": "1.9.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "fMRIPrep"}],
    }
    write_text(root / "dataset_description.json", json.dumps(description))
    write_table(
        Path(f"{prefix}_desc-confounds_timeseries.tsv"), dict(zip(MOTION_NAMES, subject.motion.T)) | (columns or {})
    )
    write_text(Path(f"{prefix}_space-{space}_desc-preproc_bold.json"), '{"RepetitionTime": 2}')
    save_image(Path(f"{prefix}_space-{space}_desc-brain_mask.nii.gz"), MASK)
    return save_image(Path(f"{prefix}_space-{space}_desc-preproc_bold.nii.gz"), subject.bold)


@cache
def decompose_reference_run():
    """Participant 1's run and its decomposition. Cases must not modify either."""
    directory = create_directory()
    bold_path = write_fmriprep_run(directory / "fmriprep", 1)
    run_checked("ica", bold_path, "-o", directory / "run.ica")
    return bold_path, directory / "run.ica"


def load_series(path):
    """Time by in-mask voxel."""
    return nib.load(path).get_fdata()[MASK].reshape(MASK.sum(), -1).T


def regress_noise(series, mixing, noise_numbers, confounds=None):
    """The reference for non-aggressive cleaning. `noise_numbers` count from 1."""
    nuisance = np.column_stack([np.ones(len(series)), *([] if confounds is None else [confounds])])
    residual, courses = (values - nuisance @ np.linalg.lstsq(nuisance, values)[0] for values in (series, mixing))
    indices = [number - 1 for number in noise_numbers]
    return series.mean(0) + residual - courses[:, indices] @ np.linalg.lstsq(courses, residual)[0][indices]


def compare_series(actual, expected, tolerance=0.02):
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, expected {expected.shape}"
    error = abs(actual - expected).max()
    return f"maximum absolute error {error:.3g}, tolerance {tolerance}" * (not error <= tolerance)


def check_group_maps(gica_directory, min_correlation=0.8):
    maps = load_series(gica_directory / "melodic_IC.nii.gz")
    correlations = abs(np.corrcoef(make_network_maps(), maps)[:NETWORK_COUNT, NETWORK_COUNT:])
    matches = correlations[optimize.linear_sum_assignment(-correlations)]
    match_count = (matches > min_correlation).sum()
    return f"{match_count} of {NETWORK_COUNT} networks have r > {min_correlation}" * bool(match_count < NETWORK_COUNT)


def clean_reference_run(directory, *options, noise_numbers=(1,), bold_path=None):
    reference_path, ica_directory = decompose_reference_run()
    labels = write_text(directory / "labels.txt", f"{list(noise_numbers)}\n")
    return run_command(
        "clean",
        bold_path or reference_path,
        "--ica",
        ica_directory,
        "--labels",
        labels,
        "-o",
        directory / "clean.nii.gz",
        "--json",
        *product.get_regfilt_options(),
        *options,
    )


def check_reference_cleaning(directory, result, noise_numbers=(1,), confounds=None, tolerance=0.02):
    if result.returncode:
        return f"refused: {format_stderr(result)}"
    bold_path, ica_directory = decompose_reference_run()
    expected = regress_noise(
        load_series(bold_path), np.loadtxt(ica_directory / "melodic_mix"), noise_numbers, confounds
    )
    return compare_series(load_series(directory / "clean.nii.gz"), expected, tolerance)


def compare_motion_format(file_name, parameters):
    """Expected: the noise components and DvarsMotionCorrelation of MCFLIRT's format, or a refusal, or a warning about
    motion.
    """
    directory, (_, ica_directory), outcomes = create_directory(), decompose_reference_run(), []
    for name, values in {"mcf.par": make_subject(1).motion, file_name: parameters}.items():
        np.savetxt(directory / name, values)
        classified = run_command(
            "classify",
            ica_directory,
            "--motion",
            directory / name,
            "-o",
            directory / f"labels_{len(outcomes)}.txt",
            "--json",
        )
        if outcomes and (classified.returncode or re.search("degree|radian|column", classified.stderr)):
            return ""
        noise_numbers = json.loads(classified.stdout)["NoiseComponents"]
        cleaned = clean_reference_run(directory, "--motion", directory / name, noise_numbers=noise_numbers)
        outcomes.append((noise_numbers, json.loads(cleaned.stdout)["DvarsMotionCorrelation"]["Before"]))
    (expected_noise, expected_r), (actual_noise, actual_r) = outcomes
    return join_faults(
        f"noise components {actual_noise}, expected {expected_noise}" * (actual_noise != expected_noise),
        f"DvarsMotionCorrelation.Before is {actual_r:.2f}, expected {expected_r:.2f}, with no warning"
        * (abs(actual_r - expected_r) > 0.02),
    )


def run_participant_level(directory, *options):
    return run_checked(
        "bids", directory / "fmriprep", directory / "out", "participant", "--preset", "none", "--no-report", *options
    )


def run_group_level(directory, *options):
    return run_command("bids", directory / "fmriprep", directory / "out", "group", "--gica", "--no-report", *options)


def run_gica_steps(directory, step_names, *options):
    """Returns False if a step is refused."""
    return all(run_group_level(directory, "--gica-step", name, *options).returncode == 0 for name in step_names)


@cache
def create_cleaned_study():
    directory = create_directory()
    for number in range(1, 5):
        write_fmriprep_run(directory / "fmriprep", number)
    run_participant_level(directory, "--clean")
    return directory


def copy_cleaned_study():
    """A directory with `fmriprep` and `out`, in which participants 1 to 4 are cleaned."""
    return shutil.copytree(create_cleaned_study(), create_directory(), dirs_exist_ok=True)


def compare_with_single_call(directory, relative_path, *options):
    """Compares an image under `out` with the one that a single `group --gica` writes when no earlier result exists."""
    reference = shutil.copytree(
        directory, create_directory(), dirs_exist_ok=True, ignore=shutil.ignore_patterns("group.*")
    )
    run_group_level(reference, *options)
    return compare_series(*(load_series(root / "out" / relative_path) for root in (directory, reference)))


def is_reported(result, pattern="warning"):
    """Whether the call was refused, or its standard error matches `pattern`."""
    return result.returncode != 0 or bool(re.search(pattern, result.stderr))


def crop_mask(bold_path, first_slice):
    """Replaces the mask beside `bold_path` by one that starts at `first_slice` on the z axis."""
    save_image(Path(str(bold_path).replace("preproc_bold", "brain_mask")), MASK & (np.indices(GRID)[2] >= first_slice))


def decompose_joined_runs(directory, names):
    """`names` are in the order of the arguments. Returns the runs' paths."""
    paths = [save_image(directory / f"{name}.nii.gz", make_subject(seed).bold) for seed, name in enumerate(names, 11)]
    run_checked("ica", *paths, "-o", directory / "joined.ica")
    return paths
