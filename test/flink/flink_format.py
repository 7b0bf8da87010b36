"""Writes Flink's `_metadata`, for checkpoints that cases/ lacks. It shares nothing with the parser.

    checkpoint({"s3://bucket/job/shared/a": 100, "name-in-its-own-folder": 7}, checkpoint_id=3)

gives the bytes of one that references those files. For any other shape, give metadata() operators
made of the handles below, each of which is bytes. `old` picks the tag that earlier releases wrote.
"""

import struct
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

NONE = b"\0"
EMPTY_SEGMENT = b"\x10"
FINISHED = None  # In place of a subtask, or of all an operator's subtasks.


def u8(value):
    return struct.pack(">B", value)


def i32(*values):
    return struct.pack(f">{len(values)}i", *values)


def i64(*values):
    return struct.pack(f">{len(values)}q", *values)


def text(value):
    """In Java's modified UTF-8. Bytes are stored as they are."""
    if isinstance(value, str):
        units = struct.iter_unpack(">H", value.encode("utf-16-be", "surrogatepass"))
        value = b"".join(chr(unit).encode("utf-8", "surrogatepass") for (unit,) in units)
        value = value.replace(b"\0", b"\xc0\x80")
    return struct.pack(">H", len(value)) + value


def blob(data):
    return i32(len(data)) + data


def listed(items):
    return i32(len(items)) + b"".join(items)


OFFSETS = listed([i64(0), i64(40)])
KEY_GROUP_RANGE = i32(64, 2)
HANDLE_ID = text("handle id")


# Streams


def inline(data, label="s3://bucket/a-label-and-no-file"):
    return u8(1) + text(label) + blob(data)


def absolute(uri, size):
    return u8(2) + i64(size) + text(uri)


def relative(name, size):
    return u8(6) + text(name) + i64(size)


def file(path, size):
    return absolute(path, size) if "/" in path else relative(path, size)


def segment(uri, start, length, shared=False):
    return u8(15) + i64(start, length) + i32(shared) + text(uri) + text("logical id")


def wrapped(stream):
    return u8(3) + i32(64) + OFFSETS + stream


# Operator state


def operator_state(stream, folders=None, mode=0):
    """`folders` are the task-owned and the shared folder of file merging."""
    states = listed([text("state") + u8(mode) + OFFSETS])
    if folders is None:
        return u8(4) + states + stream
    return u8(17) + states + b"".join(map(text, folders)) + u8(stream == EMPTY_SEGMENT) + stream


# Keyed state


def key_groups(stream, old=False):
    return wrapped(stream) if old else u8(12) + i32(64) + OFFSETS + stream + HANDLE_ID


def savepoint_key_groups(stream):
    return u8(7) + i32(64) + OFFSETS + stream


def incremental(shared=(), private=(), backend=NONE, old=False):
    head = i64(1) + text("backend id") + KEY_GROUP_RANGE
    streams = backend + b"".join(
        listed([text(f"{index:06}.sst") + stream for index, stream in enumerate(part)])
        for part in (shared, private)
    )
    return u8(5) + head + streams if old else u8(11) + head + i64(9) + streams + HANDLE_ID


def changelog(materialized=(), log=(), old=False):
    body = KEY_GROUP_RANGE + i64(9) + listed(materialized) + listed(log) + i64(2)
    return (u8(8) + body if old else u8(14) + body + i64(1)) + HANDLE_ID


def log_files(streams, old=False):
    body = KEY_GROUP_RANGE + listed([i64(5) + each for each in streams]) + i64(9, 9) + HANDLE_ID
    return u8(10) + body if old else u8(13) + body + text("filesystem")


def inline_log(changes):
    entries = listed([i32(index - 1) + blob(change) for index, change in enumerate(changes)])
    return u8(9) + KEY_GROUP_RANGE + i64(0, 9) + entries + HANDLE_ID


# What holds the handles


@dataclass
class Channel:
    stream: bytes
    merged: bool = False  # From version 6 on.

    def encode(self, version, plain_tag):
        if self.merged:
            return u8(plain_tag + 2) + i32(0) + i64(9) + self.stream + blob(b"offsets")
        tag = u8(plain_tag) if version >= 6 else b""
        return tag + i32(0, 1, 2) + OFFSETS + i64(9) + self.stream


@dataclass
class Subtask:
    keyed: bytes = NONE
    raw_keyed: bytes = NONE
    state: bytes | None = None
    raw_state: bytes | None = None
    inputs: Sequence[Channel] = ()
    outputs: Sequence[Channel] = ()
    legacy: Sequence[bytes] = ()  # Streams of the `Checkpointed` interface, up to version 2.
    chained: Sequence[bytes] = ()  # In version 1, operator state that precedes each of the two.

    def encode(self, version):
        parts = [
            listed([*self.chained, *([] if each is None else [each])])
            for each in (self.state, self.raw_state)
        ]
        parts += [self.keyed, self.raw_keyed]
        if version < 3:
            return i64(-1) + listed(self.legacy) + b"".join(parts)
        for tag, channels in ((1, self.inputs), (2, self.outputs)):
            parts.append(listed([channel.encode(version, tag) for channel in channels]))
        return b"".join(parts)


@dataclass
class Operator:
    subtasks: Sequence[Subtask | None] | None = ()
    coordinator: bytes = NONE
    name: str | bytes = ""
    uid: str | bytes = ""
    id: str = "000102030405060708090a0b0c0d0e0f"
    max_parallelism: int = 128

    def encode(self, version):
        names = text(self.name) + text(self.uid) if version >= 5 else b""
        parallelism = i32(len(self.subtasks or ()) or 1, self.max_parallelism)
        chain_length = i32(1)
        head = names + bytes.fromhex(self.id) + parallelism
        head += self.coordinator if version >= 3 else chain_length
        if self.subtasks is FINISHED:
            return head + i32(-1)
        return head + listed(
            [
                i32(-index - 1) if each is FINISHED else i32(index) + each.encode(version)
                for index, each in enumerate(self.subtasks)
            ]
        )


def master_state(body=None):
    whole = i32(1) + text("hook") + blob(b"payload")
    return bytes.fromhex("c96b1696") + blob(whole if body is None else body)


# The properties, in Java's serialization format

JAVA_NULL = b"\x70"


def java_class(name, fields=(), superclass=JAVA_NULL, flags=2):
    head = b"\x72" + text(name) + i64(0) + u8(flags) + struct.pack(">H", len(fields))
    return head + b"".join(fields) + b"\x78" + superclass


def java_string(value):
    return b"\x74" + text(value)


def java_object(class_name, **members):
    """Each member is a bool, or the bytes of another value."""
    fields, values = [], []
    for name, value in members.items():
        is_flag = isinstance(value, bool)
        type_name = b"" if is_flag else java_string("Ljava/lang/Object;")
        fields.append((b"Z" if is_flag else b"L") + text(name) + type_name)
        values.append(u8(value) if is_flag else value)
    return b"\x73" + java_class(class_name, fields) + b"".join(values)


def properties(savepoint=None):
    """`savepoint` is "CANONICAL" or "NATIVE". This has the shape of Flink's, and fewer fields."""
    package = "org.apache.flink.runtime.checkpoint"
    kind = java_object(f"{package}.CheckpointType", name=java_string("Checkpoint"))
    if savepoint is not None:
        base = java_class("java.lang.Enum", flags=0x12)
        enum = java_class("org.apache.flink.core.execution.SavepointFormatType", (), base, 0x12)
        constant = b"\x7e" + enum + java_string(savepoint)
        kind = java_object(f"{package}.SavepointType", formatType=constant)
    return java_object(f"{package}.CheckpointProperties", forced=False, checkpointType=kind)


# Whole files


def metadata(operators=(), checkpoint_id=1, version=6, masters=(), savepoint=None, trailer=None):
    """`trailer` is a Java value to write in place of the usual properties."""
    head = bytes.fromhex("4960672d") + i32(version) + i64(checkpoint_id)
    head += listed(masters) if version >= 2 else b""
    body = listed([operator.encode(version) for operator in operators])
    tail = bytes.fromhex("aced0005") + (trailer or properties(savepoint)) if version >= 4 else b""
    return head + body + tail


def named(key):
    """`key` with its last segment turned into a UUID, as Flink names its files."""
    folder, slash, label = key.rpartition("/")
    return f"{folder}{slash}{uuid.uuid5(uuid.NAMESPACE_OID, label)}"


def checkpoint(files, checkpoint_id=1, **options):
    """One that references `files`, a size by path. A path with no slash is relative.

    As with RocksDB, those in a `shared/` folder are shared state. The options are metadata()'s.
    """
    if options.get("version") == 1:
        subtasks = [Subtask(wrapped(absolute(path, size))) for path, size in files.items()]
        return metadata([Operator(subtasks)], checkpoint_id, **options)
    shared = [file(path, size) for path, size in files.items() if "/shared/" in path]
    private = [file(path, size) for path, size in files.items() if "/shared/" not in path]
    state = incremental(shared, private, old=options.get("version") == 2)
    return metadata([Operator([Subtask(state)])], checkpoint_id, **options)
