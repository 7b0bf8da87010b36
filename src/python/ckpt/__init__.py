"""Checkpoint a folder or a blob to S3.

with ckpt.Job("s3://bucket/job") as job:
    found = job.restore("state")  # None only if there is no checkpoint
    offset = int(found.meta["offset"]) if found else 0
    ...
    job.save("snapshot", meta={"offset": str(offset)}, keep=3)
"""

from ._errors import (
    CancelledError,
    ConflictError,
    DamagedError,
    DeniedError,
    Error,
    InvalidError,
    LocalIOError,
    NoMemoryError,
    NotFoundError,
    OutcomeUnknownError,
    RejectedError,
    TimedOutError,
    TooLargeError,
    UnreachableError,
    UnsupportedError,
)
from ._job import Job, Pending
from ._results import Blob, Checkpoint

__all__ = [
    "Blob",
    "CancelledError",
    "Checkpoint",
    "ConflictError",
    "DamagedError",
    "DeniedError",
    "Error",
    "InvalidError",
    "Job",
    "LocalIOError",
    "NoMemoryError",
    "NotFoundError",
    "OutcomeUnknownError",
    "Pending",
    "RejectedError",
    "TimedOutError",
    "TooLargeError",
    "UnreachableError",
    "UnsupportedError",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
