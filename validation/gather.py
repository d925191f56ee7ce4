"""Fetches the public data from its sources, into the directory that BOLDRANK_DATA names. Usage: gather.py [PART ...]

Needs git and dcm2niix. The parts are real, formats and confounds, which are the default, and more. Existing files
are skipped. Most sources state no licence, so keep what this writes out of every repository. SPM's example
data may carry terms on published evaluations, so keep the faces runs out of the docs too.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

# Each repository on GitHub, at the commit that was used.
COMMITS = {
    "datalad/example-dicom-functional": "074ec8da288f9912a485b972006052d714d2922f",
    "pedromargolles/pyDecNef": "e8ea60525939f7e9bf9c7a5f2d171a1e1f06f166",
    "OpenNFT/pyOpenNFT": "8317aecedee487c45c3f5d75cfd4bb3dea437356",
    "PyMVPA/PyMVPA": "20f0335f98bbb59a0e11bc0b7a469edf8681a9a1",
    "rii-mango/NIFTI-Reader-JS": "a6fcf00aa6e91a07f59fa8af366a4cde1c732f7d",
    "demianw/nibabel-nitest-cifti2": "26b7cb95d76066b93fd2ee65121b9bdb7e034713",
    "neuroimagem-pucrs/rtfmri_demo": "8b471f6a14e2a3c92bf6d320ac69b665f6f25e22",
    "kastman/spm8_preproc_tut": "50b587a5ad801e0c777c7e22b09cb512916cecf9",
    "K-Demin/DecNef": "db8e6c624ef0f18c385e2462bd17b4f6218721d9",
    "trendscenter/coinstac_gica_pipeline": "18b852aeee2c7d081dc3468347939f08c893b7ad",
}
# A run's repository and files, its TR, and its mask's threshold as a fraction of the 98th percentile intensity.
RUNS = {
    "forrest": ("datalad/example-dicom-functional", "dicoms/*", 2.0, 0.25),
    "decnef": ("pedromargolles/pyDecNef", "1.model_construction/sub-1/data/raw/func/run_1/*.dcm", 2.0, 0.25),
    "opennft": ("OpenNFT/pyOpenNFT", "tests/data/third_test/*.dcm", 1.97, 0.25),
}
MORE_RUNS = {
    "still": ("neuroimagem-pucrs/rtfmri_demo", "Demo_codes/data/without_movement/I[0-9]*", 2.0, 0.3),
    "moving": ("neuroimagem-pucrs/rtfmri_demo", "Demo_codes/data/with_movement/I[0-9]*", 2.0, 0.3),
    "faces": ("kastman/spm8_preproc_tut", "RawEPI/rsM03953_0005_*", 2.0, 0.3),
    "faces_smoothed": ("kastman/spm8_preproc_tut", "RawEPI/swarsM03953_0005_*", 2.0, 0.3),
    "multiband": ("K-Demin/DecNef", "realtime/From_the_Scanner/*.dcm", 0.867, 0.17),
}
# These are zeroed from four voxels outside the mask.
TRIMMED = ("decnef", "opennft")
HAXBY = {"haxby_slice": "haxby2001/sub001/BOLD/task001_run001/bold_1slice.nii.gz", "haxby_slice_12runs": "bold.nii.gz"}
NIBABEL_FILES = (
    "anatomical.nii example4d.nii.gz example_nifti2.nii.gz functional.nii reoriented_anat_moved.nii "
    "resampled_anat_moved.nii standard.nii.gz row_major.dconn.nii"
)
NIFTI_READER_FILES = (
    "5D_small.nii air.hdr.gz air.img.gz air2.hdr.gz air2.img.gz avg152T1_LR_nifti2.nii.gz big.nii.gz little.nii.gz "
    "with_extension.nii.gz"
)


@contextmanager
def fetch_files(repository, *patterns):
    """Yields the paths of the files that match, pattern by pattern. Only those files are downloaded."""
    with tempfile.TemporaryDirectory() as directory:
        for command in (
            ["init", "--quiet"],
            ["remote", "add", "origin", f"https://github.com/{repository}"],
            ["sparse-checkout", "set", "--no-cone", *(f"/{pattern}" for pattern in patterns)],
            ["fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", COMMITS[repository]],
            ["checkout", "--quiet", "FETCH_HEAD"],
        ):
            subprocess.run(["git", "-C", directory, *command], check=True)
        yield [path for pattern in patterns for path in sorted(Path(directory).glob(pattern))]


def join(paths):
    """One run, and its affine, from ANALYZE volumes or DICOM files."""
    volumes = [nib.load(path) for path in paths if path.suffix == ".img"]
    if volumes:
        return np.stack([np.asarray(v.dataobj, np.float32).reshape(v.shape[:3]) for v in volumes], 3), volumes[0].affine
    directory = paths[0].parent
    if "Demo_codes" in directory.parts:
        # One slice was anonymised to another date, which would split its series.
        for path in paths:
            path.write_bytes(path.read_bytes().replace(b"19990101", b"20150101"))
    subprocess.run(
        ["dcm2niix", "-z", "n", "-b", "n", "-f", "s%s", "-o", directory, directory], check=True, capture_output=True
    )
    image = nib.load(max(directory.glob("*.nii"), key=lambda path: path.stat().st_size), mmap=False)
    return np.asanyarray(image.dataobj), image.affine


def keep_largest_component(mask):
    labels = ndimage.label(mask)[0]
    return labels == 1 + np.bincount(labels.ravel())[1:].argmax()


def compute_brain_mask(bold, threshold):
    mean = np.nan_to_num(bold.mean(3, dtype=float))
    bright = np.pad(mean > threshold * np.percentile(mean, 98), 2, mode="edge")
    opened = ndimage.binary_opening(bright, iterations=2)[2:-2, 2:-2, 2:-2]
    return ndimage.binary_fill_holes(keep_largest_component(opened)) & (bold.max(3) > bold.min(3))


def save_run(path, bold, affine, tr):
    image = nib.Nifti1Image(bold, affine)
    image.header.set_zooms((*image.header.get_zooms()[:3], tr))
    image.header.set_xyzt_units("mm", "sec")
    image.to_filename(path)


def write_runs(out, runs):
    for name, (repository, pattern, tr, threshold) in runs.items():
        if (out / f"{name}_mask.nii.gz").exists():
            continue
        with fetch_files(repository, pattern) as paths:
            bold, affine = join(paths)
        mask = compute_brain_mask(bold, threshold)
        if name in TRIMMED:
            bold = bold * ndimage.binary_dilation(mask, iterations=4)[..., None]
        save_run(out / f"{name}_bold.nii.gz", bold, affine, tr)
        nib.Nifti1Image(mask.astype(np.uint8), affine).to_filename(out / f"{name}_mask.nii.gz")
        print(f"{name}: {bold.shape}, {mask.sum()} voxels", flush=True)


def write_study(out):
    """40 subjects at rest. The mask is bright on the group's mean, and neither dark nor constant in anyone."""
    with fetch_files("trendscenter/coinstac_gica_pipeline", "test/input/local[01]/simulatorRun/rtswa_*.nii") as paths:
        images = [nib.Nifti1Image.from_bytes(path.read_bytes()) for path in sorted(paths, key=lambda path: path.name)]
    out.mkdir(exist_ok=True)
    means, is_valid = [], True
    for number, image in enumerate(images, 1):
        bold = image.get_fdata(dtype=np.float32)
        save_run(out / f"sub-{number:02}_bold.nii.gz", bold, images[0].affine, 2)
        mean = bold.mean(3)
        means.append(mean / np.median(mean[mean > mean.mean()]))
        is_valid &= (bold.std(3) > 0) & (means[-1] > 0.15)
    mask = keep_largest_component((np.mean(means, 0) > 0.55) & is_valid)
    nib.Nifti1Image(mask.astype(np.uint8), images[0].affine).to_filename(out / "mask.nii.gz")
    print(f"study: {len(images)} subjects, {mask.sum()} voxels")


def gather_real(out):
    write_runs(out, RUNS)
    if (out / "decnef_events.tsv").exists():
        return
    for name, path in HAXBY.items():
        with fetch_files("PyMVPA/PyMVPA", f"mvpa2/data/{path}", "mvpa2/data/mask.nii.gz") as (bold, mask):
            shutil.copyfile(bold, out / f"{name}_bold.nii.gz")
            image = nib.load(bold)
            inside = nib.load(mask).get_fdata().reshape(image.shape[:3]) > 0
        nib.Nifti1Image(inside.astype(np.uint8), image.affine).to_filename(out / f"{name}_mask.nii.gz")
    with fetch_files(RUNS["forrest"][0], "events.tsv") as (events,):
        shutil.copyfile(events, out / "forrest_events.tsv")
    # The run's log gives the blocks' length and spacing. The first onset was fitted to the data.
    blocks = [f"{10.7 + 22.46 * block:.2f}\t11.4\timages\n" for block in range(18)]
    (out / "decnef_events.tsv").write_text("".join(["onset\tduration\ttrial_type\n", *blocks]))


def gather_more(out):
    write_runs(out, MORE_RUNS)
    if not (out / "study/mask.nii.gz").exists():
        write_study(out / "study")


def describe_image(path):
    image = nib.load(path)
    description = {"shape": image.shape, "sum": np.nansum(image.get_fdata())}
    if isinstance(image, nib.Cifti2Image):
        description |= {"shape": image.nifti_header.get_data_shape(), "cifti_shape": image.shape}
    return description


def gather_formats(out):
    if (out / "expected.json").exists():
        return
    for name in NIBABEL_FILES.split():
        shutil.copyfile(files("nibabel") / "tests/data" / name, out / name)
    nib.save(nib.load(out / "functional.nii"), out / "functional_pair.hdr")
    for repository, patterns in (
        ("rii-mango/NIFTI-Reader-JS", [f"data/{name}" for name in NIFTI_READER_FILES.split()]),
        ("demianw/nibabel-nitest-cifti2", ["*.dtseries.nii"]),
    ):
        with fetch_files(repository, *patterns) as paths:
            for path in paths:
                shutil.copyfile(path, out / path.name)
    expected = {path.name: describe_image(path) for path in sorted(out.iterdir()) if ".img" not in path.name}
    (out / "expected.json").write_text(json.dumps(expected, indent=1))


def gather_confounds(out):
    for path in (files("nilearn") / "interfaces/fmriprep/data").iterdir():
        if "desc-confounds" in path.name and not (out / path.name).exists():
            shutil.copyfile(path, out / path.name)


PARTS = {
    part.__name__.removeprefix("gather_"): part for part in (gather_real, gather_formats, gather_confounds, gather_more)
}

if __name__ == "__main__":
    if not os.environ.get("BOLDRANK_DATA") or not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(__doc__)
    for part in sys.argv[1:] or ["real", "formats", "confounds"]:
        directory = Path(os.environ["BOLDRANK_DATA"], part)
        directory.mkdir(parents=True, exist_ok=True)
        PARTS[part](directory)
