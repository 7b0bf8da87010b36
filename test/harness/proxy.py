#!/usr/bin/env python3
"""A loopback proxy in front of a real store, which injects faults or plays a slow link.

As a module, it gives each request to a rule:

    def rule(exchange):
        if exchange.is_commit():
            FAULTS["reset_after"](exchange)
        else:
            exchange.reply()

    with Proxy(rule) as proxy:
        subprocess.run(command, env=os.environ | proxy.environment)

As a command, it prints its URL and serves until it gets a signal. This is a distant store:

    proxy.py --latency-ms 30 --mib-per-s 50 --stall-every 16 --stall-s 5

With --controlled it obeys the C tests instead: see Controller, and test/support/proxy.h.

The Host header passes unchanged, so clients sign for the proxy's address.
"""

import argparse
import http.client
import itertools
import os
import re
import select
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, unquote, urlsplit

import processes
import s3

TIMEOUT_S = 60
MIB = 1 << 20
PIECE_BYTES = MIB // 4
TRANSFER_BYTES = 64 * 1024  # A body at least this large counts towards stall_every.

Headers = list[tuple[str, str]]


@dataclass(frozen=True)
class Link:
    """What lies between a client and the store. Zero turns a field off."""

    latency_s: float = 0  # Added to each request.
    bytes_per_s: float = 0  # For each connection.
    stall_every: int = 0  # Every Nth large body pauses once, for stall_s.
    stall_s: float = 0


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Headers = field(default_factory=list)
    body: bytes = b""


@dataclass
class Request:
    """An entry of the log."""

    method: str
    target: str
    headers: Headers
    body: bytes | None = field(default=None, repr=False)  # Kept only for a late delivery.
    store_status: int | None = None  # None unless the store has answered it.

    @property
    def key(self) -> str:
        return unquote(self.target.partition("?")[0]).lstrip("/").partition("/")[2]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    def header(self, name: str) -> str | None:
        return next((value for each, value in self.headers if each.lower() == name), None)


def without(headers: Headers, *names: str) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in names]


def is_readable(connection: socket.socket, timeout_s: float | None = 0) -> bool:
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(timeout_s and timeout_s * 1000))


def ask_store(
    store: http.client.HTTPConnection, request: Request, body: Iterable[bytes]
) -> http.client.HTTPResponse:
    if store.sock and is_readable(store.sock):  # The store closed it while it was idle.
        store.close()
    store.putrequest(request.method, request.target, skip_host=True, skip_accept_encoding=True)
    for name, value in without(request.headers, "expect"):
        store.putheader(name, value)
    store.endheaders()
    for piece in body:
        # A store that refuses a request may answer, and hang up, before the body ends.
        if not is_readable(store.sock):
            with suppress(ConnectionError):
                store.send(piece)
    response = store.getresponse()
    request.store_status = response.status
    return response


class Exchange(BaseHTTPRequestHandler):
    """One request. Unless the rule answers it in full, the client's connection is reset."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Proxy"
    body: bytes | None  # Set by read_body(). A rule may replace it.

    def reply(self) -> None:
        """Pass the request to the store and its reply back, a piece at a time."""
        response = self._ask_store()
        is_chunked = response.length is None
        headers = without(response.getheaders(), "transfer-encoding")
        self._send_head(response.status, headers + [("Transfer-Encoding", "chunked")] * is_chunked)
        for piece in self._paced(iter(lambda: response.read1(PIECE_BYTES), b"")):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if is_chunked else piece)
        response.close()
        if is_chunked:
            self.wfile.write(b"0\r\n\r\n")
        self._is_answered = not response.length

    def forward(self) -> Reply:
        """Have the store act on the request, and tell the client nothing."""
        self.read_body()
        response = self._ask_store()
        return Reply(response.status, response.getheaders(), response.read())

    def answer(self, reply: Reply, cut_at: int | None = None) -> None:
        """Send `reply`, or its head and the first `cut_at` bytes of its body."""
        self.read_body()
        headers = without(reply.headers, "transfer-encoding")
        if self.command != "HEAD":
            length = ("Content-Length", str(len(reply.body)))
            headers = [*without(headers, "content-length"), length]
        self._send_head(reply.status, headers)
        if self.command != "HEAD":
            self.wfile.write(reply.body[:cut_at])
        self._is_answered = cut_at is None

    def answer_in_chunks(self, reply: Reply) -> None:
        """Send `reply` without its length, as a gateway may."""
        headers = without(reply.headers, "transfer-encoding", "content-length")
        self._send_head(reply.status, [*headers, ("Transfer-Encoding", "chunked")])
        if self.command != "HEAD":
            chunk = b"%x\r\n%b\r\n" % (len(reply.body), reply.body) if reply.body else b""
            self.wfile.write(chunk + b"0\r\n\r\n")
        self._is_answered = True

    def read_body(self) -> bytes:
        """The request's body, with its framing if it is chunked."""
        if self.body is None:
            self.body = b"".join(self._paced(self._incoming()))
        return self.body

    def stall(self) -> None:
        """Say nothing more until the client hangs up."""
        self.read_body()
        is_readable(self.connection, TIMEOUT_S)

    def postpone(self) -> None:
        """Keep the request for Proxy.deliver_postponed()."""
        self.entry.body = self.read_body()
        self.server.postponed.append(self.entry)

    def is_commit(self) -> bool:
        """Whether it publishes a `_metadata`, in one piece or by completing an upload."""
        publishing_method = "POST" if "uploadId" in self.entry.query else "PUT"
        return self.command == publishing_method and self.entry.key.endswith("/_metadata")

    def is_state(self, method: str) -> bool:
        """Whether it is a `method` request for state, whose names never start with "_"."""
        key = f"/{self.entry.key}"
        return self.command == method and "/chk-" in key and "/_" not in key

    def serve(self) -> None:
        self.entry = Request(self.command, self.path, self.headers.items())
        self.body = None
        self._is_answered = False
        self.server.log.append(self.entry)
        if self.server.link.latency_s:
            time.sleep(self.server.link.latency_s)
        self.server.rule(self)
        if not self._is_answered:
            self.close_connection = True
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def handle(self) -> None:
        self._store = self.server.connect_to_store()
        # The client or the store may disconnect at any moment.
        with closing(self._store), suppress(OSError, http.client.HTTPException):
            super().handle()

    def handle_one_request(self) -> None:
        self.server.set_busy(self.connection, False)
        is_readable(self.connection, None)  # S3's clients do not pipeline, so nothing is buffered.
        self.server.set_busy(self.connection, True)
        super().handle_one_request()

    def _ask_store(self) -> http.client.HTTPResponse:
        body = self._paced(self._incoming()) if self.body is None else [self.body]
        return ask_store(self._store, self.entry, body)

    def _send_head(self, status: int, headers: Headers) -> None:
        self.send_response_only(status)
        for name, value in without(headers, "connection"):
            self.send_header(name, value)
        self.end_headers()

    def _incoming(self) -> Iterator[bytes]:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            yield from self._read(int(self.headers.get("Content-Length", 0)))
            return
        yield (line := self._read_line())
        while size := int(line.partition(b";")[0], 16):
            yield from self._read(size + len(b"\r\n"))
            yield (line := self._read_line())
        while line.strip():  # The trailers end with an empty line.
            yield (line := self._read_line())

    def _read(self, size: int) -> Iterator[bytes]:
        while size > 0:
            if not (piece := self.rfile.read(min(size, PIECE_BYTES))):
                raise ConnectionError("the request was cut short")
            size -= len(piece)
            yield piece

    def _read_line(self) -> bytes:
        if not (line := self.rfile.readline()).endswith(b"\n"):
            raise ConnectionError("the request was cut short")
        return line

    def _paced(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        link, moved, due = self.server.link, 0, time.monotonic()
        for piece in pieces:
            if moved < TRANSFER_BYTES <= moved + len(piece) and self.server.next_transfer_stalls():
                due += link.stall_s
            moved += len(piece)
            if link.bytes_per_s:
                due += len(piece) / link.bytes_per_s
            if (early_s := due - time.monotonic()) > 0:
                time.sleep(early_s)
            yield piece


Rule = Callable[[Exchange], None]


class Proxy(ThreadingHTTPServer):
    """Gives each Exchange to `rule`, on its connection's thread. The rule can be replaced."""

    request_queue_size = 1024

    def __init__(
        self,
        rule: Rule = Exchange.reply,
        link: Link | None = None,
        store_url: str | None = None,
        port: int = 0,
    ) -> None:
        super().__init__(("127.0.0.1", port), Exchange)
        self.rule = rule
        self.link = link or Link()
        self.log: list[Request] = []
        self.postponed: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {"AWS_ENDPOINT_URL": self.url}
        self._store_address = urlsplit(store_url or os.environ["AWS_ENDPOINT_URL"]).netloc
        self._transfers = itertools.count(1)
        self._is_busy: dict[socket.socket, bool] = {}  # For each connection.
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def get_request(self) -> tuple[socket.socket, object]:
        with self._changed:
            connection, address = super().get_request()
            self._is_busy[connection] = True
        return connection, address

    def serve_also(self, listener: socket.socket) -> None:
        """Take the connections of another socket too, until that is shut down."""
        with suppress(OSError):
            while True:
                connection, address = listener.accept()
                self.set_busy(connection, True)
                self.process_request(connection, address)

    def set_busy(self, connection: socket.socket, is_busy: bool) -> None:
        with self._changed:
            self._is_busy[connection] = is_busy
            self._changed.notify_all()

    def close_request(self, request: Any) -> None:
        with self._changed:
            del self._is_busy[request]
            self._changed.notify_all()
        super().close_request(request)

    def wait_until_idle(self) -> None:
        """Wait until every request sent so far is handled, even if its client has given up."""

        def is_idle() -> bool:
            sockets = [self.socket, *self._is_busy]
            return not any(self._is_busy.values()) and not any(map(is_readable, sockets))

        with self._changed:
            if not self._changed.wait_for(is_idle, TIMEOUT_S):
                raise AssertionError("the proxy's clients never came to rest")

    def connect_to_store(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self._store_address, timeout=TIMEOUT_S)

    def next_transfer_stalls(self) -> bool:
        return self.link.stall_every > 0 and next(self._transfers) % self.link.stall_every == 0

    def deliver_postponed(self) -> list[int]:
        """Send the postponed requests, oldest first, and give the store's statuses."""
        statuses = []
        while self.postponed:
            request = self.postponed.pop(0)
            with closing(self.connect_to_store()) as store:
                statuses.append(ask_store(store, request, [request.body or b""]).status)
            request.body = None
        return statuses

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def __exit__(self, *_: object) -> None:
        self.stop()


class Gate:
    """Holds the threads that reach it until it is opened."""

    def __init__(self) -> None:
        self._reached = threading.Event()
        self._opened = threading.Event()

    def hold(self) -> None:
        self._reached.set()
        self._opened.wait(TIMEOUT_S)

    def wait_until_reached(self) -> None:
        if not self._reached.wait(TIMEOUT_S):
            raise AssertionError("the expected request never came")

    def open(self) -> None:
        self._opened.set()


def error_reply(status: int, code: str) -> Reply:
    # S3 pads a slow 200 reply with white space, to keep the connection alive.
    padding = "\n  \n" if status == http.HTTPStatus.OK else ""
    document = f"{padding}<Error><Code>{code}</Code><Message>Injected</Message></Error>"
    body = f'<?xml version="1.0" encoding="UTF-8"?>{document}'.encode()
    return Reply(status, [("Content-Type", "application/xml"), ("x-amz-request-id", "0")], body)


def refuse(status: int, code: str) -> Rule:
    return lambda exchange: exchange.answer(error_reply(status, code))


def forward_changed(exchange: Exchange, *dropped: str, **replaced: str) -> Reply:
    """Have the store act on the request with other headers, which are signed anew."""
    entry, bucket = exchange.entry, s3.Client.from_environment()
    headers = {k.lower(): v for k, v in without(entry.headers, "authorization", "expect", *dropped)}
    headers |= {name.replace("_", "-"): value for name, value in replaced.items()}
    path, _, query = entry.target.partition("?")
    headers["authorization"] = bucket.authorization(entry.method, path, query, headers)
    exchange.entry = replace(entry, headers=list(headers.items()))
    try:
        return exchange.forward()
    finally:
        exchange.entry = entry


def after_the_store_acts(rule: Rule) -> Rule:
    def act_first(exchange: Exchange) -> None:
        exchange.forward()
        rule(exchange)

    return act_first


def reset(exchange: Exchange) -> None:
    exchange.read_body()


def flipped(data: bytes) -> bytes:
    """With one bit of the middle byte changed."""
    changed = bytearray(data)
    if changed:
        changed[len(changed) // 2] ^= 1
    return bytes(changed)


def flip_request(exchange: Exchange) -> None:
    exchange.body = flipped(exchange.read_body())
    exchange.reply()


def flip_reply(exchange: Exchange) -> None:
    reply = exchange.forward()
    exchange.answer(replace(reply, body=flipped(reply.body)))


def cut_reply(exchange: Exchange) -> None:
    """The connection breaks at 60% of the body, or before the head if there is no body."""
    reply = exchange.forward()
    if reply.body:
        exchange.answer(reply, cut_at=len(reply.body) * 3 // 5)


def cut_document(exchange: Exchange) -> None:
    """HTTP sees a whole reply, but the XML in it stops halfway."""
    reply = exchange.forward()
    exchange.answer(replace(reply, body=reply.body[: len(reply.body) // 2]))


def stall_reply(exchange: Exchange) -> None:
    cut_reply(exchange)
    exchange.stall()


FAULTS: dict[str, Rule] = {
    "internal_error": refuse(500, "InternalError"),
    "internal_error_after": after_the_store_acts(refuse(500, "InternalError")),
    "bad_gateway": lambda exchange: exchange.answer(Reply(502, body=b"<html>Bad Gateway")),
    "slow_down": refuse(503, "SlowDown"),
    "request_timeout": refuse(400, "RequestTimeout"),
    "conflict": refuse(409, "ConditionalRequestConflict"),
    "foreign_404": lambda exchange: exchange.answer(Reply(404, body=b"<html>No such route")),
    "denied": refuse(403, "AccessDenied"),
    "no_bucket": refuse(404, "NoSuchBucket"),
    "error_in_200": refuse(200, "InternalError"),
    "error_in_200_after": after_the_store_acts(refuse(200, "InternalError")),
    "reset_early": lambda _exchange: None,  # With the body unread.
    "reset": reset,
    "reset_after": after_the_store_acts(reset),
    "cut_reply": cut_reply,
    "cut_document": cut_document,
    "flip_request": flip_request,
    "flip_reply": flip_reply,
    "stall": Exchange.stall,
    "stall_reply": stall_reply,
    "late": Exchange.postpone,
}


class Controller:
    """A rule that records requests and holds them back, as commands on a stream tell it to.

    A command is a line with a name and a number. An answer is a line with a number.

        gather N   Hold requests until N are waiting at once. Answers 0.
        gather 0   Release them. Answers 0 once the store has acted on them.
        take 0     Answers with a size, and then the requests recorded since the last take.
        replay N   Send the N bytes that follow to the store. Answers with the HTTP status.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recorded = bytearray()
        self._held: list[threading.Event] = []
        self._wanted = 0

    def rule(self, exchange: Exchange) -> None:
        released = threading.Event()
        with self._lock:
            self._held.append(released)
            self._release_if_gathered()
        released.wait()
        lines = [exchange.requestline, *map(": ".join, exchange.entry.headers), "", ""]
        request = "\r\n".join(lines).encode("latin-1") + exchange.read_body()
        with self._lock:
            self._recorded += request
        exchange.reply()

    def obey(self, proxy: Proxy, commands: BinaryIO, answers: BinaryIO) -> None:
        """Return when `commands` ends, so that the proxy cannot outlive its test."""
        for line in commands:
            name, number = line.split()
            if name == b"gather":
                with self._lock:
                    self._wanted = int(number)
                    self._release_if_gathered()
                if int(number) == 0:
                    proxy.wait_until_idle()
                answers.write(b"0\n")
            elif name == b"take":
                with self._lock:
                    taken, self._recorded = bytes(self._recorded), bytearray()
                answers.write(b"%d\n%b" % (len(taken), taken))
            elif name == b"replay":
                with closing(proxy.connect_to_store()) as store:
                    store.send(commands.read(int(number)))
                    with closing(http.client.HTTPResponse(store.sock)) as response:
                        response.begin()
                        answers.write(b"%d\n" % response.status)
            else:
                raise ValueError(f"unknown command {line!r}")
            answers.flush()

    def _release_if_gathered(self) -> None:
        if len(self._held) >= self._wanted:
            for released in self._held:
                released.set()
            self._held, self._wanted = [], 0


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--store", metavar="URL", help="plain HTTP; default: $AWS_ENDPOINT_URL")
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    parser.add_argument("--latency-ms", type=float, default=0, help="added to each request")
    parser.add_argument("--mib-per-s", type=float, default=0, help="the cap of each connection")
    parser.add_argument("--stall-every", type=int, default=0, help="of bodies of 64 KiB or more")
    parser.add_argument("--stall-s", type=float, default=5)
    parser.add_argument("--fault", choices=sorted(FAULTS.keys() - {"late"}))
    parser.add_argument("--match", default="", help="a regular expression for 'METHOD /target'")
    parser.add_argument("--every", type=int, default=1, help="one match in this many has the fault")
    parser.add_argument("--log", type=argparse.FileType("w", 1), help="gets a line a request")
    parser.add_argument(
        "--controlled", action="store_true", help="obey standard input, not --fault"
    )
    options = parser.parse_args()
    if not (options.store or os.environ.get("AWS_ENDPOINT_URL")):
        parser.error("give --store, or set AWS_ENDPOINT_URL")
    matches = itertools.count(1)

    def rule(exchange: Exchange) -> None:
        line = f"{exchange.command} {exchange.path}"
        is_match = options.fault and re.search(options.match, line)
        is_hit = is_match and next(matches) % options.every == 0
        try:
            (FAULTS[options.fault] if is_hit else Exchange.reply)(exchange)
        finally:
            exchange.server.log.clear()  # Nothing reads the log, and it would grow without limit.
            if options.log:
                fault = f" {options.fault}" if is_hit else ""
                options.log.write(f"{line} {exchange.entry.store_status or '-'}{fault}\n")

    link = Link(
        options.latency_ms / 1000, options.mib_per_s * MIB, options.stall_every, options.stall_s
    )
    processes.unwind_on_signals()
    controller = Controller() if options.controlled else None
    with Proxy(controller.rule if controller else rule, link, options.store, options.port) as proxy:
        sys.stdout.write(f"{proxy.url}\n")
        sys.stdout.flush()
        if controller:
            controller.obey(proxy, sys.stdin.buffer, sys.stdout.buffer)
        else:
            signal.pause()


if __name__ == "__main__":
    main()
