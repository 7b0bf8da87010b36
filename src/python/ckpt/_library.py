"""The declarations of ckpt/job.h. ctypes releases the GIL for each of these calls."""

from __future__ import annotations

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_longlong, c_uint, c_ulonglong, c_void_p
from typing import Any

FULL, COMPRESS, ALLOW_EMPTY, SYNC = 1, 2, 4, 8
LOG_WARNINGS, LOG_RETRIES, LOG_REQUESTS = 1, 2, 3

LogHook = CFUNCTYPE(None, c_void_p, c_int, c_char_p)
ProgressHook = CFUNCTYPE(None, c_void_p, c_ulonglong, c_ulonglong)
CancelHook = CFUNCTYPE(c_int, c_void_p)

_LIST = POINTER(c_char_p)
_OUT = POINTER(c_void_p)

# The type of the result, and then those of the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "ckpt_job_open": (c_int, c_char_p, _LIST, c_int, LogHook, c_void_p, _OUT, _OUT),
    "ckpt_job_set_hooks": (None, c_void_p, ProgressHook, CancelHook, c_void_p),
    "ckpt_job_set_immutable": (c_int, c_void_p, _LIST, _OUT),
    "ckpt_job_acquire": (c_int, c_void_p, _OUT),
    "ckpt_job_save": (c_int, c_void_p, c_char_p, _LIST, c_uint, c_uint, _OUT),
    "ckpt_job_save_blob": (c_int, c_void_p, c_void_p, c_ulonglong, _LIST, c_uint, c_uint, _OUT),
    "ckpt_job_latest": (c_int, c_void_p, _OUT),
    "ckpt_job_restore": (c_int, c_void_p, c_char_p, c_char_p, _LIST, c_uint, _OUT),
    "ckpt_job_restore_blob": (c_int, c_void_p, c_char_p, _OUT),
    "ckpt_job_begin": (c_int, c_void_p, _LIST, _OUT, _OUT),
    "ckpt_pending_ticket": (c_char_p, c_void_p),
    "ckpt_job_save_part": (c_int, c_void_p, c_char_p, c_char_p, c_char_p, c_uint, _OUT),
    "ckpt_pending_commit": (c_int, c_void_p, _LIST, c_uint, _OUT),
    "ckpt_pending_close": (None, c_void_p),
    "ckpt_job_counter_name": (c_char_p, c_uint),
    "ckpt_job_counter": (c_ulonglong, c_void_p, c_char_p),
    "ckpt_job_close": (None, c_void_p),
    "ckpt_result_status": (c_char_p, c_void_p),
    "ckpt_result_message": (c_char_p, c_void_p),
    "ckpt_result_pointer": (c_char_p, c_void_p),
    "ckpt_result_id": (c_longlong, c_void_p),
    "ckpt_result_meta": (c_char_p, c_void_p, c_char_p),
    "ckpt_result_meta_name": (c_char_p, c_void_p, c_uint),
    "ckpt_result_blob": (c_void_p, c_void_p, POINTER(c_ulonglong)),
    "ckpt_result_free": (None, c_void_p),
}


def _load() -> ctypes.CDLL:
    path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib", "libckpt.so")
    try:
        library = ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(f"cannot load libckpt, which `pip install` builds: {error}") from None
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


lib = _load()
