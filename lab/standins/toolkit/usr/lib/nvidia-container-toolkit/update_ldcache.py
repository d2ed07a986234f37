"""The one hook of a CDI specification that a container here needs: it makes the driver's libraries loadable."""

import json
import os
import sys
from pathlib import Path

bundle = Path(json.load(sys.stdin)["bundle"])
root = bundle / json.loads((bundle / "config.json").read_text())["root"]["path"]
folders = [word for word in sys.argv[1:] if word.startswith("/")]
os.execv("/sbin/ldconfig", ["ldconfig", "-r", str(root), *folders])
