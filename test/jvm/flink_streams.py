"""What the tests of Flink's streams share: FileHost's data, and rules for the proxy."""

import itertools
import re
import zlib
from dataclasses import replace


def pattern(size):
    """What FileHost writes."""
    return (bytes(range(251)) * (size // 251 + 1))[:size]


def outcome(data, start, size):
    """What FileHost says after it has read from `start`."""
    part = data[start : start + size]
    return f"{len(part)} {zlib.crc32(part)} {start + len(part)}"


class FlippedBit:
    """A rule that changes one byte of an object in the first reply that has it, or in all."""

    def __init__(self, url, offset, is_lasting):
        self.key = url.split("/", 3)[3]
        self.offset = offset
        self.is_lasting = is_lasting
        self.has_struck = False
        self._replies = itertools.count()

    def __call__(self, exchange):
        if exchange.command != "GET" or exchange.entry.key != self.key:
            exchange.reply()
            return
        reply = exchange.forward()
        sent = re.match(r"bytes (\d+)", dict(reply.headers).get("Content-Range", "bytes 0"))
        index = self.offset - int(sent[1]) if sent and reply.status < 300 else -1
        if 0 <= index < len(reply.body) and (next(self._replies) == 0 or self.is_lasting):
            body = bytearray(reply.body)
            body[index] ^= 1
            reply = replace(reply, body=bytes(body))
            self.has_struck = True
        exchange.answer(reply)


def bytes_uploaded(log):
    return sum(int(each.header("content-length") or 0) for each in log if each.method == "PUT")


def downloads(log):
    """The requests for the bytes of objects."""
    return [each for each in log if each.method == "GET" and each.key]
