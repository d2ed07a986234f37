import os
from pathlib import Path

import pytest
from support.cluster import cordoned, delete_jobs
from support.playbooks import site

from lab import fleet, host, lifecycle
from lab.cluster import kubectl

# These share the nodes of inventory/, and each leaves them as the next can use them. The others start their own.
ORDER = (
    "first_run",
    "node_faults",
    "reports",
    "bundles",
    "validation",
    "examples",
    "discovery",
    "burn_in",
    "sharing",
    "mig",
    "recovery",
    "maintenance",
    "repair",
    "rolling",
    "uninstall",
)


def pytest_collection_modifyitems(items):
    places = {f"test_{name}": place for place, name in enumerate(ORDER)}
    items.sort(key=lambda item: places.get(item.path.stem, len(ORDER)))


def paths_in(variable):
    return [Path(path) for path in os.environ.get(variable, "").split(os.pathsep) if path]


class Lab:
    """One lab serves all tests, and is started again only when a test needs other or fresh nodes."""

    is_standard = False

    def start(self, fleet_file=fleet.DEFAULT_FLEET, only=None):
        self.is_standard = False
        programs, toolkit = (next(iter(paths_in(name)), None) for name in ("LAB_PROGRAMS", "LAB_TOOLKIT"))
        lifecycle.up(fleet_file, only, paths_in("LAB_CHART"), programs, toolkit)

    def reset(self):
        """Back to what inventory/ describes."""
        if not self.is_standard:
            self.start()
        self.is_standard = False
        delete_jobs()
        site(gpu_allow_disruption=True).passed()
        for node in cordoned():
            kubectl("uncordon", node)
        self.is_standard = True


@pytest.fixture(scope="session")
def lab():
    if obstacles := host.obstacles():
        pytest.skip(f"the lab needs {'; '.join(obstacles)}")
    yield Lab()
    if not os.environ.get("LAB_KEEP"):
        lifecycle.down()


@pytest.fixture
def provisioned(lab):
    lab.reset()


@pytest.fixture(scope="module")
def provisioned_once(lab):
    lab.reset()


@pytest.fixture
def no_jobs(provisioned_once):
    delete_jobs()
