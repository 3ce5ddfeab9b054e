"""Inputs that are worked out from several columns. See docs/inputs.md.

`pairs` and `crosses` hold the records that an encoder carries. `sample` finds what the columns leave unexplained one
at a time, the two searches look for the combinations that explain it, and `fitting` adds those to an encoder.
"""
