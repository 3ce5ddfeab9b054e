"""Puts what Pydantic expected into the words of a study file."""

from pydantic_core import ErrorDetails

from bpsearch.model.errors import did_you_mean

_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "string_too_short": "some text",
    "string_too_long": "at most {max_length} characters",
    "string_pattern_mismatch": "one line of text",
    "greater_than": "a number above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "a number below {lt:g}",
    "less_than_equal": "at most {le:,.0f}",
    "too_long": "at most {max_length} items",
}


def complaint(detail: ErrorDetails) -> str:
    """What was expected, what arrived and, for a word, the nearest valid spelling."""
    kind, got, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind in _EXPECTED:
        message = f"expected {_EXPECTED[kind].format_map(context)}"
    else:
        message = detail["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    if message.endswith((".", "?")):
        return message
    if isinstance(got, dict) or message.startswith(repr(got)) or message.endswith(f"got {got!r}"):
        return f"{message}."
    words = context["expected"].split("'")[1::2] if kind == "literal_error" else []
    shown = str(got).lower() if isinstance(got, bool) else repr(got)
    return f"{message}, got {shown}.{did_you_mean(str(got), words)}"
