"""The `_metadata` of `ckpt save`, written from docs/format.md and checking nothing."""

import struct
import zlib
from dataclasses import astuple, dataclass

HEADER = struct.Struct(">8sIQ")
RECORD_HEAD = struct.Struct(">cBBIHIIqIQ")
OFFSET = struct.Struct(">Q")


@dataclass(frozen=True)
class Record:
    kind: bytes
    name: bytes = b""
    digest: bytes = b""
    payload: bytes = b""
    mode: int = 0o755
    user: int = 0
    group: int = 0
    seconds: int = 0
    nanoseconds: int = 0
    size: int = 0
    offset: int = 0

    def encode(self):
        kind, name, digest, payload, *attributes, offset = astuple(self)
        head = RECORD_HEAD.pack(kind, len(name), len(digest), len(payload), *attributes)
        return head + (OFFSET.pack(offset) if kind == b"X" else b"") + name + digest + payload


END = Record(b"E")


def encode(records, version=1, total=None):
    """`records` ends with the root's END."""
    total = (
        sum(record.size for record in records if record.kind != b"S") if total is None else total
    )
    body = HEADER.pack(b"ckpttree", version, total)
    body += b"".join(record.encode() for record in records) + b"tree-end"
    return body + struct.pack(">I", zlib.crc32(body))


def decode(data):
    records = []
    position = HEADER.size
    while not data.startswith(b"tree-end", position):
        kind, *numbers = RECORD_HEAD.unpack_from(data, position)
        position += RECORD_HEAD.size
        if kind == b"X":
            numbers += OFFSET.unpack_from(data, position)
            position += OFFSET.size
        fields = []
        for length in numbers[:3]:
            fields.append(data[position : position + length])
            position += length
        records.append(Record(kind, *fields, *numbers[3:]))
    return records
