"""A slow disk, link or name server holds up only the work that needs it.

held_calls.c stops the slow calls altogether, so a request that waited behind one would never end.
"""

import os
import select
import socket
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

from proxy import MIB, TIMEOUT_S, Gate
from stage import MULTIPART, PUPPET, Content, Host, Stage, inputs

HELD_CALLS = PUPPET.parent / ".libs/held_calls.so"
# More files than there are connections at first, or threads in the file store.
FILES = Content(streams=(), ranges=(MIB,) * 20)
STREAMS = Content(streams=(MIB,) * 20)
LEASE = {"claim_lease": "4s"}
RENEWALS_PER_LEASE = 10


class SlowCase(unittest.TestCase):
    def setUp(self):
        self.stack = self.enterContext(ExitStack())
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.stage = self.stack.enter_context(Stage())
        self.root = self.stage.root
        self.listener = socket.create_server(str(self.folder / "held"), family=socket.AF_UNIX)
        self.listener.settimeout(TIMEOUT_S)
        self.held = [self.listener]

    @property
    def job(self):
        return f"{self.root}/job"

    def host(self, variables, **options):
        variables |= {"LD_PRELOAD": HELD_CALLS, "HELD_SOCKET": self.folder / "held"}
        options = {"endpoint": self.stage.proxy.url, "hedge": "false"} | options
        host = Host(self.root, options, env=os.environ | variables)
        self.stack.push(host.close)
        self.stack.callback(self.release)
        return host

    def wait_until_held(self, count=1):
        self.held += [self.listener.accept()[0] for _ in range(count)]

    def release(self):
        for each in self.held:
            each.close()

    def traced(self):
        """The variable that has a host write its trace to a pipe, for outlast_lease()."""
        os.mkfifo(self.folder / "trace")
        self.trace = self.stack.enter_context((self.folder / "trace").open("r+b", buffering=0))
        return {"PUPPET_TRACE": self.folder / "trace"}

    def outlast_lease(self):
        text = b""
        while text.count(b".lease") <= RENEWALS_PER_LEASE:
            self.assertNotIn(b"renewing a claim", text)
            self.assertTrue(select.select([self.trace], [], [], TIMEOUT_S)[0], "no renewal came")
            text += self.trace.read(MIB)

    def start_save(self, host, content, which=1):
        host.claim(which)
        for path in content.files[:-1]:
            host("write_state", path, "range" if content.ranges else "stream")

    def end_save(self, host, content):
        self.release()
        host("write_metadata", content.files[-1])
        host("finalize")
        host.assert_restores(self.job, host.pointer, content)

    def saved(self, content):
        """A checkpoint of another job, by a host that nothing holds."""
        host = Host(f"{self.root}/other", {})
        self.stack.push(host.close)
        return host.save(1, content)

    def assert_others_go_on(self, host, pointer):
        self.assertGreater(int(host("stat_object", f"{pointer}/_metadata")), 0)
        host("write_task", "task", "offsets")
        self.assertEqual(host("read_task", "task"), "offsets")
        host.assert_restores(pointer, pointer, STREAMS, "restore_by_readers")

    def start_restore(self, host, pointer):
        (self.folder / "target").mkdir()
        host.start("restore", pointer, self.folder / "target")

    def end_restore(self, host, content):
        self.release()
        host.join()
        for number, path in enumerate(content.files):
            is_same = (self.folder / f"target/{number}").read_bytes() == path.read_bytes()
            self.assertTrue(is_same, f"file {number} differs")


class OnAnyStore:
    def test_lease_is_renewed_while_the_source_disk_is_slow(self):
        host = self.host({"HELD_READS": inputs.name} | self.traced(), **LEASE)
        self.start_save(host, FILES)
        self.outlast_lease()
        self.end_save(host, FILES)

    def test_others_go_on_while_the_source_disk_is_slow(self):
        pointer = self.saved(STREAMS)
        host = self.host({"HELD_READS": inputs.name})
        self.start_save(host, FILES)
        self.wait_until_held(self.AT_ONCE)
        self.assert_others_go_on(host, pointer)
        self.end_save(host, FILES)

    def test_others_go_on_while_the_target_disk_is_slow(self):
        pointer = self.saved(STREAMS)
        host = self.host({"HELD_WRITES": self.folder / "target"})
        self.start_restore(host, pointer)
        self.wait_until_held(self.AT_ONCE)
        self.assert_others_go_on(host, pointer)
        self.end_restore(host, STREAMS)

    def test_deadline_and_cancel_end_a_restore_that_is_queued_behind_a_slow_disk(self):
        pointer = self.saved(STREAMS)
        host = self.host({"HELD_READS": inputs.name}, io_threads=1)
        self.start_save(host, FILES)
        self.wait_until_held(self.AT_ONCE)
        host.deadline_ms = 1500
        host.fails("timed_out", "restore", pointer, self.folder)
        host.deadline_ms = TIMEOUT_S * 1000

        self.start_restore(host, pointer)
        host("await_output")
        host("cancel")
        with self.assertRaisesRegex(AssertionError, "cancelled"):
            host.join()
        self.end_save(host, FILES)


class FolderTest(OnAnyStore, SlowCase):
    AT_ONCE = 8

    def setUp(self):
        super().setUp()
        self.root = f"file://{self.folder}/store"

    def test_lease_is_renewed_while_the_stores_disk_is_slow(self):
        host = self.host({"HELD_WRITES": self.folder / "store"} | self.traced(), **LEASE)
        self.start_save(host, STREAMS)
        self.outlast_lease()
        self.end_save(host, STREAMS)


class S3Test(OnAnyStore, SlowCase):
    AT_ONCE = 16

    def test_lease_is_renewed_while_every_connection_is_busy(self):
        gate = Gate()
        self.addCleanup(gate.open)
        self.stage.inject(lambda e: e.is_state("PUT"), lasting=lambda e: (gate.hold(), e.reply()))
        host = self.host(self.traced(), max_connections=4, **LEASE)
        self.start_save(host, STREAMS)
        self.outlast_lease()
        gate.open()
        self.end_save(host, STREAMS)

    def test_others_go_on_when_a_slow_disk_has_every_connection(self):
        pointer = self.saved(STREAMS)
        host = self.host({"HELD_READS": inputs.name}, max_connections=2)
        self.start_save(host, FILES)
        self.wait_until_held(2)
        self.assert_others_go_on(host, pointer)
        self.end_save(host, FILES)

    def test_others_go_on_while_the_md5_of_a_slow_file_is_taken(self):
        pointer = self.saved(STREAMS)
        host = self.host({"HELD_READS": inputs.name}, upload_checksum="md5")
        self.start_save(host, FILES)
        self.wait_until_held(self.AT_ONCE)
        self.assert_others_go_on(host, pointer)
        self.end_save(host, FILES)

    def spilling_host(self, variable):
        (self.folder / "spill").mkdir()
        spill = self.folder / "spill"
        return self.host({variable: spill}, memory_budget="1MiB", spill_dir=spill)

    def test_lookup_goes_on_while_an_upload_waits_for_the_spill_file(self):
        pointer, content = self.saved(Content()), Content(streams=(3 * MIB,))
        host = self.spilling_host("HELD_READS")
        self.start_save(host, content)
        self.wait_until_held()
        host("stat_object", f"{pointer}/_metadata")
        self.end_save(host, content)

    def test_lookup_goes_on_while_a_restore_waits_for_the_spill_file(self):
        content = Content(streams=(MIB // 2,) * 4, stream_kind="packed")
        pointer = self.saved(content)
        host = self.spilling_host("HELD_WRITES")
        self.start_restore(host, pointer)
        self.wait_until_held()
        host("stat_object", f"{pointer}/_metadata")
        self.end_restore(host, content)

    def test_waiting_for_the_target_disk_is_no_stall_and_stays_within_the_budget(self):
        content = Content(streams=(MULTIPART,) * 20)
        pointer = self.saved(content)
        variables = {"HELD_WRITES": self.folder / "target"} | self.traced()
        host = self.host(variables, memory_budget="4MiB", stall_timeout="3s", **LEASE)
        reads = self.stage.inject(lambda exchange: exchange.is_state("GET"))
        host.claim(1)  # Its renewals show that more than stall_timeout has passed.
        self.start_restore(host, pointer)
        self.wait_until_held(self.AT_ONCE)
        self.outlast_lease()

        # Each of the 16 connections that the budget has no room for gets 64 KiB.
        self.assertLessEqual(int(host("counter", "bytes_received")), 5 * MIB)
        self.end_restore(host, content)
        self.assertEqual(len(reads), 20)
        self.assertIn(int(host("counter", "peak_buffer_bytes")), range(MIB, 4 * MIB + 1))

    def test_read_that_breaks_keeps_the_bytes_that_are_not_written_yet(self):
        content = Content(streams=(4 * MIB,))
        pointer = self.saved(content)
        host = self.host({"HELD_WRITES": self.folder / "target"})
        again = Gate()
        again.open()
        reads = self.stage.inject(
            lambda exchange: exchange.is_state("GET"),
            lambda exchange: exchange.answer(exchange.forward(), cut_at=100_001),
            lambda exchange: (again.hold(), exchange.reply()),
        )
        self.start_restore(host, pointer)
        again.wait_until_reached()
        self.end_restore(host, content)
        self.assertEqual(len(reads), 2)


class NameServerTest(SlowCase):
    """The host has to end in good order too, so the look-up is held until it has."""

    def save_with_lookup_held(self, number):
        endpoint = f"http://store.test:{self.stage.proxy.server_port}"
        host = self.host({"HELD_LOOKUP": str(number)}, endpoint=endpoint, connect_timeout="1h")
        host.assert_restores(self.job, host.save(1, STREAMS), STREAMS)
        self.wait_until_held()
        host.close(None)

    def test_save_does_not_wait_for_its_first_lookup(self):
        self.save_with_lookup_held(1)

    def test_save_does_not_wait_for_a_later_lookup(self):
        self.save_with_lookup_held(2)
