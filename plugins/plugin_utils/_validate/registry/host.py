"""Findings about a host, its inventory and its kubelet."""

from .entry import RUN_SITE, Entry, Section

CORRECT = "Correct the variable that the finding names."

HOST = Section(
    "The host and the inventory",
    {
        "host.unreachable": Entry(
            "Ansible could not connect to the host.",
            "Restore SSH to the host, then run again. For the checks that need no SSH, set `gpu_validate_ssh=false`.",
        ),
        "host.unreadable": Entry(
            "Ansible reached the host and could not read its facts, as when one of the collection's files is damaged.",
            "Fix the cause that the finding names, then run again.",
        ),
        "host.task-failed": Entry(
            "The host dropped out earlier in the run, so it was not validated.",
            "Find the host's first error further up in the output. Fix that, then run again.",
        ),
        "host.out-of-service": Entry(
            "The inventory declares the host out of service, so nothing of it was checked.",
            "When the host is back, remove its `gpu_out_of_service` and run site.yml.",
            "warning",
        ),
        "host.not-checked": Entry(
            "The host was not read over SSH, or its driver is in a container. The finding lists the checks that were "
            "left out.",
            "To check the host too, list it in the group `gpu_nodes` and leave `gpu_validate_ssh` on.",
            "warning",
        ),
        "bus.labelled-count": Entry(
            "GPU Feature Discovery (GFD) counts another number of cards than `gpu_count` or the PCI bus has.",
            "Check `lspci -d 10de:` on the node.",
        ),
        "driver.not-as-asked": Entry(
            "The node's driver is not the one that the inventory asks for.",
            RUN_SITE,
        ),
        "driver.key-not-enrolled": Entry(
            "Secure Boot is on, and the key that DKMS would sign the driver's next module with is not enrolled.",
            "Run site.yml, which stages the enrolment and says what to confirm at the console.",
        ),
        "driver.inventory-refused": Entry(
            "The inventory's driver settings do not fit the node.",
            CORRECT,
        ),
        "toolkit.inventory-refused": Entry(
            "The inventory's toolkit or runtime settings do not fit the node.",
            CORRECT,
        ),
        "mig.inventory-refused": Entry(
            "The inventory's MIG layout does not fit the node's cards.",
            CORRECT,
        ),
        "sharing.inventory-refused": Entry(
            "The inventory's sharing settings do not fit the node's cards.",
            CORRECT,
        ),
        "roll.maintenance": Entry(
            "`maintain.yml` took the node out of service, and it stays out until you bring it in.",
            "When the work is done, run maintain.yml with `gpu_maintenance=in`.",
        ),
        "roll.unfinished": Entry(
            "A roll took the node out of service, and stopped before it gave the node back. This is a warning beside "
            "an error that comes earlier in the chain.",
            "Fix what stopped the roll, and run site.yml again.",
        ),
        "roll.closed": Entry(
            "A roll gave the Node the taint `gpufleet.cluster/unchanged`, to keep an evicted job off it. "
            "That roll is still running, or was killed.",
            "If no roll is running, run site.yml, which removes the taint.",
        ),
        "repair.fenced": Entry(
            "`repair.yml` found a sick card, and gave the Node the taint `gpufleet.cluster/sick`. This is a warning "
            "beside the card's own error.",
            "Run repair.yml with `gpu_allow_disruption=true`.",
        ),
        "kubelet.not-a-node": Entry(
            "The host is not a Node of this cluster.",
            "Join the host to the cluster. If it is there under another name, set `gpu_node_name`.",
        ),
        "kubelet.stopped": Entry(
            "kubelet is not running on the host. The Node shows as Ready for about a minute more.",
            "Start kubelet, or the distribution's service that holds it. Read its journal if it stops again.",
        ),
        "kubelet.gated": Entry(
            "The Node still has the taint `gpufleet.cluster/unvalidated`, so it takes no jobs.",
            "Run site.yml, which lifts the taint from a node that passes.",
            "warning",
        ),
        "kubelet.not-ready": Entry(
            "The Node is not Ready.",
            "Read `journalctl -u kubelet` on the node.",
        ),
        "kubelet.stale": Entry(
            "The Node has not reported its status since the host's last boot.",
            "Read `journalctl -u kubelet` on the node.",
        ),
        "kubelet.cordoned": Entry(
            "The Node is cordoned, so it takes no new jobs.",
            "Run `kubectl uncordon` on the Node when it may take jobs.",
            "warning",
        ),
    },
)
