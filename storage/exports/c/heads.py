"""The heads in C. Mirrors `model.heads`."""

from collections.abc import Callable
from typing import NamedTuple

from bpsearch.model.heads import Classes, Head, Values
from bpsearch.model.model import Member
from bpsearch.storage.exports.c.program import Program

OUTPUTS = "outputs"


def _keep_probabilities(p: Program, head: Classes, member: Member, raw: str) -> None:
    """A network's outputs are the probabilities already."""


def _choose_class(p: Program, head: Classes) -> None:
    n = head.n_outputs
    if head.threshold is not None and head.positive is not None:
        p.give("reaches", OUTPUTS, head.positive, float(head.threshold))
    elif head.class_factors:
        p.call("set_share", p.buffer("a", n), OUTPUTS, 1.0, n)
        p.call("multiply", "a", p.floats("class_factors", head.class_factors), n)
        p.give("largest", "a", n)
    else:
        p.give("largest", OUTPUTS, n)


def _decode_value(p: Program, head: Values, member: Member, raw: str) -> None:
    (target,) = member.encoder.target
    p.call("multiply", raw, p.floats("target_spread", [target.spread]), 1)
    p.call("add", raw, p.floats("target_centre", [target.centre]), 1)
    if head.clip:
        p.call("clip", raw, p.floats("target_low", [target.low]), p.floats("target_high", [target.high]), 1)


def _choose_nothing(p: Program, head: Values) -> None:
    p.give_zero()


class Form(NamedTuple):
    decode: Callable[..., None]
    """Turns a member's raw outputs into the user's terms, in place."""
    decide: Callable[..., None]
    """Ends the function, once `outputs` holds the members' average."""


FORMS: dict[type[Head], Form] = {
    Classes: Form(_keep_probabilities, _choose_class),
    Values: Form(_decode_value, _choose_nothing),
}
