"""What the next tool makes of `bids --clean`, and current fMRIPrep names. Usage: downstream.py [CASE ...]. Needs
nilearn.
"""

import json
import sys
import warnings
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.glm.first_level import compute_regressor, first_level_from_bids
from scipy import ndimage

from fixtures import (
    CASES,
    GRID,
    MASK,
    Subject,
    case,
    create_directory,
    join_faults,
    load_series,
    make_subject,
    run_cases,
    run_checked,
    run_command,
    save_image,
    write_fmriprep_run,
    write_text,
)

TASK_VOLUME_COUNT, DUMMY_COUNT = 140, 3
METADATA = {"RepetitionTime": 2, "SliceTimingCorrected": True, "StartTime": 0.96, "EchoTime": 0.03, "TaskName": "go"}
ACTIVE_REGION = np.s_[8:12, 9:13, 10:14]


def run_bids(root, *options):
    return run_checked(
        "bids", root / "derivatives/fmriprep", root / "derivatives/boldrank", "participant", "--no-report", *options
    )


def write_task_study():
    """One task run with DUMMY_COUNT non-steady-state volumes and slice-timing correction. Returns the BIDS root."""
    root, source = create_directory(), make_subject(1, TASK_VOLUME_COUNT)
    events = pd.DataFrame({"onset": np.arange(16, 260, 30), "duration": 8, "trial_type": "go"})
    write_text(root / "sub-01/func/sub-01_task-go_events.tsv", events.to_csv(sep="\t", index=False))
    response = compute_regressor(
        [events.onset, events.duration, np.ones(len(events))],
        "glover",
        2 * np.arange(TASK_VOLUME_COUNT) + METADATA["StartTime"],
    )[0]
    bold = source.bold.copy()
    bold[ACTIVE_REGION] += 60 * response[:, 0] / response.max()
    bold[..., :DUMMY_COUNT] *= np.float32([1.3, 1.15, 1.06])
    columns = {f"non_steady_state_outlier{index:02}": np.eye(TASK_VOLUME_COUNT)[index] for index in range(DUMMY_COUNT)}
    columns |= {"global_signal": bold[MASK].mean(0), "csf": bold[MASK & (np.indices(GRID)[0] > 16)].mean(0)}
    path = write_fmriprep_run(
        root / "derivatives/fmriprep", 1, entities="task-go", subject=Subject(bold, source.motion), columns=columns
    )
    write_text(Path(str(path).replace(".nii.gz", ".json")), json.dumps(METADATA))
    return root


@cache
def create_cleaned_task_study():
    root = write_task_study()
    run_bids(root, "--preset", "aroma", "--clean")
    return root


def fit_first_level(root, derivative_name, description):
    """nilearn's documented calls, with no correction by hand. Returns the mean t of the active region."""
    with warnings.catch_warnings(action="ignore"):
        models, images, events, confounds = first_level_from_bids(
            root, "go", "MNI152NLin6Asym", derivatives_folder=f"derivatives/{derivative_name}",
            img_filters=[("desc", description)],
            mask_img=next(root.glob("derivatives/fmriprep/*/func/*brain_mask.nii.gz")),
        )  # fmt: skip
        return (
            models[0]
            .fit(images[0], events[0], confounds[0])
            .compute_contrast("go", output_type="stat")
            .get_fdata()[ACTIVE_REGION]
            .mean()
        )


@case
def first_level_model_finds_the_response():
    root = create_cleaned_task_study()
    expected, actual = (
        fit_first_level(root, "fmriprep", "preproc"),
        fit_first_level(root, "boldrank", "boldrankAromaClean"),
    )
    return f"t is {actual:.1f}, and {expected:.1f} in fMRIPrep's run" * bool(actual < 0.8 * expected)


@case
def cleaned_run_keeps_length_and_metadata():
    root = create_cleaned_task_study()
    sidecar, volume_count = (
        json.loads(next(root.rglob("*Clean_bold.json")).read_text()),
        nib.load(next(root.rglob("*Clean_bold.nii.gz"))).shape[3],
    )
    missing = [key for key, value in METADATA.items() if sidecar.get(key) != value]
    return join_faults(
        f"{volume_count} volumes, expected {TASK_VOLUME_COUNT}" * (volume_count != TASK_VOLUME_COUNT),
        f"the sidecar lacks {missing}" * bool(missing),
    )


@case
def written_confounds_restore_no_noise():
    """Regressing a written table from the cleaned run must not bring back the removed components."""
    root, faults = create_cleaned_task_study(), []
    series = load_series(next(root.rglob("*Clean_bold.nii.gz")))[DUMMY_COUNT - TASK_VOLUME_COUNT :]
    mixing = pd.read_table(next(root.rglob("*_mixing.tsv"))).values[-len(series) :]
    noise = np.array(json.loads(next(root.rglob("*Clean_bold.json")).read_text())["NoiseComponents"], int) - 1

    def compute_noise_fraction(values):
        values = values - values.mean(0)
        return ((mixing[:, noise] @ np.linalg.lstsq(mixing, values)[0][noise]) ** 2).sum() / (values**2).sum()

    for path in root.glob("derivatives/boldrank/*/func/*timeseries.tsv"):
        design = np.c_[np.ones(len(series)), pd.read_table(path).fillna(0).values[-len(series) :]]
        before, after = (
            compute_noise_fraction(series),
            compute_noise_fraction(series - design @ np.linalg.lstsq(design, series)[0]),
        )
        faults.append(
            f"{path.name} raises the noise components from {before:.1%} to {after:.1%} of the variance"
            * bool(after > before + 0.002)
        )
    return join_faults("no component is labelled as noise" * (not len(noise)), *faults)


@case
def regressed_confounds_are_recorded():
    root = write_task_study()
    run_bids(root, "--preset", "aroma", "--regress", "csf,global_signal", "--clean")
    names = json.loads(next(root.rglob("*Clean_bold.json")).read_text())["Confounds"]
    return f"Confounds is {names}" * (sorted(names) != ["csf", "global_signal"])


@case
def native_mask_of_fmriprep_26():
    """The native run has no `space`, and its mask has `space-run`."""
    root = create_directory()
    path = write_fmriprep_run(root / "derivatives/fmriprep", 1, space="run")
    bold = make_subject(1).bold.copy()
    scalp = ndimage.binary_dilation(MASK) & ~MASK
    bold[scalp] = 600 + 15 * np.random.default_rng(0).standard_normal((scalp.sum(), bold.shape[3]))
    save_image(path, bold)
    for source in list(path.parent.glob("*preproc_bold*")):
        source.rename(source.with_name(source.name.replace("_space-run", "")))
    run_bids(root, "--preset", "none")
    voxel_count = json.loads(next(root.rglob("*boldrank_mask.json")).read_text())["VoxelCount"]
    return f"{voxel_count} voxels, expected {MASK.sum()}" * bool(voxel_count != MASK.sum())


@case
def template_cohort_of_fmriprep_26():
    """`--output-spaces MNIPediatricAsym:cohort-2` is written as `space-MNIPediatricAsym+2`."""
    root = create_directory()
    write_fmriprep_run(root / "derivatives/fmriprep", 1, space="MNIPediatricAsym+2")
    run_bids(root, "--preset", "none", "--space", "MNIPediatricAsym:cohort-2")
    return ""


@case
def echoes_are_not_joined_in_time():
    """A shell pattern gives two echoes of one acquisition. Expected: a refusal that names the echoes."""
    directory, bold = create_directory(), make_subject(1).bold
    paths = [
        save_image(
            directory / f"sub-01_task-rest_echo-{echo}_bold.nii.gz",
            bold * 0.7**echo + 3 * MASK[..., None] * np.random.default_rng(echo).standard_normal(bold.shape),
        )
        for echo in (1, 2)
    ]
    result = run_command("dimest", *paths)
    return f"exit code {result.returncode}, order {result.stdout.strip()}" * (
        result.returncode == 0 or "echoes" not in result.stderr
    )


if __name__ == "__main__":
    sys.exit(run_cases("downstream", CASES))
