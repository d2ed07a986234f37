"""Findings about cards that are partitioned with MIG."""

from .entry import RUN_SITE, Entry, Section

MIG = Section(
    "MIG",
    {
        "mig.layout-differs": Entry(
            "The cards do not have the layout that `gpu_mig` asks for.",
            RUN_SITE,
        ),
        "mig.lost-at-boot": Entry(
            "The next boot would not bring the MIG layout back.",
            RUN_SITE,
        ),
        "mig.no-instances": Entry(
            "A card has MIG on and no instances, so it offers nothing. This is only a warning on a node of another "
            "install whose other cards offer something.",
            "Set `gpu_mig` to a layout, or to all-disabled.",
        ),
        "mig.cannot-serve": Entry(
            "The device plugin exits on this MIG layout under its MIG strategy.",
            "Use the strategy mixed, or give every GPU the same instances.",
        ),
        "mig.strategy-none": Entry(
            "The MIG strategy is none, so cards in MIG mode are offered as whole ones.",
            "Set `gpu_mig_strategy` to mixed.",
            "warning",
        ),
    },
)
