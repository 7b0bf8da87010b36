"""What calls give, copied out of the library's results."""

from __future__ import annotations

import os
from collections.abc import Callable
from ctypes import byref, c_char, c_ulonglong, c_void_p
from dataclasses import dataclass, field

from ._errors import error_for
from ._library import lib


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint that was saved, found or restored."""

    pointer: str
    """Its URL."""
    id: int
    meta: dict[str, str] = field(hash=False)
    warning: str | None = field(compare=False)
    """Set if a damaged checkpoint was passed over, or old ones could not be removed."""


@dataclass(frozen=True)
class Blob(Checkpoint):
    """A checkpoint, with the bytes that were restored from it."""

    data: bytes = field(repr=False)


def readable(message: bytes) -> str:
    """Messages quote file names, which need not be UTF-8."""
    return message.decode(errors="backslashreplace")


def _meta_of(result: c_void_p) -> dict[str, str]:
    meta: dict[str, str] = {}
    index = 0
    while (name := lib.ckpt_result_meta_name(result, index)) is not None:
        meta[readable(name)] = readable(lib.ckpt_result_meta(result, name))
        index += 1
    return meta


def _checkpoint_of(result: c_void_p, message: str) -> Checkpoint | None:
    pointer = lib.ckpt_result_pointer(result)
    if pointer is None:
        return None
    fields = os.fsdecode(pointer), lib.ckpt_result_id(result), _meta_of(result), message or None
    size = c_ulonglong()
    address = lib.ckpt_result_blob(result, byref(size))
    if address is None:
        return Checkpoint(*fields)
    # ctypes.string_at() stops at 2 GiB.
    return Blob(*fields, (c_char * size.value).from_address(address).raw)


def checked(function: Callable[..., int], *arguments: object) -> Checkpoint | None:
    """Call a function whose last argument is a result. Give its checkpoint, or raise its error."""
    result = c_void_p()
    try:
        status = function(*arguments, byref(result))
        message = readable(lib.ckpt_result_message(result))
        if status != 0:
            raise error_for(lib.ckpt_result_status(result).decode(), message)
        return _checkpoint_of(result, message)
    finally:
        lib.ckpt_result_free(result)
