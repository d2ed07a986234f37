"""Whether CUDA starts, which nvidia-smi does not prove."""

from __future__ import annotations

import os
import re
import sys

from .._base.record import CudaFacts, CudaState
from .._smi.command import run_within

# In a child, since cuInit can hang or crash. It makes no context, so it takes no memory and suits exclusive mode.
PROGRAM = """
import ctypes
try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    raise SystemExit(f"absent: {error}")
code, name = cuda.cuInit(0), ctypes.c_char_p()
cuda.cuGetErrorName(code, ctypes.byref(name))
print(f"cuInit: {code} {(name.value or b'').decode()}")
"""


def probe_cuda(seconds: float) -> CudaFacts:
    # Pods get none of the login's settings. A pipe folder that does not exist keeps the child away from MPS.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("CUDA_", "LD_LIBRARY"))}
    environment["CUDA_MPS_PIPE_DIRECTORY"] = "/nonexistent"
    answer = run_within(seconds, [sys.executable, "-I", "-S", "-c", PROGRAM], environment)
    if answer is None:
        return _fact("hung", f"cuInit gave no answer in {seconds:g} s")
    if result := re.search(r"cuInit: (\d+) ?(\w*)", answer.text):
        code = int(result[1])
        return _fact("failed", f"cuInit returns {code} {result[2]}", code) if code else _fact("working", "", code)
    if answer.status < 0:
        return _fact("failed", f"cuInit died of signal {-answer.status}")
    reason = answer.text.rpartition("\n")[2]
    # Anything else is about this Python, which may lack ctypes, and says nothing of CUDA.
    return _fact("absent" if reason.startswith("absent: ") else "unknown", reason.removeprefix("absent: "))


def _fact(state: CudaState, message: str, code: int | None = None) -> CudaFacts:
    return {"state": state, "code": code, "message": message.strip()[:300]}
