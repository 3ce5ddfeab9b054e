"""Finds the best network whose C file fits a size. The ensemble teaches it. See docs/firmware.md.

A `Design` says what a student is like, but for its width. A `Drafter` makes the widest network of that design that
fits, and a `Classroom` teaches it. `search` tries designs through Optuna, and `shrink` runs it all on a stored study.
"""
