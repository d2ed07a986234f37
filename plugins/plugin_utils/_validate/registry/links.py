"""Findings about the links between cards, and about cards that differ from their peers."""

from .entry import RUN_SITE, Entry, Section

CHECK_CABLE = "Check the port's cable, its transceivers and the switch's port. `mlxlink -d ADAPTER -m -c` shows them."

LINKS = Section(
    "Links and peers",
    {
        "nvlink.down": Entry(
            "A GPU on an HGX, DGX or rack board has fewer active NVLinks than the board wires, or than its neighbours.",
            "Drain the node and power it off and on. If `nvidia-smi nvlink -s` still shows the link as inactive, send "
            "the output of nvidia-bug-report.sh to the vendor.",
        ),
        "nvlink.fewer-than-peers": Entry(
            "A card has some active NVLinks, and fewer than another card of its model on the node. A card with no "
            "bridge is not reported.",
            "Reseat the card's NVLink bridges, unless it is meant to have fewer.",
            "warning",
        ),
        "nvlink.slow": Entry(
            "An NVLink runs more than a tenth slower than others of the same model on the node.",
            "Drain the node and power it off and on. If the link stays slow, call the vendor.",
        ),
        "rdma.port-down": Entry(
            "An InfiniBand or RoCE port that serves the GPUs is not active, and seems to have a cable. In the first "
            "five minutes after a boot this is a warning.",
            CHECK_CABLE,
        ),
        "rdma.port-slow": Entry(
            "An InfiniBand or RoCE port runs slower than most like ports on the node. An InfiniBand port that only "
            "runs on one lane is a warning.",
            CHECK_CABLE,
        ),
        "rdma.port-flapping": Entry(
            "An InfiniBand or RoCE port has lost its link five times or more within a day.",
            CHECK_CABLE,
        ),
        "rdma.errors-growing": Entry(
            "The error counters of an InfiniBand or RoCE port have grown faster than a sound link's do.",
            f"If no switch was restarted meanwhile, the link is failing. {CHECK_CABLE}",
            "warning",
        ),
        "rdma.counter-full": Entry(
            "An error counter of an InfiniBand port has reached its ceiling, so new errors would not show.",
            "Clear the port's counters with `perfquery --reset_only`, and validate again after an hour.",
            "warning",
        ),
        "rdma.no-gpudirect": Entry(
            "The node has active InfiniBand or RoCE ports, and neither of the two routes of GPUDirect RDMA.",
            "Use the driver's open kernel modules with Linux 5.12 or later, or install DOCA-OFED and load the module "
            "nvidia-peermem.",
            "warning",
        ),
        "rdma.inventory-refused": Entry(
            "The host has `gpu_rdma`, and RDMA cannot be set up on it as the inventory asks.",
            "Follow the advice of the finding, which names the variable.",
        ),
        "rdma.not-set-up": Entry(
            "The host has `gpu_rdma`, and lacks a package, a module or the unlimited locked memory that pods need.",
            RUN_SITE,
        ),
        "rdma.no-port": Entry(
            "The host has `gpu_rdma`, and none of its ports is active. In the first five minutes after a boot this is "
            "a warning.",
            "Run `ibstat` on the node. A port that is Initializing needs a subnet manager, which "
            "gpu_rdma_subnet_manager starts. For one that is Down, check the cable and the switch.",
        ),
        "rdma.memory-limited": Entry(
            "The Network Operator or another plugin serves the node, and its container runtime limits locked memory.",
            "Give the runtime's unit `LimitMEMLOCK=infinity`, and restart it.",
            "warning",
        ),
        "rdma.not-as-asked": Entry(
            "The collection's RDMA plugin is not set to the cards that the host has, or runs without `gpu_rdma`.",
            RUN_SITE,
        ),
        "rdma.not-offered": Entry(
            "An RDMA plugin is to serve the node, and its resource is missing there.",
            "Read the log of the node's RDMA plugin. Then delete that pod, so that the plugin starts again.",
        ),
        "pcie.acs": Entry(
            "On bare metal, PCIe Access Control Services (ACS) redirect a GPU's traffic with another GPU or a network "
            "card on its switch. That makes it slow, and can make NCCL hang or fail with a completion error such as 4.",
            "Turn ACS off in the machine's firmware, unless the node passes devices to virtual machines. With the "
            "IOMMU on, Linux turns ACS on again at boot.",
            "warning",
        ),
        "peers.card-differs": Entry(
            "A GPU's VBIOS, or a network card's firmware, differs from that of most like cards on the node.",
            "Update the card's firmware with the vendor's tools. A card that was replaced often has another version.",
            "warning",
        ),
        "peers.node-differs": Entry(
            "A node's driver, VBIOS, number of NVLinks, or number or rate of ports differs from that of most nodes of "
            "the same model with the same GPUs.",
            "Bring the node in line with the others, unless it is meant to differ.",
            "warning",
        ),
    },
)
