"""Scores the default estimator on synthetic runs. Usage: accuracy.py [--first] [SEED ...]

--first runs only the basic scenarios, on one seed and with wider tolerances.
"""

import sys

import product
import synthetic as syn
from synthetic import Scenario as S

BASIC = [
    *[S(f"noise, FWHM {f}", fwhm=f, volumes=400) for f in (0, 1, 2, 3, 4)],
    S("noise, 60 volumes", fwhm=2.5, volumes=60, ar=0.2),
    S("noise, 800 volumes", fwhm=3, volumes=800, ar=0.5, tr=0.8),
    S("noise, in-plane", fwhm=(3, 3, 0)),
    S("noise, long-tailed", fwhm=2.5, field=syn.long_tailed),
    S("noise, thermal mix", fwhm=2.5, field=syn.thermal_mix),
    S("noise, uneven smoothness", fwhm=2.5, field=syn.uneven_smoothness),
    S("noise, upsampled", fwhm=2.5, field=syn.upsampled),
    *[S(f"noise, varying AR, FWHM {f}", fwhm=f, ar=0.3, ar_spread=0.15) for f in (0, 2.5)],
    *[
        S(f"noise, {applied.__name__}, FWHM {f}", fwhm=f, ar=0.3, filter=applied)
        for applied in (
            syn.cosine_high_pass,
            syn.feat_high_pass,
            syn.band_pass,
            syn.confounds_removed,
            syn.slice_timing,
        )
        for f in (0, 2.5)
    ],
    *[S(f"{k} sources, FWHM {f}", fwhm=f, sources=k) for k in (10, 40) for f in (0, 2, 3)],
    *[
        S(f"{k} sources, FEAT, FWHM {f}", fwhm=f, sources=k, ar=0.3, filter=syn.feat_high_pass)
        for k in (10, 40)
        for f in (0, 2.5)
    ],
    S("8 sources, 60 volumes", sources=8, volumes=60, ar=0.2, peak=(3, 6)),
    S("30 weak sources", sources=30, peak=(0.7, 1.5)),
    S("40 sources, long-tailed", sources=40, volumes=300, ar=0.3, ar_spread=0.15, field=syn.long_tailed),
    S("25 sources, upsampled", sources=25, volumes=300, fwhm=3, ar=0.4, field=syn.upsampled, peak=(2, 5)),
    S("80 sources", sources=80, volumes=400, ar=0.3),
    S("60 sources, 800 volumes", sources=60, volumes=800, fwhm=2.5, ar=0.5, tr=0.8, filter=syn.cosine_high_pass),
]
HARDER = [
    *[
        S(f"noise, {field.__name__}, FWHM {f}", fwhm=f, field=field)
        for field in (syn.uneven_volumes, syn.realigned)
        for f in (0, 2)
    ],
    *[S(f"noise, brick_wall, FWHM {f}", fwhm=f, ar=0.3, filter=syn.brick_wall) for f in (0, 2)],
    S("15 sources, realigned", fwhm=1, sources=15, ar=0.3, field=syn.realigned, filter=syn.feat_high_pass),
    S("15 sources, brick_wall", sources=15, volumes=300, filter=syn.brick_wall),
]


def compute_count_error(order: int, planted: int, detectable: int) -> int:
    """Returns the distance of `order` from the accepted range [detectable, planted]."""
    return max(detectable - order, order - planted, 0)


def score_scenarios(scenarios, seeds, zero_fraction_goal=0.95, false_goal=1, mean_goal=0.015, worst_goal=0.2) -> bool:
    false_counts, fractions = [], []
    for s in scenarios:
        for seed in seeds:
            run = syn.make_run(s, seed)
            order = product.estimate_order(run.bold, run.mask, s.tr)
            print(
                f"{s.name:42} seed {seed}: order {order:3}, planted {s.sources:3}, detectable {run.detectable:3}",
                flush=True,
            )
            if s.sources:
                fractions.append(compute_count_error(order, s.sources, run.detectable) / s.sources)
            else:
                false_counts.append(order)
    zero_fraction = sum(count == 0 for count in false_counts) / len(false_counts)
    mean = sum(fractions) / len(fractions)
    print(
        f"noise: {zero_fraction:.0%} of runs at 0 (goal {zero_fraction_goal:.0%}), "
        f"worst {max(false_counts)} (goal {false_goal}); "
        f"sources: mean miss {mean:.1%} (goal {mean_goal:.1%}), worst {max(fractions):.0%} (goal {worst_goal:.0%})"
    )
    return (
        zero_fraction >= zero_fraction_goal
        and max(false_counts) <= false_goal
        and mean <= mean_goal
        and max(fractions) <= worst_goal
    )


if __name__ == "__main__":
    if "--first" in sys.argv:
        sys.exit(not score_scenarios(BASIC, [1], 0.7, 6, 0.04, 0.3))
    sys.exit(not score_scenarios(BASIC + HARDER, [int(seed) for seed in sys.argv[1:]] or [1, 2, 3]))
