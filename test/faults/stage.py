"""A fault test's environment: a prefix in the bucket, hosts, and a proxy between the two."""

import functools
import os
import subprocess
import tempfile
import threading
import time
import unittest
import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import s3
from proxy import MIB, TIMEOUT_S, Exchange, Proxy

PUPPET = Path(os.environ["CKPT_TEST_BUILD"]).resolve() / "test/faults/puppet"
SMALL, MULTIPART = 30_000, 5 * MIB + 30_000
# How long a call may outlast its deadline: a second of clean-up, and the rest for a busy machine.
OVERRUN_S = 3.5

check = unittest.TestCase()
inputs = tempfile.TemporaryDirectory()
unittest.addModuleCleanup(inputs.cleanup)


@functools.cache
def input_file(size, number):
    path = Path(inputs.name) / uuid.uuid4().hex
    path.write_bytes(os.urandom(size))
    return path


@dataclass(frozen=True)
class Content:
    """A checkpoint: the sizes of its streams, its file ranges and the rest of its metadata."""

    streams: tuple[int, ...] = (SMALL,)
    ranges: tuple[int, ...] = ()
    metadata: int = 100
    stream_kind: str = "stream"  # Or "packed", or "shared".

    @functools.cached_property
    def files(self):
        sizes = [*self.streams, *self.ranges, self.metadata]
        return [input_file(size, number) for number, size in enumerate(sizes)]


# With these options, metadata of MULTIPART bytes goes in parts. It would otherwise be one PUT.
METADATA_IN_PARTS = {"memory_budget": "10MiB"}
LAST_GOOD = Content(streams=(SMALL + 1,), metadata=10)


class CallFailed(AssertionError):
    def __init__(self, verb, status, message):
        super().__init__(f"{verb}: {status}: {message}")
        self.verb, self.status = verb, status


class Host:
    """A process that runs puppet.c. Its calls raise CallFailed, with "died" if it does."""

    def __init__(self, root, options, prefix=(), **process_options):
        self.deadline_ms = TIMEOUT_S * 1000
        self.pointer = None  # The pointer of the location that it has claimed.
        pairs = [str(word) for pair in ({"part_size": "5MiB"} | options).items() for word in pair]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | process_options
        self.process = subprocess.Popen([*prefix, PUPPET, root, *pairs], bufsize=0, **pipes)

    def __call__(self, verb, *arguments):
        line = "\t".join(map(str, [self.deadline_ms, verb, *arguments]))
        started = time.monotonic()
        try:
            self.process.stdin.write(f"{line}\n".encode())
            answer = self.process.stdout.readline().decode()
        except BrokenPipeError:
            answer = ""
        status, _, text = (answer or "died").removesuffix("\n").partition("\t")
        if status != "ok":
            overrun_s = time.monotonic() - started - self.deadline_ms / 1000
            check.assertLess(overrun_s, OVERRUN_S, f"{verb} outlasted its deadline: {text}")
            raise CallFailed(verb, status, text)
        return text

    def start(self, verb, *arguments):
        """Make a call on the host's second thread, with a cancel token."""
        line = "\t".join(map(str, [self.deadline_ms, verb, *arguments]))
        self.process.stdin.write(f"&{line}\n".encode())

    def join(self):
        self("join")

    def fails(self, status, verb, *arguments):
        """`status` may be a tuple of those allowed. Gives the message."""
        with check.assertRaises(CallFailed) as caught:
            self(verb, *arguments)
        allowed = status if isinstance(status, tuple) else (status,)
        check.assertIn(caught.exception.status, allowed, caught.exception)
        return str(caught.exception)

    def claim(self, which):
        self.pointer = self("claim", which)

    def write(self, content):
        """Write the states and the metadata, but do not finalize."""
        *states, metadata = content.files
        for number, path in enumerate(states):
            self(
                "write_state",
                path,
                content.stream_kind if number < len(content.streams) else "range",
            )
        self("write_metadata", metadata)

    def save(self, which, content):
        self.claim(which)
        self.write(content)
        self("finalize")
        return self.pointer

    def restore(self, url, verb="restore"):
        """The pointer of the latest checkpoint under `url`, and the bytes of its files."""
        with tempfile.TemporaryDirectory() as folder:
            pointer = self(verb, url, folder)
            paths = sorted(Path(folder).iterdir(), key=lambda path: int(path.name))
            return pointer, [path.read_bytes() for path in paths]

    def assert_restores(self, url, pointer, content, verb="restore"):
        found, restored = self.restore(url, verb)
        check.assertEqual(found, pointer)
        is_same = restored == [path.read_bytes() for path in content.files]
        check.assertTrue(is_same, f"{pointer} restores other bytes than were saved")

    def snapshot(self, offer):
        winner = self("offer_snapshot", offer)
        self("await_snapshot")
        return winner

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self, exception_type, *_):
        """The host must exit with 0, unless it was killed or the test has already failed."""
        if exception_type or self.process.returncode is not None:
            self.kill()
        was_killed = self.process.returncode is not None
        with self.process:
            pass
        if not was_killed:
            check.assertEqual(self.process.returncode, 0)


class Stage(ExitStack):
    """The requests of host() go through the proxy to `rule`. `witness` bypasses the proxy."""

    def __init__(self):
        super().__init__()
        self.bucket = s3.Client.from_environment()
        self.root = f"s3://{self.bucket.bucket}/{uuid.uuid4().hex}"
        self.job = f"{self.root}/job"
        self.rule = Exchange.reply
        self.proxy = self.enter_context(Proxy(lambda exchange: self.rule(exchange)))
        self.witness = self._start({})

    def host(self, **options):
        return self._start({"endpoint": self.proxy.url} | options)

    def inject(self, picks, *faults, lasting=Exchange.reply):
        """Apply `faults` in turn to the requests that `picks` selects, then `lasting` to the rest.

        Gives a list, to which each selected request is added.
        """
        hits, waiting, lock = [], list(faults), threading.Lock()

        def rule(exchange):
            fault = Exchange.reply
            with lock:
                if picks(exchange):
                    hits.append(exchange.entry)
                    fault = waiting.pop(0) if waiting else lasting
            fault(exchange)

        self.rule = rule
        self.callback(lambda: check.assertEqual(waiting, [], "a fault never fired"))
        return hits

    def heal(self):
        """End the faults, and wait for the requests that are on their way."""
        self.rule = Exchange.reply
        self.proxy.wait_until_idle()

    def key(self, url):
        return url.removeprefix(f"s3://{self.bucket.bucket}/")

    def keys(self, folder):
        return self.bucket.list_keys(f"{self.key(folder)}/")

    def uploads(self):
        """The keys with unfinished uploads, among those whose upload the proxy saw begin."""
        begun = {each.key for each in list(self.proxy.log) if each.method == "POST"}
        listed = [(key, each) for key in begun if key for each in self.bucket.list_uploads(key)]
        return [key for key, upload_id in listed if self._is_open(key, upload_id)]

    def assert_nothing_in(self, folder):
        check.assertEqual(self.keys(folder), [])
        check.assertEqual(self.uploads(), [])

    def _is_open(self, key, upload_id):
        """MinIO can list an upload that has ended, and cannot abort it: see docs/deployment.md."""
        try:
            self.bucket.request("GET", key, query={"uploadId": upload_id})
        except s3.S3Error as error:
            if "NoSuchUpload" in str(error):
                return False
            raise
        return True

    def _start(self, options):
        host = Host(self.root, options)
        self.push(host.close)
        return host


class StageCase(unittest.TestCase):
    def setUp(self):
        self.stage = Stage()
        self.addCleanup(self.stage.close)
        self.bucket, self.job, self.witness = self.stage.bucket, self.stage.job, self.stage.witness
        self.host = self.stage.host()
