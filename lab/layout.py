"""Where the lab keeps things, and the addresses it uses."""

from pathlib import Path

SOURCE = Path(__file__).resolve().parent
PROJECT = SOURCE.parent
STANDINS = SOURCE / "standins"
VENV_BIN = PROJECT / ".venv/bin"
CONDA = PROJECT / ".venv/conda"

# The ports are fixed, so a machine has one lab, whichever clone starts it.
NAME = "gpufleet-lab"
CACHE = Path("/var/cache") / NAME
STATE = Path("/var/lib") / NAME
STATE_LINK = PROJECT / ".lab"
KUBECONFIG = STATE / "kubeconfig"
SSH_KEY = STATE / "id_ed25519"
KNOWN_HOSTS = STATE / "known_hosts"
NODES = STATE / "nodes"
WEB_ROOT = STATE / "web"
REGISTRY_FOLDER = STATE / "registry"  # each node has it too

HUB_ADDRESS = "10.77.0.1"
MIRROR_HOST = "mirror.lab"
API_PORT = 26443
WEB_PORT = 28080

KUBERNETES_VERSION = "1.34.3"
OLDER_KUBERNETES_VERSION = "1.33.4"  # to upgrade from
ETCD_VERSION = "3.4.16"
HELM_VERSION = "3.19.0"
REGISTRY = "registry.lab"
