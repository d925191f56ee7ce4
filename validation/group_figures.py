"""Compares `gica` with nilearn's CanICA, for docs/methods/results.md.

Usage: group_figures.py [SEED] | group_figures.py real DIRECTORY

CanICA is given the true number of networks, or 20 on the real study. It neither smooths nor thresholds.
"""

import sys
from contextlib import ExitStack
from pathlib import Path

import nibabel as nib
import numpy as np
from nilearn.decomposition import CanICA

import groups


def run_canica(bolds, mask, order, **filters):
    ica = CanICA(mask=str(mask), n_components=order, smoothing_fwhm=None, threshold=None, random_state=0, **filters)
    return ica.fit([str(bold) for bold in bolds]).components_img_.get_fdata()[nib.load(mask).get_fdata() > 0].T


def compare_synthetic(seed):
    for name, (shared, artefact_count, fwhm, _) in groups.CASES.items():
        if not shared:
            continue
        runs, networks = groups.make_study(np.random.default_rng([seed, *name.encode()]), shared, artefact_count, fwhm)
        with ExitStack() as stack:
            bolds, mask = groups.save_study(stack, runs)
            maps_by_tool = {"gica": groups.run_gica(bolds, mask)[1], "CanICA": run_canica(bolds, mask, shared)}
        for tool, maps in maps_by_tool.items():
            r = groups.match_maps(networks, maps)
            print(f"{name}, {tool}: {(r > 0.7).sum()} of {shared} recovered, at a mean r of {r.sum() / shared:.2f}")


def compare_real(directory):
    """Uses the same three splits as groups.py."""
    bolds, mask = sorted(directory.glob("sub-*_bold.nii.gz")), directory / "mask.nii.gz"
    halves = [np.array_split(np.random.default_rng(seed).permutation(bolds), 2) for seed in range(3)]
    tools = {
        "gica": lambda half: groups.run_gica(half, mask, "--high-pass", 100, "--dim", 20)[1],
        "CanICA": lambda half: run_canica(half, mask, 20, high_pass=0.01, t_r=2.0),
    }
    for tool, compute_maps in tools.items():
        match = np.mean([groups.match_maps(*map(compute_maps, pair)).mean() for pair in halves])
        print(f"{tool}: halves match at {match:.3f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["real"]:
        compare_real(Path(sys.argv[2]))
    else:
        compare_synthetic(int((sys.argv[1:] or [1])[0]))
