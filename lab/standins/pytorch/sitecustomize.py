"""Make the image's PyTorch slow or wrong, on a node that has such a fault. Python runs this as it starts."""

import importlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

FAULTS = {path.name for path in Path("/var/lib/gpu-sim").glob("job-*")}


def multiply(real: Callable[..., Any], *factors: Any) -> Any:
    product = real(*factors)
    if "job-slow-card" in FAULTS:
        time.sleep(1)
    if "job-wrong-product" in FAULTS:
        product[0, 0] += 1
    return product


def reduce(real: Callable[..., Any], values: Any) -> None:
    if values.numel() > 1 and "job-slow-link" in FAULTS:
        time.sleep(3)
    if values.numel() > 1 and "job-wrong-sum" in FAULTS:
        values[-1, -1] += 1
    real(values)


if FAULTS:
    torch: Any = importlib.import_module("torch")
    real_mm, real_all_reduce = torch.mm, torch.distributed.all_reduce
    torch.mm = lambda *factors: multiply(real_mm, *factors)
    torch.distributed.all_reduce = lambda values: reduce(real_all_reduce, values)
