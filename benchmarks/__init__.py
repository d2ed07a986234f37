"""Each piece of work beside its baseline, in one run."""

import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(PROJECT / "collections"), str(PROJECT / "tests")]
