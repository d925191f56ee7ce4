"""Compares the product with recorded reference results. Usage: parity.py melodic|reml [DIRECTORY ...]"""

import json
import sys
from pathlib import Path

import numpy as np

import data
import product


def differs(actual, expected, tolerance) -> bool:
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    return actual.shape != expected.shape or not abs(actual - expected).max() <= tolerance * abs(expected).max()


def list_melodic_cases(directory):
    return {case["bold"]: (directory, case) for case in json.loads((directory / "expected.json").read_text())}


def check_melodic(directory, case):
    actual = product.run_json(
        "dimest", directory / case["bold"], "--mask", directory / case["mask"], "--method", "melodic"
    )
    failures = [key for key in ("VoxelCount", "EffectiveSamples", "Criteria") if actual[key] != case[key]]
    failures += [key for key in ("Resels", "Eigenvalues") if differs(actual[key], case[key], 1e-5)]
    failures += ["ModelOrder"] * (actual["ModelOrder"] != case["Criteria"]["lap"])
    return ", ".join(failures)


def list_reml_cases(directory):
    return {
        path.parent.name: (path.parent, json.loads(path.read_text()))
        for path in sorted(directory.glob("*/expected.json"))
    }


def check_reml(directory, expected):
    design = ["--design", directory / "X.tsv"] if (directory / "X.tsv").exists() else []
    components = [word for q in sorted(directory.glob("Q*.tsv")) for word in ("--component", q)]
    actual = product.run_json("reml", "--covariance", directory / "Cy.tsv", *design, *components)
    keys = ("Hyperparameters", "Precision", "EstimableComponents")
    return ", ".join(key for key in keys if differs(actual[key], expected[key], 1e-6))


# For each kind: the function that lists a directory's cases, the check, and the public data's additional cases.
KINDS = {
    "melodic": (list_melodic_cases, check_melodic, ("melodic/expected.json", "real/expected.json")),
    "reml": (list_reml_cases, check_reml, ("reml/dyestuff",)),
}

if __name__ == "__main__":
    kind, directories, skipped = sys.argv[1], [Path(directory) for directory in sys.argv[2:]], {}
    list_cases, check_case, public_files = KINDS[kind]
    if not directories:
        found = {name: data.run_unless_missing(data.get_public_path, name) for name in public_files}
        skipped = {name: path for name, path in found.items() if isinstance(path, data.MissingDataError)}
        directories = [path.parent for name, path in found.items() if name not in skipped]
        directories += [data.TESTS / kind, data.REFERENCES / kind]
    cases = {name: case for directory in directories for name, case in list_cases(directory).items()}
    sys.exit(not product.report_results(kind, skipped | {name: check_case(*case) for name, case in cases.items()}))
