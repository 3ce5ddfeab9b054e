"""Trading score against a cost, such as a network's size."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def front_of(ranked: Iterable[T], cost: Callable[[T], float]) -> list[T]:
    """From the best down, those that cost less than every better one."""
    front: list[T] = []
    for each in ranked:
        if not front or cost(each) < cost(front[-1]):
            front.append(each)
    return front
