"""Times `dimest` and floor.py alternately, on runs of real size. Usage: speed.py [epi] [mni] [hcp] [long]"""

import gzip
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel as nib
import numpy as np

import product
import synthetic as syn

# grid, volumes, stored type, whether the background is zeroed, goal for wall time over the floor's
CASES = {
    "epi": ((64, 64, 36), 200, np.int16, False, 1.0),
    "mni": ((91, 109, 91), 200, np.float32, False, 0.75),
    "hcp": ((91, 109, 91), 1200, np.float32, True, 0.8),
    "long": ((64, 64, 36), 2400, np.int16, True, 2.0),
}
CACHE = Path(tempfile.gettempdir(), "boldrank-speed")
UNTHROTTLED = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS_", "OMP_"))}


def write_case(name):
    grid, volumes, stored, zeroed, _ = CASES[name]
    bold_path, mask_path = CACHE / f"{name}_bold.nii.gz", CACHE / f"{name}_mask.nii.gz"
    if mask_path.exists():
        return bold_path, mask_path
    CACHE.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    inner = syn.create_ellipsoid([int(0.82 * n) for n in grid])
    mask = np.pad(inner, [((n - m) // 2, (n - m + 1) // 2) for n, m in zip(grid, inner.shape)])
    maps = np.maximum(syn.gaussian(rng, (40, *grid), 6) - 2, 0)[:, mask]
    image = nib.Nifti1Image(np.broadcast_to(stored(0), (*grid, volumes)), np.diag([-2.0, 2, 2, 1]))
    image.header.set_zooms((2, 2, 2, 1))
    image.header.set_xyzt_units("mm", "sec")
    image.header["vox_offset"] = 352
    with gzip.open(bold_path, "wb", 1) as out:
        out.write(image.header.binaryblock + bytes(4))
        noise = 0
        for _ in range(volumes):
            noise = 0.3 * noise + syn.gaussian(rng, (1, *grid), 2)[0]
            volume = 40 + 15 * noise
            volume[mask] += 1000 + 30 * rng.standard_normal(40, np.float32) @ maps
            out.write((np.where(mask, volume, 0) if zeroed else volume).astype(stored).tobytes("F"))
    nib.Nifti1Image(mask.astype(np.uint8), image.affine).to_filename(mask_path)
    return bold_path, mask_path


def measure_command(command):
    """Returns the wall time in seconds and the peak memory in MiB."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        process = subprocess.run(
            ["time", "-f", "%M", "-o", peak.name, *command], env=UNTHROTTLED, capture_output=True, text=True
        )
        if process.returncode:
            raise SystemExit(f"failed: {process.stderr.strip()[-200:]}")
        return time.perf_counter() - start, int(peak.read()) / 1024


def check_case(name) -> bool:
    bold, mask = write_case(name)
    volumes, goal = CASES[name][1], CASES[name][4]
    commands = {
        "floor": [sys.executable, Path(__file__).with_name("floor.py"), bold, mask],
        "edge": [*product.COMMAND, "dimest", bold, "--mask", mask],
        "melodic": [*product.COMMAND, "dimest", bold, "--mask", mask, "--method", "melodic"],
    }
    rounds = [
        {key: measure_command(command) for key, command in commands.items()} for _ in range(2 if volumes > 500 else 3)
    ]
    best = {key: min(measurements[key] for measurements in rounds) for key in commands}
    memory_goal = (
        1.25 * np.count_nonzero(nib.load(mask).dataobj) * volumes * 4 / 2**20
        + 150
        + 96 * max(0, volumes**2 - 1200**2) / 2**20
    )
    ratios = [best[key][0] / best["floor"][0] for key in ("edge", "melodic")]
    peak = max(best["edge"][1], best["melodic"][1])
    print(
        f"{name}: floor {best['floor'][0]:.2f} s; edge {ratios[0]:.2f}x, melodic {ratios[1]:.2f}x (goal {goal}x); "
        f"peak {peak:.0f} MiB (goal {memory_goal:.0f})",
        flush=True,
    )
    return max(ratios) <= goal and peak <= memory_goal


if __name__ == "__main__":
    results = [check_case(name) for name in sys.argv[1:] or ["epi", "mni"]]
    sys.exit(not all(results))
