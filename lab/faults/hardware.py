"""Faults of the cards and the driver."""

from lab.faults import driver, health, idle, links
from lab.faults.fault import SIM, Fault
from lab.faults.traces import FIRST_CARD, attribute, together, xid

# As on a real bus, the card stays listed and reads as all ones.
ALL_ONES = Fault(
    f"cp -n {SIM}/pci/{FIRST_CARD}/config {SIM}/lost-config"
    f" && head -c 64 /dev/zero | tr '\\0' '\\377' > {SIM}/pci/{FIRST_CARD}/config",
    f"{{ [ ! -e {SIM}/lost-config ] || mv {SIM}/lost-config {SIM}/pci/{FIRST_CARD}/config; }}",
)

FAULTS = {
    "card-off-bus": Fault(
        f"mv {SIM}/gpu0 {SIM}/lost-gpu && mv {SIM}/pci/{FIRST_CARD} {SIM}/lost-pci",
        f"mv {SIM}/lost-gpu {SIM}/gpu0 && mv {SIM}/lost-pci {SIM}/pci/{FIRST_CARD}",
    ),
    "card-lost": together(ALL_ONES, attribute("lost"), xid(79, "GPU has fallen off the bus.")),
    "mig-slot-refused": attribute("faulty_slot", 3),
    **driver.FAULTS,
    **health.FAULTS,
    **idle.FAULTS,
    **links.FAULTS,
}
