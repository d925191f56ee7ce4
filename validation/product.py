"""Runs the product's command line on arrays or files."""

import json
import os
import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np

import data

COMMAND = shlex.split(os.environ.get("BOLDRANK", "deno run -A cli.ts"))


def run(*arguments, timeout=None) -> subprocess.CompletedProcess:
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=timeout)


def run_json(*arguments) -> dict:
    """Runs `boldrank ARGUMENTS --json`, and returns the parsed output."""
    process = run(*arguments, "--json")
    if process.returncode:
        raise SystemExit(f"{arguments[0]} exited with {process.returncode}: {process.stderr.strip()[-300:]}")
    return json.loads(process.stdout)


@cache
def get_regfilt_options() -> tuple:
    """Returns the options with which `clean` matches fsl_regfilt. Release 0.3.0 needs none."""
    return ("--strategy", "regfilt") * ("--strategy" in run("clean", "--help").stdout)


@contextmanager
def save_temporary_run(bold, mask, tr, zooms=(2, 2, 2)):
    """Yields the paths of a run and its mask, saved in a temporary directory under neutral names."""
    with tempfile.TemporaryDirectory() as directory:
        paths = Path(directory, "run_bold.nii"), Path(directory, "run_mask.nii")
        affine = np.diag([-float(zooms[0]), *zooms[1:], 1])
        image = nib.Nifti1Image(bold, affine)
        image.header.set_zooms((*zooms, tr))
        image.header.set_xyzt_units("mm", "sec")
        image.to_filename(paths[0])
        nib.Nifti1Image(mask.astype(np.uint8), affine).to_filename(paths[1])
        yield paths


def estimate_order(bold, mask, tr) -> int:
    with save_temporary_run(bold, mask, tr) as (bold_path, mask_path):
        return run_json("dimest", bold_path, "--mask", mask_path)["ModelOrder"]


def report_results(title, faults: dict) -> bool:
    """Prints each case's fault, if it has one, then the count. Skipped cases are named, and not counted."""
    for name in [name for name, fault in faults.items() if isinstance(fault, data.MissingDataError)]:
        print(f"skipped: {name}, {faults.pop(name).reason}")
    if not faults:
        raise SystemExit(data.SKIPPED)
    for name, fault in faults.items():
        if fault:
            print(f"{name}: {fault}")
    failed = sum(map(bool, faults.values()))
    print(f"{title}: {len(faults) - failed} of {len(faults)} hold")
    return not failed
