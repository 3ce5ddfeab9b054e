"""How the command line ends on a signal. It imports little, so that it is in place before anything slow."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

INTERRUPTED = 130
SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
"""Ctrl-C, a request to end, and a closed terminal, which Windows has no signal for."""
_DEADLINE_SECONDS = 1.7


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """The first signal raises KeyboardInterrupt. Whatever a library turns that into, the exit is quiet."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted, sys.unraisablehook = True, lambda _: None
        if not isinstance(sys.exception(), KeyboardInterrupt):  # A second one would cut the cleaning up short.
            raise KeyboardInterrupt

    for number in SIGNALS:
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:  # `nohup` must keep its effect.
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        if interrupted:
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(INTERRUPTED)  # Libraries that were cut off halfway may hang or complain in a normal exit.


@contextmanager
def interrupt_deadline(last_words: Callable[[], None]) -> Iterator[None]:
    """Ends the process soon after a signal, even inside a compiler or a locked database. A study survives any exit."""
    alarm, wakeup = socket.socketpair()
    wakeup.setblocking(False)

    def watch() -> None:
        with alarm:
            while number := alarm.recv(1):
                if number[0] in SIGNALS:
                    time.sleep(_DEADLINE_SECONDS)
                    try:
                        last_words()
                    finally:
                        os._exit(INTERRUPTED)

    # Python's handlers wait for the main thread, but this byte is written as the signal arrives.
    before = signal.set_wakeup_fd(wakeup.fileno())
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        wakeup.close()
