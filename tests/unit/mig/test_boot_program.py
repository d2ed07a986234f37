"""The program that restores MIG at boot, run from a copy like a node's, and what the plan makes of a broken one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils import _mig_boot
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.system_facts import digest, lasting_python
from ansible_collections.gpufleet.cluster.plugins.module_utils._mig.boot_check import (
    WORKING_FOLDER,
    working_interpreter,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.mig_plan import (
    PATHS,
    PROGRAM_FOLDER,
    PROGRAM_MODULES,
    UNIT,
    UNIT_LINK,
    plan_mig,
)
from support.cases import bare_facts, intent

PROGRAM = {name: Path(_mig_boot.__file__).parent.joinpath(f"{name}.py").read_text() for name in PROGRAM_MODULES}
FIRST_RELEASE_FILES = [
    "_errors",
    "_holders",
    "_mig_apply",
    "_mig_change",
    "_mig_solver",
    "_smi",
    "_smi_mig",
    "_smi_xml",
]
FIRST_RELEASE_UNIT = """# Managed by gpufleet.cluster (format 1)
[Unit]
Description=Restore the MIG layout
After=systemd-modules-load.service nvidia-persistenced.service nvidia-fabricmanager.service
Before=kubelet.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service \
snap.microk8s.daemon-kubelite.service k0sworker.service k0scontroller.service containerd.service \
nvidia-cdi-refresh.service

[Service]
Type=oneshot
RemainAfterExit=yes
TimeoutStartSec=480
WorkingDirectory=/usr/local/lib/gpufleet
ExecStart=/usr/bin/python3.11 -Bm mig._mig_boot

[Install]
WantedBy=multi-user.target
"""
# A stand-in for nvidia-smi on an A100 that has just booted: MIG is on, and there are no instances until one is made.
NVIDIA_SMI = """#!/bin/sh
case "$*" in
--query-gpu*) echo "00000000:00:00.0, GPU-0" ;;
*-x) echo '<nvidia_smi_log><gpu id="00000000:00:00.0"><uuid>GPU-0</uuid><minor_number>0</minor_number>
    <pci><pci_device_id>20B010DE</pci_device_id></pci>
    <mig_mode><current_mig>Enabled</current_mig><pending_mig>Enabled</pending_mig></mig_mode></gpu></nvidia_smi_log>' ;;
*-lgip) echo "|   0  MIG 7g.40gb        0     1/1        39.25      No     98     5     0   |" ;;
*-lgipp) echo "GPU  0 Profile ID  0 Placement : {0}:8" ;;
*-cgi*) echo "$*" > "$0.made" ;;
*-lgi) [ ! -e "$0.made" ] || echo "|   0  MIG 7g.40gb          0        0          0:8     |" ;;
*-lci) [ ! -e "$0.made" ] || echo "|   0      0       MIG 7g.40gb          4         0          0:7     |" ;;
esac
"""
# As `python -m` runs it, but with the layout file in the copy.
BOOT = """
import runpy, sys, pathlib
read = pathlib.Path.read_text
pathlib.Path.read_text = lambda path: read(pathlib.Path(sys.argv[1] + str(path)))
runpy.run_module(sys.argv[2], run_name="__main__")
"""


def planned(**changes):
    facts = bare_facts("20b0", **changes)
    facts["system"]["python"] = sys.executable
    return plan_mig(facts, intent(gpu_mig="all-7g.40gb").mig, PROGRAM, False)[0]


class Node:
    """A folder with the files that the plan writes."""

    def __init__(self, root):
        self.root = root
        for path, text in planned()["files"].items():
            self.write(path, text)
        self.path(UNIT_LINK).parent.mkdir()
        self.path(UNIT_LINK).symlink_to(self.path(UNIT))

    def path(self, path):
        return Path(f"{self.root}{path}")

    def write(self, path, text):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_text(text)

    def work(self):
        files = {path: digest(self.path(path).read_text()) for path in PATHS if self.path(path).is_file()}
        python = working_interpreter(str(self.path(UNIT)), str(self.path(WORKING_FOLDER)))
        return planned(files=files, mig_boot_python=python)

    def boot(self):
        self.write("/bin/nvidia-smi", NVIDIA_SMI)
        self.path("/bin/nvidia-smi").chmod(0o755)
        unit = dict(line.split("=", 1) for line in self.path(UNIT).read_text().splitlines() if "=" in line)
        python, _options, entry = unit["ExecStart"].split()
        return subprocess.run(
            [python, "-SBc", BOOT, self.root, entry],  # -S: nothing but the standard library
            cwd=self.path(unit["WorkingDirectory"]),
            env={"PATH": f"{self.path('/bin')}{os.pathsep}{os.defpath}"},
            capture_output=True,
            text=True,
            check=False,
        )


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def test_the_copied_program_brings_the_instances_back(node):
    booted = node.boot()
    assert (booted.returncode, booted.stderr) == (0, "")
    assert node.path("/bin/nvidia-smi.made").read_text() == "mig -cgi 0:0 -C -i GPU-0\n"


def test_a_lost_card_fails_the_unit_and_costs_the_other_nothing(node):
    layouts = {"0000:3b:00.0": "all-7g.40gb", "0000:00:00.0": "all-7g.40gb"}
    node.write(_mig_boot.LAYOUT_FILE, json.dumps({"format": 1, "layouts": layouts}))
    booted = node.boot()
    assert (booted.returncode, node.path("/bin/nvidia-smi.made").exists()) == (1, True)
    assert "no GPU at 0000:3b:00.0" in booted.stderr


def test_a_whole_copy_needs_no_work_for_boot(node):
    assert set(node.work()["steps"]) == {"layout"}


@pytest.mark.parametrize("module", PROGRAM_MODULES)
def test_any_missing_file_of_the_program_loses_the_layout(node, module):
    node.path(f"{PROGRAM_FOLDER}/{module}.py").unlink()
    assert "enable" in node.work()["steps"]  # the step on which validation reports mig.lost-at-boot


@pytest.mark.parametrize(
    ("old", "new"),
    [(sys.executable, "/usr/bin/python3.0"), ("mig._mig_boot", "this"), ("[Unit]", "[Unit]\nConditionPathExists=/no")],
)
def test_so_does_an_edited_unit_or_a_python_that_has_gone(node, old, new):
    node.write(UNIT, node.path(UNIT).read_text().replace(old, new))
    work = node.work()
    assert ("enable" in work["steps"], list(work["files"])) == (True, [UNIT])


def test_the_first_release_s_program_is_replaced_and_is_no_fault(node):
    flat = [f"{PROGRAM_FOLDER}/{name}.py" for name in FIRST_RELEASE_FILES]
    assert set(flat) <= set(PATHS)
    files = {
        **dict.fromkeys([*flat, f"{PROGRAM_FOLDER}/_mig_boot.py"], "older"),
        **dict.fromkeys([UNIT, UNIT_LINK], digest(FIRST_RELEASE_UNIT)),
    }
    work = planned(files=files, mig_boot_python="/usr/bin/python3.11")
    assert (set(work["steps"]), work["details"]["remove"], work["disrupts"]) == ({"layout", "files"}, flat, [])


@pytest.mark.parametrize(("target", "is_used"), [("python3.9", True), ("python3.13", True), ("python3.6", False)])
def test_the_unit_names_the_python_that_outlasts_an_upgrade(tmp_path, target, is_used):
    (tmp_path / target).touch(0o755)
    (tmp_path / "python3").symlink_to(target)
    assert lasting_python(str(tmp_path / "python3")) == (str(tmp_path / "python3") if is_used else sys.executable)
