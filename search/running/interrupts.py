"""Turns Ctrl-C into a request to stop, which is heeded where no record is half written."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from bpsearch.model.stop import Stop, Stopped
from bpsearch.signals import SIGNALS


@contextmanager
def deferred_interrupts() -> Iterator[Stop]:
    """Inside, a signal only sets the `Stop`. Its handler runs on leaving, and `Stopped` becomes KeyboardInterrupt."""
    stop = Stop()
    caught: list[int] = []

    def defer(number: int, _: object) -> None:
        caught.append(number)
        stop.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {n: signal.signal(n, defer) for n in SIGNALS if on_main_thread and callable(signal.getsignal(n))}
    try:
        yield stop
    except Stopped:
        raise KeyboardInterrupt from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


@contextmanager
def stop_after(seconds: float) -> Iterator[Stop]:
    stop = Stop()
    timer = threading.Timer(seconds, stop.set)
    timer.start()
    try:
        yield stop
    finally:
        timer.cancel()
