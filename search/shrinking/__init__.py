"""Finds the best network whose C file fits a size. The ensemble teaches it. See docs/firmware.md.

A `Design` says what a student is like, but for its width. A `Drafter` makes the widest network of that design that
fits, and a `Classroom` teaches it. `search` tries designs through Optuna, `course` divides the time, and
`outcome` stores the pick. `shrink` joins them for a stored study.
"""
