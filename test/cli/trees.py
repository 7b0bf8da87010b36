"""Describes local trees, so that two can be compared."""

import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

# Adding a multiple of its polynomial to a message leaves the CRC32C as it was.
CRC32C_POLYNOMIAL = (0x82F63B78 << 1 | 1).to_bytes(5, "little")


def describe(root):
    """Map each path to its type and mode, its modification time and its content."""
    found = {}
    root_fd = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        # Paths are relative, as the longest that ckpt takes leave no room for a prefix.
        pending = [b""]
        while pending:
            path = pending.pop()
            status = os.lstat(path or b".", dir_fd=root_fd)
            content = None
            if stat.S_ISLNK(status.st_mode):
                content = os.readlink(path, dir_fd=root_fd)
            elif stat.S_ISDIR(status.st_mode):
                fd = os.open(path or b".", os.O_RDONLY, dir_fd=root_fd)
                pending += [os.path.join(path, os.fsencode(name)) for name in os.listdir(fd)]
                os.close(fd)
            else:
                with open(os.open(path, os.O_RDONLY, dir_fd=root_fd), "rb") as file:
                    content = hashlib.sha256(file.read()).hexdigest()
            found[path] = (stat.filemode(status.st_mode), status.st_mtime_ns, content)
    finally:
        os.close(root_fd)
    return found


def alter(path: Path, offset: int, mask: bytes = b"\x01") -> None:
    """Flip bits in place, keeping the size, the inode and the modification time."""
    before = path.stat()
    with path.open("r+b") as file:
        old = os.pread(file.fileno(), len(mask), offset)
        os.pwrite(file.fileno(), bytes(a ^ b for a, b in zip(old, mask, strict=True)), offset)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _files(root: Path) -> Iterator[tuple[str, int, str]]:
    """Each regular file's path, with its folder's descriptor and its name."""
    for folder, _, names, folder_fd in os.fwalk(root):
        for name in names:
            if stat.S_ISREG(os.lstat(name, dir_fd=folder_fd).st_mode):
                yield os.path.relpath(os.path.join(folder, name), root), folder_fd, name


def hard_links(root: Path) -> list[list[str]]:
    """The groups of paths that name one file."""
    names: dict[int, list[str]] = {}
    for path, folder_fd, name in _files(root):
        names.setdefault(os.lstat(name, dir_fd=folder_fd).st_ino, []).append(path)
    return sorted(sorted(group) for group in names.values() if len(group) > 1)


def holes(root: Path) -> dict[str, list[tuple[int, int]]]:
    """Map each file that has holes to where they start and end."""
    found: dict[str, list[tuple[int, int]]] = {}
    for path, folder_fd, name in _files(root):
        fd = os.open(name, os.O_RDONLY, dir_fd=folder_fd)
        size, end = os.fstat(fd).st_size, 0
        while end < size and (start := os.lseek(fd, end, os.SEEK_HOLE)) < size:
            try:
                end = os.lseek(fd, start, os.SEEK_DATA)
            except OSError:
                end = size
            found.setdefault(path, []).append((start, end))
        os.close(fd)
    return found
