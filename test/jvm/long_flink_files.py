"""The file system, call by call, as Flink drives it."""

import os
import re
import shutil
import threading
import uuid
import zlib
from pathlib import Path

import jvm
from cli_case import BUILD, KIB, MIB, TIMEOUT_S
from flink_streams import outcome, pattern
from jvm_case import FileSystemCase
from proxy import FAULTS, Exchange, Gate, is_readable

JOB = "0123456789abcdef" * 2


def at_commit(fault):
    return lambda each: (FAULTS[fault] if each.is_commit() else Exchange.reply)(each)


class StreamTest(FileSystemCase):
    def test_writes_of_every_size_arrive_in_order(self):
        self.call("create", "out", self.url, "NO_OVERWRITE")
        pieces = [(70_000, 1), (3, 20_000), (1, 64 * KIB), (2, 0), (3, 3 * MIB), (5, 1)]
        for count, size in pieces:
            position = self.call("write", "out", count, size)
        self.assertIsNone(self.bucket.head(self.key))
        self.call("close", "out")
        self.call("close", "out")
        size = sum(count * size for count, size in pieces)
        self.assertEqual(int(position), size)
        self.assertEqual(self.bucket.get(self.key), pattern(size))
        self.throws("closed", "write", "out", 1, 1)

    def test_an_empty_file_is_stored_and_read(self):
        self.call("create", "out", self.url, "OVERWRITE")
        self.call("close", "out")
        self.call("open", "in", self.url)
        self.assertEqual(self.call("read", "in", 1, 1), "0 0 0")

    def test_sync_publishes_and_the_close_after_it_is_free(self):
        self.call("create", "out", self.url, "NO_OVERWRITE")
        for size in (100, 200):
            self.call("write", "out", 1, 100)
            self.call("sync", "out")
            self.assertEqual(self.bucket.get(self.key), pattern(size))
        self.proxy.log.clear()
        self.call("close", "out")
        self.assertEqual(self.proxy.log, [])

    def test_the_close_after_a_failed_sync_stores_nothing(self):
        self.call("create", "out", self.url, "OVERWRITE")
        self.call("write", "out", 1, 100)
        self.proxy.rule = FAULTS["denied"]
        self.throws("403", "sync", "out")
        self.proxy.rule = Exchange.reply
        self.throws("before all of it was stored", "close", "out")
        self.assertIsNone(self.bucket.head(self.key))

    def test_nothing_is_stored_after_bytes_were_refused(self):
        self.configure({"ckpt.timeout": "1s"})
        self.call("create", "out", self.url, "OVERWRITE")
        self.call("write", "out", 1, 100)
        self.proxy.rule = FAULTS["slow_down"]
        self.throws("503", "sync", "out")
        self.proxy.rule = Exchange.reply
        self.throws("CkptException", "write", "out", 1, 100_000)
        self.throws("earlier write", "sync", "out")

    def test_a_changelog_file_fails_unchecked(self):
        self.configure({"ckpt.memory_budget": "16MiB"})
        self.proxy.rule = FAULTS["denied"]
        for call in (("close", "out"), ("write", "out", 40, MIB)):
            self.call("create", "out", f"{self.url}/dstl/{uuid.uuid4()}", "NO_OVERWRITE")
            self.throws("^java.io.UncheckedIOException.*403", *call)

    def test_only_overwrite_replaces_a_file(self):
        self.call("create", "out", self.url, "NO_OVERWRITE")
        self.bucket.put(self.key, b"theirs")
        self.throws("CkptException", "close", "out")
        self.throws("FileAlreadyExists", "create", "out", self.url, "NO_OVERWRITE")
        self.assertEqual(self.bucket.get(self.key), b"theirs")
        self.call("create", "out", self.url, "OVERWRITE")
        self.call("close", "out")
        self.assertEqual(self.bucket.get(self.key), b"")

    def test_a_state_file_costs_no_look(self):
        self.call("create", "out", f"{self.url}/{uuid.uuid4()}", "NO_OVERWRITE")
        self.assertEqual(self.proxy.log, [])

    def test_a_large_state_file_is_completed_without_a_condition(self):
        self.call("create", "out", f"{self.url}/{uuid.uuid4()}", "NO_OVERWRITE")
        self.call("write", "out", 9, MIB)
        self.call("close", "out")
        completions = [e for e in self.proxy.log if e.method == "POST" and "uploadId" in e.query]
        self.assertEqual([each.header("if-none-match") for each in completions], [None])

    def test_reads_and_seeks(self):
        data = pattern(3 * MIB)
        self.bucket.put(self.key, data)
        self.call("open", "in", self.url)
        for start, count, size in [
            (0, 1_500_000, 1),
            (1_499_990, 2, 10),
            (7, 3, 100_000),
            (2 * MIB, 1, 2 * MIB),
            (3 * MIB, 1, 1),
            (3 * MIB - 1, 5, 1),
        ]:
            self.call("seek", "in", start)
            self.assertEqual(
                self.call("read", "in", count, size), outcome(data, start, count * size)
            )
        self.assertLess(len(self.proxy.log), 10)
        self.throws("EOFException", "seek", "in", 3 * MIB + 1)
        self.call("seek", "in", 3 * MIB - 4)
        self.assertEqual(self.call("skip", "in", 10), "4")
        self.call("seek", "in", 3 * MIB - 1)
        self.call("close", "in")
        self.throws("closed", "read", "in", 1, 1)

    def test_a_state_file_is_fetched_only_where_it_is_read(self):
        name, data = uuid.uuid4(), pattern(3 * MIB)
        self.bucket.put(f"{self.key}/{name}", data)
        self.call("open", "in", f"{self.url}/{name}")
        self.call("seek", "in", 2 * MIB)
        self.assertEqual(self.proxy.log, [])
        self.assertEqual(self.call("read", "in", 9, 1), outcome(data, 2 * MIB, 9))
        (request,) = self.proxy.log
        self.assertRegex(request.header("range"), f"^bytes={2 * MIB}-")

        self.call("open", "in", f"{self.url}/{name}")
        self.call("seek", "in", 3 * MIB + 1)
        self.throws("EOFException", "read", "in", 1, 1)
        self.call("open", "in", f"{self.url}/{uuid.uuid4()}")
        for call in (("read", "in", 1, 1), ("readBuffer", "in", 5, 5, "direct"), ("skip", "in", 1)):
            self.throws("^java.io.FileNotFoundException", *call)

    def test_byte_buffers_are_filled(self):
        name, data = uuid.uuid4(), pattern(MIB)
        self.bucket.put(f"{self.key}/{name}", data)
        for kind in ("direct", "heap"):
            self.call("open", "in", f"{self.url}/{name}")
            for start, size in ((70_000, 100), (5, 200_000), (MIB - 3, 10), (9, 0)):
                self.proxy.log.clear()
                part = data[start : start + size]
                read = self.call("readBuffer", "in", start, size, kind)
                self.assertEqual(read, f"{len(part)} {zlib.crc32(part)} 0")
                self.assertEqual(len(self.proxy.log), min(size, 1))
            self.assertEqual(self.call("readBuffer", "in", MIB + 1, 1, kind), "-1 0 0")
            for start, size in ((0, 10), (10, 300_000), (300_010, MIB)):
                read = self.call("readBuffer", "in", "", size, kind)
                self.assertEqual(read, outcome(data, start, size))
            self.assertEqual(self.call("readBuffer", "in", "", 1, kind), f"-1 0 {MIB}")

    def test_bulk_copy_downloads_only(self):
        sizes = {"empty": 0, "small": 10, "large": 9 * MIB}
        files = []
        for name, size in sizes.items():
            self.bucket.put(f"{self.key}/{name}", pattern(size))
            files += [f"{self.url}/{name}", f"file:{self.scratch}/new folder/{name}", size]
        self.assertEqual(self.call("canCopy", files[0], files[1]), "true")
        self.assertEqual(self.call("canCopy", files[0], self.url), "false")
        self.call("copyInBulk", *files)
        for name, size in sizes.items():
            self.assertEqual((self.scratch / "new folder" / name).read_bytes(), pattern(size))
        self.throws("absent", "copyInBulk", f"{self.url}/absent", self.scratch / "absent", 1)
        self.assertFalse((self.scratch / "absent").exists())

        self.configure({"s3.bulk-copy.enabled": "false"})
        self.assertEqual(self.call("canCopy", files[0], files[1]), "false")

    def test_only_an_absent_file_is_not_found(self):
        for call in (("open", "in", self.url), ("status", self.url)):
            self.throws("^java.io.FileNotFoundException", *call)
        self.assertEqual(self.call("exists", self.url), "false")
        self.proxy.rule = FAULTS["denied"]
        for call in (("open", "in"), ("status",), ("exists",), ("list",)):
            self.throws("^ckpt.binding.CkptException.*403", *call, self.url)
        self.proxy.rule = Exchange.reply
        self.throws("NoSuchBucket", "exists", "s3://absent-bucket/chk-1/_metadata")


class LoaderTest(FileSystemCase):
    def test_three_class_loaders_work_side_by_side(self):
        (self.source / "ckpt").mkdir()
        shutil.copy(jvm.jar(BUILD, "flink"), self.source / "ckpt")
        host = self.start_host(FLINK_PLUGINS_DIR=str(self.source))
        self.addCleanup(host.kill)
        ways = ("configure", "configureWithPlugins", "configureWithPlugins")
        for number, way in enumerate(ways):
            host.call(way, *jvm.assignments(self.s3_settings))
            host.call("create", number, f"{self.url}/{number}", "NO_OVERWRITE")
        for number in range(len(ways)):
            host.call("write", number, 1, number + 1)
            host.call("close", number)
            self.assertEqual(self.bucket.get(f"{self.key}/{number}"), pattern(number + 1))
        maps = Path(f"/proc/{host.call('pid')}/maps").read_text()
        copies = set(re.findall(r"(/\S+)/ckpt_s3.so", maps))
        self.assertEqual([Path(folder).exists() for folder in copies], [False] * len(ways))

    def test_a_load_that_failed_can_be_tried_again(self):
        plugin = self.scratch / "plugin.so"
        host = self.start_host(CKPT_PLUGIN=str(plugin))
        self.addCleanup(host.kill)
        self.configure({}, host)
        for _ in range(8):
            self.assert_throws(str(plugin), host, "exists", self.url)
        shutil.copy(os.environ["CKPT_PLUGIN"], plugin)
        self.assertEqual(host.call("exists", self.url), "false")


class CancelTest(FileSystemCase):
    def block(self, is_held, *call, host=None):
        """Start a call, and return once the store is keeping it waiting."""
        reached = threading.Event()
        self.hung_up = threading.Event()

        def rule(exchange):
            if not is_held(exchange):
                exchange.reply()
                return
            exchange.read_body()
            reached.set()
            if is_readable(exchange.connection, TIMEOUT_S):
                self.hung_up.set()

        self.proxy.rule = rule
        number = (host or self.host).send(*call)
        self.assertTrue(reached.wait(TIMEOUT_S))
        return number

    def setUp(self):
        super().setUp()
        self.configure({"ckpt.stall_timeout": "1h", "ckpt.timeout": "1h"})

    def is_upload(self, exchange):
        return exchange.command == "PUT" and exchange.entry.key == self.key

    def close_twice(self, name, blocked, words):
        for number in [self.host.send("close", name) for _ in range(2)]:
            self.host.result(number)
        with self.assertRaisesRegex(jvm.JavaError, words):
            self.host.result(blocked)
        self.assertTrue(self.hung_up.wait(TIMEOUT_S))

    def test_close_ends_a_blocked_write_and_leaves_no_upload(self):
        self.configure({"ckpt.stall_timeout": "1h", "ckpt.memory_budget": "16MiB"})
        self.call("create", "out", self.url, "NO_OVERWRITE")
        self.close_twice("out", self.block(self.is_upload, "write", "out", 1, 40 * MIB), "cancel")
        self.proxy.rule = Exchange.reply
        self.call("delete", self.s3_root, "true")
        self.assertEqual(self.bucket.list_uploads(self.key), [])
        self.assertEqual(self.bucket.list_keys(self.prefix), [])

    def test_a_writer_whose_sync_was_cancelled_cannot_close_in_peace(self):
        self.call("create", "out", self.url, "NO_OVERWRITE")
        blocked = self.block(self.is_upload, "syncCarelesslyAndClose", "out")
        self.close_twice("out", blocked, "before all of it was stored")
        self.assertIn("cancel", self.host.events.take("swallowed"))

    def test_close_ends_a_blocked_read(self):
        self.bucket.put(self.key, pattern(40 * MIB))
        self.call("open", "in", self.url)
        self.call("seek", "in", 39 * MIB)
        self.close_twice("in", self.block(lambda _: True, "read", "in", 1, 1), "cancel")

    def test_closing_the_registry_ends_a_bulk_copy(self):
        blocked = self.block(lambda _: True, "copyInBulk", self.url, self.scratch / "copy", 10)
        self.close_twice("bulk", blocked, "cancel")
        self.assertFalse((self.scratch / "copy").exists())

    def interrupt(self, *call):
        blocked = self.block(lambda _: True, "interruptibly", *call)
        self.call("interrupt")
        result = self.host.result(blocked)
        self.assertRegex(result, "^error java.io.InterruptedIOException.*; interrupted=true$")
        self.proxy.rule = Exchange.reply

    def test_an_interrupt_ends_any_call(self):
        self.bucket.put(self.key, pattern(10))
        self.call("create", "out", self.url, "OVERWRITE")
        for call in [
            ("open", "in", self.url),
            ("create", "other", self.url, "NO_OVERWRITE"),
            ("sync", "out"),
            ("status", self.url),
            ("list", self.s3_root),
            ("rename", self.url, f"{self.url}-2"),
            ("delete", self.url, "false"),
            ("delete", self.s3_root, "true"),
            ("copyInBulk", self.url, self.scratch / "copy", 10),
        ]:
            with self.subTest(call[0]):
                self.interrupt(*call)
                self.assertTrue(self.hung_up.wait(TIMEOUT_S))

    def test_a_stream_can_be_read_after_an_interrupt(self):
        self.configure({"ckpt.stall_timeout": "2s"})  # The held request outlives the interrupt.
        data = pattern(4 * MIB)
        self.bucket.put(self.key, data)
        self.call("open", "in", self.url)
        self.call("seek", "in", 4 * MIB - 9)
        self.interrupt("read", "in", 1, 9)
        self.assertEqual(self.call("read", "in", 1, 9), outcome(data, 4 * MIB - 9, 9))

    def test_an_interrupted_thread_deletes_but_does_not_wait_out_an_outage(self):
        self.bucket.put(self.key, b"")
        delete = ("alreadyInterrupted", "delete", self.url, "false")
        self.proxy.rule = FAULTS["stall"]
        self.assertRegex(self.call(*delete), "^error .*deadline.*; interrupted=true$")
        self.proxy.rule = Exchange.reply
        self.assertEqual(self.call(*delete), "ok true; interrupted=true")
        self.assertIsNone(self.bucket.head(self.key))

    def test_a_delete_that_is_interrupted_midway_still_deletes(self):
        self.bucket.put(self.key, b"")
        blocked = self.block(lambda _: True, "interruptibly", "delete", self.url, "false")
        self.proxy.rule = Exchange.reply
        self.call("interrupt")
        self.assertEqual(self.host.result(blocked), "ok true; interrupted=true")
        self.assertIsNone(self.bucket.head(self.key))

    def test_state_is_deleted_after_an_outage_that_its_caller_did_not_wait_for(self):
        self.configure({"ckpt.timeout": "1h"})
        names = [uuid.uuid4() for _ in range(3)]
        for name in names:
            self.bucket.put(f"{self.key}/{name}", b"")
        self.call("mkdirs", f"{self.url}/chk-1")
        self.bucket.put(f"{self.key}/chk-1/state", b"")
        gate, emptied = Gate(), threading.Event()

        def rule(exchange):
            gate.hold()
            exchange.reply()
            if not self.bucket.list_keys(self.key):
                emptied.set()

        self.proxy.rule = rule
        for name in names:
            self.assertEqual(self.call("delete", f"{self.url}/{name}", "false"), "true")
        self.assertEqual(self.call("delete", f"{self.url}/chk-1", "true"), "true")
        self.assertEqual(len(self.bucket.list_keys(self.key)), 4)
        gate.open()
        self.assertTrue(emptied.wait(TIMEOUT_S))

    def test_the_jvm_exits_with_an_upload_in_flight(self):
        host = self.start_host(CKPT_TEST_JAVA_LOG="DEBUG")
        self.addCleanup(host.kill)
        self.configure({}, host)
        host.call("create", "out", self.url, "OVERWRITE")
        self.block(self.is_upload, "sync", "out", host=host)
        self.assertIn("status 404", host.events.take("log DEBUG ckpt: HEAD"))
        self.assertEqual(host.exit(), 0)


class FolderTest(FileSystemCase):
    def put(self, *names):
        for name in names:
            self.bucket.put(f"{self.prefix}/{name}", name.encode())

    def names(self):
        return [key.partition("/")[2] for key in self.bucket.list_keys(self.prefix)]

    def test_a_folder_is_a_prefix(self):
        root = self.s3_root
        self.assertEqual(self.call("mkdirs", f"{root}/a"), "true")
        self.assertEqual(self.proxy.log, [])
        self.assertEqual(self.call("list", f"{root}/a"), "")
        self.put("a/b/c", "a/x:y %41 🚀", "ab")
        self.assertEqual(self.call("status", f"{root}/a/"), f"{root}/a=folder")
        listing = f"{root}/a/b=folder|{root}/a/x:y %41 🚀=14"
        self.assertEqual(self.call("list", f"{root}/a"), listing)
        self.assertEqual(self.call("list", f"{root}/ab"), f"{root}/ab=2")
        self.assertEqual(self.call("exists", f"s3p://{self.bucket.bucket}/"), "true")

    def test_deletes_touch_only_what_they_name(self):
        self.put("chk-1/a", "chk-1/_metadata", "chk-10/a", "file", "file-2")
        for name, recursive in (("chk-10", "false"), ("chk-1", "true"), ("file", "true")):
            self.call("delete", f"{self.s3_root}/{name}", recursive)
        self.assertEqual(self.names(), ["chk-10/a", "file-2"])
        self.throws("root", "delete", f"s3://{self.bucket.bucket}/", "true")

    def test_a_folder_goes_without_the_right_to_list_uploads(self):
        self.put("blobs/a", "blobs/b/c", "blobs-2")
        self.proxy.rule = lambda each: (
            FAULTS["denied"] if "uploads" in each.entry.query else Exchange.reply
        )(each)
        self.assertEqual(self.call("delete", f"{self.s3_root}/blobs", "true"), "true")
        self.assertEqual(self.names(), ["blobs-2"])
        warning = self.host.events.take("log WARN ckpt: unfinished uploads")
        self.assertIn("s3:ListBucketMultipartUploads", warning)
        self.proxy.rule = FAULTS["denied"]
        self.throws("403", "delete", self.s3_root, "true")

    def test_rename(self):
        self.put("dirty", "taken", "from/_metadata", "from/b/c", "into/x")
        for source, target, result in [
            ("absent", "new", "false"),
            ("dirty", "taken", "false"),
            ("from", "from/b", "false"),
            ("dirty", "clean", "true"),
            ("from", "to", "true"),
            ("taken", "into", "true"),
        ]:
            urls = (f"{self.s3_root}/{name}" for name in (source, target))
            self.assertEqual(self.call("rename", *urls), result)
        self.assertEqual(self.names(), ["clean", "into/taken", "into/x", "to/_metadata", "to/b/c"])
        self.assertEqual(self.bucket.get(f"{self.prefix}/clean"), b"dirty")

    def test_a_folder_with_files_needs_a_recursive_delete(self):
        self.put("full/a/b", "marked/")
        self.throws("not empty", "delete", f"{self.s3_root}/full", "false")
        self.assertIn("full/a/b", self.names())
        for name in ("marked", "absent"):
            self.assertEqual(self.call("delete", f"{self.s3_root}/{name}", "false"), "true")
        for name in ("chk-7", "_metadata", uuid.uuid4()):
            self.proxy.log.clear()
            self.call("delete", f"{self.s3_root}/{name}", "false")
            self.assertEqual(len(self.proxy.log), 1)


class CommitTest(FileSystemCase):
    def setUp(self):
        super().setUp()
        self.folder_key = f"{self.prefix}/{JOB}/chk-1"
        self.bucket.put(f"{self.folder_key}/state", b"state")

    def begin(self, name, size, folder=None):
        self.call("locate", name, folder or self.s3_root, JOB)
        self.call("startMetadata", name)
        self.call("write", name, size, 1)
        self.call("sync", name)

    def assert_holds(self, size):
        self.assertEqual(self.bucket.get(f"{self.folder_key}/_metadata"), pattern(size))
        self.assertEqual(self.bucket.get(f"{self.folder_key}/state"), b"state")

    def test_nothing_shows_before_the_commit_or_after_an_abort(self):
        self.begin("aborted", 100_000)
        self.call("close", "aborted")
        self.assertIsNone(self.bucket.head(f"{self.folder_key}/_metadata"))
        self.begin("only", 300)
        self.assertEqual(self.call("commit", "only"), f"{self.s3_root}/{JOB}/chk-1")
        self.call("close", "only")
        self.assert_holds(300)

    def test_a_failed_checkpoint_leaves_nothing(self):
        for folder in (self.s3_root, f"{self.s3_root}/_entropy_"):
            self.configure({"s3.entropy.key": "_entropy_"})
            self.bucket.put(f"{self.folder_key}/state", b"state")
            self.begin("only", 300, folder)
            self.proxy.rule = at_commit("denied")
            self.throws("403", "commit", "only")
            self.call("disposeOnFailure", "only")
            self.assertEqual(self.bucket.list_keys(self.prefix), [])

    def test_the_loser_of_a_race_leaves_the_winner_whole(self):
        self.begin("winner", 1)
        self.begin("loser", 2)
        self.call("commit", "winner")
        self.throws("CkptException", "commit", "loser")
        for _ in range(2):
            self.call("disposeOnFailure", "loser")
        self.assert_holds(1)

    def test_so_does_one_that_comes_after_it(self):
        self.begin("winner", 1)
        self.call("commit", "winner")
        self.begin("late", 2)
        self.throws("CkptException", "commit", "late")
        self.call("disposeOnFailure", "late")
        self.assert_holds(1)
        self.assertEqual(self.call("exists", f"{self.s3_root}/{JOB}/chk-1/_metadata"), "true")
        self.assertIn("another writer", self.host.events.take("log WARN S3FileSystem: Keeping"))

    def test_without_conditions_a_late_writer_looks_first(self):
        self.configure({"ckpt.single_writer": "true"})
        self.bucket.put(f"{self.folder_key}/_metadata", pattern(1))
        self.call("locate", "late", self.s3_root, JOB)
        self.throws("already exists", "startMetadata", "late")

    def test_a_commit_that_a_store_never_answers_ends(self):
        self.configure({"ckpt.timeout": "1h", "heartbeat.timeout": "1s"})
        self.begin("only", 5)
        self.proxy.rule = FAULTS["stall"]
        self.throws("CkptException", "commit", "only")

    def test_lost_replies_are_no_failure(self):
        self.configure({"ckpt.timeout": "1s"})
        self.begin("only", 5)
        self.proxy.rule = at_commit("reset_after")
        self.call("commit", "only")
        self.assert_holds(5)

    def lose_track_of_the_commit(self, fault):
        def go_dark(exchange):
            if exchange.is_commit():
                self.proxy.rule = FAULTS["reset"]
            at_commit(fault)(exchange)

        self.proxy.rule = go_dark
        self.throws("CkptException", "commit", "only")
        self.proxy.rule = Exchange.reply

    def test_a_commit_that_landed_unseen_goes_with_its_folder(self):
        self.configure({"ckpt.timeout": "1s"})
        self.begin("only", 5)
        self.lose_track_of_the_commit("reset_after")
        self.assert_holds(5)
        self.call("disposeOnFailure", "only")
        self.assertEqual(self.bucket.list_keys(self.prefix), [])

    def test_a_savepoints_commit_is_settled_too(self):
        self.configure({"ckpt.timeout": "1s"})
        self.call("locateSavepoint", "only", self.url)
        self.call("startMetadata", "only")
        self.lose_track_of_the_commit("reset")
        self.proxy.log.clear()
        self.call("disposeOnFailure", "only")
        self.assertEqual(self.proxy.log[0].method, "HEAD")
        self.assertEqual(self.bucket.list_keys(self.key), [])

    def test_a_rival_that_won_meanwhile_stays(self):
        self.configure({"ckpt.timeout": "1s"})
        self.begin("only", 5)
        self.lose_track_of_the_commit("reset")
        self.bucket.put(f"{self.folder_key}/_metadata", pattern(9))
        self.call("disposeOnFailure", "only")
        self.assert_holds(9)
