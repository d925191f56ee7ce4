"""Small test runs and result checks, shared by spoiled.py and situations.py. A check returns "" or its failure."""

import json
import os
import re
import sys
import tempfile
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import linalg, stats

import data
import product
import synthetic as syn

SOURCES, VOLUMES, GRID, RHO = 10, 150, (32, 34, 26), 0.3
MASK = syn.create_ellipsoid(GRID)
OUTLIERS = r"volumes? \d"  # a warning that names outlier volumes


@cache
def get_run(**changes):
    defaults = {"fwhm": 1.5, "sources": SOURCES, "volumes": VOLUMES, "ar": RHO, "peak": (2, 5), "grid": GRID}
    return syn.make_run(syn.Scenario("reports", **defaults | changes), 0)


def copy_bold(**changes):
    return get_run(**changes).bold.copy()


def create_rng():
    return np.random.default_rng(1)


def demean(bold):
    return bold - bold.mean(3, keepdims=True)


def draw_background(rng, shape):
    return 15 * np.hypot(*rng.standard_normal((2, *shape), dtype=np.float32))


def add_background(bold):
    return np.where(MASK[..., None], bold, draw_background(create_rng(), bold.shape))


def draw_burst_indices(rng, count=6, length=3):
    """Returns the indices of the volumes in `count` motion bursts of `length` volumes."""
    starts = rng.choice(np.arange(5, VOLUMES - 8, 6), count, replace=False)
    return np.sort((starts[:, None] + np.arange(length)).ravel())


def zero_bursts(bold, mask=None):
    bold[..., draw_burst_indices(create_rng())] = 0
    return bold


def add_noise_scans(bold, mask=None):
    return np.concatenate([bold, draw_background(create_rng(), (*bold.shape[:3], 3))], 3)


def create_block_regressor(t=VOLUMES):
    return np.arange(t) // 10 % 2.0


def add_task_response(bold):
    bold[10:20, 10:20, 8:18] += 25 * create_block_regressor(bold.shape[3]) * MASK[10:20, 10:20, 8:18, None]
    return bold


@cache
def load_real_slab():
    """The middle slices of a real run, and their mask."""
    bold, mask = (
        np.asarray(nib.load(data.get_public_path(f"real/forrest_{part}.nii.gz")).dataobj) for part in ("bold", "mask")
    )
    middle = slice(mask.shape[2] // 2 - 6, mask.shape[2] // 2 + 6)
    return bold[:, :, middle].astype(np.float32), mask[:, :, middle] > 0


@cache
def load_real_baseline():
    """Returns the real slab, its mask, and its order without modification."""
    bold, mask = load_real_slab()
    return bold, mask, run_command("dimest", bold, mask)["ModelOrder"]


def save_image(path, values, mm=3.0, step=2.0, unit="sec"):
    path.parent.mkdir(parents=True, exist_ok=True)
    values = values.astype({"b": np.uint8, "f": np.float32}.get(values.dtype.kind, values.dtype))
    image = nib.Nifti1Image(values, np.diag([-mm, mm, mm, 1]))
    image.header["pixdim"][4] = step
    image.header.set_xyzt_units("mm", unit)
    image.to_filename(path)
    return path


def run_command(command, bold, mask=MASK, *options, metadata=None, design=None, **header):
    """Returns the sidecar plus `Stderr` and ReML's whitening matrix `W`, or only `Stderr` if the command fails."""
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        arguments = [save_image(directory / "sub-01_task-a_bold.nii", bold, **header), *options]
        if mask is not None:
            arguments += ["--mask", save_image(directory / "brain.nii", mask, **header)]
        if metadata:
            (directory / "sub-01_task-a_bold.json").write_text(json.dumps(metadata))
        if design:
            rows = [design, *zip(*design.values())]
            (directory / "design.tsv").write_text(
                "".join("\t".join(map(str, row)).replace("nan", "n/a") + "\n" for row in rows)
            )
            arguments += ["--design", directory / "design.tsv"]
        if command == "reml":
            arguments += ["--write-whitening", directory / "W.tsv"]
        process = product.run(command, *arguments, "--json")
        actual = {} if process.returncode else json.loads(process.stdout)
        actual["Stderr"] = process.stderr.replace(temporary_path, "").strip()
        if (directory / "W.tsv").exists():
            actual["W"] = np.loadtxt(directory / "W.tsv")
    if os.environ.get("VERBOSE"):
        print("   ", format_summary(actual), file=sys.stderr)
    return actual


def format_summary(actual):
    if "Warnings" not in actual:
        return f"rejected: {actual['Stderr'][-260:]}"
    codes = " ".join(warning["Code"] for warning in actual["Warnings"]) or "no warning"
    if "ModelOrder" in actual:
        order = f"order {actual['ModelOrder']} {actual['ModelOrderRange']}, -d {actual['MelodicDim']}"
        return f"{order}, {actual['VoxelCount']} voxels, {codes}"
        autocorrelation = actual["Autocorrelation"][1]
    return f"lag-1 {autocorrelation:.2f}, TR {actual['RepetitionTime']}, {actual['VoxelCount']} voxels, {codes}"


def mentions_cause(actual, cause):
    """Whether a warning or an error matches the pattern `cause`. Warnings that valid runs also get are ignored."""
    defaults = ("NO_GAP", "FILTER_ARTEFACTS", "COMPONENTS_PRUNED", "COMPONENTS_NOT_ESTIMABLE")
    messages = (
        [w["Message"] for w in actual["Warnings"] if w["Code"] not in defaults]
        if "Warnings" in actual
        else [actual["Stderr"]]
    )
    return bool(cause and re.search(cause, " ".join(messages), re.I))


def check_result(actual, is_correct, cause, expected):
    """Outlier volumes require a correct result and a warning. For any other cause, either is sufficient."""
    passes = (
        is_correct and mentions_cause(actual, cause)
        if cause is OUTLIERS
        else is_correct or mentions_cause(actual, cause)
    )
    return (
        ""
        if passes
        else f"expected {expected}{', and the volumes named' * (cause is OUTLIERS)}; {format_summary(actual)}"
    )


def check_order(actual, minimum=SOURCES - 1, maximum=SOURCES + 2, cause=None):
    """ModelOrder must be in [minimum, maximum], and MelodicDim in [minimum, 2 * maximum]. See `check_result`."""
    is_correct = minimum <= actual.get("ModelOrder", -1) <= maximum and minimum <= actual[
        "MelodicDim"
    ] <= 2 * maximum + 18 * (cause is OUTLIERS)
    return check_result(actual, is_correct, cause, f"{minimum:.0f} to {maximum:.0f}")


def check_real_order(corrupt, cause=None, below=0.8, above=1.2, options=()):
    bold, mask, order = load_real_baseline()
    order = run_command("dimest", bold, mask, *options)["ModelOrder"] if options else order
    return check_order(
        run_command("dimest", corrupt(bold.copy(), mask), mask, *options), below * order, above * order + 2, cause
    )


def check_autocorrelation(actual, rho=RHO, cause=None):
    return check_result(
        actual,
        "Autocorrelation" in actual and abs(actual["Autocorrelation"][1] - rho) < 0.08,
        cause,
        f"lag-1 {rho:.2f}",
    )


def check_false_positive_rate(actual, bold, nuisance=None, rows=slice(None), cause=None):
    """After whitening, null block regressors within `rows` must be rejected in 2.5% to 8% of voxels at the 5% level."""
    if mentions_cause(actual, cause) or "W" not in actual:
        return "" if mentions_cause(actual, cause) else format_summary(actual)
    rng, t, W = create_rng(), bold.shape[3], actual["W"]
    drifts = np.cos(
        np.outer(np.arange(t) + 0.5, np.arange(int(2 * t * actual["RepetitionTime"] / 128) + 1)) * np.pi / t
    )
    basis = linalg.orth(W @ (drifts if nuisance is None else np.c_[drifts, nuisance]))
    x = np.zeros((t, 20))
    x[rows] = rng.integers(0, 2, (t // 5 + 1, 20)).repeat(5, 0)[:t][rows] - 0.5
    x, y = (z - basis @ (basis.T @ z) for z in (W @ x, W @ demean(bold)[MASK].T))
    r = (x / linalg.norm(x, axis=0)).T @ (y / linalg.norm(y, axis=0))
    rate = (r**2 > stats.beta.ppf(0.95, 0.5, (t - basis.shape[1] - 1) / 2)).mean()
    if os.environ.get("VERBOSE"):
        print(f"    false positives {rate:.1%}", file=sys.stderr)
    return "" if 0.025 < rate < 0.08 else f"{rate:.1%} false positives at the 5% level; {format_summary(actual)}"


def join_failures(*faults):
    return "; ".join(filter(None, faults))


class CaseRegistry(dict):
    def add(self, function):
        self[function.__name__] = function
        return function

    def run(self, title):
        """Runs the cases that the command line names, or all of them."""
        return product.report_results(
            title, {name: data.run_unless_missing(self[name]) for name in sys.argv[1:] or self}
        )
