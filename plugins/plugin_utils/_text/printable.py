"""Text from a node, a user or the cluster, made safe for a terminal."""

from __future__ import annotations


def printable(text: str) -> str:
    """Escape codes and marks that reverse the text become spaces. Line breaks stay."""
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)
