"""Public bug reports about ICA, labels and FEAT directories, as small runs. Usage: situations.py [CASE ...]

With VERBOSE=1, each command's result goes to standard error.
"""

import csv
import json
import os
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import linalg, ndimage, spatial, stats
from scipy.spatial.transform import Rotation

import product
import surface
import synthetic as syn
from small_runs import (
    GRID,
    MASK,
    VOLUMES,
    CaseRegistry,
    check_order,
    copy_bold,
    create_rng,
    format_summary,
    get_run,
    join_failures,
    load_real_slab,
    run_command,
    save_image,
)

CASES = CaseRegistry()
SMALL = {"sources": 6, "volumes": 80, "peak": (4, 6), "grid": (24, 26, 20)}


def log_verbose(*words):
    if os.environ.get("VERBOSE"):
        print("   ", *words, file=sys.stderr, flush=True)


@contextmanager
def temporary_directory():
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def format_stderr(process, root):
    return re.sub(r"\S*/", "", process.stderr.replace(str(root), "").strip())[-330:].replace("\n", " | ")


# ICA


def run_ica(root, *arguments):
    """Returns the sidecar plus the mixing matrix, or only `Stderr` if the command fails."""
    out = Path(tempfile.mkdtemp(dir=root), "run.ica")
    process = product.run("ica", *arguments, "-o", out, "--json")
    if process.returncode:
        return {"Stderr": format_stderr(process, root)}
    actual = json.loads(process.stdout)
    actual |= {"Mix": np.loadtxt(out / "melodic_mix", ndmin=2), "Directory": out}
    log_verbose("K", actual["Mix"].shape[1], *[w["Code"] for w in actual["Warnings"]])
    return actual


def compute_mix(bold, mask=MASK, *options, **header):
    with temporary_directory() as root:
        return run_ica(
            root,
            save_image(root / "run.nii", bold, **header),
            "--mask",
            save_image(root / "brain.nii", mask, **header),
            *options,
        )["Mix"]


def find_best_correlations(time_courses, mix):
    """Returns each time course's correlation with its best component."""
    time_courses = time_courses.reshape(len(mix), -1)
    return abs(np.corrcoef(time_courses.T, mix.T)[: time_courses.shape[1], time_courses.shape[1] :]).max(1)


def compute_explained_fractions(time_courses, mix):
    """Returns the fraction of each time course's variance that the components jointly explain."""
    time_courses, basis = stats.zscore(time_courses.reshape(len(mix), -1)), linalg.orth(mix - mix.mean(0))
    return ((basis.T @ time_courses) ** 2).sum(0) / len(mix)


def compute_removable_fraction(time_courses, mix):
    """Returns the fraction of the artefact that an ideal classifier removes: that in mostly-artefact components."""
    is_artefact = compute_explained_fractions(mix, time_courses.reshape(len(mix), -1)) > 0.5
    return compute_explained_fractions(time_courses, mix[:, is_artefact]).mean() if is_artefact.any() else 0.0


def check_networks(time_courses, mix, minimum=0.85):
    r = find_best_correlations(time_courses, mix)
    log_verbose("networks", r.round(2))
    return f"{(r > minimum).sum()} of {len(r)} networks are recovered (worst r {r.min():.2f}, K {mix.shape[1]})" * bool(
        r.min() <= minimum
    )


def check_artefact(bold, time_courses, mask=MASK, networks=True, where=""):
    """70% of the artefact must be removable, and the networks must be recovered at r > 0.85."""
    mix = compute_mix(bold, mask)
    fraction, k = compute_removable_fraction(time_courses, mix), mix.shape[1]
    log_verbose(f"{where}removable {fraction:.2f}, held {compute_explained_fractions(time_courses, mix).mean():.2f}")
    fault = (
        f"{where}{fraction:.0%} of the artefact is removable, "
        f"and all {k} components hold {compute_explained_fractions(time_courses, mix).mean():.0%}"
        * bool(fraction < 0.7)
    )
    return join_failures(fault, networks and check_networks(get_run().time_courses, mix))


def check_planted_artefact(plant):
    """`plant(bold, mask, sd)` adds artefacts in units of each voxel's noise, and returns their time courses."""
    faults = []
    for where, (bold, mask) in {"": (copy_bold(), MASK), "real run: ": load_real_slab()}.items():
        bold = bold.copy()
        sd = (np.median(abs(np.diff(bold)), axis=3) / 0.954 * mask)[..., None]
        faults.append(check_artefact(bold, plant(bold, mask, sd), mask, not where, where))
    return join_failures(*faults)


@CASES.add
def untouched():
    """The control. Expected: 10 components, each a planted network."""
    mix = compute_mix(copy_bold())
    return join_failures(
        check_networks(get_run().time_courses, mix), f"K {mix.shape[1]}" * (not 10 <= mix.shape[1] <= 12)
    )


@CASES.add
def spikes_in_single_slices():
    """MRIQC 216: 8 k-space spikes each lay stripes of 6 noise SDs over one slice, once. Expected: removable."""

    def plant(bold, mask, sd):
        rng, (x, y) = create_rng(), np.indices(mask.shape[:2])
        times = rng.choice(bold.shape[3], 8, replace=False)
        for t in times:
            z, (kx, ky) = mask.shape[2] // 2 + rng.integers(-5, 5), rng.uniform(0.5, 2.5, 2)
            bold[:, :, z, t] += 6 * sd[:, :, z, 0] * np.cos(kx * x + ky * y)
        return np.eye(bold.shape[3])[:, times]

    return check_planted_artefact(plant)


@CASES.add
def global_signal():
    """ME-ICA/me-ica 14, tedana 1087: one slow time course, of one noise SD, in every voxel.
    Expected: 11, and 10 clean networks."""
    bold, time_course = copy_bold(), stats.zscore(ndimage.gaussian_filter1d(create_rng().standard_normal(VOLUMES), 2))
    bold += 0.015 * bold.mean(3, keepdims=True) * time_course
    return join_failures(check_order(run_command("dimest", bold), 10, 12), check_artefact(bold, time_course))


# Surfaces


def write_gifti(path, y, step="2000"):
    arrays = [
        nib.gifti.GiftiDataArray(row, "NIFTI_INTENT_TIME_SERIES", meta={"TimeStep": step})
        for row in y.astype(np.float32)
    ]
    nib.GiftiImage(darrays=arrays).to_filename(path)
    return path


def simulate_surface_run(sources=10, fwhm=2):
    """Returns the data (time by vertex), the vertex coordinates, and the planted time courses."""
    time_courses = create_rng().standard_normal((surface.VOLUMES, sources)) * np.geomspace(2.5, 5, 10)[:sources]
    noise, planted = surface.simulate_cortex(create_rng(), fwhm, time_courses)
    return 1000 + 15 * (noise + planted), surface.create_sphere(create_rng()), time_courses


def estimate_surface_order(path):
    process = product.run("dimest", path, "--json")
    actual = json.loads(process.stdout) if process.returncode == 0 else {"Stderr": process.stderr}
    log_verbose(format_summary(actual))
    return actual


@CASES.add
def holes_filled_from_the_nearest_vertex():
    """fMRIPrep 2956, ciftify 164: vertices with no data get a copy of the nearest one's data, up to 5 vertices
    (10 mm) away, in 12 holes and along a slab's edge. Expected: the planted 10, and 0 for noise."""
    faults = []
    for sources in (10, 0):
        y, points, _ = simulate_surface_run(sources)
        lost = spatial.cKDTree(points[:12]).query(points)[0] < 5
        lost |= points[:, 2] < -0.6 * points[:, 2].max()
        distances, nearest = spatial.cKDTree(points[~lost]).query(points)
        y = y[:, ~lost][:, nearest] * (distances <= 5)
        with temporary_directory() as root:
            actual = estimate_surface_order(write_gifti(root / "rest.L.func.gii", y))
        faults.append(
            check_order(actual, 8, 12)
            if sources
            else f"noise: {format_summary(actual)}" * (actual.get("ModelOrder", 9) > 1)
        )
    return join_failures(*faults)


# Audits


def write_decomposition(directory, command=None, components=8):
    run = get_run(**SMALL)
    directory.mkdir(parents=True)
    np.savetxt(
        directory / "melodic_mix",
        stats.zscore(create_rng().standard_normal((80, components))),
        delimiter="  ",
        newline="  \n",
    )
    save_image(directory / "melodic_IC.nii.gz", np.zeros((*run.mask.shape, components)))
    save_image(directory / "mask.nii.gz", run.mask)
    if command:
        write_text(directory / "log.txt", f"\nMelodic Version 3.15\n\n/opt/fsl/bin/melodic {command} \n")


def format_labels(noise, tail=lambda k: "", names=("Signal", "Unclassified Noise")):
    rows = [f"{k}, {names[k in noise]}, {k in noise}{tail(k)}" for k in range(1, 9)]
    return "\n".join(["filtered_func_data.ica", *rows, str(list(noise))]) + "\n"


def check_audit(root, noise, used=8):
    """Expected: exit code 0, and a row for each count of noise components, with 6 estimated."""
    process = product.run("audit", root / "study", "-o", root / "audit", "--no-report")
    table = root / "audit/audit.tsv"
    rows = list(csv.DictReader(table.open(), delimiter="\t")) if table.exists() else []
    actual = [(row["used_dim"], row["noise_components"], row["model_order"]) for row in rows]
    log_verbose(process.returncode, actual)
    is_correct = process.returncode == 0 and actual == [(str(used), str(count), "6") for count in noise]
    return (
        ""
        if is_correct
        else f"expected {len(noise)} row(s) and exit 0; "
        f"got {actual}, exit {process.returncode}: {format_stderr(process, root)}"
    )


def write_hcp_run(results, name, high_pass, decomposed):
    """As HCP's scripts leave it: they delete the link filtered_func_data, and the normalised run that MELODIC read."""
    stem = results / name / f"{name}_hp{high_pass}"
    save_image(stem.with_suffix(".nii.gz"), get_run(**SMALL).bold)
    directory = stem.with_suffix(".ica")
    write_decomposition(
        directory / "filtered_func_data.ica",
        f"-i {stem.name}{decomposed} -o {directory.name}/filtered_func_data.ica --nobet --Oall",
    )
    (directory / "mask.nii.gz").symlink_to("filtered_func_data.ica/mask.nii.gz")
    write_text(directory / "fix4melview_HCP_thr10.txt", format_labels([2, 5, 7]))


@CASES.add
def hcp_single_run_folder():
    """HCPpipelines 308: the directory that hcp_fix writes. Expected: one row."""
    with temporary_directory() as root:
        write_hcp_run(root / "study/01/MNINonLinear/Results", "rest_AP", 2000, "")
        return check_audit(root, [3])


@CASES.add
def melodic_folder_with_no_ending():
    """fMRIPrep 2077: MELODIC's directory is named `melodic`, with no .ica. Expected: one row."""
    with temporary_directory() as root:
        run = save_image(root / "study/smooth/run.nii.gz", get_run(**SMALL).bold)
        write_decomposition(root / "study/melodic", f"-i {run} -o {root}/study/melodic")
        return check_audit(root, ["n/a"])


# FEAT directories for FIX

BOLD_AFFINE = nib.affines.from_matvec(
    Rotation.from_euler("x", 20, degrees=True).as_matrix() @ np.diag([3.0, 3, 3]), [-36, -30, -40]
)
ANAT_AFFINE = nib.affines.from_matvec(np.diag([2.0, 2, 2]), [-40, -44, -36])
ROTATION, SHIFT, CENTRE = (
    Rotation.from_euler("xyz", [5, -3, 8], degrees=True).as_matrix(),
    np.array([2.0, -4, 6]),
    np.array([1.0, 9, -3]),
)


def get_flirt_frame(image):
    scaled = np.diag([*image.header.get_zooms()[:3], 1]).astype(float)
    if np.linalg.det(image.affine) > 0:
        scaled[0] = [-scaled[0, 0], 0, 0, scaled[0, 0] * (image.shape[0] - 1)]
    return scaled @ np.linalg.inv(image.affine)


def check_feat_output(space, transforms, anatomy="T1w"):
    """The last of the transforms is nontrivial, and any others are the identity. Expected: FLIRT's matrix."""
    run, brain = get_run(**SMALL), syn.create_ellipsoid((40, 44, 36))
    with temporary_directory() as root:
        func, anat = root / "in/sub-01/func/sub-01_task-rest", root / "in/sub-01/anat/sub-01"
        write_text(Path(f"{func}{space}_desc-preproc_bold.json"), '{"RepetitionTime": 2}')
        write_text(
            root / "in/dataset_description.json", '{"Name": "x", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}'
        )
        anat.parent.mkdir()
        nib.Nifti1Image(run.bold, BOLD_AFFINE).to_filename(f"{func}{space}_desc-preproc_bold.nii.gz")
        nib.Nifti1Image(run.mask.astype(np.uint8), BOLD_AFFINE).to_filename(f"{func}{space}_desc-brain_mask.nii.gz")
        nib.Nifti1Image(500 * brain.astype(np.float32), ANAT_AFFINE).to_filename(
            f"{anat}_desc-preproc_{anatomy}.nii.gz"
        )
        nib.Nifti1Image(brain.astype(np.uint8), ANAT_AFFINE).to_filename(f"{anat}_desc-brain_mask.nii.gz")
        np.savetxt(
            f"{func}_desc-confounds_timeseries.tsv",
            0.01 * create_rng().standard_normal((80, 6)),
            delimiter="\t",
            header="\t".join(f"{a}_{b}" for a in ("trans", "rot") for b in "xyz"),
            comments="",
        )
        for name in transforms:
            values = [*ROTATION.ravel(), *SHIFT] if name == transforms[-1] else [*np.eye(3).ravel(), 0, 0, 0]
            lines = [
                "#Insight Transform File V1.0",
                "#Transform 0",
                "Transform: AffineTransform_float_3_3",
                "Parameters: " + " ".join(map(str, values)),
                "FixedParameters: " + " ".join(map(str, CENTRE)),
            ]
            write_text(func.with_name(f"{name}_mode-image_desc-coreg_xfm.txt"), "\n".join(lines) + "\n")
        process = product.run(
            "bids", root / "in", root / "out", "participant", "--preset", "feat", "--write-feat", "--no-report"
        )
        feat = next((root / "out").rglob("*.feat"), None)
        if not feat:
            return f"no directory: {format_stderr(process, root)}"
        flip = np.diag([-1, -1, 1, 1])
        world = (
            flip @ nib.affines.from_matvec(ROTATION, SHIFT + CENTRE - ROTATION @ CENTRE) @ flip
            if transforms
            else np.eye(4)
        )
        expected = (
            get_flirt_frame(nib.load(feat / "filtered_func_data.nii.gz"))
            @ world
            @ np.linalg.inv(get_flirt_frame(nib.load(feat / "reg/highres.nii.gz")))
        )
        return "the matrix is wrong" * (
            not np.allclose(np.loadtxt(feat / "reg/highres2example_func.mat"), expected, atol=1e-3)
        )


@CASES.add
def coregistration_renamed():
    """fMRIPrep 3668: the transform is now from-run, or is two that meet in the session's space.
    Expected: FLIRT's matrix."""
    return join_failures(
        check_feat_output("", ["sub-01_task-rest_from-run_to-T1w"]),
        check_feat_output("", ["sub-01_task-rest_from-run_to-session", "sub-01_from-session_to-T1w"]),
    )


# Faults that lose data, or silently give a wrong result


def write_feat_directory(directory):
    run = get_run(**SMALL)
    directory.mkdir(parents=True)
    save_image(directory / "filtered_func_data.nii.gz", run.bold)
    save_image(directory / "mask.nii.gz", run.mask)
    product.run_json("ica", directory, "-o", directory / "filtered_func_data.ica", "--dim", 12)
    return directory


@CASES.add
def labels_outlive_their_components():
    """Expected: the command fails, or the old labels are moved away from the new components."""
    with temporary_directory() as root:
        feat = write_feat_directory(root / "run.feat")
        labelled = write_text(feat / "hand_labels_noise.txt", "[1, 4, 7, 9]\n")
        process = product.run("ica", feat, "-o", feat / "filtered_func_data.ica", "--overwrite", "--dim", 10)
        return join_failures(
            "they stay" * (process.returncode == 0 and labelled.exists()),
            "they are lost" * (not any(root.rglob("*hand_labels*"))),
        )


@CASES.add
def labels_on_two_lines():
    """Expected: all five, or an error."""
    with temporary_directory() as root:
        write_text(
            write_feat_directory(root / "study/run.feat") / "hand_labels_noise.txt", "1, 4, 7, # motion\n9, 11\n"
        )
        return check_audit(root, [5], used=12) * (
            product.run("audit", root / "study", "-o", root / "first").returncode == 0
        )


@CASES.add
def most_volumes_zeroed():
    """A scan that stopped early, padded to its planned length. Expected: 10, and the padding is found."""
    actual = run_command("dimest", np.concatenate([copy_bold(), np.zeros((*GRID, 200), np.float32)], 3))
    return join_failures(check_order(actual), "they are not named" * (len(actual.get("SpoiledVolumes", [])) != 200))


@CASES.add
def condition_named_like_a_session():
    """One block of `houses`. Expected: it stays in the design, as `faces` does."""
    block = (np.arange(VOLUMES) // 50 == 1) * 1.0
    with temporary_directory() as root:
        np.savetxt(
            root / "design.tsv", np.c_[block, np.ones(VOLUMES)], header="houses\tconstant", comments="", delimiter="\t"
        )
        product.run_json(
            "reml",
            save_image(root / "run.nii", copy_bold(sources=0)),
            "--mask",
            save_image(root / "brain.nii", MASK),
            "--design",
            root / "design.tsv",
            "--write-design",
            root / "fitted.tsv",
        )
        return "it is gone" * ("houses" not in (root / "fitted.tsv").read_text().split("\n")[0])


if __name__ == "__main__":
    sys.exit(not CASES.run("situations"))
