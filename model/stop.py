"""A request to stop, which compiled loops can see without the GIL."""

import numpy as np


class Stopped(Exception):
    """The work was abandoned on request."""


class Stop:
    def __init__(self) -> None:
        self.flag = np.zeros(1, np.bool_)

    def set(self) -> None:
        self.flag[0] = True

    def check(self) -> None:
        if self.flag[0]:
            raise Stopped
