"""Plants ten networks in real runs, and measures how well ICA recovers them.

Usage: recovery.py [--ica] [--seed N] [--volumes N] [RUN ...]

Each run is high-passed, and scored unsmoothed and at 6 mm. `match` is the mean correlation of a network's time course
with its best component. The noise components are then regressed out, as by an ideal classifier: `kept` is the
fraction of a network's signal retained, `clean` its region's correlation with the truth, and `spent` the fraction
of the degrees of freedom lost. `wide` is ICA at 70% of the volumes, or 150, where match has stopped rising.

Without --ica, ours is MELODIC's kind of ICA at the printed -d. With it, ours is `boldrank ica`.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage, signal, stats

import product
import runs
import synthetic as syn

PLANTED = 10


def draw_networks(rng, run, volumes):
    """Four blobs each, with haemodynamic time courses that peak at 0.6 to 3 noise SDs."""
    lag = np.arange(0, 30, run.tr)
    response = stats.gamma.pdf(lag, 6) - stats.gamma.pdf(lag, 16) / 6
    time_courses = stats.zscore(signal.lfilter(response, 1, rng.standard_normal((volumes + 60, PLANTED)), axis=0)[60:])
    mm = np.argwhere(run.mask) * run.zooms
    maps = np.zeros((PLANTED, len(mm)), np.float32)
    for row in maps:
        for centre in rng.choice(mm, 4):
            row += np.exp(-0.5 * ((mm - centre) ** 2).sum(1) / (rng.uniform(12, 20) * syn.SIGMA_PER_FWHM) ** 2)
    return (time_courses * np.geomspace(0.6, 3, PLANTED)).astype(np.float32), maps


def smooth_in_mask(y, run, fwhm):
    volumes, sigma = np.zeros((len(y), *run.mask.shape), np.float32), fwhm * syn.SIGMA_PER_FWHM / run.zooms
    volumes[:, run.mask] = y
    weight = ndimage.gaussian_filter(run.mask.astype(np.float32), sigma)[run.mask]
    return ndimage.gaussian_filter(volumes, [0, *sigma])[:, run.mask] / weight


def plant_networks(run, fwhm, seed):
    """Returns the run (time by voxel) without its first three volumes, and the networks' time courses and maps."""
    y = run.bold[run.mask].T[3:]
    time_courses, maps = draw_networks(np.random.default_rng(seed), run, len(y))
    high_pass = syn.feat_high_pass(None, len(y), run.tr).astype(np.float32)
    noise = 1.05 * np.median(abs(np.diff(y, axis=0)))
    planted = high_pass @ (y - y.mean(0) + time_courses @ maps * noise)
    return smooth_in_mask(planted - planted.mean(0) + y.mean(0), run, fwhm), high_pass @ time_courses, maps


def compute_pca(y):
    """MELODIC's variance normalisation, then all whitened scores and their time courses, largest first."""

    def pca(x):
        values, vectors = np.linalg.eigh(np.cov(x))
        kept = np.flatnonzero(values > 1e-7 * values[-1])[::-1]
        return np.sqrt(values[kept]).astype(np.float32), vectors[:, kept].astype(np.float32)

    x = y - y.mean(0)
    roots, vectors = (part[..., :30] for part in pca(x))
    scores = (vectors / roots).T @ x
    x /= (x - (vectors * roots) @ np.where(abs(scores) < 2.3, 0, scores)).std(0)
    roots, vectors = pca(x)
    return (vectors / roots).T @ (x - x.mean(1, keepdims=True)), vectors * roots


def run_fastica(whitened, time_courses, order):
    """Symmetric FastICA on skewness, in the leading `order` dimensions. Returns the mixing matrix."""
    whitened = whitened[:order]
    w = np.linalg.qr(np.random.default_rng(0).standard_normal((len(whitened),) * 2))[0].astype(np.float32)
    for _ in range(80):
        u, _, v = np.linalg.svd((w @ whitened) ** 2 @ whitened.T)
        w = u @ v
    return time_courses[:, :order] @ w.T


def score_decomposition(mix, y, time_courses, maps):
    y, mix, time_courses = y - y.mean(0), mix - mix.mean(0), time_courses - time_courses.mean(0)

    def correlate(a, b):
        return abs(np.corrcoef(a, b)[:PLANTED, PLANTED:])

    coefficients = np.linalg.pinv(mix) @ y
    noise = correlate(maps, coefficients / y.std(0)).max(0) < 0.25
    regions = (maps > 0.5).T / (maps > 0.5).sum(1)
    before = y @ regions
    after = before - mix[:, noise] @ (coefficients[noise] @ regions)
    kept = (after * time_courses).sum(0) / (before * time_courses).sum(0)
    match, clean = correlate(time_courses.T, mix.T).max(1), np.diag(correlate(time_courses.T, after.T))
    return np.array([match.mean(), kept.mean(), clean.mean(), noise.sum() / len(y)])


def measure_run(run, fwhm, seed, use_product_ica):
    y, time_courses, maps = plant_networks(run, fwhm, seed)
    bold = np.zeros((*run.mask.shape, len(y)), np.float32)
    bold[run.mask] = y.T
    whitened, principal_time_courses = compute_pca(y)
    with (
        product.save_temporary_run(bold, run.mask, run.tr, run.zooms) as (path, mask),
        tempfile.TemporaryDirectory() as out,
    ):
        melodic = product.run_json("dimest", path, "--mask", mask, "--method", "melodic")["ModelOrder"]
        if use_product_ica:
            product.run_json("ica", path, "--mask", mask, "-o", Path(out, "run.ica"))
            ours = np.loadtxt(Path(out, "run.ica/melodic_mix"), np.float32)
        else:
            ours = run_fastica(
                whitened, principal_time_courses, product.run_json("dimest", path, "--mask", mask)["MelodicDim"]
            )
    mixes = [
        ours,
        *(run_fastica(whitened, principal_time_courses, order) for order in (melodic, min(int(0.7 * len(y)), 150))),
    ]
    scores = np.array([score_decomposition(mix, y, time_courses, maps) for mix in mixes])
    print(f"{run.name:15}{fwhm} mm  " + format_scores(scores, [mix.shape[1] for mix in mixes]), flush=True)
    return scores


def format_scores(scores, orders=("", "", "")):
    cells = (
        f"{name} {order:3} " + " ".join(f"{x:.3f}" for x in row)
        for name, order, row in zip(("ours", "MELODIC", "wide"), orders, scores)
    )
    return " | ".join(cells)


def check_goals(scores, use_product_ica):
    ours, melodic, wide = scores.mean(0)
    lead, max_deficit, worst = (0.03, 0.045, 0.11) if use_product_ica else (-0.01, 0.08, 0.13)
    spent = max(0.27, melodic[3]) if use_product_ica else max(0.3, 1.1 * melodic[3])
    return {
        "match against MELODIC": f"under a lead of {lead}" * bool(ours[0] < min(melodic[0] + lead, wide[0] - 0.01)),
        "match against wide": f"over {max_deficit} behind" * bool(ours[0] < wide[0] - max_deficit),
        "worst run": f"over {worst} behind MELODIC" * bool((scores[:, 0, 0] < scores[:, 1, 0] - worst).any()),
        "kept": "less than MELODIC" * bool(ours[1] < melodic[1] - 0.01),
        "clean": "less than MELODIC" * bool(ours[2] < melodic[2] - 0.01),
        "spent": f"over {spent:.2f}" * bool(ours[3] > spent),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--ica", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--volumes", type=int, help="truncate each run to this many volumes")
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    print("order, match, kept, clean, spent")
    truncated_runs = (replace(run, bold=run.bold[..., : arguments.volumes]) for run in runs.load(arguments.names))
    scores = np.array(
        [measure_run(run, fwhm, arguments.seed, arguments.ica) for run in truncated_runs for fwhm in (0, 6)]
    )
    print(f"{'mean':21}" + format_scores(scores.mean(0)))
    sys.exit(not product.report_results("recovery", check_goals(scores, arguments.ica)))
