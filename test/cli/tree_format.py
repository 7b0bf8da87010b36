"""The `_metadata` of `ckpt save`, written from docs/format.md and checking nothing."""

import struct
import zlib
from dataclasses import astuple, dataclass

HEADER = struct.Struct(">8sIQ")
RECORD_HEAD = struct.Struct(">cBBIHIIqIQ")
OFFSET = struct.Struct(">Q")
LENGTH = struct.Struct(">I")
RUN_HEAD = struct.Struct(">II")
CHUNK = struct.Struct(">32sII")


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


def encode(records, version=1, total=None, meta=b""):
    """`records` ends with the root's END."""
    total = (
        sum(record.size for record in records if record.kind != b"S") if total is None else total
    )
    body = HEADER.pack(b"ckpttree", version, total)
    if version >= 4:
        body += LENGTH.pack(len(meta)) + meta
    body += b"".join(record.encode() for record in records) + b"tree-end"
    return body + struct.pack(">I", zlib.crc32(body))


def version_of(data):
    return HEADER.unpack_from(data)[1]


def decode(data):
    records = []
    position = HEADER.size
    if version_of(data) >= 4:
        position += LENGTH.size + LENGTH.unpack_from(data, position)[0]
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


def decode_chunks(payload):
    """The bits, and for each run its handle and its chunks' digests, stored sizes and CRCs."""
    runs = []
    position = len(b"CKL") + 1
    while position < len(payload):
        count, handle_size = RUN_HEAD.unpack_from(payload, position)
        start = position + RUN_HEAD.size + handle_size
        position = start + count * CHUNK.size
        chunks = list(CHUNK.iter_unpack(payload[start:position]))
        runs.append((payload[start - handle_size : start], chunks))
    return payload[3], runs


def encode_chunks(bits, runs):
    return b"CKL%c" % bits + b"".join(
        RUN_HEAD.pack(len(chunks), len(handle)) + handle + b"".join(CHUNK.pack(*c) for c in chunks)
        for handle, chunks in runs
    )
