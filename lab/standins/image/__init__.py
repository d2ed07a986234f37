"""Stand-ins for the programs in NVIDIA's images: device plugin 0.20.0, DRA driver 0.5, GPU Operator 26.7, and NFD.

They share no code with the collection, or validation would compare a thing with itself.
"""


class Refused(Exception):
    """The real program would exit here."""
