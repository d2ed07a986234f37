import os
import sys
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

BESIDE_THE_CHECKOUT = Path(__file__).parents[3] / "shared/data/nvidia-smi"


@pytest.fixture(scope="session")
def captures():
    folder = Path(os.environ.get("NVIDIA_SMI_CAPTURES", BESIDE_THE_CHECKOUT))
    if not folder.is_dir():
        pytest.skip("other projects' nvidia-smi captures are not here; set NVIDIA_SMI_CAPTURES to their folder")
    return folder


LAST = "test_every_finding_is_produced_by_some_test"


@pytest.fixture(scope="session", autouse=True)
def produced_findings():
    """The ids that the collection's own code has made so far, for the test that runs last."""
    ids, make, replace = set(), Finding.__new__, Finding._replace

    def noting(cls, id, *arguments, **keywords):
        if "/plugins/" in sys._getframe(1).f_code.co_filename:
            ids.add(id)
        return make(cls, id, *arguments, **keywords)

    def replacing(finding, **fields):
        if "id" in fields and "/plugins/" in sys._getframe(1).f_code.co_filename:
            ids.add(fields["id"])
        return replace(finding, **fields)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Finding, "__new__", noting)
        patch.setattr(Finding, "_replace", replacing)
        yield ids


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: item.name == LAST)
    is_whole = config.args in (["tests/unit"], [str(config.rootpath / "tests/unit")]) and not config.option.keyword
    if items and items[-1].name == LAST and not is_whole:
        items[-1].add_marker(pytest.mark.skip(reason="it needs all of tests/unit to have run"))
