"""Runs the Python examples in a page of the docs."""

import re
from pathlib import Path


def run_examples(page, containing=""):
    """In order and in one namespace, which is returned."""
    text, names = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if containing in block:
            exec(compile(block, page, "exec"), names)
    return names
