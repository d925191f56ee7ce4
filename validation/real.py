"""Checks the default estimator on real runs, which have no true order. Usage: real.py [--short] [BOLD MASK ...]

Smoothing must not add components, the count must not collapse, and ten planted sources must add
5 to 13 (they take up directions that the run's weakest components had, so ten is not to be expected).
--short keeps 50 volumes at half the resolution.
"""

import sys

import nibabel as nib
import numpy as np
from scipy import ndimage

import data
import product
import synthetic as syn

WIDTHS = (0, 1.5, 2, 3)  # added FWHM in voxels
PLANTED = 10


def preprocess(bold, mask, tr, fwhm):
    """Smoothed within the mask and high-pass filtered, with each voxel's mean kept."""
    sigma = [fwhm * syn.SIGMA_PER_FWHM] * 3
    weight = ndimage.gaussian_filter(mask.astype(np.float32), sigma)[mask][:, None]
    y = ndimage.gaussian_filter(bold * mask[..., None], [*sigma, 0])[mask] / weight
    result = np.zeros_like(bold)
    result[mask] = y @ syn.cosine_high_pass(None, bold.shape[3], tr) + y.mean(1, keepdims=True)
    return result


def add_sources(bold, mask, tr):
    scenario = syn.Scenario("planted", sources=PLANTED, volumes=bold.shape[3], tr=tr, peak=(4, 6))
    result = bold.copy()
    time_courses, maps = syn.draw_sources(np.random.default_rng(0), scenario, mask)
    result[mask] += (time_courses @ maps).T * np.median(bold[mask].std(1))
    return result


def downsample(volume):
    x, y, z = (n // 2 for n in volume.shape[:3])
    return volume[: 2 * x, : 2 * y, : 2 * z].reshape(x, 2, y, 2, z, 2, *volume.shape[3:]).mean((1, 3, 5))


def check_run(bold_path, mask_path, short):
    image = nib.load(bold_path)
    bold, tr = image.get_fdata(dtype=np.float32), float(image.header.get_zooms()[3])
    mask = nib.load(mask_path).get_fdata().reshape(bold.shape[:3]) > 0
    if short:
        bold, mask = downsample(bold[..., :50]), downsample(mask) == 1
    runs = [preprocess(bold, mask, tr, fwhm) for fwhm in WIDTHS]
    orders = [product.estimate_order(run, mask, tr) for run in runs]
    gains = [product.estimate_order(add_sources(runs[i], mask, tr), mask, tr) - orders[i] for i in (0, 2)]
    print(f"{bold_path.split('/')[-1]}: orders {orders} at FWHM {WIDTHS}; planting {PLANTED} adds {gains}", flush=True)
    failures = ["rises with smoothing"] * any(b > a + 2 for a, b in zip(orders, orders[1:]))
    failures += ["collapses"] * (min(orders) < 3)
    failures += ["miscounts planted sources"] * any(not (2 if short else 5) <= gain <= 13 for gain in gains)
    return ", ".join(failures)


if __name__ == "__main__":
    short = "--short" in sys.argv
    paths = sys.argv[1 + short :]
    if not paths:
        data.require_data("real/forrest_bold.nii.gz")
        paths = [str(data.get_public_path(f"real/forrest_{part}.nii.gz")) for part in ("bold", "mask")]
    sys.exit(
        not product.report_results(
            "real runs", {bold: check_run(bold, mask, short) for bold, mask in zip(paths[::2], paths[1::2])}
        )
    )
