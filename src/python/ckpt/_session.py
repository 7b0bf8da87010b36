"""The life of a C job, and calls on it that signals can interrupt.

Python runs signal handlers on the main thread, between any two bytecodes and never inside a C call.
So each call runs on a thread of its own, which also takes all locks and frees all memory. The
caller only waits, and a handler may raise there, or call ckpt, at any point.
"""

from __future__ import annotations

import _thread
import atexit
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_void_p
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from . import _library
from ._errors import Error, InvalidError
from ._library import lib
from ._results import checked, readable

T = TypeVar("T")
Progress = Callable[[int, int], object]

# A signal that lands on another thread does not wake the main one, so that has to look.
_TICK_S = 0.1
# How long an exception waits for a clean-up, which then goes on alone. Ctrl-C may meet three: of a
# call, of a pending checkpoint and of the job.
GRACE_S = 0.25

_LEVELS = {_library.LOG_WARNINGS: logging.WARNING, _library.LOG_RETRIES: logging.INFO}
_logger = logging.getLogger("ckpt")
_this_thread = threading.local()
# This keeps each log hook alive for as long as C may call it.
_sessions: set[Session] = set()


class Call(Generic[T]):
    """Some work on a thread of its own."""

    value: T

    def __init__(self, work: Callable[[], T], *, is_cancelled: bool = False) -> None:
        self._work = work
        self._running = threading.Lock()
        self._running.acquire()
        self.is_cancelled = is_cancelled
        self.is_abandoned = False
        self.is_done = False
        self.progress: tuple[int, int] | None = None
        self.error: BaseException | None = None

    def start(self) -> bool:
        """False if there is no thread to be had, as in the exit handlers of Python 3.12."""
        try:
            # Thread.start() waits and takes locks, and goes wrong if a handler raises in it.
            _thread.start_new_thread(self.run, ())
        except RuntimeError as error:
            # A signal handler may have raised it, with the thread under way.
            if "new thread" not in str(error):
                raise
            return False
        return True

    def run(self) -> None:
        _this_thread.call = self
        try:
            self.value = self._work()
        except Error as error:
            self.error = error.with_traceback(None)  # This thread's frames would explain nothing.
        except BaseException as error:
            self.error = error
        finally:
            del self._work, _this_thread.call
            self.is_done = True
            self._running.release()

    def wait(self, timeout_s: float) -> bool:
        return self.is_done or self._running.acquire(timeout=timeout_s)

    def abandon(self, patience_s: float) -> None:
        self.is_cancelled = self.is_abandoned = True
        self.wait(patience_s)

    def outcome(self) -> T:
        if self.error is None:
            return self.value
        try:
            raise self.error
        finally:
            # The traceback leads back here, and the cycle would keep the call's blob alive.
            self.error = None


def _note_progress(_context: int, done: int, total: int) -> None:
    _this_thread.call.progress = done, total


def _is_cancelled(_context: int) -> bool:
    return bool(_this_thread.call.is_cancelled)


_HOOKS = _library.ProgressHook(_note_progress), _library.CancelHook(_is_cancelled)


class Claim:
    """A C pending checkpoint. Its lock keeps a close from overtaking a commit."""

    def __init__(self) -> None:
        self.handle = c_void_p()
        self.lock = threading.Lock()

    def close(self) -> None:
        with self.lock:
            lib.ckpt_pending_close(self.handle)
            self.handle.value = None


class Session:
    """A C job. It is apart from Job so that it can outlive one that is dropped unclosed."""

    def __init__(self, progress: Progress | None) -> None:
        self.handle = c_void_p()
        self.claims: set[Claim] = set()
        self._progress = progress
        self._pid = os.getpid()
        self._is_closed = False
        self._calls: set[Call[object]] = set()
        self._changed = threading.Condition()
        self._closing = threading.Lock()
        # Handlers run on a caller's thread. On the plugin's they would hold up its transfers, and
        # could wait for a lock that the caller has.
        lines: SimpleQueue[tuple[int, bytes]] = SimpleQueue()
        self._lines = lines
        self._log_hook = _library.LogHook(lambda _context, level, line: lines.put((level, line)))

    @property
    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    def open(self, url: bytes, options: object, immutable: object) -> None:
        is_verbose = _logger.isEnabledFor(logging.DEBUG)
        level = _library.LOG_REQUESTS if is_verbose else _library.LOG_RETRIES

        def work() -> None:
            for other in _sessions.copy():
                if not other.is_inherited:
                    other._settle()
            _sessions.add(self)
            job = byref(self.handle)
            checked(lib.ckpt_job_open, url, options, level, self._log_hook, None, job)
            lib.ckpt_job_set_hooks(self.handle, *_HOOKS, None)
            if immutable is not None:
                checked(lib.ckpt_job_set_immutable, self.handle, immutable)

        self.call(work)

    def call(self, work: Callable[[], T]) -> T:
        """Run `work`, during which the job stays open."""
        if self.is_inherited:
            raise InvalidError("the job was opened before a fork; open a new one in the child")
        return self._attend(Call(lambda: self._while_open(work)))

    def close_claim(self, claim: Claim, patience_s: float | None) -> None:
        def close() -> None:
            claim.close()
            self.claims.discard(claim)

        def work() -> None:
            # A job that is closed has closed its claims.
            with suppress(InvalidError):
                self._while_open(close)

        self._release(Call(work), patience_s)

    def close(self, patience_s: float | None) -> None:
        self._is_closed = True
        self._release(Call(self._close, is_cancelled=True), patience_s)

    def _release(self, call: Call[None], patience_s: float | None) -> None:
        """With `patience_s`, wait only that long, and give the store two seconds to clean up."""
        # A forked child releases nothing: it is the parent's, and its locks may be held.
        if self.is_inherited:
            return
        if patience_s is None:
            self._attend(call)
        elif call.start():
            call.abandon(patience_s)

    def _attend(self, call: Call[T]) -> T:
        try:
            if not call.start():
                call.run()
            while not call.wait(_TICK_S):
                self._report(call)
        except BaseException:
            call.abandon(GRACE_S)
            raise
        self._report(call)
        return call.outcome()

    def _report(self, call: Call[T]) -> None:
        while not self._lines.empty():
            # Another caller may have taken the line.
            with suppress(Empty):
                level, line = self._lines.get_nowait()
                _logger.log(_LEVELS.get(level, logging.DEBUG), "%s", readable(line))
        progress, call.progress = call.progress, None
        if progress is not None and self._progress is not None:
            self._progress(*progress)

    def _settle(self) -> None:
        """An interrupted call may still commit or write, and must end before a later one begins."""
        with self._changed:
            self._changed.wait_for(lambda: not any(each.is_abandoned for each in self._calls))

    def _while_open(self, work: Callable[[], T]) -> T:
        call = _this_thread.call
        self._settle()
        with self._changed:
            if self._is_closed:
                raise InvalidError("the job is closed")
            self._calls.add(call)
        try:
            return work()
        finally:
            with self._changed:
                self._calls.remove(call)
                self._changed.notify_all()

    def _close(self) -> None:
        with self._changed:
            for call in self._calls:
                call.is_cancelled = True
            self._changed.wait_for(lambda: not self._calls)
        with self._closing:
            while self.claims:
                self.claims.pop().close()
            lib.ckpt_job_close(self.handle)
            self.handle.value = None
            _sessions.discard(self)


@atexit.register
def _close_all() -> None:
    """The library's threads must not call hooks in an interpreter that has gone."""
    for session in _sessions.copy():
        session.close(None)
