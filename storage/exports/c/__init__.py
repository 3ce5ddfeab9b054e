"""Models as C99 source that needs no library. See docs/firmware.md.

`program` collects constants and calls, and bounds their size. `encoding`, `network`, `heads` and `intervals` mirror the
parts of a model, and `conversion` joins them. `files` writes the result through the `templates`, which hold the
arithmetic.
"""
