"""Locates the checks' data files, and skips checks whose public data is absent."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS = ROOT / "tests/data"
REFERENCES = ROOT / "validation/references"
SKIPPED = 77  # the exit code, as in Automake's test harness


class MissingDataError(Exception):
    def __init__(self, name):
        self.reason = f"for lack of $BOLDRANK_DATA/{name}"


def get_public_path(name) -> Path:
    """Returns the path of a file or directory of the public data, or raises `MissingDataError`."""
    directory = os.environ.get("BOLDRANK_DATA")
    if not directory or not Path(directory, name).exists():
        raise MissingDataError(name)
    return Path(directory, name)


def run_unless_missing(case, *arguments):
    """Returns the result of `case`, or the `MissingDataError` that it raised, which is reported as skipped."""
    try:
        return case(*arguments)
    except MissingDataError as missing:
        return missing


def require_data(*names):
    """Exits with SKIPPED unless all of `names` are in the public data."""
    try:
        for name in names:
            get_public_path(name)
    except MissingDataError as missing:
        print(f"skipped: {Path(sys.argv[0]).name}, {missing.reason}")
        sys.exit(SKIPPED)
