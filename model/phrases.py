"""Counts and lists, as every message puts them."""

from collections.abc import Callable, Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def abridged(texts: Sequence[str], limit: int, show: Callable[[str], str] = str) -> str:
    return ", ".join(map(show, texts[:limit])) + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")


def listing(texts: Sequence[str], limit: int = 5) -> str:
    """Each in quotes, and cut short."""
    return abridged(texts, limit, lambda text: repr(text[:60]))
