"""The findings of job_test.yml."""

from .entry import Entry, Section

FIND_THE_PORT = "Run validate.yml, and job_test.yml with SSH, which then measures each of the node's ports."

JOB_TEST = Section(
    "Job test",
    {
        "job.wrong-product": Entry(
            "A card multiplied two matrices and got a wrong result.",
            "Keep jobs off the node, and run burn_in.yml on it. If the card fails again, have it replaced.",
        ),
        "job.wrong-sum": Entry(
            "An all-reduce gave a wrong sum, among a node's cards or between two nodes.",
            "Keep jobs off the node. Run burn_in.yml on it, and check that PCIe ACS is off on bare metal.",
        ),
        "job.slow-card": Entry(
            "A card multiplies far more slowly than it is rated for, or than the other cards of its kind.",
            "Compare its clocks, power limit and temperature in `nvidia-smi -q` with a sound card's.",
        ),
        "job.slow-within": Entry(
            "An all-reduce among a node's cards is far slower than its NVLinks allow, or than on like nodes.",
            "Run validate.yml, which checks the node's NVLinks, its PCIe links and ACS.",
        ),
        "job.slow-between": Entry(
            "An all-reduce with a sound node is far slower than the ports allow, or than between like nodes.",
            FIND_THE_PORT,
        ),
        "job.pair-failed": Entry(
            "An all-reduce between two nodes failed or was slow, and the test cannot blame one of them. It is a "
            "warning if it was only slow, and each is sound with another node.",
            "Check the switches between the two nodes, and run job_test.yml again with more nodes.",
        ),
        "job.sockets": Entry(
            "NCCL uses TCP on a node that has RDMA. It is a warning where the node has only Ethernet cards, and does "
            "not offer them to pods.",
            "Follow the advice of the finding, which depends on the cause.",
        ),
        "job.host-copies": Entry(
            "NCCL uses RDMA without GPUDirect, and so copies through host memory. It is an error on an HGX or DGX "
            "board, and a warning elsewhere.",
            "Follow the advice of the finding, which depends on the cause.",
        ),
        "job.rail": Entry(
            "On a node that failed with others, perftest finds this port slow or cannot send from it.",
            "Check the port's cable, its transceivers, the switch's port, and the card's PCIe link.",
            "warning",
        ),
        "job.no-gpu": Entry(
            "PyTorch sees no GPU in a pod that was given some.",
            "Use an image whose PyTorch is built for a CUDA that the node's driver can run, and run validate.yml.",
        ),
        "job.crashed": Entry(
            "The test's script failed in its pod.",
            "Check that the image has python3 and a PyTorch that suits the card, and read `dmesg` on the node.",
        ),
        "job.hung": Entry(
            "The test's script did not end in time.",
            "Read `dmesg | grep NVRM` on the node. Between nodes, check that no network policy parts the test's pods.",
        ),
        "job.slower-than-before": Entry(
            "In a roll with `gpu_roll_job_test`, a node is slower after its change than it was before.",
            "Undo the change. To accept the new speed, run the playbook again without gpu_roll_job_test.",
        ),
        "job.not-measured": Entry(
            "The node was busy or cordoned, or a pod of the test did not start. It has not passed.",
            "Remove the cause that the message names, and run job_test.yml again.",
            "warning",
        ),
        "job.not-checked": Entry(
            "The test ran on the CPU, so no GPU computed. Or the run has only one node that could join a pair, or "
            "perftest could not run.",
            "Run job_test.yml on two nodes or more, without gpu_job_test_on_cpu.",
            "warning",
        ),
    },
)
