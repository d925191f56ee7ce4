"""Outlier volumes and invalid values from other tools' issue trackers, as small runs.
Usage: spoiled.py [CASE ...]

With VERBOSE=1, each command's result goes to standard error.
"""

import sys

import numpy as np
from scipy import stats

from small_runs import (
    GRID,
    MASK,
    OUTLIERS,
    VOLUMES,
    CaseRegistry,
    add_background,
    add_noise_scans,
    add_task_response,
    check_autocorrelation,
    check_false_positive_rate,
    check_order,
    check_real_order,
    copy_bold,
    create_block_regressor,
    create_rng,
    draw_burst_indices,
    join_failures,
    mentions_cause,
    run_command,
    zero_bursts,
)

CASES = CaseRegistry()


@CASES.add
def untouched():
    """The control run. Expected: its 10 sources, and its noise's lag-1 autocorrelation."""
    actual = run_command("dimest", copy_bold())
    return join_failures(
        check_order(actual, 10, 10),
        "warned of good volumes" * mentions_cause(actual, OUTLIERS),
        check_autocorrelation(run_command("reml", copy_bold(sources=0))),
    )


@CASES.add
def noise_scans_at_the_end():
    """BIDS 1024: three volumes with no excitation end the run. Expected: about 10, and a warning."""
    return check_order(run_command("dimest", add_noise_scans(copy_bold())), cause=OUTLIERS)


@CASES.add
def noise_scans_under_feat():
    """BIDS 1024, on the real run with --preset feat. Expected: about the unmodified order, and a warning."""
    return check_real_order(add_noise_scans, OUTLIERS, options=("--preset", "feat"))


@CASES.add
def last_volume_incomplete():
    """CMRR 386: stopped by hand, so every other slice of the last volume is empty. Expected: about 10, a warning."""
    bold = copy_bold()
    bold[:, :, 1::2, -1] = 0
    return check_order(run_command("dimest", bold), cause=OUTLIERS)


@CASES.add
def dummy_scans_left_in_real():
    """fMRIPrep 1136: the real run starts 15%, 4% and 1% too bright. Expected: the same order, and a warning."""
    return check_real_order(lambda bold, mask: bold * np.r_[1.15, 1.04, 1.01, np.ones(bold.shape[3] - 3)], OUTLIERS)


@CASES.add
def raw_censored_to_zero():
    """C-PAC 992: 18 volumes zeroed in a run that has its baseline. Expected: about 10, and a warning."""
    return check_order(run_command("dimest", zero_bursts(copy_bold())), cause=OUTLIERS)


@CASES.add
def censored_to_nan():
    """Like raw_censored_to_zero, with NaN. Expected: about 10, and a warning."""
    bold = copy_bold()
    bold[..., draw_burst_indices(create_rng())] = np.nan
    return check_order(run_command("dimest", bold), cause=OUTLIERS)


@CASES.add
def edge_slices_leave_the_field():
    """HCPpipelines 129: motion zeroes the slab's top and bottom in some volumes. Expected: 9 to 20, or a warning."""
    rng, bold, mask = create_rng(), copy_bold()[:, :, 4:-4], MASK[:, :, 4:-4]
    pose = stats.zscore(rng.standard_normal((3, VOLUMES)).cumsum(1), axis=1) * [[0.3], [0.02], [0.01]]
    x, y, z = (axis[..., None] - (n - 1) / 2 for axis, n in zip(np.indices(mask.shape), mask.shape))
    bold[abs(z + pose[0] + pose[1] * y + pose[2] * x) > mask.shape[2] / 2] = 0
    return check_order(run_command("dimest", bold, mask), maximum=20, cause="zero|field of view")


@CASES.add
def bright_voxels_wrap_around():
    """dcm2niix 215: unsigned values stored as signed, so the brightest 5% turn negative.
    Expected: about 10, or a warning."""
    bold = copy_bold()
    bold = np.rint(bold * 32767 / np.quantile(bold[MASK], 0.95)).astype(np.uint16).view(np.int16)
    return check_order(run_command("dimest", bold), cause="wrap|overflow|negative")


@CASES.add
def five_dimensions():
    """NIfTI's page on AFNI: the volumes lie along the fifth axis. Expected: about 10."""
    return check_order(run_command("dimest", copy_bold()[:, :, :, None]))


@CASES.add
def mask_with_resampling_dust():
    """nilearn 1171: a resampled mask is about 1e-15 outside the brain. Expected: the brain's voxels, and no others."""
    actual = run_command("dimest", add_background(copy_bold()), MASK + 1e-15 * create_rng().standard_normal(GRID))
    return join_failures(
        check_order(actual),
        f"{actual.get('VoxelCount')} voxels of {MASK.sum()}" * (actual.get("VoxelCount") != int(MASK.sum())),
    )


@CASES.add
def reml_with_noise_scans():
    """BIDS 1024: three volumes with no excitation end the run. Expected: lag-1 of 0.3, and a warning."""
    return check_autocorrelation(run_command("reml", add_noise_scans(copy_bold(sources=0))), cause=OUTLIERS)


@CASES.add
def reml_on_sessions():
    """SPM wikibook, Concatenation: two sessions, with lag-1 of 0.1 and 0.5, and a column each. Expected: tests at their
    level in both, as SPM fits each session alone."""
    bold = np.concatenate([copy_bold(sources=0, ar=0.1), 1.2 * copy_bold(sources=0, ar=0.5, fwhm=1.4)], 3)
    sessions = np.eye(2).repeat(VOLUMES, 0)
    actual = run_command(
        "reml",
        add_task_response(bold.copy()),
        design={"task": create_block_regressor(300), "session1": sessions[:, 0], "session2": sessions[:, 1]},
    )
    halves = slice(VOLUMES), slice(VOLUMES, None)
    return join_failures(*[check_false_positive_rate(actual, bold, sessions, rows) for rows in halves])


if __name__ == "__main__":
    sys.exit(not CASES.run("spoiled"))
