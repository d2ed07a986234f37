"""The findings of burn_in.yml."""

from .entry import Entry, Section

RETEST = "Reboot the node and run burn_in.yml again. If the card fails again, have it replaced."

BURN_IN = Section(
    "Burn-in",
    {
        "burn-in.memory": Entry("A card gave back other data than was written to its memory.", RETEST),
        "burn-in.peer-copy": Entry(
            "Data that one card copied straight to another did not arrive intact.",
            "On bare metal, turn off PCIe ACS, or the IOMMU's translation, and run burn_in.yml again.",
        ),
        "burn-in.slow": Entry(
            "A card copies far more slowly than it is rated for, or than the other cards of its kind.",
            "Compare its clocks, power limit and PCIe link in `nvidia-smi -q` with a sound card's.",
        ),
        "burn-in.hung": Entry(
            "The test of a card stopped making progress.",
            "Read `dmesg | grep NVRM` on the node, and reboot it. If it is only slow, raise gpu_burn_in_timeout.",
        ),
        "burn-in.cuda-error": Entry("CUDA returned an error for a card under test, or the test crashed.", RETEST),
        "burn-in.new-error": Entry("A card logged an Xid, had an ECC error, or went missing during the test.", RETEST),
        "burn-in.throttled": Entry(
            "A card is slowed by heat or by its power supply after the test.",
            "Check fans, airflow and power supplies, and run burn_in.yml again.",
        ),
        "burn-in.dcgm": Entry("A card failed a test of NVIDIA's diagnostic, `dcgmi diag`.", RETEST),
        "burn-in.dcgm-setup": Entry(
            "A setting, such as persistence mode off or MIG on, hinders `dcgmi diag`. It is no fault of a card.",
            "Change the setting that the message names, and run burn_in.yml again.",
            "warning",
        ),
        "burn-in.busy": Entry(
            "The cards are in use, so they were not measured.",
            "Run burn_in.yml again when they are idle. With gpu_allow_disruption, it evicts a node's GPU pods itself.",
            "warning",
        ),
        "burn-in.not-measured": Entry(
            "A card that was idle could not be measured, so nothing is known of it.",
            "Remove the cause that the message names, and run burn_in.yml again.",
        ),
        "burn-in.failed-earlier": Entry(
            "The node has the gate and failed its last burn-in, so it takes no jobs.",
            "Fix or replace the card, and run burn_in.yml. A pass clears this.",
        ),
    },
)
