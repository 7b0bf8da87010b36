"""ckpt cp, on checkpoints that have a manifest."""

import shutil
import signal
import threading
import time

from cli_case import CONFLICT, DAMAGED, FAILED, KIB, MIB, NOT_FOUND, TIMEOUT_S, USAGE, GatedCase
from proxy import Proxy, flipped

SAVEPOINT = "savepoint-job-0123456789ab"


def is_copy(exchange):
    return exchange.entry.header("x-amz-copy-source") is not None


def is_commit(exchange):
    return exchange.is_commit()


class CopyTest(GatedCase):
    def setUp(self):
        super().setUp()
        for name, size in [("inline", 9), ("a", 30 * KIB), ("b", 40 * KIB), ("whole", MIB + 1)]:
            self.write(name, size)
        self.backup = f"{self.s3_root}/backup"

    def save(self, *flags):
        return self.ckpt("save", self.source, self.s3_job, *flags)

    def keys(self, folder):
        return self.bucket.list_keys(f"{self.prefix}/{folder}/")

    def delete(self, folder):
        for key in self.keys(folder):
            self.bucket.delete(key)

    def assert_restores(self, url):
        self.ckpt("verify", url, "--deep")
        self.ckpt("restore", url, self.target)
        self.assert_restored()
        shutil.rmtree(self.target)

    def test_a_copy_outlives_its_source_between_all_stores(self):
        self.write("parts", 6 * MIB)
        self.save()
        self.save("--incremental")
        copy = self.ckpt("cp", self.s3_job, self.backup)
        self.assertEqual(copy, f"{self.backup}/chk-2")
        self.delete("job")
        self.assertEqual(self.ckpt("cp", copy, "one"), f"file://{self.scratch}/one/chk-2")
        self.delete("backup")
        self.ckpt("cp", "one", "two/chk-9", "-o", "memory_budget=1MiB")
        shutil.rmtree(self.scratch / "one")
        copy = self.ckpt("cp", "two", self.s3_job, "-o", "part_size=5MiB")
        shutil.rmtree(self.scratch / "two")
        self.assertEqual(copy, f"{self.s3_job}/chk-9")
        self.assert_restores(copy)

    def test_the_store_copies_in_parallel_and_the_commit_is_last(self):
        source = self.save()
        both = threading.Barrier(2, timeout=TIMEOUT_S)

        def rule(exchange):
            if is_copy(exchange):
                both.wait()
            exchange.reply()

        proxy = self.enterContext(Proxy(rule))
        result = self.ckpt_json("cp", source, self.backup, "--shallow", env=proxy.environment)
        self.assertEqual(result["source"], source)
        self.assertEqual(result["bytes_copied"], 70 * KIB + MIB + 1)
        self.assertLess(result["bytes_sent"], 4 * KIB)
        self.assertEqual(proxy.log[-1].key, f"{self.prefix}/backup/chk-1/_metadata")
        read = [each.key for each in proxy.log if each.method == "GET" and each.key]
        self.assertEqual([key for key in read if "/_" not in key], [])

    def test_saves_go_on_from_the_copy_and_rm_removes_it(self):
        copy = self.ckpt("cp", self.save("--incremental"), self.backup)
        self.delete("job")
        saved = self.ckpt_json("save", self.source, self.backup, "--incremental")
        self.assertEqual((saved["checkpoint_id"], saved["files_reused"]), (2, 3))
        self.ckpt("rm", copy)
        self.assertEqual(self.keys("backup/chk-1"), [])
        self.assert_restores(self.backup)

    def test_the_next_copy_takes_only_what_is_new(self):
        self.ckpt("cp", self.save("--incremental"), self.backup)
        self.write("new", 2 * MIB)
        result = self.ckpt_json("cp", self.save("--incremental"), self.backup)
        self.assertEqual(result["bytes_copied"], 2 * MIB)
        self.assert_restores(self.backup)

    def test_an_interrupted_copy_can_be_run_again(self):
        source = self.save("--incremental")
        stops = [
            (
                "chk-1",
                signal.SIGKILL,
                lambda each: each.entry.key.endswith("/_manifest") and each.command == "PUT",
            ),
            ("chk-1", signal.SIGKILL, is_commit),
            ("chk-1", signal.SIGINT, is_copy),
            (SAVEPOINT, signal.SIGKILL, is_copy),
        ]
        for index, (name, number, is_held) in enumerate(stops):
            with self.subTest(index):
                copy = f"{self.backup}{index}/{name}"
                process = self.start_until(is_held, "cp", source, copy)
                process.send_signal(number)
                self.finish(process, FAILED if number == signal.SIGINT else -number)
                self.ckpt_fails(NOT_FOUND, "latest", copy)
                result = self.ckpt_json("cp", source, copy)
                self.assertEqual(result["bytes_copied"] == 0, is_held is is_commit)
                self.assert_restores(copy)

    def test_the_commit_of_an_earlier_run_may_land_during_the_next(self):
        source = self.save("--incremental")
        first = self.start_until(is_commit, "cp", source, self.backup)
        first_gate = self.gate
        second = self.start_until(is_commit, "cp", source, self.backup)
        first_gate.open()
        self.finish(first)
        self.gate.open()
        self.finish(second)
        self.assert_restores(self.backup)

    def test_a_killed_upload_in_parts_leaves_nothing_after_the_next_run(self):
        self.write("parts", 6 * MIB)
        self.ckpt("save", self.source, self.file_job, "--incremental")
        arguments = ["cp", self.file_job, self.backup, "-o", "part_size=5MiB"]
        process = self.start_until(lambda each: "partNumber" in each.entry.query, *arguments)
        process.kill()
        process.wait()
        (record,) = [key for key in self.keys("backup") if "/_upload." in key]
        self.ckpt(*arguments)
        self.assertEqual(self.bucket.list_uploads(record.replace("_upload.", "")), [])
        self.assertNotIn(record, self.keys("backup"))

    def test_retention_at_the_target_spares_a_copy_under_way(self):
        process = self.start_until(is_commit, "cp", self.save("--incremental"), self.backup)
        other = self.scratch / "other"
        other.mkdir()
        stray = f"{self.prefix}/backup/shared/{'0' * 32}"
        self.bucket.put(stray, b"garbage")
        deadline = time.monotonic() + TIMEOUT_S
        while self.bucket.head(stray):  # Until the store's clock shows that all there is older.
            self.assertLess(time.monotonic(), deadline)
            self.finish(self.start("save", other, self.backup, "--keep", "1"))
        self.gate.open()
        self.finish(process)
        self.assert_restores(f"{self.backup}/chk-1")

    def test_another_checkpoint_at_the_target_is_a_conflict(self):
        source = self.save()
        self.write("a", 30 * KIB)
        self.ckpt("save", self.source, self.backup)
        before = self.keys("backup")
        self.assertIn("another checkpoint", self.ckpt_fails(CONFLICT, "cp", source, self.backup))
        self.assertEqual(self.keys("backup"), before)
        self.assert_restores(self.backup)

    def test_a_writer_without_claims_that_commits_first_is_not_harmed(self):
        process = self.start_until(is_commit, "cp", self.save(), self.backup)
        self.bucket.put(f"{self.prefix}/backup/chk-1/_metadata", b"foreign")
        self.gate.open()
        self.finish(process, CONFLICT)
        self.assertEqual(self.bucket.get(f"{self.prefix}/backup/chk-1/_metadata"), b"foreign")
        self.assertIsNone(self.bucket.head(f"{self.prefix}/backup/chk-1/_manifest"))

    def test_a_damaged_source_leaves_no_metadata(self):
        source = self.save()
        state = next(key for key in self.keys("job/chk-1") if "/_" not in key)
        for key in (f"{self.prefix}/job/chk-1/_metadata", state):
            sound = self.bucket.get(key)
            self.bucket.put(key, sound[:-1] + bytes([sound[-1] ^ 1]))
            for target in (self.backup, self.file_job):
                self.assertIn(
                    key.rpartition("/")[2], self.ckpt_fails(DAMAGED, "cp", source, target)
                )
            self.assertEqual(self.keys("backup/chk-1"), [])
            self.assertFalse((self.file_job / "chk-1").exists())
            self.bucket.put(key, sound)

    def test_damage_in_an_object_that_the_store_copies_is_found_unless_shallow(self):
        source = self.save()
        key = max(self.keys("job/chk-1"), key=lambda each: len(self.bucket.get(each)))
        labels = {k: v for k, v in self.bucket.head(key).items() if k.startswith("x-amz-meta-")}
        self.bucket.put(key, flipped(self.bucket.get(key)), labels)
        for flags in ([], ["--deep"]):
            self.ckpt_fails(DAMAGED, "cp", source, self.backup, *flags)
            self.assertEqual(self.keys("backup/chk-1"), [])
        self.ckpt_fails(USAGE, "cp", source, self.backup, "--deep", "--shallow")
        self.ckpt("cp", source, self.backup, "--shallow")

    def test_what_cannot_be_copied_is_refused(self):
        self.ckpt_fails(NOT_FOUND, "cp", self.s3_job, self.backup)
        self.assertIn("itself", self.ckpt_fails(USAGE, "cp", self.save(), self.s3_job))
        self.bucket.put(f"{self.prefix}/job/chk-2/_metadata", b"foreign")
        self.assertIn("does not declare", self.ckpt_fails(FAILED, "cp", self.s3_job, self.backup))
        self.assertEqual(self.keys("backup"), [])
