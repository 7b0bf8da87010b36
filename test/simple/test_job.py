"""Runs the C tests of job.h behind a proxy, which injects the faults that they ask for.

A test names a fault in the file "fault" of its scratch folder, whose name starts all of its keys.
The proxy creates "struck" there when the fault strikes.
"""

import os
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from proxy import FAULTS, Exchange, Proxy

PROGRAM = Path(os.environ["CKPT_TEST_BUILD"]) / "test/simple/simple"
TOPICS = ("hooks", "parts", "failures", "saves", "counters", "misuse")
# They spend much of their time waiting.
PARALLEL_TOPICS = 3


def is_state(exchange, method):
    """Exclusive or shared."""
    key = exchange.entry.key
    return exchange.is_state(method) or (exchange.command == method and "/shared/" in key)


# For each name: the requests that it strikes, and how.
INJECTIONS = {
    "deny_commit": (Exchange.is_commit, "denied"),
    "lose_commit_reply": (Exchange.is_commit, "reset_after"),
    "stall_commit_reply": (Exchange.is_commit, "stall_reply"),
    "stall_commit": (Exchange.is_commit, "stall"),
    "deny_upload": (lambda exchange: is_state(exchange, "PUT"), "denied"),
    "stall_upload": (lambda exchange: is_state(exchange, "PUT"), "stall"),
    "deny_download": (lambda exchange: is_state(exchange, "GET"), "denied"),
    "stall_download": (lambda exchange: is_state(exchange, "GET"), "stall"),
}


def inject(exchange, temporary):
    scratch = temporary / exchange.entry.key.partition("/")[0]
    try:
        is_target, fault = INJECTIONS[(scratch / "fault").read_text()]
    except (FileNotFoundError, KeyError):
        return exchange.reply()
    if not is_target(exchange):
        return exchange.reply()
    if fault in ("reset_after", "stall_reply"):  # The client's next attempt gets its answer.
        (scratch / "fault").unlink()
    (scratch / "struck").touch()
    return FAULTS[fault](exchange)


def run_topic(topic):
    with (
        tempfile.TemporaryDirectory() as temporary,
        Proxy(lambda exchange: inject(exchange, Path(temporary))) as proxy,
    ):
        return subprocess.run(
            [PROGRAM, "s3", f"{topic}."],
            env=os.environ | proxy.environment | {"TMPDIR": temporary},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )


class JobTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        pool = cls.enterClassContext(ThreadPoolExecutor(PARALLEL_TOPICS))
        cls.runs = {topic: pool.submit(run_topic, topic) for topic in TOPICS}

    def assert_passes(self, topic):
        finished = self.runs[topic].result()
        self.assertEqual(finished.returncode, 0, finished.stdout)

    def test_saves(self):
        self.assert_passes("saves")

    def test_failures(self):
        self.assert_passes("failures")

    def test_hooks(self):
        self.assert_passes("hooks")

    def test_parts(self):
        self.assert_passes("parts")

    def test_counters(self):
        self.assert_passes("counters")

    def test_misuse(self):
        self.assert_passes("misuse")
