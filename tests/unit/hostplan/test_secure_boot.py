"""Which key signs a node's modules, and what happens while the firmware trusts none."""

from base64 import b64encode

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.reboot_plan import why_not_reboot
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.signing_key import read_signing_key
from support.cases import bare_facts, intent, settings, survey
from support.driver_cases import DEBIAN, T4, job, on, plan, provisioned
from support.keys import new_pair

SITE, OTHER = new_pair(), new_pair()
KEY = {"signing_key": SITE.key, "signing_certificate": SITE.certificate}


def with_keys(system, *enrolled, **platform):
    platform = {"secure_boot": "on", "enrolled_keys": [pair.digest for pair in enrolled], **platform}
    return on(system, bare_facts(T4), **platform)


def test_the_site_s_key_is_put_in_place_before_the_modules_are_built_and_is_in_no_plan():
    facts = with_keys("debian 12", SITE)
    assert list(plan(facts, **KEY)["steps"])[:3] == ["key", "files", "install"]
    assert SITE.key.splitlines()[1] not in str(survey(facts, **{f"nvidia_driver_{k}": v for k, v in KEY.items()}))
    assert "key" not in plan(with_keys("debian 12", SITE, signing_key=SITE.digest), **KEY)["steps"]


def test_a_node_without_secure_boot_is_not_given_the_key():
    assert "key" not in plan(on("debian 12", bare_facts(T4)), **KEY)["steps"]


@pytest.mark.parametrize("variables", [{}, KEY])
@pytest.mark.parametrize("system", ["debian 12", "rocky 9.6"])
def test_with_no_enrolled_key_the_node_s_only_work_is_to_stage_one(system, variables):
    facts = with_keys(system, OTHER)
    facts["pci"][0]["driver"] = "nouveau"
    result = survey(facts, **{f"nvidia_driver_{name}": value for name, value in variables.items()})
    assert (list(result["work"]["driver"]["steps"]), len(result["steps"])) == (["enrol"], 1)
    assert (result["refusals"], result["disrupts"], result["config"]) == ({}, [], None)


def test_a_key_that_is_not_enrolled_never_replaces_one_that_is():
    facts = provisioned(*DEBIAN, secure_boot="enrolled", enrolled_keys=[OTHER.digest], signing_key=OTHER.digest)
    assert (plan(facts)["steps"], list(plan(facts, **KEY)["steps"])) == ({}, ["enrol"])


def test_ubuntu_needs_no_key_unless_its_driver_is_nvidia_s():
    assert job(with_keys("ubuntu 24.04"))["kernel"]["is_signed"]
    assert list(plan(with_keys("ubuntu 24.04"), source="nvidia")["steps"]) == ["enrol"]
    assert "key" in plan(with_keys("ubuntu 24.04", SITE), source="nvidia", **KEY)["steps"]
    assert job(with_keys("ubuntu 22.04", SITE), **KEY)["kernel"]["is_signed"]
    assert "dkms" in plan(with_keys("ubuntu 22.04", SITE), source="distribution", **KEY)


def test_a_module_that_the_next_boot_would_reject_stops_a_reboot_and_is_built_again():
    facts = provisioned(*DEBIAN, secure_boot="enrolled")
    facts["platform"].update(next_kernel_has_module=True, rejects_next_module=True)
    assert "Secure Boot" in why_not_reboot(survey(facts))
    assert [needs["release"] for needs in job(facts)["kernel"]["kernels"]] == [facts["system"]["kernel"]]
    assert plan(facts)["disrupts"] == []


def certificate_of(key, certificate):
    return intent(nvidia_driver_signing_key=key, nvidia_driver_signing_certificate=certificate).driver.certificate


def test_a_key_is_text_or_a_file_as_people_have_them(tmp_path):
    (tmp_path / "MOK.priv").write_text(SITE.key)
    (tmp_path / "MOK.der").write_bytes(SITE.der)
    assert certificate_of(str(tmp_path / "MOK.priv"), str(tmp_path / "MOK.der")) == SITE.digest
    assert certificate_of(SITE.key.replace("\n", "\r\n"), SITE.key + SITE.certificate) == SITE.digest


@pytest.mark.parametrize(
    ("key", "certificate", "cause"),
    [
        (SITE.key, None, "Set both"),
        (OTHER.key, SITE.certificate, "is not the key of"),
        (SITE.key[:900], SITE.certificate, "nvidia_driver_signing_key is not"),
        ("".join(SITE.key.splitlines()[1:-1]), SITE.certificate, "nvidia_driver_signing_key is neither"),
        (SITE.key, SITE.key, "nvidia_driver_signing_certificate is not"),
    ],
    ids=["alone", "another", "cut", "without its frame", "twice"],
)
def test_a_bad_key_is_refused_and_never_shown(key, certificate, cause):
    with pytest.raises(GpuError, match=cause) as refusal:
        certificate_of(key, certificate)
    assert SITE.key.splitlines()[1][:40] not in str(refusal.value)


def test_a_key_in_base64_is_not_looked_for_as_a_file():
    chosen = settings(
        nvidia_driver_signing_key=b64encode(SITE.key.encode()).decode(), nvidia_driver_signing_certificate="x"
    )
    with pytest.raises(GpuError, match="neither PEM text nor"):
        read_signing_key(chosen, pytest.fail)
