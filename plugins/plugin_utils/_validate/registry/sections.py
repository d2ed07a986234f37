"""Every finding by its id, LAYER.SLUG. An id is public and stable. `make docs` writes docs/troubleshooting.md."""

from .burn_in import BURN_IN
from .cluster import CLUSTER
from .driver import DRIVER, FABRIC
from .gpu_operator import OPERATOR
from .health import HEALTH
from .host import HOST
from .idle import IDLE
from .job_test import JOB_TEST
from .labels import LABELS
from .links import LINKS
from .mig import MIG
from .other_offerings import OTHER_OFFERINGS
from .plugin import CONFIG, OFFERS, POD
from .runtime import RUNTIME

SECTIONS = (
    HOST,
    DRIVER,
    FABRIC,
    HEALTH,
    LINKS,
    RUNTIME,
    MIG,
    OPERATOR,
    CONFIG,
    POD,
    OFFERS,
    OTHER_OFFERINGS,
    LABELS,
    IDLE,
    BURN_IN,
    JOB_TEST,
    CLUSTER,
)
ENTRIES = {finding_id: entry for section in SECTIONS for finding_id, entry in section.entries.items()}
