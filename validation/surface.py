"""The default estimate on CIFTI and GIFTI runs, with no mesh given. Usage: surface.py [SEED]

Each cortex is a sphere of 8,000 vertices in no spatial order. The CIFTI files add a block of less smooth voxels.
"""

import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import sparse, spatial

import product
import synthetic as syn

VERTICES, VOLUMES, BLOCK = 8000, 200, (16, 16, 14)
# The format, the FWHM in vertex spacings, the noise's lag-1 autocorrelation, and the sources.
CASES = [
    ("cifti", 0, 0, 0),
    ("cifti", 2, 0.3, 0),
    ("cifti", 4, 0.3, 0),
    ("cifti", 2, 0.3, 20),
    ("cifti", 3.5, 0, 12),
    ("gifti", 3, 0.3, 0),
    ("gifti", 3, 0.3, 12),
]


def create_sphere(rng):
    """Evenly spread points about 1 apart, shuffled."""
    i = rng.permutation(VERTICES) + 0.5
    z, angle = 1 - 2 * i / VERTICES, np.pi * (1 + 5**0.5) * i
    return np.c_[np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z] * np.sqrt(
        VERTICES / 4 / np.pi
    )


def simulate_cortex(rng, fwhm, time_courses):
    points, y = create_sphere(rng), rng.standard_normal((VERTICES, VOLUMES))
    if fwhm:
        pairs = (tree := spatial.cKDTree(points)).sparse_distance_matrix(tree, 1.5 * fwhm, output_type="ndarray")
        y = (
            sparse.csr_array((np.exp(-0.5 * (pairs["v"] / (fwhm * syn.SIGMA_PER_FWHM)) ** 2), (pairs["i"], pairs["j"])))
            @ y
        )

    def draw_blobs():
        return sum(np.exp(-0.5 * ((points - centre) ** 2).sum(1) / 3**2) for centre in rng.choice(points, 2))

    return y.T / y.std(), time_courses @ np.array([draw_blobs() for _ in time_courses.T]).reshape(-1, VERTICES)


def write_run(directory, rng, kind, fwhm, rho, sources):
    time_courses = rng.standard_normal((VOLUMES, sources)) * np.geomspace(2.5, 5, max(sources, 1))[:sources]
    parts = [simulate_cortex(rng, fwhm, time_courses) for _ in range(2 if kind == "cifti" else 1)]
    parts += [
        (syn.gaussian(rng, (VOLUMES, *BLOCK), fwhm / 2).reshape(VOLUMES, -1), np.zeros((VOLUMES, np.prod(BLOCK))))
    ] * (kind == "cifti")
    noise, planted = map(np.hstack, zip(*parts))
    for t in range(1, VOLUMES):
        noise[t] = rho * noise[t - 1] + np.sqrt(1 - rho**2) * noise[t]
    y = (1000 + 15 * (noise + planted)).astype(np.float32)
    if kind == "gifti":
        arrays = [nib.gifti.GiftiDataArray(row, "NIFTI_INTENT_TIME_SERIES", meta={"TimeStep": "2000"}) for row in y]
        nib.GiftiImage(darrays=arrays).to_filename(path := directory / "run.func.gii")
        return path
    model = nib.cifti2.BrainModelAxis.from_mask
    brain_models = (
        model(np.ones(VERTICES), "CortexLeft")
        + model(np.ones(VERTICES), "CortexRight")
        + model(np.ones(BLOCK), "ThalamusLeft", np.diag([-2.0, 2, 2, 1]))
    )
    image = nib.Cifti2Image(y, (nib.cifti2.SeriesAxis(0, 2, VOLUMES), brain_models))
    image.nifti_header.set_intent("ConnDenseSeries")
    image.to_filename(path := directory / "run.dtseries.nii")
    return path


if __name__ == "__main__":
    faults = {}
    for index, case in enumerate(CASES):
        with tempfile.TemporaryDirectory() as directory:
            count = product.run_json(
                "dimest",
                write_run(Path(directory), np.random.default_rng([int((sys.argv[1:] or [1])[0]), index]), *case),
            )["ModelOrder"]
        print(f"{case}: {count}", flush=True)
        faults[str(case)] = f"expected{case[3]}" * (abs(count - case[3]) > 1)
    sys.exit(not product.report_results("surfaces", faults))
