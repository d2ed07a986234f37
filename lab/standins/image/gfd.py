"""gpu-feature-discovery: describe the GPUs in a NodeFeature, which NFD turns into labels."""

import os
import time

from . import Refused, config, kube, labels, machine


def main(_arguments: list[str]) -> None:
    settings = config.load()
    if settings.strategy != "none" and not machine.may_monitor(machine.read()["gpus"]):
        raise Refused("error getting parent memory info: Insufficient Permissions")
    while True:
        found = {} if machine.has_fault("gfd-publishes-nothing") else labels.publish(machine.read(), settings)
        kube.publish_features(f"nvidia-features-for-{os.environ['NODE_NAME']}", found)
        time.sleep(5)
