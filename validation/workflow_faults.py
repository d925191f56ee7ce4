"""Stale results, mismatched inputs and silent omissions. Usage: workflow_faults.py [CASE ...]"""

import json
import re
import shutil
import sys

import nibabel as nib
import numpy as np

from fixtures import (
    CASES,
    GRID,
    MASK,
    VOLUME_COUNT,
    Subject,
    case,
    check_group_maps,
    compare_motion_format,
    compare_with_single_call,
    copy_cleaned_study,
    create_directory,
    crop_mask,
    decompose_joined_runs,
    format_stderr,
    is_reported,
    join_faults,
    load_series,
    make_subject,
    run_cases,
    run_checked,
    run_command,
    run_gica_steps,
    run_group_level,
    run_participant_level,
    save_image,
    write_fmriprep_run,
    write_text,
)


@case
def spm_realignment_parameters():
    """maartenmennes/ICA-AROMA 17: the motion file is SPM's rp_*.txt, which has the translations first."""
    return compare_motion_format("rp_run.txt", make_subject(1).motion[:, [3, 4, 5, 0, 1, 2]])


@case
def combine_step_uses_stale_reductions():
    """Runs are cleaned with new labels between `reduce` and `combine`. Expected: a refusal, or the maps of the current
    runs.
    """
    directory, options = copy_cleaned_study(), ["--gica-dim", 4]
    run_gica_steps(directory, ["reduce"], *options)
    for ica_directory in directory.glob("out/sub-*/func/*.ica"):
        write_text(ica_directory / "hand_labels_noise.txt", "[]\n")
    run_participant_level(directory, "--clean")
    if not run_gica_steps(directory, ["combine"], *options):
        return ""
    run_group_level(directory, "--overwrite", *options)
    fault = compare_with_single_call(directory, "group.gica/melodic_IC.nii.gz", *options)
    return fault and f"melodic_IC is that of the earlier cleaning, even after `group --gica --overwrite`: {fault}"


@case
def collect_step_uses_stale_regressions():
    """Participant 5 is added, `combine` is repeated, and only participant 5 is regressed. Expected: `collect` is
    refused.
    """
    directory, options = copy_cleaned_study(), ["--gica-dim", 4, "--overwrite"]
    run_gica_steps(directory, ["reduce", "combine", "regress"], *options)
    write_fmriprep_run(directory / "fmriprep", 5)
    run_participant_level(directory, "--clean")
    for name in ("reduce", "combine", "regress", "collect"):
        selection = ["--participant-label", "05"] * (name in ("reduce", "regress"))
        if not run_gica_steps(directory, [name], *options, *selection):
            return ""
    fault = compare_with_single_call(directory, "group.dr/dr_stage2_subject00000.nii.gz", *options)
    group_maps, own_maps = (
        load_series(directory / "out" / path)
        for path in ("group.gica/melodic_IC.nii.gz", "group.dr/dr_stage2_subject00000.nii.gz")
    )
    best_indices = abs(np.corrcoef(own_maps, group_maps)[:4, 4:]).argmax(1)
    return fault and f"participant 1's maps 0 to 3 match group maps {best_indices.tolist()}: {fault}"


@case
def group_pools_runs_cleaned_with_different_smoothing():
    """Participant 5 is cleaned with --smooth 10, and participant is then repeated without --smooth or --clean.

    Expected: the cleaned run of participant 5 is stale, so --gica refuses or warns.
    """
    directory = copy_cleaned_study()
    write_fmriprep_run(directory / "fmriprep", 5)
    run_participant_level(directory, "--clean", "--smooth", 10, "--participant-label", "05")
    run_participant_level(directory)
    return "1 run smoothed by 10 mm is pooled with 4 unsmoothed runs, with no warning" * (
        not is_reported(run_group_level(directory))
    )


@case
def group_omits_participant_without_result():
    """Participant 5 is in the input, but its job failed or never ran. Expected: the group level names it."""
    directory = copy_cleaned_study()
    write_fmriprep_run(directory / "fmriprep", 5)
    result = run_group_level(directory)
    return f"exit code {result.returncode}, and no message names sub-05" * (
        "sub-05" not in result.stdout + result.stderr
    )


@case
def dual_regression_remains_after_order_zero():
    """--overwrite replaces a group.gica of 3 maps by one of none. Expected: the earlier group.dr is moved, removed or
    named.
    """
    directory = create_directory()
    for number in range(1, 5):
        bold = np.zeros((*GRID, VOLUME_COUNT), np.float32)
        bold[MASK] = 1000 + 15 * np.random.default_rng(number).standard_normal((MASK.sum(), VOLUME_COUNT))
        write_fmriprep_run(directory / "fmriprep", number, subject=Subject(bold, make_subject(number).motion))
    run_participant_level(directory)
    run_group_level(directory, "--gica-dim", 3)
    result = run_group_level(directory, "--overwrite")
    return "group.dr holds the 3 earlier maps" * (
        (directory / "out/group.dr").exists() and not is_reported(result, r"group\.dr")
    )


@case
def dualreg_mask_shrinks_without_warning():
    """One run's mask covers half of the group's. Expected: MASK_SHRUNK, as from gica."""
    directory = create_directory()
    paths = [write_fmriprep_run(directory / "fmriprep", number) for number in (1, 2, 3)]
    run_checked("gica", *paths[:2], "--dim", 4, "-o", directory / "study.gica")
    crop_mask(paths[2], 9)
    result = run_command("dualreg", directory / "study.gica", *paths, "-o", directory / "study.dr")
    if is_reported(result, "MASK_SHRUNK"):
        return ""
    voxel_count = np.count_nonzero(load_series(directory / "study.dr/dr_stage2_subject00000.nii.gz")[0])
    return f"every run's maps have {voxel_count} of {MASK.sum()} voxels, with no warning" * bool(
        voxel_count < MASK.sum()
    )


@case
def dualreg_of_new_participant_skips_preprocessing():
    """gica had --high-pass 40, and dualreg gets only a run that gica did not.
    Expected: the same filter, or a warning."""
    directory = create_directory()
    paths = [write_fmriprep_run(directory / "fmriprep", number) for number in (1, 2, 3)]
    run_checked("gica", *paths[:2], "--dim", 4, "--high-pass", 40, "-o", directory / "study.gica")
    result = run_command("dualreg", directory / "study.gica", paths[2], "-o", directory / "study.dr", "--json")
    return "HighPass is 0, with no warning" * (
        not is_reported(result) and json.loads(result.stdout)["Parameters"]["HighPass"] != 40
    )


@case
def group_with_ras_and_las_runs():
    """One run has the same voxels, stored with x reversed. Expected: it is reoriented, or the refusal names the
    orientation.
    """
    directory = create_directory()
    paths = [save_image(directory / f"sub-0{number}_bold.nii.gz", make_subject(number).bold) for number in range(1, 5)]
    nib.load(paths[3]).as_reoriented([[0, -1], [1, 1], [2, 1]]).to_filename(paths[3])
    result = run_command("gica", *paths, "-o", directory / "study.gica")
    if result.returncode == 0:
        return check_group_maps(directory / "study.gica")
    return f"refused: {format_stderr(result)}" * (not re.search("orient|LAS|flip", result.stderr))


@case
def clean_accepts_feat_run_of_other_participant():
    """sub-02/rest.feat is cleaned with the decomposition in sub-01/rest.feat. Expected: a refusal or a warning."""
    directory = create_directory()
    feat_directories = [directory / f"sub-0{number}/rest.feat" for number in (1, 2)]
    for number, feat_directory in enumerate(feat_directories, 1):
        save_image(feat_directory / "filtered_func_data.nii.gz", make_subject(number).bold)
        save_image(feat_directory / "mask.nii.gz", MASK)
        write_text(feat_directory / "design.fsf", "set fmri(tr) 2\n")
    run_checked("ica", feat_directories[0], "-o", feat_directories[0] / "filtered_func_data.ica")
    labels = write_text(directory / "labels.txt", "[1]\n")
    result = run_command(
        "clean", feat_directories[1], "--ica", feat_directories[0], "--labels", labels, "-o", directory / "clean.nii.gz"
    )
    return "exit code 0, with no warning" * (not is_reported(result))


@case
def clean_swaps_renamed_joined_runs():
    """Copies of joined runs are given in the decomposition's order, under names that sort the other way.

    Expected: the result for the original names, or a refusal or a warning.
    """
    directory, variances = create_directory(), []
    paths = decompose_joined_runs(directory, ["scan1", "scan2"])
    copies = [
        shutil.copy(path, directory / f"{name}_unsmoothed.nii.gz") for path, name in zip(paths, ["rest", "motor"])
    ]
    for index, runs in enumerate([paths, copies]):
        labels = write_text(directory / "labels.txt", "[1]\n")
        result = run_command(
            "clean",
            *runs,
            "--ica",
            directory / "joined.ica",
            "--labels",
            labels,
            "-o",
            directory / f"clean_{index}",
            "--json",
        )
        if index and is_reported(result):
            return ""
        variances.append(json.loads(result.stdout)["VarianceLeft"])
    return f"VarianceLeft is {variances[1]:.3f}, expected {variances[0]:.3f}, with no warning" * (
        abs(variances[1] - variances[0]) > 0.001
    )


@case
def clean_accepts_hand_labels_of_other_decomposition():
    """--labels names hand_labels_noise.txt inside sub-02's decomposition, for sub-01's. Expected: a refusal or a
    warning.
    """
    directory = copy_cleaned_study()
    first_ica, second_ica, *_ = sorted(directory.glob("out/sub-*/func/*.ica"))
    labels, bold_path = (
        write_text(second_ica / "hand_labels_noise.txt", "[2, 3]\n"),
        next(directory.glob("fmriprep/sub-01/func/*bold.nii.gz")),
    )
    result = run_command("clean", bold_path, "--ica", first_ica, "--labels", labels, "-o", directory / "clean.nii.gz")
    return "exit code 0, with no warning" * (not is_reported(result))


@case
def classify_report_overwrites_input():
    """--report names the decomposed run, or the confounds that classify reads. Expected: a refusal, as from clean."""
    faults = []
    for pattern in ("*_bold.nii.gz", "*_timeseries.tsv"):
        directory = copy_cleaned_study()
        path = next((directory / "fmriprep/sub-01/func").glob(pattern))
        run_checked("ica", next(path.parent.glob("*_bold.nii.gz")), "-o", directory / "run.ica")
        content = path.read_bytes()
        run_command("classify", directory / "run.ica", "--report", path)
        faults.append(f"{pattern} is replaced by HTML" * (path.read_bytes() != content))
    return join_faults(*faults)


if __name__ == "__main__":
    sys.exit(run_cases("workflow faults", CASES))
