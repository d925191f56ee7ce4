"""Synthetic BOLD runs with a known number of sources, independent of the product's simulator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft, linalg, ndimage, signal, stats

SIGMA_PER_FWHM = 1 / np.sqrt(8 * np.log(2))


def smooth(volumes, fwhm, mode="wrap"):
    sigma = np.broadcast_to(np.asarray(fwhm, float), 3) * SIGMA_PER_FWHM
    return ndimage.gaussian_filter(volumes, (0, *sigma), mode=mode)


def normalise_variance(volumes):
    return volumes / volumes[:8].std()


# The names of the noise and filter functions appear in scenario names, which seed the runs. Do not rename them.

# Spatial noise: (rng, shape, fwhm in voxels) -> volumes that are independent in time.


def gaussian(rng, shape, fwhm):
    return normalise_variance(smooth(rng.standard_normal(shape, dtype=np.float32), fwhm))


def long_tailed(rng, shape, fwhm):
    return 0.9 * gaussian(rng, shape, fwhm) + 0.43 * gaussian(rng, shape, 2 * fwhm)


def thermal_mix(rng, shape, fwhm):
    return 0.8 * gaussian(rng, shape, 0) + 0.6 * gaussian(rng, shape, fwhm)


def uneven_smoothness(rng, shape, fwhm):
    ramp = np.linspace(0, 1, shape[1], dtype=np.float32)[:, None, None]
    return ramp * gaussian(rng, shape, 0.6 * fwhm) + (1 - ramp) * gaussian(rng, shape, 1.3 * fwhm)


def upsampled(rng, shape, fwhm):
    """3 mm noise resampled to 2 mm, as in a template space."""
    x = rng.standard_normal((shape[0], *[int(n / 1.5) + 2 for n in shape[1:]]), dtype=np.float32)
    for axis in (1, 2, 3):
        fraction, index = np.modf(np.arange(shape[axis]) / 1.5)
        fraction = fraction.astype(np.float32).reshape([-1 if a == axis else 1 for a in range(4)])
        x = np.take(x, index.astype(int), axis) * (1 - fraction) + np.take(x, index.astype(int) + 1, axis) * fraction
    return normalise_variance(smooth(x, fwhm))


def uneven_volumes(rng, shape, fwhm):
    return gaussian(rng, shape, fwhm) * np.exp(0.1 * rng.standard_normal((shape[0], 1, 1, 1), dtype=np.float32))


def realigned(rng, shape, fwhm):
    """Each volume resampled linearly by its own small shift, as motion correction does."""
    x = gaussian(rng, shape, fwhm)
    for axis in (1, 2, 3):
        fraction = rng.uniform(0, 0.3, (shape[0], 1, 1, 1)).astype(np.float32)
        x = (1 - fraction) * x + fraction * np.roll(x, 1, axis)
    return normalise_variance(x)


# Temporal filters: (rng, volumes, TR) -> the matrix that the pipeline applied.


def unfiltered(rng, t, tr):
    return np.eye(t)


def cosine_high_pass(rng, t, tr):
    basis = fft.dct(np.eye(t), axis=0, norm="ortho")[: int(2 * t * tr / 128) + 1]
    return np.eye(t) - basis.T @ basis


def feat_high_pass(rng, t, tr):
    """Subtracts a Gaussian-weighted running line, cut-off 100 s."""
    sigma, matrix = 50 / tr, np.eye(t)
    for row in range(t):
        lag = np.arange(t) - row
        line = np.c_[np.ones(t), lag]
        weighted = line * (np.exp(-0.5 * (lag / sigma) ** 2) * (abs(lag) <= int(3 * sigma)))[:, None]
        matrix[row] -= np.linalg.solve(line.T @ weighted, weighted.T)[0]
    return matrix


def band_pass(rng, t, tr):
    return signal.sosfiltfilt(signal.butter(2, [0.01, 0.1], "band", fs=1 / tr, output="sos"), np.eye(t), axis=0)


def brick_wall(rng, t, tr):
    hertz = np.abs(fft.fftfreq(t, tr))
    return linalg.circulant(fft.ifft((hertz > 0.01) & (hertz < 0.1)).real)


def confounds_removed(rng, t, tr):
    basis = linalg.orth(np.c_[np.ones(t), rng.standard_normal((t, 12)).cumsum(0), rng.standard_normal((t, 12))])
    return np.eye(t) - basis @ basis.T


def slice_timing(rng, t, tr):
    matrix = 0.7 * np.eye(t) + 0.3 * np.eye(t, k=1)
    matrix[-1, -1] = 1
    return matrix


@dataclass(frozen=True)
class Scenario:
    name: str
    fwhm: float | tuple = 2.0
    sources: int = 0
    volumes: int = 200
    ar: float = 0.0
    ar_spread: float = 0.0  # SD of the AR(1) coefficient across the brain
    field: Callable = gaussian
    filter: Callable = unfiltered
    peak: tuple = (1.5, 4.0)  # weakest and strongest source, in noise SDs at a blob's centre
    tr: float = 2.0
    grid: tuple = (44, 48, 36)


@dataclass(frozen=True)
class Run:
    bold: np.ndarray  # x, y, z, time
    mask: np.ndarray
    detectable: int  # sources above the noise edge, given the exact noise covariance
    time_courses: np.ndarray  # time by source, as filtered


def create_ellipsoid(grid):
    axes = np.meshgrid(*[(np.arange(n) - (n - 1) / 2) / (n / 2 - 1.5) for n in grid], indexing="ij")
    return sum(axis**2 for axis in axes) <= 1


def draw_sources(rng, s, mask):
    """Three blobs per source; every other time course is haemodynamic, the rest are broadband artefacts."""
    lag = np.arange(0, 30, s.tr)
    time_courses = rng.standard_normal((s.volumes + 60, s.sources))
    time_courses[:, 1::2] = signal.lfilter(
        stats.gamma.pdf(lag, 6) - stats.gamma.pdf(lag, 16) / 6, 1, time_courses[:, 1::2], axis=0
    )
    time_courses = stats.zscore(time_courses[60:]) * np.geomspace(*s.peak, s.sources)
    voxels = np.argwhere(mask)
    maps = np.zeros((s.sources, len(voxels)))
    for row in maps:
        for centre in rng.choice(voxels, 3):
            row += np.exp(-0.5 * ((voxels - centre) ** 2).sum(1) / (rng.uniform(3, 6) * SIGMA_PER_FWHM) ** 2)
    return time_courses, maps


def count_detectable(noise, sources, covariance):
    values, vectors = np.linalg.eigh(covariance)
    kept = values > 1e-3 * values[-1]
    whiten = (vectors[:, kept] / np.sqrt(values[kept])).T
    scale = noise.std(0)

    def compute_spectrum(y):
        y = whiten @ (y / scale)
        return np.linalg.eigvalsh(y @ y.T)[::-1]

    null = compute_spectrum(noise)
    return int((compute_spectrum(noise + sources) > 2 * null[0] - null[3]).sum())


def make_run(s: Scenario, seed: int) -> Run:
    rng = np.random.default_rng([seed, *s.name.encode()])
    mask, t = create_ellipsoid(s.grid), s.volumes

    def draw_smooth_map():
        return gaussian(rng, (8, *s.grid), 8)[0][mask]

    noise = s.field(rng, (t, *s.grid), s.fwhm)[:, mask].astype(float)
    rho = (s.ar + s.ar_spread * draw_smooth_map()).clip(0, 0.9)
    for i in range(1, t):
        noise[i] = rho * noise[i - 1] + np.sqrt(1 - rho**2) * noise[i]

    applied = (np.eye(t) - 1 / t) @ s.filter(rng, t, s.tr)
    y, detectable, time_courses = applied @ noise, 0, np.zeros((t, 0))
    if s.sources:
        time_courses, maps = draw_sources(rng, s, mask)
        time_courses = applied @ time_courses
        sources = time_courses @ maps
        covariance = applied @ linalg.toeplitz([(rho**lag).mean() for lag in range(t)]) @ applied.T
        detectable = count_detectable(y, sources, covariance)
        y += sources

    bold = np.zeros((*s.grid, t), np.float32, order="F")
    bold[mask] = (1000 * np.exp(0.1 * draw_smooth_map()) + 15 * np.exp(0.25 * draw_smooth_map()) * y).T
    return Run(bold, mask, detectable, time_courses)
