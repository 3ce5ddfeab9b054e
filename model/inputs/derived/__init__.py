"""Inputs that are worked out from several columns. See docs/inputs.md.

`pairs` and `crosses` hold the records that an encoder carries, and `cross_lookup` applies the crosses.
`sample` finds what the columns leave unexplained one at a time. `pair_search` and `cross_search` look for the
combinations that explain it, with the help of `binning` and `cell_means`. `fitting` adds them to an encoder.
"""
