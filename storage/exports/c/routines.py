"""What each function in `templates` calls, and the flash that it takes.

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
    # elementary.c
    "exp_minus_one": Routine(196),
    "exponential": Routine(68, ("exp_minus_one",)),
    "logistic": Routine(32, ("exponential",)),
    "hypotenuse": Routine(118),
    "sine": Routine(204),
    "round_down": Routine(60),
    "locate": Routine(118),
    "clip": Routine(64),
    "multiply": Routine(34),
    "maximum": Routine(48),
    "add": Routine(34),
    "set_share": Routine(40),
    "add_share": Routine(48),
    # encoder.c
    "unmark": Routine(74),
    "standardise": Routine(58),
    "fill_in": Routine(40),
    "limit": Routine(72),
    "squash": Routine(56, ("hypotenuse",)),
    "flag": Routine(60),
    "waves": Routine(142, ("sine",)),
    "rank_pairs": Routine(206, ("locate",)),
    "level_of": Routine(28),
    "cross_number": Routine(84),
    "cross_category": Routine(54, ("level_of",)),
    "look_up_cell": Routine(122),
    # network.c
    "one_hot": Routine(60, ("level_of",)),
    "embed_level": Routine(72, ("level_of",)),
    "embed_numbers": Routine(226, ("locate",)),
    "dense": Routine(236),
    "relu": Routine(66),
    "silu": Routine(96, ("exp_minus_one",)),
    "sigmoid": Routine(28, ("logistic",)),
    "hyperbolic_tangent": Routine(50, ("logistic",)),
    "exponentiate": Routine(28, ("exponential",)),
    "normalise": Routine(56),
    "softmax": Routine(82, ("exponential", "normalise")),
    # head.c
    "add_trend": Routine(114),
    "multiply_by_trend": Routine(52, ("add_trend", "exponential")),
    "undo_log1p": Routine(38, ("exp_minus_one",)),
    "largest": Routine(44),
    "reaches": Routine(26),
    "answer_each": Routine(58),
    "gather": Routine(28),
    "widen": Routine(188, ("hypotenuse",)),
    "set_ends": Routine(44),
    "raise_to_zero": Routine(34),
    "round_inwards": Routine(42, ("round_down", "round_down")),
    "enclose": Routine(38),
    # texts.c
    "find_category": Routine(170),
    "find_label": Routine(32),
}
