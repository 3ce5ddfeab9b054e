"""What each function of templates/routines.c calls, and the flash that it takes.

The figures bound what GCC makes of it with `-Os`, for x86-64 and for a Cortex-M4 with or without its floating-point
unit. The tests compile for all three, so a routine that grows past its figure fails them.
"""

from typing import NamedTuple

LANES = 16
"""A layer's outputs are summed this many at a time, which is what makes a compiler use vector instructions."""

FILE_BYTES = 200
"""The start of the unwinding table, alignment, and a margin."""
FUNCTION_BYTES = 40
"""Entering and leaving a function, with its unwinding table. One that is called from a single place is inlined."""
CALL_BYTES, ARGUMENT_BYTES = 5, 6
FRAME_BYTES = 400
"""Of stack, for the registers and variables along the deepest chain of calls."""


class Routine(NamedTuple):
    code_bytes: int
    calls: tuple[str, ...] = ()


ROUTINES = {
    # Elementary functions.
    "exponential": Routine(208),
    "logistic": Routine(64, ("exponential",)),
    "sine": Routine(204),
    # The encoder.
    "unmark": Routine(76),
    "standardise": Routine(58),
    "clip": Routine(64),
    "fill_in": Routine(40),
    "limit": Routine(72),
    "squash": Routine(164),
    "flag": Routine(60),
    "waves": Routine(142, ("sine",)),
    "level_of": Routine(28),
    # The network.
    "one_hot": Routine(60, ("level_of",)),
    "embed_level": Routine(72, ("level_of",)),
    "embed_numbers": Routine(268),
    "dense": Routine(236),
    "relu": Routine(52),
    "sigmoid": Routine(28, ("logistic",)),
    "silu": Routine(38, ("logistic",)),
    "hyperbolic_tangent": Routine(50, ("logistic",)),
    "multiply": Routine(34),
    "maximum": Routine(48),
    "add": Routine(34),
    "softmax": Routine(82, ("exponential", "normalise")),
    "normalise": Routine(56),
    # The head.
    "set_share": Routine(40),
    "add_share": Routine(48),
    "largest": Routine(44),
    "reaches": Routine(26),
    # The functions for texts.
    "find_category": Routine(124),
    "find_label": Routine(32),
}
