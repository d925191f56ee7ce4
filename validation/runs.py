"""The real whole-brain runs: three of the public data, and each NAME_bold.nii.gz in the directory REAL_RUNS."""

import os
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

import data


@dataclass(frozen=True)
class RealRun:
    name: str
    bold: np.ndarray  # x, y, z, time
    mask: np.ndarray
    tr: float
    zooms: np.ndarray


def load(names=()):
    """Yields the named runs, or all of them."""
    default_names = [f"real/{name}_bold.nii.gz" for name in ("forrest", "decnef", "opennft")]
    data.require_data(*default_names)
    paths = [data.get_public_path(name) for name in default_names]
    paths += sorted(Path(os.environ["REAL_RUNS"]).glob("*_bold.nii.gz")) if "REAL_RUNS" in os.environ else []
    paths_by_name = {path.name.removesuffix("_bold.nii.gz"): path for path in paths}
    for name in names or paths_by_name:
        image, mask = nib.load(paths_by_name[name]), nib.load(paths_by_name[name].with_name(f"{name}_mask.nii.gz"))
        *zooms, tr = map(float, image.header.get_zooms())
        yield RealRun(name, np.asarray(image.dataobj, np.float32), mask.get_fdata() > 0, round(tr, 3), np.array(zooms))
