"""Runs ICA at the order that `dimest` prints, and counts the recovered sources. Usage: handoff.py [SEED]"""

import sys

import numpy as np

import accuracy
import product
import synthetic as syn

SCENARIO_NAMES = {
    *(
        "10 sources, FWHM 3",
        "40 sources, FWHM 3",
        "25 sources, upsampled",
        "40 sources, long-tailed",
        "30 weak sources",
    ),
    *("10 sources, FEAT, FWHM 0", "40 sources, FEAT, FWHM 0", "40 sources, FEAT, FWHM 2.5"),
}


def compute_leading_eigenpairs(x, count):
    values, vectors = np.linalg.eigh(np.cov(x))
    return np.sqrt(values[-count:]), vectors[:, -count:]


def run_fastica(y, order):
    """MELODIC's variance normalisation and reduction, then symmetric FastICA on skewness."""
    x = y - y.mean(0)
    roots, vectors = compute_leading_eigenpairs(x, 30)
    scores = (vectors / roots).T @ x
    x /= (x - (vectors * roots) @ np.where(abs(scores) < 2.3, 0, scores)).std(0)
    roots, vectors = compute_leading_eigenpairs(x, order)
    whitened = (vectors / roots).T @ (x - x.mean(1, keepdims=True))
    unmixing = np.linalg.qr(np.random.default_rng(0).standard_normal((order, order)))[0]
    for _ in range(60):
        u, _, v = np.linalg.svd((unmixing @ whitened) ** 2 @ whitened.T)
        unmixing = u @ v
    return (vectors * roots) @ unmixing.T


if __name__ == "__main__":
    totals = np.zeros(3, int)
    for s in (s for s in accuracy.BASIC if s.name in SCENARIO_NAMES):
        run = syn.make_run(s, int(sys.argv[1]) if sys.argv[1:] else 1)
        with product.save_temporary_run(run.bold, run.mask, s.tr) as (bold, mask):
            order = product.run_json("dimest", bold, "--mask", mask)["MelodicDim"]
        mix = run_fastica(run.bold[run.mask].T.astype(float), order)
        match = abs(np.corrcoef(run.time_courses.T, mix.T)[: s.sources, s.sources :])
        counts = s.sources, (match.max(1) > 0.7).sum(), (match.max(0) < 0.5).sum()
        print(f"{s.name:30} -d {order:3}: {counts[1]} recovered, {counts[2]} of noise", flush=True)
        totals += counts
    planted, recovered, noise = totals
    print(f"recovered {recovered} of {planted} sources (goal 215), with {noise} components of noise (goal 30)")
    sys.exit(not (recovered >= 215 and noise <= 30))
