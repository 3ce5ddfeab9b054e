"""The trainer's arithmetic: NumPy code that Numba compiles, and that also runs as it is.

Shapes: `n` rows in a batch; `d_in` inputs to a layer and `d_out` units in it. Matrices hold one row per example.
"""
