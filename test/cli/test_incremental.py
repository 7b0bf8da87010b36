"""save --incremental and --keep: what is sent, what is kept, and that all of it restores."""

import hashlib
import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import tree_format
import trees
from cli_case import DAMAGED, FAILED, KIB, MIB, USAGE, GatedCase
from trees import CRC32C_POLYNOMIAL, alter

SIZE = 64 * KIB  # Above the inline threshold.


def is_shared_put(exchange):
    return exchange.command == "PUT" and "/shared/" in exchange.path


class IncrementalCase(GatedCase):
    def arguments(self, *flags, job=None, source=None):
        return ["save", source or self.source, job or self.s3_job, "--incremental", *flags]

    def save(self, *flags, **where):
        return self.ckpt_json(*self.arguments(*flags, **where))

    def save_with_warning(self, words, *flags):
        output, errors = self.finish(self.start("--json", *self.arguments(*flags)))
        self.assertRegex(json.loads(errors)["message"], f"^warning: .*{words}")
        return json.loads(output)

    def restored(self, url):
        shutil.rmtree(self.target, ignore_errors=True)
        self.ckpt("restore", url, self.target)
        return trees.describe(self.target)

    def assert_restores(self, url=None):
        self.assertEqual(self.restored(url or self.s3_job), trees.describe(self.source))

    def records(self, checkpoint):
        metadata = self.bucket.get(f"{self.prefix}/job/{checkpoint}/_metadata")
        return {record.name: record for record in tree_format.decode(metadata)}

    def ids(self, job=None):
        return [c["checkpoint_id"] for c in self.ckpt_json("ls", job or self.s3_job)["checkpoints"]]


class ReuseTest(IncrementalCase):
    def test_changing_one_file_of_ten_sends_a_tenth(self):
        for job in (self.s3_job, self.file_job):
            with self.subTest(job):
                for i in range(10):
                    self.write(f"file-{i}", 256 * KIB)
                first = self.save(job=job)
                self.write("file-3", 256 * KIB)
                second = self.save(job=job)
                self.assertEqual((first["files_reused"], second["files_reused"]), (0, 9))
                self.assertEqual(second["bytes_reused"], 9 * 256 * KIB)
                self.assertAlmostEqual(second["bytes_sent"] / first["bytes_sent"], 0.1, delta=0.005)
                self.assert_restores(job)
        # Two packs for the ten, and one for the change.
        self.assertEqual(len(self.stored_keys("shared/")), 3)

    def test_last_files_of_a_pack_are_sent_again_so_that_it_can_go(self):
        for i in range(10):
            self.write(f"file-{i}", SIZE)
        self.save("--keep", "1")
        (first_pack,) = self.stored_keys("shared/")
        for i in range(7):
            self.write(f"file-{i}", SIZE)
        self.assertEqual(self.save("--keep", "1")["files_reused"], 3)
        self.assertEqual(self.save("--keep", "1")["files_reused"], 7)
        self.assertNotIn(first_pack, self.stored_keys("shared/"))
        self.assert_restores()

    def test_renamed_and_copied_files_are_reused(self):
        original = self.write("original", SIZE)
        self.write("small", 10)
        self.write("empty", 0)
        self.save()
        (self.source / "folder").mkdir()
        shutil.copy(original, self.source / "folder/copy")
        original.rename(self.source / "renamed").chmod(0o400)
        self.assertEqual(self.save()["files_reused"], 2)
        self.assertEqual(self.save()["files_reused"], 2)
        self.assertEqual(len(self.stored_keys("shared/")), 1)
        self.assert_restores()

    def test_equal_size_and_time_prove_nothing(self):
        file = self.write("file", MIB + 1)
        self.save()
        alter(file, MIB)
        self.assertEqual(self.save()["files_reused"], 0)
        self.assert_restores()

    def test_equal_crc_proves_nothing(self):
        file = self.write("file", SIZE)
        self.save()
        alter(file, 100, CRC32C_POLYNOMIAL)
        self.assertEqual(self.save()["files_reused"], 0)
        self.assert_restores()
        # A handle of one block ends with that block's CRC32C and then its own.
        old, new = (self.records(name)[b"file"].payload[-8:-4] for name in ("chk-1", "chk-2"))
        self.assertEqual(old, new)

    def test_base_is_the_latest_whatever_the_id(self):
        self.write("file", SIZE)
        self.save("--id=10")
        self.assertEqual(self.save("--id=5")["files_reused"], 1)
        self.ckpt("rm", f"{self.s3_job}/chk-10")
        self.assert_restores(f"{self.s3_job}/chk-5")

    def test_plain_copy_of_the_job_restores_and_goes_on(self):
        self.write("old", SIZE)
        self.save()
        self.write("new", SIZE)
        self.save("--keep=1")
        for key in self.stored_keys(""):
            copy = self.scratch / "copy" / key.removeprefix(f"{self.prefix}/job/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(self.bucket.get(key))
            self.bucket.delete(key)
        self.assert_restores(self.scratch / "copy")
        self.assertEqual(self.save("--keep=1", job=self.scratch / "copy")["files_reused"], 2)
        self.assert_restores(self.scratch / "copy")


class BadBaseTest(IncrementalCase):
    def setUp(self):
        super().setUp()
        self.write("a", SIZE)
        self.write("b", SIZE)

    def test_base_that_is_not_incremental_lends_nothing(self):
        self.ckpt("save", self.source, self.s3_job)
        self.assertEqual(self.save("--keep=1")["files_reused"], 0)
        self.assert_restores()

    def test_base_of_another_application(self):
        self.bucket.put(f"{self.prefix}/job/chk-1/_metadata", b"\x49\x60\x67\x2d and so on")
        self.save_with_warning("chk-1.*not written by 'ckpt save'")
        self.assert_restores()

    def test_damaged_base(self):
        for name in ("_metadata", "_manifest"):
            with self.subTest(name):
                key = f"{self.prefix}/job/chk-{self.save()['checkpoint_id']}/{name}"
                self.bucket.put(key, self.bucket.get(key)[:-9] + bytes(9))
                self.assertEqual(self.save_with_warning("cannot be reused")["files_reused"], 0)
                self.assert_restores()

    def test_lost_or_shortened_object_is_sent_again(self):
        self.write("c", SIZE)
        self.save("-o", "pack_size=0")
        lost, shortened, _ = self.stored_keys("shared/")
        self.bucket.delete(lost)
        self.bucket.put(shortened, self.bucket.get(shortened)[:-1])
        self.ckpt_fails(DAMAGED, "restore", self.s3_job, self.target)
        self.assertEqual(self.save_with_warning("2 of the shared objects")["files_reused"], 1)
        self.assert_restores()

    def test_all_files_of_a_shortened_pack_are_sent_again(self):
        self.save()
        (pack,) = self.stored_keys("shared/")
        self.bucket.put(pack, self.bucket.get(pack)[:-1])
        self.assertEqual(self.save_with_warning("1 of the shared objects")["files_reused"], 0)
        self.assert_restores()

    def test_overwritten_object_is_sent_again(self):
        self.save("-o", "pack_size=0")
        key = self.stored_keys("shared/")[0]
        self.bucket.put(key, b"oops" + self.bucket.get(key)[4:])
        self.assertEqual(self.save_with_warning("1 of .* modified")["files_reused"], 1)
        self.assert_restores()
        self.assertEqual(self.save()["files_reused"], 2)

    def test_object_rewritten_with_the_same_bytes_is_reused(self):
        self.save()
        (pack,) = self.stored_keys("shared/")
        self.bucket.put(pack, self.bucket.get(pack))
        self.assertEqual(self.save()["files_reused"], 2)

    def test_archived_object_is_sent_again(self):
        self.save()

        def rule(exchange):
            reply = exchange.forward()
            if "shared" in exchange.entry.query.get("prefix", ""):
                reply = replace(reply, body=reply.body.replace(b">STANDARD<", b">GLACIER<"))
            exchange.answer(reply)

        output, errors = self.finish(self.start_through(rule, *self.arguments("--json")))
        self.assertIn("cannot be reused: archived", errors)
        self.assertEqual(json.loads(output)["files_reused"], 0)

    def test_base_whose_manifest_is_over_its_limit(self):
        self.save(job=self.file_job)
        os.truncate(self.file_job / "chk-1/_manifest", 1 << 32)
        errors = self.finish(self.start(*self.arguments(job=self.file_job)))[1]
        self.assertIn("cannot be reused", errors)
        self.assert_restores(self.file_job)

    def test_failed_listing_fails_the_save(self):
        self.save()

        def rule(exchange):
            if "shared" not in exchange.path.partition("?")[2]:
                exchange.reply()

        process = self.start_through(rule, *self.arguments("-o", "timeout=1s"))
        self.assertIn("looking for files to reuse", self.finish(process, FAILED)[1])
        self.assertEqual(self.ids(), [1])

    def test_base_disposed_before_it_is_read_gives_way_to_the_next(self):
        self.save()
        process = self.start_until(
            lambda exchange: exchange.command == "GET" and "chk-1/_metadata" in exchange.path,
            *self.arguments("--json"),
        )
        # The held saver has claimed 2 already.
        other = self.save("--keep=1")
        self.assertEqual((other["checkpoint_id"], other["checkpoints_removed"]), (3, 1))
        self.gate.open()
        self.assertEqual(json.loads(self.finish(process)[0])["files_reused"], 2)
        self.assert_restores(f"{self.s3_job}/chk-2")

    def test_base_disposed_during_the_save_leaves_its_objects(self):
        self.save()
        self.write("b", SIZE)
        process = self.start_until(
            lambda exchange: exchange.command == "GET" and "shared" in exchange.path,
            *self.arguments("--json"),
        )
        nothing = self.scratch / "nothing"
        nothing.mkdir()
        self.assertEqual(
            self.save("--keep=1", "--allow-empty", source=nothing)["checkpoints_removed"], 1
        )
        self.gate.open()
        self.assertEqual(json.loads(self.finish(process)[0])["files_reused"], 1)
        self.assert_restores(f"{self.s3_job}/chk-2")


class ChangingFileTest(IncrementalCase):
    """The budget holds little more than a part, so the file's end is unread while that is held."""

    WHOLE = ("--immutable", "file")

    def setUp(self):
        super().setUp()
        self.file = self.write("file", 16 * MIB)

    def save_while_the_end_changes(self, *flags):
        flags = [*flags, "-o", "part_size=5MiB", "-o", "memory_budget=6MiB"]
        process = self.start_until(
            lambda exchange: "partNumber=" in exchange.path, *self.arguments(*flags)
        )
        alter(self.file, 16 * MIB - 1)
        self.gate.open()
        return process

    def test_digest_describes_the_stored_bytes(self):
        self.finish(self.save_while_the_end_changes(*self.WHOLE))
        self.assert_restores()
        stored = hashlib.sha256((self.target / "file").read_bytes()).digest()
        self.assertEqual(self.records("chk-1")[b"file"].digest[:32], stored)

    def test_digests_of_chunks_describe_the_stored_bytes(self):
        self.finish(self.save_while_the_end_changes())
        self.assert_restores()
        _, runs = tree_format.decode_chunks(self.records("chk-1")[b"file"].payload)
        last = (self.target / "file").read_bytes()[-256 * KIB :]
        self.assertEqual(runs[-1][1][-1][0], hashlib.sha256(last).digest())

    def test_change_between_hashing_and_sending_fails_the_save(self):
        self.save(*self.WHOLE)
        alter(self.file, 0)
        errors = self.finish(self.save_while_the_end_changes(*self.WHOLE), FAILED)[1]
        self.assertIn("'file' changed during the save", errors)
        self.assertEqual(self.ids(), [1])


class KeepTest(IncrementalCase):
    def test_storage_stays_level_and_all_that_is_kept_restores(self):
        self.write("constant", SIZE)
        for job, stored in [
            (self.s3_job, lambda: self.stored_keys("")),
            (self.file_job, lambda: list(self.file_job.rglob("*"))),
        ]:
            with self.subTest(job):
                saved, counts = [], []
                for i in range(7):
                    self.write("changing", SIZE)
                    result = self.save("--keep=3", job=job)
                    self.assertEqual(result["checkpoints_removed"], int(i >= 3))
                    self.assertIsNone(result["retention_error"])
                    saved.append((result["pointer"], trees.describe(self.source)))
                    counts.append(len(stored()))
                # The fifth save is the first to free shared state, which adds one record for good.
                self.assertEqual(counts[4:], [counts[3] + 1] * 3)
                self.assertEqual(self.ids(job), [5, 6, 7])
                for pointer, tree in saved[-3:]:
                    self.assertEqual(self.restored(pointer), tree)
        self.assertEqual(len(self.stored_keys("shared/")), 1 + 3)

    def test_plain_save_keeps_too_and_spares_higher_ids(self):
        self.write("file", SIZE)
        for number in (1, 2, 9):
            self.ckpt("save", self.source, self.s3_job, f"--id={number}")
        result = self.ckpt_json("save", self.source, self.s3_job, "--id=5", "--keep=1")
        self.assertEqual(result["checkpoints_removed"], 2)
        self.assertEqual(self.ids(), [5, 9])

    def test_failed_save_disposes_nothing_and_its_objects_go_later(self):
        self.write("file", SIZE)
        self.save()
        file = self.write("file", SIZE)

        def rule(exchange):
            if is_shared_put(exchange):
                exchange.forward()
                self.gate.hold()
            exchange.reply()

        process = self.start_through(rule, *self.arguments("--keep=1"))
        self.gate.wait_until_reached()
        process.send_signal(signal.SIGINT)
        self.finish(process, FAILED)
        self.assertEqual(self.ids(), [1])
        file.unlink()
        self.save("--keep=1", "--allow-empty")
        self.assertEqual(self.stored_keys("shared/"), [])

    def test_failed_retention_is_a_successful_save_with_a_warning(self):
        def rule(exchange):
            if exchange.command != "DELETE" and "?delete" not in exchange.path:
                exchange.reply()

        self.write("file", SIZE)
        self.save()
        arguments = self.arguments("--keep=1", "-o", "timeout=1s")
        output, errors = self.finish(self.start_through(rule, *arguments))
        self.assertEqual(output, f"{self.s3_job}/chk-2\n")
        self.assertRegex(errors, "warning: .*chk-2' is saved, but --keep did not finish")
        self.assert_restores()
        self.assertEqual(self.save("--keep=1")["checkpoints_removed"], 2)

    def test_interrupted_retention_shows_in_json(self):
        self.save()
        process = self.start_until(
            lambda exchange: exchange.command == "DELETE" and "chk-1/" in exchange.path,
            *self.arguments("--keep=1", "--json"),
        )
        process.send_signal(signal.SIGTERM)
        result = json.loads(self.finish(process)[0])
        self.assertEqual((result["checkpoint_id"], result["retention_error"]), (2, "cancelled"))

    def test_clearing_up_after_an_unfinished_save_spares_the_base(self):
        self.write("file", SIZE)
        self.save()
        # Id 2 is unfinished when this saver opens its base, so it clears up before it uploads.
        process = self.start_until(
            lambda exchange: exchange.command == "GET" and "shared" in exchange.path,
            *self.arguments("--id=3", "--keep=1", "--json"),
        )
        nothing = self.scratch / "nothing"
        nothing.mkdir()
        other = self.save("--id=2", "--keep=1", "--allow-empty", source=nothing)
        self.assertEqual(other["checkpoints_removed"], 1)
        self.gate.open()
        self.assertEqual(json.loads(self.finish(process)[0])["files_reused"], 1)
        self.assert_restores()

    def test_racing_savers_leave_a_latest_that_restores(self):
        constant = self.write("constant", SIZE)
        saved = []

        def keep_saving(job, name):
            source = self.scratch / name
            source.mkdir(exist_ok=True)
            shutil.copy(constant, source)
            (source / "own").write_bytes(os.urandom(SIZE))
            for i in range(6):
                (source / "changing").write_bytes(os.urandom(SIZE))
                saved.append(trees.describe(source))
                self.finish(self.start(*self.arguments("--keep=1", job=job, source=source)))

                target = self.scratch / f"{name}-{i}"
                self.finish(self.start("restore", job, target))
                self.assertIn(trees.describe(target), saved)
                shutil.rmtree(target)

        for job in (self.s3_job, self.file_job):
            with self.subTest(job), ThreadPoolExecutor() as pool:
                list(pool.map(keep_saving, [job] * 3, "abc"))
                self.assertIn(self.restored(job), saved)

    def test_bad_values(self):
        for value in ("", "0", "-1", "+1", " 1", "1.5", "2x", "all", 2**63):
            with self.subTest(value):
                errors = self.ckpt_fails(USAGE, *self.arguments(f"--keep={value}"))
                self.assertIn("--keep takes a whole number from 1", errors)
        self.assertIn("--keep takes N", self.ckpt_fails(USAGE, *self.arguments("--keep")))
        self.assertIn("not take --keep", self.ckpt_fails(USAGE, "ls", self.s3_job, "--keep=1"))
        self.assertEqual(self.stored_keys(""), [])
