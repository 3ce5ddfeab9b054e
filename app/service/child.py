"""Runs a function in a process of its own, which may crash or run out of memory, and never outlives the service."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, Generic, TypeVar

import psutil

from bpsearch.model.errors import BPSearchError

T = TypeVar("T")

_STOP_SECONDS = 10
_REPEAT_SECONDS = 0.05

if sys.platform == "win32":
    _context, _LOW_PRIORITY = multiprocessing.get_context("spawn"), psutil.BELOW_NORMAL_PRIORITY_CLASS
else:
    # Children are forked from an idle process that has done their imports, so they start at once.
    _context, _LOW_PRIORITY = multiprocessing.get_context("forkserver"), 10
    _context.set_forkserver_preload(["bpsearch.service.tasks"])


class Interrupted(BPSearchError):
    """The process was asked to stop, and did."""


class Crashed(BPSearchError):
    """The process ended without an answer."""


class Child(Generic[T]):
    def __init__(self, function: Callable[[], T]) -> None:
        self._answers, sender = _context.Pipe(duplex=False)
        self._process = _context.Process(target=_answer, args=(function, sender), daemon=True)
        with sender:
            self._process.start()

    def result(self, seconds: float) -> T:
        """What the function returns or raises. The process is gone afterwards."""
        try:
            if not self._answers.poll(seconds):
                self.stop()
                raise Crashed(f"It was stopped after {seconds:,.0f} s, which is past this service's time limit.")
            answer: T | BPSearchError = self._answers.recv()
        except EOFError:
            self._process.join()
            raise Crashed(_cause(self._process.exitcode or 0)) from None
        finally:
            self._answers.close()
            self._process.join()
        if isinstance(answer, BPSearchError):
            raise answer
        return answer

    def stop(self) -> None:
        """As by Ctrl-C, and then by force."""
        self._process.terminate()
        if not wait([self._process.sentinel], _STOP_SECONDS):
            self._process.kill()


def _cause(code: int) -> str:
    if code == -9:
        return "Its process was killed, most likely for want of memory. Use fewer rows, columns or workers."
    return f"Its process crashed ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})."


def _answer(function: Callable[[], Any], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends Ctrl-C to us too, but the service decides.
    _give_way()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    sys.unraisablehook = _repeat_lost_interrupt
    try:
        signal.signal(signal.SIGTERM, interrupt)
        answer = function()
    except BPSearchError as error:
        answer = error
    except (Exception, KeyboardInterrupt) as error:
        if interrupted:  # A library may have turned the interrupt into an error of its own.
            answer = Interrupted("It was interrupted.")
        else:
            traceback.print_exc()
            answer = Crashed(f"It failed with {type(error).__name__}. The service's log has the details.")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sender.send(answer)


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a callback from C, of which Numba has many while it loads."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(_REPEAT_SECONDS, signal.raise_signal, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)


def _give_way() -> None:
    """The service comes first for the processor, and last for Linux's out-of-memory killer."""
    with suppress(psutil.Error):
        process = psutil.Process()
        process.nice(_LOW_PRIORITY if sys.platform == "win32" else process.nice() + _LOW_PRIORITY)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _end_with_parent() -> None:
    """The parent is watched through a pipe, which the system closes however it dies."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
