"""One exception for each status of the library."""

from __future__ import annotations


class Error(Exception):
    """The base of all that ckpt raises. `status` is the library's name for the kind."""

    status: str = "unknown"


class InvalidError(Error, ValueError):
    """A wrong argument, option or URL, or a call out of order."""

    status = "invalid"


class NotFoundError(Error):
    """The store answered, and it holds no such thing."""

    status = "not_found"


class ConflictError(Error):
    """Another writer owns the job, or has taken or given up the checkpoint."""

    status = "conflict"


class DamagedError(Error):
    """Stored bytes are missing, cut short or fail their checksum."""

    status = "damaged"


class OutcomeUnknownError(Error):
    """The store stopped answering during the commit, which may yet land."""

    status = "outcome_unknown"


class TimedOutError(Error):
    """A request made no progress for as long as the option `timeout` allows."""

    status = "timed_out"


class CancelledError(Error):
    """The job was closed during the call."""

    status = "cancelled"


class DeniedError(Error):
    """No credentials, wrong credentials or no permission."""

    status = "denied"


class UnreachableError(Error):
    """The store cannot be reached, and trying again would not help, as when TLS fails."""

    status = "unreachable"


class RejectedError(Error):
    """The store refused for another reason, such as no such bucket."""

    status = "rejected"


class LocalIOError(Error):
    """A local file failed, for instance on a full disk."""

    status = "io"


class NoMemoryError(Error):
    """The library could not get memory or a thread."""

    status = "no_memory"


class UnsupportedError(Error):
    """The store, the checkpoint or the plugin lacks what the call needs."""

    status = "unsupported"


class TooLargeError(Error):
    """A limit was passed. The message names it."""

    status = "too_large"


_KINDS = {kind.status: kind for kind in Error.__subclasses__()}


def error_for(status: str, message: str) -> Error:
    """A newer plugin may have statuses that are not known here."""
    error = _KINDS.get(status, Error)(message)
    error.status = status
    return error
