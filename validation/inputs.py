"""Checks that every encoding of a run gives the same result, and that each invalid input gets a clear error."""

import gzip
import json
import re
import struct
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np

import product
import synthetic as syn

RUN = syn.make_run(syn.Scenario("inputs", fwhm=1.5, sources=6, volumes=80, peak=(3, 6), grid=(26, 28, 22)), 0)
MASK = RUN.mask.astype(np.uint8)
MASK[:4] = 0  # asymmetric, so that a flip matters
BOLD = np.rint(RUN.bold) * MASK[..., None]
AFFINE = np.diag([-3.0, 3, 3, 1])
FLIP_X = np.array([[-1, 0, 0, MASK.shape[0] - 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])


def save_image(path, data, kind=nib.Nifti1Image, affine=AFFINE, endian="<", stored=None):
    image = kind(data, affine, kind.header_class(endianness=endian))
    image.set_data_dtype(stored or data.dtype)
    image.to_filename(path)
    return path


def write_file(path, content):
    path.write_bytes(content)
    return path


def create_link(path, target):
    path.symlink_to(target)
    return path


def write_equivalent_inputs(directory, bold, mask):
    raw = bold.read_bytes()
    return {
        "int16": (save_image(directory / "a.nii.gz", BOLD.astype(np.int16)), mask),
        "uint16": (save_image(directory / "b.nii.gz", BOLD.astype(np.uint16)), mask),
        "float64": (save_image(directory / "c.nii", BOLD.astype(float)), mask),
        "slope and intercept": (save_image(directory / "d.nii", BOLD, stored=np.int16), mask),
        "big-endian": (save_image(directory / "e.nii", BOLD, endian=">"), mask),
        "NIfTI-2": (save_image(directory / "f.nii.gz", BOLD, nib.Nifti2Image), mask),
        "header and image pair": (save_image(directory / "g.hdr", BOLD, nib.Nifti1Pair), mask),
        "gzip in several members": (
            write_file(directory / "h.nii.gz", gzip.compress(raw[:99999]) + gzip.compress(raw[99999:])),
            mask,
        ),
        "awkward name": (write_file(directory / "Müller's run $1.NII.GZ", gzip.compress(raw)), mask),
        "symbolic link": (create_link(directory / "i.nii", bold), mask),
        "NaN background": (save_image(directory / "j.nii", np.where(MASK[..., None], BOLD, np.float32("nan"))), mask),
        "tiny units": (save_image(directory / "k.nii", BOLD * np.float32(1e-7)), mask),
        "mean removed": (save_image(directory / "l.nii", BOLD - BOLD.mean(3, keepdims=True)), mask),
        "mask of 255s": (bold, save_image(directory / "m.nii", MASK * 255)),
        "float mask in 4-D": (bold, save_image(directory / "n.nii", MASK.astype(np.float32)[..., None])),
        "mask stored flipped": (bold, save_image(directory / "o.nii", MASK[::-1], affine=AFFINE @ FLIP_X)),
        "mask over empty voxels": (bold, save_image(directory / "p.nii", np.ones_like(MASK))),
    }


def write_invalid_inputs(directory, bold, mask):
    """Returns, by name, a run, a mask, and a pattern that the error message must match."""
    raw, packed = bold.read_bytes(), gzip.compress(bold.read_bytes())
    huge = raw[:40] + struct.pack("<5h", 4, *[30000] * 4) + raw[50:]
    return {
        "missing": (directory / "none.nii", mask, "not found|not exist|no such"),
        "content not downloaded": (
            create_link(directory / "q.nii.gz", directory / ".git/annex/objects/x"),
            mask,
            "datalad|annex",
        ),
        "not an image": (write_file(directory / "r.nii", b"onset\tduration\n" * 99), mask, "nifti"),
        "cut short": (write_file(directory / "s.nii", raw[: len(raw) // 2]), mask, "truncated"),
        "gzip cut short": (write_file(directory / "t.nii.gz", packed[: len(packed) // 2]), mask, "truncated"),
        "wrong checksum": (
            write_file(directory / "u.nii.gz", packed[:-8] + bytes(4) + packed[-4:]),
            mask,
            "corrupt|checksum",
        ),
        "impossible size": (write_file(directory / "v.nii.gz", gzip.compress(huge)), mask, "limit|large|grid"),
        "one volume": (mask, mask, "volume"),
        "three volumes": (save_image(directory / "w.nii", BOLD[..., :3]), mask, "volume"),
        "constant": (save_image(directory / "x.nii", np.ones_like(BOLD)), mask, "constant|vary"),
        "empty mask": (bold, save_image(directory / "y.nii", MASK * 0), "mask"),
        "mask on another grid": (bold, save_image(directory / "z.nii", MASK[2:]), "mask"),
        "mask in another space": (
            bold,
            save_image(directory / "zz.nii", MASK, affine=np.diag([-2.0, 2, 2, 1])),
            "mask",
        ),
    }


def check_accepted(bold, mask, expected):
    process = product.run("dimest", bold, "--mask", mask, "--json")
    if process.returncode:
        return f"rejected:{process.stderr.strip()[-200:]}"
    actual = json.loads(process.stdout)
    return ", ".join(key for key in ("ModelOrder", "VoxelCount") if actual[key] != expected[key])


def check_rejected(bold, mask, pattern, existing_output):
    existing_output.write_text("{}")
    process = product.run("dimest", bold, "--mask", mask, "--output", existing_output, timeout=10)
    message = process.stderr.replace(str(bold), "").replace(str(mask), "")
    checks = {
        "exit code is not 1": process.returncode != 1,
        "wrote to standard output": bool(process.stdout),
        "stack trace": bool(re.search(r"^\s+at ", message, re.M)),
        "cause not named": not re.search(pattern, message, re.I),
        "earlier result overwritten": existing_output.read_text() != "{}",
    }
    return ", ".join(fault for fault, failed in checks.items() if failed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        baseline = save_image(directory / "bold.nii", BOLD), save_image(directory / "brain.nii", MASK)
        expected = product.run_json("dimest", baseline[0], "--mask", baseline[1])
        faults = {"clean": "" if expected["ModelOrder"] == 6 else "ModelOrder"}
        faults |= {
            name: check_accepted(*case, expected)
            for name, case in write_equivalent_inputs(directory, *baseline).items()
        }
        faults |= {
            name: check_rejected(*case, directory / "earlier.json")
            for name, case in write_invalid_inputs(directory, *baseline).items()
        }
    sys.exit(not product.report_results("inputs", faults))
