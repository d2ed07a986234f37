"""The parsers against other people's captures of real GPUs, and the time limit."""

import re

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.cluster.plugins.filter.gpu import expected_capacity, expected_labels, from_nvidia_smi
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts import node as gpu_facts
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.kernel_log import kernel_log_of, read_kernel_text
from ansible_collections.gpufleet.cluster.plugins.module_utils._facts.node import (
    name_mig_devices,
    read_cards,
    read_gpus,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._mig.listings import (
    PROFILE_ROW,
    parse_compute_instances,
    parse_instances,
    parse_placements,
    parse_profiles,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._smi import command as smi
from ansible_collections.gpufleet.cluster.plugins.module_utils._smi.command import Smi
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._nvidia.mig_catalogue import profiles_of

# Capture: count, name, MiB, driver, MIG-capable.
REPORTS = {
    "k8s-test-infra/qx-a100.xml": (1, "NVIDIA A100-SXM4-40GB", 40960, "570.148.08", True),
    "k8s-test-infra/qx-h100.xml": (8, "NVIDIA H100 80GB HBM3", 81559, "580.105.08", True),
    "k8s-test-infra/qx-t4.xml": (1, "Tesla T4", 15360, "595.91.07", False),
    "telegraf/gtx-1070-ti.xml": (1, "GeForce GTX 1070 Ti", 4096, None, False),
    "rai-project/example1.xml": (1, "GRID K520", 4095, "352.99", False),
}


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Put a script in nvidia-smi's place."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(body, program="nvidia-smi"):
        (tmp_path / program).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n")
        (tmp_path / program).chmod(0o755)

    return install


@pytest.mark.parametrize(("name", "expected"), REPORTS.items())
def test_a_report_s_values(captures, name, expected):
    record = from_nvidia_smi((captures / name).read_text())
    gpu = record["gpus"][0]
    assert (
        len(record["gpus"]),
        gpu["name"],
        gpu["memory_mib"],
        record["driver_version"],
        gpu["mig_capable"],
    ) == expected


def test_the_filter_and_the_facts_read_every_report(captures, nvidia_smi):
    reports = sorted(captures.rglob("*.xml"))
    assert len(reports) >= 22
    for report in reports:
        text = report.read_text()
        record = from_nvidia_smi(text)
        assert [gpu["name"] for gpu in record["gpus"]] == re.findall("<product_name>(.*)<", text), report
        assert expected_capacity(record, {}, "0.20.0") == {"nvidia.com/gpu": len(record["gpus"])}
        assert (
            expected_labels(record, {}, "0.20.0")[0]["nvidia.com/gpu.memory"]
            == re.search(r"(?s)<fb_memory_usage>\s*<total>(\d+)", text.split("</mig_devices>")[-1])[1]
        )
        assert from_nvidia_smi(f"WARNING: infoROM is corrupted\n{text}".replace("\n", "\r\n")) == record
        nvidia_smi(f'[ "$1" = -q ] && exec cat "{report}"; echo "not a valid field"; exit 2')
        facts = read_gpus(Smi(10), [])
        assert (facts["driver"]["state"], len(facts["gpus"])) == ("working", len(record["gpus"])), report


def test_mig_devices_and_the_fabric_in_a_report(captures):
    partitioned = from_nvidia_smi((captures / "telegraf/a100-sxm4-v12.xml").read_text())
    assert [
        (each["gi"], each["memory_mib"], each["engines"]["decoder"]) for each in partitioned["gpus"][0]["mig_devices"]
    ] == [(gi, 19968, 1) for gi in (3, 4, 5, 6)]
    assert expected_capacity(partitioned, {"flags": {"migStrategy": "single"}}, "0.20.0") == {"nvidia.com/gpu": 4}
    tray, board = (
        from_nvidia_smi((captures / f"k8s-test-infra/qx-{name}.xml").read_text()) for name in ("gb200", "h100")
    )
    assert expected_labels(tray, {}, "0.20.0")[0]["nvidia.com/gpu.clique"] == "00000001-0000-0000-0000-000000000001.2"
    assert "nvidia.com/gpu.clique" not in expected_labels(board, {}, "0.20.0")[0]


def test_every_row_of_every_mig_table_is_read(captures):
    tables = 0
    for capture in captures.rglob("*.txt"):
        text = capture.read_text()
        rows = len(re.findall(r"\|.* MIG \d", text))
        if "GPU instances:  " in text:
            assert sum(map(len, parse_instances(text, "").values())) == rows > 0, capture
        elif "Compute instances:  " in text:
            assert sum(map(len, parse_compute_instances(text).values())) == rows > 0, capture
        elif "GPU instance profiles:" in text:
            assert len(PROFILE_ROW.findall(text)) == rows > 0, capture
        elif "Profile ID" in text and "Placement" in text:
            assert len(parse_placements(text)) == text.count("Profile ID"), capture
        else:
            assert (parse_instances(text, text), parse_profiles(text, text)) == ({}, {}), capture
            continue
        tables += 1
    assert tables >= 20


@pytest.mark.parametrize(
    ("product", "lgip", "lgipp"),
    [
        ("NVIDIA H100 80GB HBM3", "prickle-exporter/h100-mig-20260729/mig-profiles.txt", "dataproc/h100-mig-lgipp.txt"),
        ("NVIDIA H200", "prickle-exporter/h200-mig-20260726/mig-profiles.txt", "dataproc/h100-mig-lgipp.txt"),
        ("NVIDIA H100 NVL", "harvester/h100-94gb-mig-lgip-full.txt", "dataproc/h100-mig-lgipp.txt"),
        ("NVIDIA A100-SXM4-40GB", "harvester/a100-40gb-mig-lgip.txt", "dataproc/h100-mig-lgipp.txt"),
        ("NVIDIA RTX PRO 6000", "kubesimplify-rtx-pro-6000/mig-lgip.txt", "kubesimplify-rtx-pro-6000/mig-lgipp.txt"),
    ],
)
def test_the_catalogue_equals_what_real_cards_list(captures, product, lgip, lgipp):
    def shapes(profiles):
        return {(each.name, each.size, tuple(each.starts), each.most) for each in profiles}

    assert shapes(parse_profiles((captures / lgip).read_text(), (captures / lgipp).read_text())[0]) == shapes(
        profiles_of(product)
    )


def test_devices_get_their_true_profiles_even_where_the_xml_omits_them(captures):
    folder, gpu = (
        captures / "prickle-exporter/h100-mig-mixed-20260729",
        {"mig_devices": [{"gi": 13, "ci": 0, "memory_mib": 9984}]},
    )
    name_mig_devices(gpu, parse_instances((folder / "mig-gi.txt").read_text(), (folder / "mig-ci.txt").read_text())[0])
    found = [
        (each["profile"], each["slices_gi"], each["slices_ci"], each.get("memory_mib")) for each in gpu["mig_devices"]
    ]
    assert found == [("1g.10gb", 1, 1, 9984), ("1c.3g.40gb", 3, 1, None), ("1g.10gb+me", 1, 1, None)]


def test_the_versions_of_driver_610_and_later():
    """Synthetic: no capture of such a report was found."""
    old = "<driver_version>Deprecated</driver_version><cuda_version>Deprecated</cuda_version>"
    record = from_nvidia_smi(
        f"<nvidia_smi_log>{old}<kmd_version>610.57.04</kmd_version><cuda_umd_version>13.3</cuda_umd_version></nvidia_smi_log>"
    )
    assert (record["driver_version"], record["cuda_version"]) == ("610.57.04", "13.3")


@pytest.mark.parametrize(
    "text", ["", "No devices were found", "<nvidia_smi_log><gpu>", "<nvidia_smi_log>&a;</nvidia_smi_log>", None]
)
def test_what_is_no_report_is_refused(text):
    with pytest.raises(AnsibleFilterError, match=r"nvidia-smi -q -x|must be text"):
        from_nvidia_smi(text)


@pytest.mark.parametrize(
    ("body", "state"),
    [
        ("exec sleep 600", "hung"),
        ("exit 9", "not-loaded"),
        ("exit 18", "mismatch"),
        ("exit 15", "broken"),
        ("echo junk", "broken"),
    ],
)
def test_a_failing_nvidia_smi_is_a_fact(nvidia_smi, body, state):
    nvidia_smi(body)
    assert read_gpus(Smi(0.2 if state == "hung" else 10), [])["driver"]["state"] == state


def test_only_gpus_on_the_bus_are_cards(tmp_path):
    functions = {
        "a": ("0x10de", "0x030200"),
        "b": ("0x10de", "0x030000"),
        "switch": ("0x10de", "0x068000"),
        "audio": ("0x10de", "0x040300"),
        "bmc": ("0x1a03", "0x030000"),
    }
    for name, (vendor, pci_class) in functions.items():
        (tmp_path / name).mkdir()
        for file, value in (("vendor", vendor), ("class", pci_class), ("device", "0x1eb8")):
            (tmp_path / name / file).write_text(f"{value}\n")
    (tmp_path / "b/driver").symlink_to("../drivers/nouveau")
    assert [(card["bus_id"], card["pci_device"], card["driver"]) for card in read_cards(tmp_path)] == [
        ("a", "1eb8", None),
        ("b", "1eb8", "nouveau"),
    ]


@pytest.mark.parametrize(("header", "answers"), [(b"\xff" * 64, False), (b"\xff" * 4 + bytes(60), True)])
def test_a_card_that_reads_as_all_ones_does_not_answer(tmp_path, header, answers):
    """A virtual function has all ones only for its ids."""
    card = tmp_path / "bridge/card"
    card.mkdir(parents=True)
    for file, value in (("vendor", b"0x10de"), ("class", b"0x030200"), ("config", header), ("../max_link_width", b"8")):
        (card / file).write_bytes(value)
    assert [(each["answers"], each["slot_width"]) for each in read_cards(card.parent)] == [(answers, 8)]


@pytest.mark.parametrize(("mode", "is_tried"), [("Enabled", False), ("Disabled", True)])
def test_cuda_is_not_tried_while_a_gpu_has_mig_on_and_no_instances(nvidia_smi, monkeypatch, mode, is_tried):
    monkeypatch.setattr(gpu_facts, "probe_cuda", lambda _seconds: {"state": "working"})
    gpus = f"<gpu/><gpu><mig_mode><current_mig>{mode}</current_mig></mig_mode></gpu>"
    nvidia_smi(f"echo '<nvidia_smi_log>{gpus}</nvidia_smi_log>'")
    assert bool(read_gpus(Smi(10), [])["cuda"]) == is_tried


@pytest.mark.parametrize(
    ("journalctl", "dmesg", "codes"),
    [("xid 48", "xid 79", [48]), ("exit 1", "xid 79", [79]), ("true", "true", []), ("exit 1", "exit 1", None)],
)
def test_the_kernel_log_is_the_journal_s_or_else_dmesg_s(nvidia_smi, journalctl, dmesg, codes):
    for program, body in (("journalctl", journalctl), ("dmesg", dmesg)):
        nvidia_smi(f'xid() {{ echo "NVRM: Xid (PCI:0000:3B:00): $1, pid=1"; }}; {body}', program)
    text = read_kernel_text(10)
    log = text and kernel_log_of(text)
    assert (log and [xid["code"] for xid in log["xids"] if xid["bus_id"] == "0000:3b:00.0"]) == codes


def test_a_driver_in_the_operator_s_container_is_asked_there(nvidia_smi, tmp_path, monkeypatch):
    root = tmp_path / "driver"
    (root / "usr/bin").mkdir(parents=True)
    monkeypatch.setattr(smi, "DRIVER_CONTAINER", str(root))
    assert read_gpus(Smi(10), [])["driver"]["state"] == "absent"
    nvidia_smi('exec "$1/usr/bin/$2"', "chroot")
    nvidia_smi("echo '<nvidia_smi_log><gpu/></nvidia_smi_log>'", "driver/usr/bin/nvidia-smi")
    facts = read_gpus(Smi(10), [])
    assert (facts["driver"]["state"], len(facts["gpus"]), facts["cuda"]) == ("working", 1, None)
