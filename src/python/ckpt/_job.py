"""The public classes."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from ctypes import byref
from typing import TypeVar, cast

from . import _arguments, _library
from ._arguments import Option, Path
from ._errors import InvalidError
from ._library import lib
from ._results import Blob, Checkpoint, checked
from ._session import GRACE_S, Claim, Progress, Session

_Job = TypeVar("_Job", bound="Job")


class Job:
    """The checkpoints at one URL, such as "s3://bucket/job" or "/data/job".

    Any threads may call it at once. Another process, even a forked one, must open its own.

    `options` are the plugin's. `owner` calls acquire(). `immutable` promises that files whose names
    match these globs are never rewritten, so that a save need not read them again. `progress` gets
    the bytes done and the total, about ten times a second, on the thread that made the call.
    """

    def __init__(
        self,
        url: Path,
        options: Mapping[str, Option] | None = None,
        *,
        owner: bool = False,
        immutable: Iterable[str] | None = None,
        progress: Progress | None = None,
    ) -> None:
        if progress is not None and not callable(progress):
            raise TypeError(f"progress must be callable, not {type(progress).__name__}")
        settings = (
            _arguments.path("url", url),
            _arguments.options(options),
            None if immutable is None else _arguments.names("immutable", immutable),
        )
        self._session = Session(progress)
        # The collector may run on one of the library's threads, which closing waits for.
        self._finalizer = weakref.finalize(self, self._session.close, 0)
        self._finalizer.atexit = False
        try:
            self._session.open(*settings)
            if owner:
                self.acquire()
        except BaseException:
            self._finalizer()
            raise

    def __enter__(self: _Job) -> _Job:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # A store that does not answer must not hold up an exception, least of all Ctrl-C.
        self._session.close(None if kind is None else GRACE_S)
        self._finalizer.detach()

    def __reduce__(self) -> str:
        raise TypeError("a Job cannot be copied or pickled; open one in each process")

    def close(self) -> None:
        """Cancel other threads' calls, wait for them, and give up what is not committed."""
        self.__exit__(None)

    def acquire(self) -> None:
        """Become the owner, before restoring. An earlier one's saves then raise ConflictError."""
        self._call(lib.ckpt_job_acquire)

    def save(
        self,
        folder: Path,
        *,
        meta: Mapping[str, str] | None = None,
        keep: int | None = None,
        full: bool = False,
        compress: bool = False,
        allow_empty: bool = False,
    ) -> Checkpoint:
        """Commit `folder`, which must not change meanwhile, and then keep the newest `keep`.

        It uploads only what the latest checkpoint lacks, unless `full`. A folder with no files is
        refused after one that had some, unless `allow_empty`. After any Error but
        OutcomeUnknownError there is no new checkpoint.
        """
        saved = self._call(
            lib.ckpt_job_save,
            _arguments.path("folder", folder),
            _arguments.meta(meta),
            _arguments.keep(keep),
            _arguments.save_flags(full, compress, allow_empty),
        )
        return cast(Checkpoint, saved)

    def save_blob(
        self,
        data: bytes | bytearray | memoryview,
        *,
        meta: Mapping[str, str] | None = None,
        keep: int | None = None,
        full: bool = False,
        compress: bool = False,
        allow_empty: bool = False,
    ) -> Checkpoint:
        """As save(), for bytes. Any other buffer is copied first, since it could change."""
        frozen = data if isinstance(data, bytes) else memoryview(data).tobytes()
        saved = self._call(
            lib.ckpt_job_save_blob,
            frozen,
            len(frozen),
            _arguments.meta(meta),
            _arguments.keep(keep),
            _arguments.save_flags(full, compress, allow_empty),
        )
        return cast(Checkpoint, saved)

    def latest(self) -> Checkpoint | None:
        """The newest checkpoint that can be restored. None only if the job has none at all."""
        return self._call(lib.ckpt_job_latest)

    def restore(
        self,
        folder: Path,
        *,
        pointer: str | None = None,
        parts: Iterable[str] | None = None,
        sync: bool = False,
    ) -> Checkpoint | None:
        """Restore the latest checkpoint, or the one at `pointer`. None only if the job has none.

        If `folder` holds an older state, only files that differ are fetched, and WHAT THE
        CHECKPOINT LACKS IS REMOVED. With `parts`, only those are restored, each as `folder`/NAME.
        With `sync`, the folder is on disk on return.
        """
        return self._call(
            lib.ckpt_job_restore,
            _arguments.path("folder", folder),
            _arguments.pointer(pointer),
            None if parts is None else _arguments.names("parts", parts),
            _library.SYNC if sync else 0,
        )

    def restore_blob(self, *, pointer: str | None = None) -> Blob | None:
        """As restore(), for what save_blob() saved."""
        found = self._call(lib.ckpt_job_restore_blob, _arguments.pointer(pointer))
        return cast("Blob | None", found)

    def begin(self, parts: Iterable[str]) -> Pending:
        """As the coordinator, begin a checkpoint that is made of the named `parts`."""
        return Pending(self, parts)

    def save_part(
        self,
        ticket: str,
        part: str,
        folder: Path,
        *,
        full: bool = False,
        compress: bool = False,
        allow_empty: bool = False,
    ) -> None:
        """As a worker, in any process: save `folder` as one part. It is durable on return."""
        self._call(
            lib.ckpt_job_save_part,
            _arguments.text("ticket", ticket),
            _arguments.path("part", part),
            _arguments.path("folder", folder),
            _arguments.save_flags(full, compress, allow_empty),
        )

    def counters(self) -> dict[str, int]:
        """Totals since the job was opened, such as "requests" and "bytes_sent"."""

        def work() -> dict[str, int]:
            values: dict[str, int] = {}
            while (name := lib.ckpt_job_counter_name(len(values))) is not None:
                values[name.decode()] = lib.ckpt_job_counter(self._session.handle, name)
            return values

        return self._session.call(work)

    def _call(self, function: Callable[..., int], *arguments: object) -> Checkpoint | None:
        session = self._session
        return session.call(lambda: checked(function, session.handle, *arguments))


class Pending:
    """A checkpoint that Job.begin() began. Closing it without a commit removes its parts."""

    ticket: str
    """A short line of ASCII to send to the workers. It holds no secret."""

    def __init__(self, job: Job, parts: Iterable[str]) -> None:
        names = _arguments.names("parts", parts)
        session, claim = job._session, Claim()
        self._job = job  # A job that is dropped closes.
        self._claim = claim
        self._finalizer = weakref.finalize(self, session.close_claim, claim, 0)
        self._finalizer.atexit = False

        def work() -> str:
            with claim.lock:
                checked(lib.ckpt_job_begin, session.handle, names, byref(claim.handle))
                session.claims.add(claim)
                return str(lib.ckpt_pending_ticket(claim.handle), "ascii")

        try:
            self.ticket = session.call(work)
        except BaseException:
            self._finalizer()
            raise

    def __enter__(self) -> Pending:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._job._session.close_claim(self._claim, None if kind is None else GRACE_S)
        self._finalizer.detach()

    def __reduce__(self) -> str:
        raise TypeError("a Pending cannot be copied or pickled; send its ticket")

    def close(self) -> None:
        """Give the checkpoint up, unless it is committed."""
        self.__exit__(None)

    def commit(
        self, *, meta: Mapping[str, str] | None = None, keep: int | None = None
    ) -> Checkpoint:
        """Commit all parts as Job.save() does, or none if one is missing. Call it once."""
        claim = self._claim
        arguments = _arguments.meta(meta), _arguments.keep(keep)

        def work() -> Checkpoint | None:
            with claim.lock:
                if not claim.handle:
                    raise InvalidError("the pending checkpoint is closed")
                return checked(lib.ckpt_pending_commit, claim.handle, *arguments)

        return cast(Checkpoint, self._job._session.call(work))
