"""Why a node cannot pull an image, from what the registry and the container runtime said."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..known_logs import Explanation
from .container_words import Words, quoted

NO_SUCH_IMAGE = "no-such-image"
# The name, the words of containerd, CRI-O or Docker, the cause and the cure. The first that matches speaks.
ANSWERS = (
    (
        "other-architecture",
        r"no match for platform|no matching manifest for|no image found in (manifest list|image index)",
        "the image has no build for the node's kind of CPU",
        "Use an image that has one. A mirror may hold only amd64.",
    ),
    (
        "rate-limit",
        r"toomanyrequests|Too Many Requests",
        "the registry limits how often the node may pull",
        "Wait, give the pod a pull secret, or use a mirror.",
    ),
    (
        "refused",
        r"unauthorized|403 Forbidden|access denied|denied:|failed to authorize: (?!.*(dial tcp|x509: ))",
        "the registry refuses the node, as many also do for a repository that does not exist",
        "Check the image's name, and the pull secret in the pod's namespace.",
    ),
    (
        "certificate",
        r"x509: |HTTP response to HTTPS client",
        "the container runtime cannot make a trusted connection to the registry",
        "Give the node's container runtime the certificate authority of the registry, or of the proxy before it.",
    ),
    (
        "unreachable",
        r"dial tcp|no such host|proxyconnect|TLS handshake timeout",
        "the node cannot reach the registry",
        "Check the node's DNS and firewall, and the proxy settings of its container runtime.",
    ),
    ("disk-full", r"no space left on device", "the node's disk is full", "Free space where the runtime keeps images."),
    (
        NO_SUCH_IMAGE,
        r"\bnot found|manifest unknown",
        "the registry has no such image",
        "Correct the image's name or tag. If the registry is a mirror, copy the image to it.",
    ),
)
# The GPU Operator adds the node's system to driver.version, and for a precompiled driver its kernel before that.
DRIVER_TAG = re.compile(r":[\d.]+-(?:(?P<kernel>\d.*)-)?(?P<system>[a-z]+[\d.]*)$")


def why_not_pulled(texts: Iterable[str], image: str, is_operator_s_driver: bool) -> Words:
    line = ""
    for text in texts:
        for name, pattern, cause, cure in ANSWERS:
            if re.search(pattern, text, re.IGNORECASE):
                tag = DRIVER_TAG.search(image) if name == NO_SUCH_IMAGE and is_operator_s_driver else None
                meaning = _no_driver_image(tag) if tag else (cause, cure)
                return Words(quoted(text), Explanation(name, *meaning, text))
        if "rpc error" in text or text.startswith("Failed to pull"):
            line = line or quoted(text)
    return Words(line, None)


def _no_driver_image(tag: re.Match[str]) -> tuple[str, str]:
    otherwise = "Or install the driver on the host, and set driver.enabled=false."
    if tag["kernel"]:
        return (
            f"the registry has no driver image of this version for the kernel {tag['kernel']} on {tag['system']}",
            f"Set the GPU Operator's driver.usePrecompiled=false, or boot a kernel that has an image. {otherwise}",
        )
    return (
        f"the registry has no driver image of this version for the node's system, {tag['system']}",
        f"Set the GPU Operator's driver.version to one that has an image for {tag['system']}. {otherwise}",
    )
