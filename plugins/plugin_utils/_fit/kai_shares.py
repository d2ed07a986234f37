"""Parts of a card, which a pod asks of the KAI scheduler by annotation."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from typing import NamedTuple

from .._k8s.objects import KubeObject, labels_of
from .._nvidia.plugin_config import GPU
from .fields import Field

FRACTION, MEMORY, CARDS = "gpu-fraction", "gpu-memory", "gpu-fraction-num-devices"
MEMORY_LABEL = f"{GPU}.memory"
DEFAULT_SCHEDULER = "default-scheduler"
SHARING_SCHEDULERS = ("kai-scheduler", "runai-scheduler")
SET_SCHEDULER = "Set schedulerName to kai-scheduler in the pod's spec."


class Share(NamedTuple):
    annotation: str
    written: str
    cards: int  # each gives the pod one such part

    @property
    def title(self) -> str:
        return f"{self.annotation}={self.written}"

    @property
    def resource(self) -> str:
        return f"card shares ({self.title})"

    def unread_by(self, scheduler: str) -> str | None:
        if scheduler != DEFAULT_SCHEDULER:  # KAI may run under any name
            return None
        return f"the default scheduler does not read the annotation {self.annotation}, and gives the pod no card"

    def per_card(self, node: KubeObject) -> int:
        if self.annotation == FRACTION:
            return math.floor(1 / Fraction(self.written))
        memory = labels_of(node).get(MEMORY_LABEL, "")
        return int(memory) // int(self.written) if memory.isdecimal() else 0

    def obstacle(self, node: KubeObject) -> str | None:
        if self.per_card(node):
            return None
        if memory := labels_of(node).get(MEMORY_LABEL):
            return f"cards of only {memory} MiB"
        return f"no label {MEMORY_LABEL}, from which KAI learns a card's size"


def read_share(annotations: Field) -> Share | None:
    fraction, memory, cards = (annotations.child(key) for key in (FRACTION, MEMORY, CARDS))
    if not fraction.text() and not memory.text():
        return None
    if fraction.text() and memory.text():
        raise memory.error(f"is set beside {FRACTION}, and KAI takes only one of them. Remove one")
    if fraction.text() and not re.fullmatch(r"0?\.(?=0*[1-9])[0-9]{1,20}", fraction.text()):
        raise fraction.error(f"is {fraction.value!r:.60}. Set it to a part of a card between 0 and 1, such as '0.5'")
    for field, unit in ((memory, "MiB"), (cards, "cards")):
        if field.text() and not re.fullmatch(r"[1-9][0-9]{0,8}", field.text()):
            raise field.error(f"is {field.value!r:.60}. Set it to a whole number of {unit} above 0, with no unit")
    count = int(cards.text() or 1)
    return Share(FRACTION, fraction.text(), count) if fraction.text() else Share(MEMORY, memory.text(), count)
