"""Regenerates the noise of docs/methods/published.md, and checks the orders that MELODIC itself gave on it."""

import sys

import numpy as np

import product
import synthetic as syn

ORDERS = {0: 11, 1: 1, 1.5: 1, 2: 58, 2.5: 120, 3: 166}  # by FWHM in voxels


def check_orders(noise, mask, fwhm):
    bold = np.moveaxis(syn.smooth(np.moveaxis(noise, 3, 0), fwhm, "reflect"), 0, 3).astype(np.float32)
    with product.save_temporary_run(bold, mask, 1) as (bold_path, mask_path):
        orders = {
            method: product.run_json("dimest", bold_path, "--mask", mask_path, "--method", method)["ModelOrder"]
            for method in ("melodic", "derived", "matched", "edge")
        }
    print(f"FWHM {fwhm}: {orders}", flush=True)
    expected = {"melodic": ORDERS[fwhm], "edge": 0} | ({"derived": 1, "matched": 1} if fwhm <= 2.5 else {})
    return ", ".join(method for method, order in expected.items() if orders[method] != order)


if __name__ == "__main__":
    noise = np.random.default_rng(7000).normal(size=(48, 48, 30, 400))
    mask = np.pad(np.ones((40, 40, 24), bool), [(4, 4), (4, 4), (3, 3)])
    sys.exit(
        not product.report_results("published", {f"FWHM {fwhm}": check_orders(noise, mask, fwhm) for fwhm in ORDERS})
    )
