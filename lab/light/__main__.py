"""Serve the light tier until Ctrl-C, or until its kubeconfig is removed."""

import argparse
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from lab.light import light_cluster


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kubeconfig", type=Path, help="where to write the cluster's kubeconfig")
    parser.add_argument("--controllers", action="store_true", help="also run the controller-manager")
    arguments = parser.parse_args()
    kubeconfig = arguments.kubeconfig
    if kubeconfig.exists():
        parser.error(f"{kubeconfig} exists. Name a new file.")
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        cluster = stack.enter_context(light_cluster(controllers=arguments.controllers))
        stack.callback(kubeconfig.unlink, missing_ok=True)
        cluster.write_kubeconfig(kubeconfig)
        print(f"The light tier is up: export KUBECONFIG={kubeconfig.resolve()}", flush=True)
        while kubeconfig.exists():
            time.sleep(0.2)


if __name__ == "__main__":
    main()
