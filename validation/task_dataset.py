"""Writes task runs in fMRIPrep's layout, as outcomes.py reads them."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

MOTION_COLUMNS = ["rot_x", "rot_y", "rot_z", "trans_x", "trans_y", "trans_z"]


def create_subject(dataset_directory, subject):
    (dataset_directory / subject / "func").mkdir(parents=True, exist_ok=True)
    description = {
        "Name": dataset_directory.name,
        "BIDSVersion": "1.9.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "fMRIPrep"}],
    }
    (dataset_directory / "dataset_description.json").write_text(json.dumps(description))
    return dataset_directory / subject


def write_task_run(dataset_directory, name, bold, mask, affine, zooms, repetition_time, motion, events):
    """`motion` is in MCFLIRT's order, and `events` has rows of onset and duration in seconds."""
    prefix = create_subject(dataset_directory, f"sub-{name}") / f"func/sub-{name}_task-real"
    result = nib.Nifti1Image(bold, affine)
    result.header.set_zooms((*zooms, repetition_time))
    result.header.set_xyzt_units("mm", "sec")
    result.to_filename(f"{prefix}_space-T1w_desc-preproc_bold.nii.gz")
    nib.Nifti1Image(mask.astype(np.uint8), affine).to_filename(f"{prefix}_space-T1w_desc-brain_mask.nii.gz")
    Path(f"{prefix}_space-T1w_desc-preproc_bold.json").write_text(json.dumps({"RepetitionTime": repetition_time}))
    displacement = np.r_[np.nan, abs(np.diff(motion * [50, 50, 50, 1, 1, 1], axis=0)).sum(1)]
    confounds = pd.DataFrame(motion, columns=MOTION_COLUMNS).assign(framewise_displacement=displacement)
    confounds.to_csv(f"{prefix}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a")
    pd.DataFrame(events, columns=["onset", "duration"]).to_csv(f"{prefix}_events.tsv", sep="\t", index=False)
    print(f"{name}: {bold.shape}, mean framewise displacement {np.nanmean(displacement):.2f} mm", flush=True)
