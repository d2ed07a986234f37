"""What offers a node's cards. Other code asks a stack what it is like, and never compares its name."""

from __future__ import annotations

from enum import StrEnum


class Stack(StrEnum):
    PLUGIN = "plugin"
    OPERATOR = "operator"
    DRA = "dra"

    @property
    def runs_own_plugin(self) -> bool:
        """The collection installs NVIDIA's device plugin, and decides all its settings."""
        return self is Stack.PLUGIN

    @property
    def is_operated(self) -> bool:
        """The GPU Operator runs its pods, by its ClusterPolicy. Otherwise a Helm release of the collection does."""
        return self is Stack.OPERATOR

    @property
    def uses_claims(self) -> bool:
        """It offers ResourceSlices, and has no plugin config and no GFD."""
        return self is Stack.DRA

    @property
    def label(self) -> str | None:
        return None if self.runs_own_plugin else self.value

    @property
    def release(self) -> str | None:
        """What stands in the place of one of the plugin's Helm releases, none of which has a dot in its name."""
        return None if self.runs_own_plugin else f"stack.{self.value}"

    @property
    def pods(self) -> str:
        """As a plan calls them."""
        if self.uses_claims:
            return "the DRA driver"
        return "the GPU Operator's plugin and GFD" if self.is_operated else "the plugin and GFD"
