"""The one exception that adapters turn into a failure."""

from __future__ import annotations


class GpuError(Exception):
    """A refusal or failure, with a message that says what is wrong and what to do."""
