"""Arguments as C takes them. ctypes alone would cut strings at a NUL and wrap numbers around."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from ctypes import Array, c_char_p
from typing import Union

from . import _library
from ._errors import InvalidError

Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]
Option = Union[str, int, "os.PathLike[str]"]

_MAX_KEEP = 2**32 - 1


def _without_nul(what: str, value: bytes) -> bytes:
    if b"\0" in value:
        raise InvalidError(f"{what} has a NUL character")
    return value


def _list(items: list[bytes]) -> Array[c_char_p]:
    return (c_char_p * (len(items) + 1))(*items, None)


def _check_type(what: str, value: object, types: type | tuple[type, ...], wanted: str) -> None:
    if not isinstance(value, types):
        raise TypeError(f"{what} must be {wanted}, not {type(value).__name__}")


def text(what: str, value: str) -> bytes:
    _check_type(what, value, str, "a str")
    try:
        return _without_nul(what, value.encode())
    except UnicodeEncodeError:
        raise InvalidError(f"{what} cannot be encoded as UTF-8") from None


def path(what: str, value: Path) -> bytes:
    _check_type(what, value, (str, bytes, os.PathLike), "a str or a path")
    try:
        return _without_nul(what, os.fsencode(value))
    except UnicodeEncodeError:
        raise InvalidError(f"{what} cannot be encoded as a file name") from None


def pointer(value: str | None) -> bytes | None:
    return None if value is None else path("pointer", value)


def names(what: str, values: Iterable[str]) -> Array[c_char_p]:
    """A bare string is one name, not a list of letters."""
    listed = [values] if isinstance(values, (str, bytes, os.PathLike)) else values
    _check_type(what, listed, Iterable, "a list of str")
    return _list([path(f"each of {what}", value) for value in listed])


def meta(pairs: Mapping[str, str] | None) -> Array[c_char_p] | None:
    if pairs is None:
        return None
    _check_type("meta", pairs, Mapping, "a mapping")
    items = []
    for name, value in pairs.items():
        items += [text(f"the name {name!r} in meta", name), text(f"meta[{name!r}]", value)]
    return _list(items)


def options(pairs: Mapping[str, Option] | None) -> Array[c_char_p] | None:
    """No message shows a value, which may be a secret."""
    if pairs is None:
        return None
    _check_type("options", pairs, Mapping, "a mapping")
    items = []
    for name, value in pairs.items():
        written = str(value).lower() if isinstance(value, int) else value
        items += [text(f"the name {name!r} in options", name), path(f"options[{name!r}]", written)]
    return _list(items)


def keep(count: int | None) -> int:
    """C takes 0 for all, which is not what keep=0 would seem to say."""
    if count is None:
        return 0
    if not 1 <= operator.index(count) <= _MAX_KEEP:
        raise InvalidError(f"keep must be from 1 to {_MAX_KEEP}, or None for all, not {count}")
    return operator.index(count)


def save_flags(full: bool, compress: bool, allow_empty: bool) -> int:
    return (
        (_library.FULL if full else 0)
        | (_library.COMPRESS if compress else 0)
        | (_library.ALLOW_EMPTY if allow_empty else 0)
    )
