"""gpu-job [SECONDS]: stands in for a CUDA program. It fails without a GPU, and holds those it is given."""

import subprocess
import time

from . import machine


def main(arguments: list[str]) -> None:
    machine.hold(machine.read()["gpus"])
    machine.start_cuda()
    subprocess.run(["nvidia-smi", "-L"], check=True)
    time.sleep(float(arguments[0]) if arguments else 0)
