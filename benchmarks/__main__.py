"""Measure each piece of work beside its baseline. docs/performance.md has the method."""

import argparse

from benchmarks import job_test, provisioning, rolling_patch, scale
from benchmarks.measure import print_heading

PARTS = {"lab": provisioning, "scale": scale, "roll": rolling_patch, "job-test": job_test}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", choices=PARTS, help="lab needs root, and replaces the lab that is up")
only = parser.parse_args().only
print_heading()
for part in [only] if only else PARTS:
    PARTS[part].print_rows()
