"""Neither a flipped bit nor a rival's clean-up gets past the file system."""

import itertools
import json
import uuid

import jvm
from cli_case import KIB, MIB
from flink_streams import FlippedBit, bytes_uploaded, downloads, outcome, pattern
from jvm_case import FileSystemCase
from proxy import FAULTS, Exchange, Gate

JOB = "0123456789abcdef" * 2
CASES = jvm.FOLDER.parent / "flink/cases"
ONE_PUT, MULTIPART = 3 * MIB, 11 * MIB


class CheckedReadTest(FileSystemCase):
    def setUp(self):
        super().setUp()
        self.configure({"ckpt.part_size": "5MiB"})

    def store(self, size):
        url = f"{self.url}/{uuid.uuid4()}"
        self.call("create", "out", url, "NO_OVERWRITE")
        self.call("write", "out", size // MIB, MIB)
        self.call("close", "out")
        return url

    def read(self, url, start, size):
        self.call("open", "in", url)
        self.addCleanup(self.call, "close", "in")
        self.call("seek", "in", start)
        return self.call("read", "in", size // (4 * KIB), 4 * KIB)

    def test_each_half_of_a_file_is_checked(self):
        for size in (ONE_PUT, MULTIPART):
            url, half = self.store(size), size // 2
            for start in (0, half):
                with self.subTest(size=size, start=start):
                    self.proxy.rule = once = FlippedBit(url, start + 9, is_lasting=False)
                    read = self.read(url, start, half)
                    self.assertEqual(read, outcome(pattern(size), start, half))
                    self.assertTrue(once.has_struck)
                    self.proxy.rule = FlippedBit(url, start + half - 9, is_lasting=True)
                    with self.assertRaisesRegex(jvm.JavaError, "CkptException.*damaged"):
                        self.read(url, start, half)

    def test_a_bulk_copy_is_checked(self):
        for size in (ONE_PUT, MULTIPART):
            url, copy = self.store(size), self.scratch / "copy"
            self.proxy.rule = once = FlippedBit(url, size - 9, is_lasting=False)
            self.call("copyInBulk", url, copy, size)
            self.assertTrue(copy.read_bytes() == pattern(size))
            self.assertTrue(once.has_struck)
            self.proxy.rule = FlippedBit(url, size - 9, is_lasting=True)
            self.throws("damaged", "copyInBulk", url, copy, size)
            self.assertFalse(copy.exists())

    def test_a_positioned_read_of_a_small_file_is_checked(self):
        url = self.store(ONE_PUT)
        self.proxy.rule = FlippedBit(url, MIB + 9, is_lasting=True)
        self.call("open", "in", url)
        for _ in ("opening", "open"):
            self.throws("damaged", "readBuffer", "in", MIB, 100, "direct")

    def test_a_merged_file_grows_without_a_download_and_under_its_readers(self):
        url = f"{self.url}/{uuid.uuid4()}"
        self.call("create", "out", url, "NO_OVERWRITE")
        sizes = [int(self.call("write", "out", 2, MIB))]
        self.call("sync", "out")
        self.call("open", "in", url)
        self.call("read", "in", 1, 1)
        self.assertEqual(len(downloads(self.proxy.log)), 1)

        for _ in range(5):
            sizes.append(int(self.call("write", "out", 1, MIB)))
            self.call("sync", "out")
        self.assertEqual(len(downloads(self.proxy.log)), 1)
        # From 5 MiB on, the store copies what it has.
        self.assertLessEqual(bytes_uploaded(self.proxy.log), sum(sizes[:4]) + 2 * MIB + KIB)
        self.assertEqual(
            self.call("read", "in", 1, 2 * MIB - 1), outcome(pattern(2 * MIB), 1, 2 * MIB)
        )
        self.call("close", "out")
        self.assertTrue(self.bucket.get(url.split("/", 3)[3]) == pattern(7 * MIB))
        self.proxy.rule = FlippedBit(url, 7 * MIB - 9, is_lasting=True)
        with self.assertRaisesRegex(jvm.JavaError, "damaged"):
            self.read(url, 6 * MIB, MIB)


class RivalTest(FileSystemCase):
    """Two JobManagers write checkpoint 1 of one job. That of `self.loser` fails."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.loser = cls.start_host()
        cls.addClassCleanup(cls.loser.kill)

    def setUp(self):
        super().setUp()
        self.configure({}, self.loser)
        self.checkpoint = f"{self.s3_root}/{JOB}/chk-1"
        for host in (self.host, self.loser):
            host.call("locate", "chk", self.s3_root, JOB)
        self.state = self.store_state()
        self.call("startMetadata", "chk")

    def store_state(self):
        url = f"{self.checkpoint}/{uuid.uuid4()}"
        self.call("create", "state", url, "NO_OVERWRITE")
        self.call("close", "state")
        return url

    def names(self):
        return {f"s3://{self.bucket.bucket}/{key}" for key in self.keys_under(self.checkpoint)}

    def test_a_commit_fails_after_the_clean_up(self):
        self.loser.call("disposeOnFailure", "chk")
        self.throws("lost files to another writer", "commit", "chk")
        self.assertEqual(self.names(), set())
        self.call("disposeOnFailure", "chk")

    def test_a_clean_up_spares_the_commit(self):
        self.call("commit", "chk")
        self.loser.call("disposeOnFailure", "chk")
        self.assertEqual(self.names(), {self.state, f"{self.checkpoint}/_metadata"})

    def test_a_commit_fails_during_the_clean_up_even_if_that_may_not_abort(self):
        gate, deletes = Gate(), itertools.count()

        def rule(exchange):
            query = exchange.entry.query
            if exchange.command == "DELETE" and "uploadId" in query:
                FAULTS["denied"](exchange)
                return
            is_delete = exchange.command == "DELETE" or "delete" in query
            if is_delete and next(deletes) == 0:
                gate.hold()
            exchange.reply()

        # MinIO lists uploads by whole keys only, which the plugin learns from their records.
        self.call("create", "big", f"{self.checkpoint}/{uuid.uuid4()}", "NO_OVERWRITE")
        self.call("write", "big", 17, MIB)
        self.proxy.wait_until_idle()
        self.proxy.rule = rule
        clean_up = self.loser.send("disposeOnFailure", "chk")
        gate.wait_until_reached()
        self.throws("lost files to another writer", "commit", "chk")
        gate.open()
        self.loser.result(clean_up)
        self.assertIn("403", self.loser.events.take("log WARN ckpt: unfinished uploads"))
        self.assertEqual({name for name in self.names() if "/_upload." not in name}, set())

    def test_the_files_of_other_processes_are_found_in_the_metadata(self):
        described = json.loads((CASES / "v220-hashmap-files.json").read_text())["metadata"][0]
        names = {each["uri"].rpartition("/")[2] for each in described["files"]}
        for number, lost in enumerate([None, *names]):
            self.call("locate", "chk", f"{self.s3_root}/{number}", JOB)
            for name in names - {lost}:
                self.bucket.put(f"{self.prefix}/{number}/{JOB}/chk-1/{name}", b"state")
            self.call("startMetadata", "chk")
            self.call("writeFile", "chk", CASES / described["key"])
            if lost is None:
                self.call("commit", "chk")
            else:
                self.throws("lost files to another writer", "commit", "chk")
        self.assertGreater(len(names), 1)

    def test_a_file_that_its_writer_deleted_is_not_missed(self):
        self.call("delete", self.store_state(), "false")
        self.call("commit", "chk")

    def test_a_commit_that_cannot_be_confirmed_goes_with_its_folder(self):
        self.proxy.rule = lambda each: (
            FAULTS["denied"] if "list-type" in each.entry.query else Exchange.reply
        )(each)
        self.throws("403", "commit", "chk")
        self.proxy.rule = Exchange.reply
        self.call("disposeOnFailure", "chk")
        self.assertEqual(self.names(), set())

    def test_the_confirmation_takes_the_place_of_flinks_look(self):
        self.call("commit", "chk")
        self.call("locate", "chk", f"{self.s3_root}/second", JOB)
        self.checkpoint = f"{self.s3_root}/second/{JOB}/chk-1"
        self.store_state()
        self.proxy.log.clear()
        self.call("startMetadata", "chk")
        self.call("commit", "chk")
        self.assertEqual([each.method for each in self.proxy.log], ["PUT", "GET"])
