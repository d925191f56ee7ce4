"""Scores the default estimate on runs whose parameters are drawn at random. Usage: drawn.py [--runs N] [SEED]

Each has two kinds of noise: thermal, which is white in space and in time, and physiological, which is smooth
and slow. The sum is then smoothed and filtered as a pipeline would. Every second run has no sources.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, signal

import accuracy
import product
import synthetic as syn

GRIDS = (36, 40, 28), (44, 48, 36), (52, 60, 44)
FILTERS = syn.unfiltered, syn.cosine_high_pass, syn.feat_high_pass, syn.confounds_removed


@dataclass(frozen=True)
class RunParameters:
    grid: tuple
    volumes: int
    tr: float
    fraction: float  # of the variance that is physiological, before smoothing
    width: float  # the physiological noise's FWHM in voxels
    ar: float  # the physiological noise's lag-1 autocorrelation
    smoothing: float  # FWHM in voxels
    filter: Callable
    sources: int
    peak = (1.5, 4.0)

    def __str__(self):
        return (
            f"{self.grid[0]}-grid x {self.volumes:4}, {self.fraction:3.0%} of FWHM {self.width:.1f} "
            f"at lag-1 {self.ar:.2f}, smoothed {self.smoothing:.1f}, {self.filter.__name__:17}"
        )


def draw_parameters(rng, with_sources) -> RunParameters:
    volumes = int(np.exp(rng.uniform(np.log(100), np.log(1000))))
    tr = 2.0 if volumes < 400 else 0.8
    return RunParameters(
        grid=GRIDS[rng.integers(len(GRIDS))],
        volumes=volumes,
        tr=tr,
        fraction=rng.uniform(0.1, 0.7),
        width=rng.uniform(1.5, 4.5),
        ar=rng.uniform(0, 0.6) ** (tr / 2),
        smoothing=rng.choice([0, rng.uniform(1.3, 2.5)]),
        filter=FILTERS[rng.integers(len(FILTERS))],
        sources=int(rng.integers(5, min(50, volumes // 6))) * with_sources,
    )


def make_run(rng, r: RunParameters) -> syn.Run:
    mask, shape = syn.create_ellipsoid(r.grid), (r.volumes, *r.grid)
    thermal = np.sqrt(1 - r.fraction) * syn.smooth(syn.gaussian(rng, shape, 0), r.smoothing)[:, mask]
    slow = np.sqrt(r.fraction) * syn.smooth(syn.gaussian(rng, shape, r.width), r.smoothing)[:, mask]
    slow[0] /= np.sqrt(1 - r.ar**2)
    slow = signal.lfilter([np.sqrt(1 - r.ar**2)], [1, -r.ar], slow, axis=0)
    applied = (np.eye(r.volumes) - 1 / r.volumes) @ r.filter(rng, r.volumes, r.tr)
    y, detectable, time_courses = (
        applied @ (thermal + slow) / np.sqrt(thermal.var() + slow.var()),
        0,
        np.zeros((r.volumes, 0)),
    )
    if r.sources:
        time_courses, maps = syn.draw_sources(rng, r, mask)
        time_courses = applied @ time_courses
        covariance = thermal.var() * np.eye(r.volumes) + slow.var() * linalg.toeplitz(r.ar ** np.arange(r.volumes))
        detectable = syn.count_detectable(y, time_courses @ maps, applied @ covariance @ applied.T)
        y += time_courses @ maps
    bold = np.zeros((*r.grid, r.volumes), np.float32, order="F")
    bold[mask] = (1000 + 15 * y).T
    return syn.Run(bold, mask, detectable, time_courses)


def generate_runs(seed, count):
    for i in range(count):
        rng = np.random.default_rng([seed, i])
        parameters = draw_parameters(rng, i % 2)
        yield parameters, make_run(rng, parameters)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=80)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    arguments, false_counts, fractions = parser.parse_args(), [], []
    for parameters, run in generate_runs(arguments.seed, arguments.runs):
        order = product.estimate_order(run.bold, run.mask, parameters.tr)
        print(
            f"{parameters}: order {order:3}, planted {parameters.sources:2}, detectable {run.detectable:2}", flush=True
        )
        if parameters.sources:
            fractions.append(
                accuracy.compute_count_error(order, parameters.sources, run.detectable) / parameters.sources
            )
        else:
            false_counts.append(order)
    zero_fraction = np.mean(np.array(false_counts) == 0)
    print(
        f"noise: {zero_fraction:.0%} of runs at 0 (goal 95%), worst {max(false_counts)} (goal 2); "
        f"sources: mean miss {np.mean(fractions):.1%} (goal 3.5%), worst {max(fractions):.0%} (goal 35%)"
    )
    sys.exit(
        not (
            zero_fraction >= 0.95 and max(false_counts) <= 2 and np.mean(fractions) <= 0.035 and max(fractions) <= 0.35
        )
    )
