"""Checks `boldrank gica` and `boldrank dualreg`. Usage: groups.py [SEED] | groups.py real DIRECTORY

Synthetic subjects share some networks, each slightly displaced, and have artefacts of their own. DIRECTORY holds
sub-*_bold.nii.gz and mask.nii.gz, as `gather.py more` writes them in `more/study`.
"""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import optimize, signal, stats

import product
import synthetic as syn

GRID, SUBJECTS = (28, 32, 24), 20
MASK = syn.create_ellipsoid(GRID)
# Shared networks, each subject's own artefacts, the noise's FWHM, and the accepted range of orders.
CASES = {
    "white noise": (0, 0, 0, (0, 0)),
    "smooth noise": (0, 0, 2, (0, 0)),
    "very smooth noise": (0, 0, 4, (0, 1)),
    "artefacts that nobody shares": (0, 4, 2.5, (0, 1)),
    "15 networks": (15, 0, 2.5, (14, 17)),
    "15 networks among artefacts": (15, 3, 2.5, (13, 19)),
    "30 networks among artefacts": (30, 2, 2, (27, 36)),
}
# How well the maps of `melodic -a concat --sep_vn -d 20` match between halves of the real study.
MELODIC_MATCH = 0.66


def make_study(rng, shared, artefact_count, fwhm):
    """Returns one run per subject (time by voxel), of random length, autocorrelation and scale, and the shared maps."""
    voxels = np.argwhere(MASK)

    def create_blobs(centres, widths):
        return sum(
            np.exp(-0.5 * ((voxels - c) ** 2).sum(1) / (w * syn.SIGMA_PER_FWHM) ** 2) for c, w in zip(centres, widths)
        )

    def draw_blobs():
        return (rng.choice(voxels, 3), rng.uniform(3, 6, 3))

    networks, runs = [draw_blobs() for _ in range(shared)], []
    for _ in range(SUBJECTS):
        volumes, ar = rng.integers(70, 110), rng.uniform(0, 0.4)
        y = signal.lfilter([np.sqrt(1 - ar**2)], [1, -ar], syn.gaussian(rng, (volumes, *GRID), fwhm)[:, MASK], axis=0)
        maps = [
            peak * create_blobs(c + rng.normal(0, 0.5, c.shape), w)
            for (c, w), peak in zip(networks, np.geomspace(1.2, 2.2, shared))
        ]
        maps += [2 * create_blobs(*draw_blobs()) for _ in range(artefact_count)]
        y += rng.standard_normal((volumes, len(maps))) @ np.reshape(maps, (len(maps), len(voxels)))
        runs.append(10 ** rng.uniform(-1, 1) * (1000 + 15 * y))
    return runs, np.reshape([create_blobs(*network) for network in networks], (shared, len(voxels)))


def save_study(stack, runs):
    paths = []
    for y in runs:
        bold = np.zeros((*GRID, len(y)), np.float32)
        bold[MASK] = y.T
        paths.append(stack.enter_context(product.save_temporary_run(bold, MASK, 2.0)))
    return [bold for bold, _ in paths], paths[0][1]


def run_gica(bolds, mask, *options):
    """Returns the sidecar, and the maps inside the mask (None if there are no components)."""
    with tempfile.TemporaryDirectory() as scratch:
        actual = product.run_json("gica", *bolds, "--mask", mask, "-o", Path(scratch, "study.gica"), *options)
        path, inside = Path(scratch, "study.gica/melodic_IC.nii.gz"), nib.load(mask).get_fdata() > 0
        return actual, nib.load(path).get_fdata()[inside].reshape(inside.sum(), -1).T if path.exists() else None


def match_maps(a, b):
    r = abs(np.corrcoef(a, b)[: len(a), len(a) :])
    return r[optimize.linear_sum_assignment(-r)]


def check_order(name, seed):
    *design, (minimum, maximum) = CASES[name]
    runs, networks = make_study(np.random.default_rng([seed, *name.encode()]), *design)
    with ExitStack() as stack:
        bolds, mask = save_study(stack, runs)
        (actual, maps), (_, reversed_maps) = run_gica(bolds, mask), run_gica(bolds[::-1], mask)
    recovered_count = int((match_maps(networks, maps) > 0.7).sum()) if len(networks) and maps is not None else 0
    print(f"{name}: order {actual['ModelOrder']}; {recovered_count} of {len(networks)} networks recovered", flush=True)
    failures = [f"expected {minimum} to {maximum}"] * (not minimum <= actual["ModelOrder"] <= maximum)
    failures += ["networks are lost"] * (recovered_count < 0.85 * len(networks))
    return ", ".join(failures + ["the order of the arguments matters"] * (not np.array_equal(maps, reversed_maps)))


def check_dual_regression(seed):
    """Compares `dualreg` with FSL's two stages, using normalised time courses."""
    runs, networks = make_study(np.random.default_rng(seed), 6, 1, 2)
    with ExitStack() as stack:
        bolds, mask = save_study(stack, runs[:3])
        out, volume = Path(stack.enter_context(tempfile.TemporaryDirectory())), np.zeros((*GRID, 6), np.float32)
        volume[MASK] = networks.T
        nib.Nifti1Image(volume, nib.load(mask).affine).to_filename(out / "maps.nii.gz")
        product.run_json("dualreg", out / "maps.nii.gz", *bolds, "--mask", mask, "-o", out / "dr")
        stacked, errors = nib.load(out / "dr/dr_stage2_ic0004.nii.gz").get_fdata()[MASK], []
        for s, y in enumerate(runs[:3]):
            time_courses = (
                np.linalg.pinv((networks - networks.mean(1, keepdims=True)).T) @ (y - y.mean(1, keepdims=True)).T
            ).T
            maps = np.linalg.pinv(stats.zscore(time_courses, ddof=1)) @ (y - y.mean(0))
            actual_time_courses = np.loadtxt(out / f"dr/dr_stage1_subject{s:05}.txt")
            actual_maps = nib.load(out / f"dr/dr_stage2_subject{s:05}.nii.gz").get_fdata()[MASK].T
            errors += [
                abs(actual - expected).max() / abs(expected).max()
                for actual, expected in (
                    (actual_time_courses, time_courses),
                    (actual_maps, maps),
                    (stacked[:, s], maps[4]),
                )
            ]
    return f"off by {max(errors):.1e}" * bool(max(errors) > 1e-3)


def check_real_study(directory):
    """Checks reproducibility over three random splits of the subjects."""
    bolds, mask, options = sorted(directory.glob("sub-*_bold.nii.gz")), directory / "mask.nii.gz", ("--high-pass", 100)
    halves = [np.array_split(np.random.default_rng(seed).permutation(bolds), 2) for seed in range(3)]
    match = np.mean(
        [match_maps(*(run_gica(half, mask, *options, "--dim", 20)[1] for half in pair)).mean() for pair in halves]
    )
    counts = [run_gica(part, mask, *options)[0]["ComponentCount"] for part in (bolds, *halves[0], *halves[1])]
    print(f"at 20 components, halves match at {match:.3f}; components for all, and for four halves: {counts}")
    return {
        "match": f"not 0.03 ahead of MELODIC's {MELODIC_MATCH}" * bool(match < MELODIC_MATCH + 0.03),
        "order": "not 10 to 60" * (not 10 <= counts[0] <= 60),
        "steadiness": "halves differ by over 70%" * (max(counts[1:]) > 1.7 * min(counts[1:])),
    }


if __name__ == "__main__":
    if sys.argv[1:2] == ["real"]:
        sys.exit(not product.report_results("real groups", check_real_study(Path(sys.argv[2]))))
    seed = int((sys.argv[1:] or [1])[0])
    faults = {name: check_order(name, seed) for name in CASES} | {"dual regression": check_dual_regression(seed)}
    sys.exit(not product.report_results("groups", faults))
