"""The machine tier: an emulated Debian machine with real firmware, GRUB and kernel, and the lab's simulated cards."""
