"""Debian's real driver packages, through uninstall.yml and back."""

from support.cluster import T4, cordoned, on, reboot
from support.playbooks import play, site

MANAGED = "apt-mark showhold; ls /etc/modprobe.d /etc/modules-load.d /etc/apt/sources.list.d /etc/apt/keyrings"
DRIVER = "dpkg-query -W | cut -f1 | grep -E 'nvidia-(smi|.*kernel-dkms|container)|libcuda'; ls /var/lib/misc; true"


def test_a_node_that_was_uninstalled_is_managed_again_and_can_be_purged(lab):
    lab.start(only=["control", T4])
    options, consent = ("-l", T4), {"gpu_allow_disruption": True}
    site(*options).passed()
    as_provisioned = on(T4, MANAGED)
    play("uninstall.yml", *options, **consent).passed()
    assert on(T4, "apt-mark showhold") == ""
    site(*options).passed()
    assert on(T4, MANAGED) == as_provisioned
    site(*options, nvidia_driver_modules="open", **consent).passed()
    assert "Open" in on(T4, "cat /proc/driver/nvidia/version")
    play("uninstall.yml", *options, gpu_uninstall_packages=True, **consent).passed()
    assert on(T4, DRIVER) == ""
    assert "dkms" in on(T4, "dpkg-query -W dkms")


def test_a_driver_that_does_not_build_is_replaced_by_the_old_one_which_outlasts_a_reboot(lab):
    lab.start(only=["control", T4])
    options, consent = ("-l", T4), {"gpu_allow_disruption": True}
    site(*options).passed()
    before = on(T4, f"{MANAGED}; {DRIVER}; cat /sys/module/nvidia/version")
    on(T4, """echo 'MAKE[0]="false"' > /etc/dkms/nvidia-tesla-470.conf""")
    site(*options, nvidia_driver_branch=470, **consent).failed("The driver 535.", "was put back")
    assert on(T4, f"{MANAGED}; {DRIVER}; cat /sys/module/nvidia/version") == before
    reboot(T4)
    site(*options, **consent).passed()
    assert (on(T4, "cat /sys/module/nvidia/version"), cordoned()) == (before.split()[-1], [])
