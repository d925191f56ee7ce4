"""ICA-AROMA's rule on a run's own grid, and fsl_regfilt's regression, in numpy."""

import nibabel as nib
import numpy as np
from scipy import ndimage


def compute_motion_correlation(mix, motion):
    (volumes, count), rng, zero = mix.shape, np.random.default_rng(0), np.zeros((1, 12))
    twelve = np.c_[motion, np.diff(motion, axis=0, prepend=motion[:1])]
    model = np.c_[twelve, np.r_[zero, twelve[:-1]], np.r_[twelve[1:], zero]]

    def find_best_correlations(a, b):
        return abs(np.corrcoef(a.T, b.T)[:count, count:]).max(1)

    subsets = (rng.permutation(volumes)[: round(0.9 * volumes)] for _ in range(200))
    return np.mean(
        [
            np.maximum(find_best_correlations(mix[s], model[s]), find_best_correlations(mix[s] ** 2, model[s] ** 2))
            for s in subsets
        ],
        0,
    )


def compute_high_frequency_content(power, tr):
    frequencies = 0.5 / tr * np.arange(1, len(power) + 1) / len(power)
    power, frequencies = power[frequencies > 0.01], frequencies[frequencies > 0.01]
    return ((frequencies - 0.01) / (0.5 / tr - 0.01))[abs(power.cumsum(0) / power.sum(0) - 0.5).argmin(0)]


def compute_features(directory, motion, tr, csf=None):
    image, mix = nib.load(directory / "mask.nii.gz"), np.loadtxt(directory / "melodic_mix")
    mask, paths = image.get_fdata() > 0, (directory / f"stats/thresh_zstat{k + 1}.nii.gz" for k in range(mix.shape[1]))
    z = np.array([abs(nib.load(path).get_fdata().reshape(*mask.shape, -1)[mask, -1]) for path in paths])
    rim = ndimage.distance_transform_edt(np.pad(mask, 1), image.header.get_zooms()[:3])[1:-1, 1:-1, 1:-1][mask] <= 6
    csf_mask = (nib.load(csf).get_fdata()[mask] > 0.8) & ~rim if csf else np.zeros_like(rim)
    return {
        "MotionCorrelation": compute_motion_correlation(mix, np.loadtxt(motion)),
        "HighFrequencyContent": compute_high_frequency_content(np.loadtxt(directory / "melodic_FTmix"), tr),
        "EdgeFraction": z[:, rim].sum(1) / (z[:, ~csf_mask].sum(1) + 1e-9),
        "CsfFraction": z[:, csf_mask].sum(1) / (z.sum(1) + 1e-9),
    }


def find_noise_components(f):
    """Returns the zero-based indices of the noise components."""
    is_motion = -19.9751 + 9.95128 * f["MotionCorrelation"] + 24.8333 * f["EdgeFraction"] > 0
    return np.flatnonzero(is_motion | (f["CsfFraction"] > 0.1) | (f["HighFrequencyContent"] > 0.35))


def regress_out_noise(y, mix, noise, aggressive=False):
    """y is time by voxel."""
    x, mix = y - y.mean(0), mix - mix.mean(0)
    return y - mix[:, noise] @ (np.linalg.pinv(mix[:, noise]) @ x if aggressive else (np.linalg.pinv(mix) @ x)[noise])
