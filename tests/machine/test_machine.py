"""One machine, from bare to patched, under real Secure Boot, GRUB and cgroup v2. The tests run in order."""

import json
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._cluster.rdma.daemonset import RESOURCE, daemonset
from support.cluster import job_spec
from support.keys import new_pair

from lab.process import wait_until

MAINTAIN, CONSENT = "gpufleet.cluster.maintain", {"gpu_allow_disruption": True}
NEW_ARCHIVE = (
    "echo 'deb [signed-by=/etc/lab-key.asc] http://mirror.lab/kernel-update /' > /etc/apt/sources.list.d/update.list"
)
# The lab's archives have none of the labels by which Debian's own pattern knows a security update.
UNATTENDED = "echo 'Unattended-Upgrade::Origins-Pattern { \"site=mirror.lab\"; };' > /etc/apt/apt.conf.d/60lab"
SECOND_NAMESPACE = """
ip netns add far && ip link add near type veth peer name far netns far
ip address add 192.0.2.1/24 dev near && ip link set near up
ip -n far address add 192.0.2.2/24 dev far && ip -n far link set far up
printf '#!/bin/sh\\nexec nsenter --net=/run/netns/far python3 "$@"\\n' > /usr/local/bin/python-far
chmod +x /usr/local/bin/python-far
"""
REGISTER_64_MIB = """
from ctypes import CDLL, POINTER, c_size_t, c_void_p, create_string_buffer
verbs, memory = CDLL("/host/libibverbs.so.1"), create_string_buffer(64 << 20)
verbs.ibv_get_device_list.restype = POINTER(c_void_p)
verbs.ibv_open_device.restype = verbs.ibv_alloc_pd.restype = verbs.ibv_reg_mr.restype = c_void_p
domain = verbs.ibv_alloc_pd(c_void_p(verbs.ibv_open_device(c_void_p(verbs.ibv_get_device_list(None)[0]))))
print("registered" if verbs.ibv_reg_mr(c_void_p(domain), memory, c_size_t(64 << 20), 1) else "refused")
"""


@pytest.fixture(scope="module")
def pair():
    return new_pair()


@pytest.fixture(scope="module")
def key(pair):
    return {"nvidia_driver_signing_key": pair.key, "nvidia_driver_signing_certificate": pair.certificate}


def kernels(guest):
    return guest.run("ls /boot | sed -n s/vmlinuz-//p | sort -V").split()


def job(site):
    """Its id and its count of restarts, once it has opened its card."""
    site.kubectl("exec", "job", "--", "sh", "-c", ": < /dev/nvidia0")
    pod = json.loads(site.kubectl("get", "pod", "job", "-o", "json"))
    return pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"]


def test_a_key_that_is_not_enrolled_is_staged_and_the_console_takes_its_password(guest, site, key, pair):
    assert (guest.run("mokutil --sb-state"), guest.run("stat -fc %T /sys/fs/cgroup")) == (
        "SecureBoot enabled",
        "cgroup2fs",
    )
    site.play(Path(__file__).with_name("driver.yml"), **key, **CONSENT).failed("is staged", "Enroll MOK")
    assert (
        guest.run("ls /etc/modprobe.d /etc/gpufleet 2> /dev/null | grep -c 'gpufleet\\|nvidia\\|signing'; true") == "0"
    )
    guest.reboot_and_enrol(guest.run("cat /var/lib/gpufleet/enrolment-password"))
    assert pair.serial.lower() in guest.run("mokutil --list-enrolled")


def test_site_makes_a_cluster_from_bare_through_the_reboot_that_removes_nouveau(guest, site, key, pair):
    assert "nouveau" in guest.run("lsmod")
    assert "/swapfile" in guest.run("cat /proc/swaps")
    run = site.play("site.yml", "-vvv", **key, **CONSENT).passed()
    assert "because nouveau holds the cards" in run.text
    assert "cgroupDriver: systemd" in guest.run("cat /var/lib/kubelet/config.yaml")
    secret = pair.key.splitlines()[5]
    assert secret not in "".join(line for line in run.output.splitlines() if "extra_vars" not in line)
    assert secret not in guest.run("journalctl --no-pager")


def test_the_kernel_has_loaded_the_module_that_the_site_s_key_signed(guest, pair):
    modules = guest.run("lsmod")
    assert ("nvidia_uvm" in modules, "nouveau" in modules) == (True, False)
    assert guest.run("modinfo -F sig_key nvidia-current") == pair.serial
    assert "[integrity]" in guest.run("cat /sys/kernel/security/lockdown")


def test_an_ordinary_pod_has_its_card_and_keeps_it_when_systemd_reloads(guest, site):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": job_spec()}
    site.kubectl("apply", "-f", "-", stdin=json.dumps(pod))
    wait_until(lambda: "Tesla T4" in site.kubectl("logs", "job"), "the pod to see its card", 600)
    before = job(site)
    guest.run("systemctl daemon-reload")
    assert job(site) == before


def test_unattended_upgrades_pass_over_a_new_kernel(guest):
    before = kernels(guest)
    guest.run(f"{NEW_ARCHIVE} && {UNATTENDED} && apt-get -qq update")
    said = guest.run("unattended-upgrade --verbose 2>&1")
    assert "linux-image-amd64/" in guest.run("apt list --upgradable 2> /dev/null"), said
    assert kernels(guest) == before, said


def test_a_module_signed_by_a_namesake_of_the_enrolled_key_is_caught_before_the_drain(guest, site):
    namesake, before = new_pair(), (kernels(guest), job(site))
    guest.run("cp -a /etc/dkms /root/saved && cat > /etc/dkms/gpufleet-signing.key", namesake.key)
    guest.run("openssl x509 -outform DER -out /etc/dkms/gpufleet-signing.der", namesake.certificate)
    run = site.play(MAINTAIN, gpu_maintenance="patch", **CONSENT)
    guest.run("cp -a /root/saved/. /etc/dkms")
    run.failed(f"the key {namesake.serial}, which is not enrolled", "was removed again")
    assert "Cordon the node" not in run.text
    assert (kernels(guest), job(site)) == before


def test_a_patch_boots_the_new_kernel(guest, site, pair):
    site.play(MAINTAIN, gpu_maintenance="patch", **CONSENT).passed()
    _old, new = kernels(guest)
    assert (guest.run("uname -r"), guest.run("modinfo -F sig_key nvidia-current")) == (new, pair.serial)


def test_the_kernel_that_grub_is_set_to_gets_a_module_before_it_is_booted(guest, site):
    old, _new = kernels(guest)
    entry = f"Advanced options for GNU/Linux>GNU/Linux, with Linux {old}"
    guest.run(f"echo \"GRUB_DEFAULT='{entry}'\" >> /etc/default/grub && update-grub")
    guest.run(f"dkms remove nvidia-current/$(cat /sys/module/nvidia/version) -k {old}")
    site.play(MAINTAIN, gpu_maintenance="reboot", **CONSENT).failed(f"the kernel {old}, which would boot, has no")
    run = site.play(MAINTAIN, gpu_maintenance="patch", **CONSENT).passed()
    assert f"reboot into the kernel {old}, to which the boot loader is set" in run.text
    assert (guest.run("uname -r"), "nvidia_uvm" in guest.run("lsmod")) == (old, True)


def test_site_sets_up_a_soft_roce_port_that_real_perftest_measures(guest, site, key):
    guest.run(SECOND_NAMESPACE)
    run = site.play("site.yml", "-t", "rdma,validate", gpu_rdma=True, gpu_rdma_soft_roce="near", **key).passed()
    assert "Soft-RoCE cannot reach a GPU's memory" in run.text
    site.play(Path(__file__).with_name("rails.yml")).passed()
    (rail,) = json.loads(guest.run("cat /root/rails.json"))
    assert (rail["error"], rail["gbit_per_second"] is not None) == ("", True)


def test_an_unprivileged_pod_registers_64_mib_and_cannot_under_the_old_limit(guest, site):
    """The real plugin offers only PCI cards, so the stand-in is told that this port is one."""
    guest.run("echo 0 none none > /dev/lab-rdma-cards")
    plugin = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        **daemonset({"vendors": ["none"]}, job_spec()["containers"][0]["image"]),
    }
    del plugin["spec"]["template"]["spec"]["nodeSelector"]
    site.kubectl("apply", "-n", "kube-system", "-f", "-", stdin=json.dumps(plugin))
    assert registering(site, "unlimited") == "registered"
    guest.run("prlimit --pid $(pgrep -x containerd) --memlock=8388608")
    assert registering(site, "limited") == "refused"


def registering(site, name):
    spec, folders = job_spec(), {"/host": "/usr/lib/x86_64-linux-gnu", "/etc/libibverbs.d": "/etc/libibverbs.d"}
    spec["containers"][0] |= {
        "command": ["python3.11", "-c", REGISTER_64_MIB],
        "env": [{"name": "LD_LIBRARY_PATH", "value": "/host:/host/libibverbs"}],
        "resources": {"limits": {RESOURCE: 1}},
        "securityContext": {"runAsUser": 65534, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": f"v{number}", "mountPath": path} for number, path in enumerate(folders)],
    }
    spec["volumes"] = [
        {"name": f"v{number}", "hostPath": {"path": path}} for number, path in enumerate(folders.values())
    ]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec | {"restartPolicy": "Never"}}
    site.kubectl("apply", "-f", "-", stdin=json.dumps(pod))
    wait_until(lambda: site.kubectl("logs", name), "the pod to register its memory", 900)
    return site.kubectl("logs", name).strip()
