"""The order in which trials are preferred, for the search and for its readers alike."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def merit(sign: int, score: float, loss: float) -> tuple[float, float]:
    """Sorts the best first. Equal scores go by the loss, and a stable sort then keeps the earlier one ahead."""
    return sign * score, loss


def front_of(ranked: Iterable[T], cost: Callable[[T], float]) -> list[T]:
    """From the best down, those that cost less than every better one."""
    front: list[T] = []
    for each in ranked:
        if not front or cost(each) < cost(front[-1]):
            front.append(each)
    return front
