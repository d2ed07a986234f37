#!/usr/bin/python
# SPDX-License-Identifier: Apache-2.0

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Read a node's NVIDIA cards, driver, health, MIG state, toolkit and container runtime
version_added: 0.1.0
author: gpufleet.cluster maintainers (!UNKNOWN)
description:
  - Works with no driver installed, and changes nothing. A driver that is broken or hangs is a fact, not a failure.
  - It calls C(cuInit) in a child process, and creates no CUDA context. As with any CUDA program, the driver may then
    load its module nvidia-uvm.
  - Where a process holds memory on an unused GPU, it watches that GPU for two seconds.
  - On a node with InfiniBand or RoCE ports it notes their error counters in C(/run/gpufleet), to see them grow. It does
    not in check mode.
  - Run it as root to get the container runtime, the kernel's log and the holders.
options:
  timeout:
    description: Seconds that each call of nvidia-smi, the start of CUDA, and reading the kernel's log may take.
    type: int
    default: 30
  holders:
    description: Also list the processes that have a GPU open.
    type: bool
    default: false
  files:
    description: Files whose SHA-256 is wanted.
    type: list
    elements: str
    default: []
  installed:
    description: Also list all the installed packages.
    type: bool
    default: false
    version_added: 0.2.0
  raw:
    description: Also return what nvidia-smi printed, and the driver's lines in the kernel's log of all boots.
    type: bool
    default: false
    version_added: 0.2.0
  bug_report:
    description: Also run C(nvidia-bug-report.sh), which takes a minute or more.
    type: bool
    default: false
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Read the GPUs
  gpufleet.cluster.gpu_facts:
  become: true

- name: Show what the node would offer without sharing
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpu | gpufleet.cluster.expected_capacity({}, '0.20.0') }}"
"""

RETURN = r"""
record:
  description: The node record. It is also the fact C(gpu).
  returned: always
  type: dict
  contains:
    gpus:
      description:
        - One entry for each GPU that the driver has, with C(name), C(memory_mib), C(compute_capability), C(pci_class),
          C(mig_capable), C(mig_enabled), C(mig_pending), C(mig_devices), C(mig_instances), C(mig_profiles), C(uuid),
          C(bus_id) and C(persistence_mode).
        - C(nvlinks) has its links that are C(up) and C(down), on a node with several GPUs.
        - C(health) has its ECC counts, failed and pending repairs, slowdowns and link width.
        - C(processes) has the C(pid), C(name), C(memory_mib) and C(pod_uid) of each compute process, and
          C(idle_samples) says how often the GPU was then seen at 0% use, if it was never seen busy.
      type: list
    driver_version:
      description: Null without a working driver.
      type: str
    cuda_version:
      description: The newest CUDA that the driver can run.
      type: str
    machine:
      description: The DMI product name.
      type: str
    pci:
      description: The GPUs on the bus, with C(bus_id), C(pci_device), C(pci_class), kernel C(driver), C(slot_width),
        and whether each still C(answers).
      type: list
    driver:
      description:
        - C(state) is working, absent, not-loaded, mismatch, hung or broken, and C(message) says more.
        - C(root) is C(/), or C(/run/nvidia/driver) for the GPU Operator's driver container.
      type: dict
    cuda:
      description:
        - C(state) is working, absent, hung, failed or unknown, with cuInit's C(code) and a C(message).
        - Null where the driver is in a container or has no GPU, or a GPU has MIG on and no instances.
      type: dict
    kubelet:
      description: Whether kubelet C(is_running), and when that was C(checked_at).
      type: dict
    kernel_log:
      description: The C(xids) of each card since its last reset, its C(earlier_xids), the C(switch_errors) of
        NVLink switches, and the cards that the driver could not start.
      type: dict
    environment:
      description:
        - What the system's environment files set C(CUDA_VISIBLE_DEVICES) to, and the CUDA installations that their
          C(CUDA_HOME) and C(LD_LIBRARY_PATH) name. Nothing else of those files is returned.
      type: dict
    toolkit:
      description: The toolkit's package C(version), the path of its C(runtime), and its isolation C(settings).
      type: dict
    runtime:
      description: The C(name) of kubelet's runtime, and its handlers, both C(live) and as C(configured) on disk.
      type: dict
    fabric:
      description: The C(kind) of NVLink switches, if any, Fabric Manager's C(version), and whether it C(is_running).
      type: dict
    rdma:
      description: The InfiniBand and RoCE C(ports), each with its C(state), C(gbit_per_second), error C(counters), and
        their C(growth) in the last C(growth_seconds).
      type: dict
    rdma_setup:
      description: The RDMA C(cards) on the bus, the C(packages) and loaded C(modules) for them, whether the node
        C(has_ofed), and whether a new pod C(can_lock_memory) without limit.
      type: dict
    acs_redirects:
      description: The PCIe switch ports that send a GPU's traffic with its neighbours through the CPU.
      type: list
    platform:
      description: What bears on installing a driver, such as C(secure_boot) and a runfile or DGX OS as C(driver_owner).
      type: dict
    is_virtual_machine:
      description: Whether the node runs under a hypervisor.
      type: bool
    mig_boot_python:
      description: The Python of the unit that restores MIG at boot. Null unless its program can start.
      type: str
    mig_at_boot:
      description: The MIG layouts that are restored at boot, by bus id.
      type: dict
    own_packages:
      description: The packages that the collection installed, under C(driver), C(toolkit) and C(rdma).
      type: dict
    packages:
      description: NVIDIA's packages, with their versions and holds.
      type: dict
    system:
      description: The distribution, the kernel and the node's ids.
      type: dict
    holders:
      description: With O(holders), the processes that have a GPU open.
      type: list
    files:
      description: The digests of those of O(files) that exist.
      type: dict
installed:
  description: A line for each package, with its name and its version.
  returned: with O(installed)
  type: str
raw:
  description: The answers of nvidia-smi by its arguments, without the names of processes, and the kernel's log.
  returned: with O(raw)
  type: dict
bug_report:
  description: The report as C(gzip) in base64, or C(why_missing).
  returned: with O(bug_report)
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import GpuError
from ..module_utils._base.files import read_record
from ..module_utils._base.holders import find_holders
from ..module_utils._base.record import NodeRecord, SystemFacts
from ..module_utils._base.stored import BootLayouts
from ..module_utils._base.system_facts import read_digests, read_system, read_text
from ..module_utils._facts.environment import read_environment
from ..module_utils._facts.fabric import read_fabric
from ..module_utils._facts.kernel_log import kernel_log_of, read_kernel_text
from ..module_utils._facts.kubelet import read_kubelet
from ..module_utils._facts.node import read_cards, read_gpus
from ..module_utils._facts.pci_tree import read_acs_redirects
from ..module_utils._facts.platform import read_kernels, read_platform
from ..module_utils._facts.raw import RecordingSmi, make_bug_report, read_raw
from ..module_utils._facts.rdma import earliest_that_counts, read_counters, read_rdma
from ..module_utils._facts.rdma_setup import read_rdma_setup
from ..module_utils._facts.virtualization import is_virtual_machine
from ..module_utils._mig.boot_check import working_interpreter
from ..module_utils._mig_boot import FORMAT, LAYOUT_FILE
from ..module_utils._packages.installed import nvidia_packages
from ..module_utils._packages.managers import find_manager
from ..module_utils._packages.ownership import REMOVABLE_PARTS, own_packages
from ..module_utils._runtime.facts import read_runtime
from ..module_utils._runtime.toolkit_facts import read_toolkit


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "timeout": {"type": "int", "default": 30},
            "holders": {"type": "bool", "default": False},
            "files": {"type": "list", "elements": "str", "default": []},
            "installed": {"type": "bool", "default": False},
            "raw": {"type": "bool", "default": False},
            "bug_report": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    try:
        at_boot = read_record(LAYOUT_FILE, FORMAT, BootLayouts)
        manager = find_manager()
        installed = manager.installed() if manager else {}
        versions = manager.all_versions(installed) if manager and module.params["installed"] else {}
        own = {part: own_packages(manager, part, installed) if manager else [] for part in REMOVABLE_PARTS}
    except GpuError as error:
        module.fail_json(msg=str(error))
    cards, identity = read_cards(), read_system()
    system: SystemFacts = {
        **identity,
        **read_kernels(identity["kernel"], installed),
        "package_manager": manager.name if manager else None,
    }
    counters_before = earliest_that_counts(read_counters(), may_write=not module.check_mode)
    smi = RecordingSmi(module.params["timeout"])
    from_driver = read_gpus(smi, cards)
    kernel_text = read_kernel_text(module.params["timeout"], of_all_boots=module.params["raw"])
    fabric = read_fabric(seconds=module.params["timeout"])
    bus_ids = [card["bus_id"] for card in cards]
    rdma = read_rdma(bus_ids, counters_before, is_b200_board=fabric["kind"] == "nvlink5")
    record: NodeRecord = {
        **from_driver,
        "machine": read_text("/sys/class/dmi/id/product_name") or "unknown",
        "pci": cards,
        "kernel_log": kernel_log_of(kernel_text) if kernel_text else None,
        "environment": read_environment(),
        "fabric": fabric,
        "rdma": rdma,
        "rdma_setup": read_rdma_setup(rdma["ports"], installed),
        "acs_redirects": read_acs_redirects(bus_ids, (port["bus_id"] for port in rdma["ports"] if port["bus_id"])),
        "toolkit": read_toolkit(installed),
        "runtime": read_runtime(),
        "kubelet": read_kubelet(),
        "mig_at_boot": at_boot["layouts"] if at_boot else {},
        "mig_boot_python": working_interpreter(),
        "is_virtual_machine": is_virtual_machine(),
        "packages": nvidia_packages(installed),
        "own_packages": own,
        "system": system,
        "platform": read_platform(system["kernel"], system["next_kernel"]),
        "holders": find_holders() if module.params["holders"] else None,
        "files": read_digests(module.params["files"]),
    }
    more: dict[str, object] = {}
    if module.params["installed"]:  # as one text, which costs Ansible far less than a mapping of thousands
        more["installed"] = "\n".join(f"{name} {version}" for name, version in versions.items())
    if module.params["raw"]:
        more["raw"] = read_raw(smi, kernel_text, driver_works=record["driver"]["state"] == "working")
    if module.params["bug_report"]:
        more["bug_report"] = make_bug_report(driver_hangs=record["driver"]["state"] == "hung")
    module.exit_json(changed=False, record=record, ansible_facts={"gpu": record}, **more)


if __name__ == "__main__":
    main()
