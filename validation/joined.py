"""Several runs of one subject, estimated together as for multi-run FIX. Usage: joined.py [SEED]

Each run has its own length, baseline, drift, gain across the brain, and noise autocorrelation. The sources' maps
are shared.
"""

import sys
from contextlib import ExitStack

import numpy as np

import product
import synthetic as syn

GRID = (36, 38, 30)
MASK = syn.create_ellipsoid(GRID)
# Lengths, smoothness, sources, their peaks, and the accepted range of orders.
CASES = {
    "noise, two runs": ((150, 150), 0, 0, None, (0, 1)),
    "noise, four smooth runs": ((120, 200, 90, 160), 2.5, 0, None, (0, 1)),
    "15 sources, three runs": ((120, 200, 160), 2, 15, (2, 5), (15, 16)),
    "60 sources, six runs too short for them": ((60,) * 6, 1, 60, (2.5, 5), (56, 62)),
}


def make_runs(rng, lengths, fwhm, sources, peak):
    def draw_smooth_map():
        return syn.gaussian(rng, (8, *GRID), 8)[0][MASK]

    time_courses, maps = np.zeros((sum(lengths), 0)), np.zeros((0, MASK.sum()))
    if sources:
        time_courses, maps = syn.draw_sources(
            rng, syn.Scenario("", sources=sources, volumes=sum(lengths), peak=peak), MASK
        )
    for part in np.split(time_courses, np.cumsum(lengths)[:-1]):
        noise, rho = syn.gaussian(rng, (len(part), *GRID), fwhm)[:, MASK], rng.uniform(0, 0.5)
        for t in range(1, len(part)):
            noise[t] = rho * noise[t - 1] + np.sqrt(1 - rho**2) * noise[t]
        drift = np.outer(np.linspace(-2, 2, len(part)), draw_smooth_map())
        bold = np.zeros((*GRID, len(part)), np.float32)
        bold[MASK] = (
            rng.uniform(0.7, 1.4) * np.exp(0.2 * draw_smooth_map()) * (1000 + 15 * (noise + drift + part @ maps))
        ).T
        yield bold


def check_case(name, seed):
    *design, (minimum, maximum) = CASES[name]
    with ExitStack() as stack:
        paths = [
            stack.enter_context(product.save_temporary_run(bold, MASK, 2.0))
            for bold in make_runs(np.random.default_rng([seed, *name.encode()]), *design)
        ]
        bolds, options = [bold for bold, _ in paths], ("--mask", paths[0][1], "--detrend", 1)
        counts = [product.run_json("dimest", *order, *options)["ModelOrder"] for order in (bolds, bolds[::-1])]
    print(f"{name}: {counts[0]}; in reverse order {counts[1]}", flush=True)
    return f"expected{minimum} to {maximum}" * (not all(minimum <= count <= maximum for count in counts))


if __name__ == "__main__":
    sys.exit(
        not product.report_results(
            "joined runs", {name: check_case(name, int((sys.argv[1:] or [1])[0])) for name in CASES}
        )
    )
