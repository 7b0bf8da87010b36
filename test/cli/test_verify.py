"""ckpt inspect and verify on checkpoints that have a manifest."""

import json
import os
import re
import shutil
import struct
from collections import Counter
from dataclasses import replace
from pathlib import Path

from cli_case import DAMAGED, DONE, FAILED, KIB, MIB, NOT_FOUND, GatedCase
from proxy import Proxy, flipped


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return struct.pack(">I", crc ^ 0xFFFFFFFF).hex().encode()


class VerifyTest(GatedCase):
    def save(self, job, *flags):
        """Gives the objects by size: one pack, then four that hold a file each."""
        self.write("inline", 10)
        for number in range(3):
            self.write(f"folder/packed-{number}", 30 * KIB)
        for number in range(4):
            self.write(f"large-{number}", MIB + 1 + number)
        self.ckpt("save", self.source, job, *flags)
        files = sorted(self.ckpt_json("inspect", job)["files"], key=lambda each: each["size"])
        return [Path(each["uri"].removeprefix("file://")) for each in files]

    def problems(self, status, *flags):
        output, _ = self.finish(self.start("verify", "--json", self.file_job, *flags), status)
        (report,) = json.loads(output)["checkpoints"]
        return {
            Path(each["uri"].removeprefix("file://")): each["kind"] for each in report["problems"]
        }

    def edit_manifest(self, pattern, replacement):
        path = self.file_job / "chk-1/_manifest"
        text = re.sub(pattern, replacement, path.read_bytes()[:-22], flags=re.DOTALL)
        path.write_bytes(text + b',"crc32c":"' + crc32c(text) + b'"}\n')

    def test_inspect_lists_each_object_once_at_its_real_size(self):
        self.save(self.s3_job, "--incremental")
        seen = self.ckpt_json("inspect", self.s3_job)
        stored = {
            f"s3://{self.bucket.bucket}/{key}": len(self.bucket.get(key))
            for key in self.stored_keys("shared/")
        }
        self.assertCountEqual(
            [(each["uri"], each["size"]) for each in seen["files"]], stored.items()
        )
        self.assertEqual((seen["checkpoint_id"], seen["tree_file_count"], len(stored)), (1, 8, 5))
        self.assertEqual((seen["shared_size"], seen["exclusive_size"]), (sum(stored.values()), 0))
        self.assertIn("in 8 files", self.ckpt("inspect", self.s3_job))
        self.assertRegex(self.ckpt("verify", "--deep", self.s3_job), r"^sound .*\)$")

    def test_every_damaged_object_is_named(self):
        pack, missing, longer, altered, _ = self.save(self.file_job)
        metadata = self.file_job / "chk-1/_metadata"
        for path in (pack, altered, metadata):
            path.write_bytes(flipped(path.read_bytes()))
        self.assertEqual(self.problems(DONE), {})

        missing.unlink()
        longer.write_bytes(longer.read_bytes() + b"1")
        shallow = {missing: "missing", longer: "wrong_size"}
        self.assertEqual(self.problems(DAMAGED), shallow)
        corrupt = dict.fromkeys((pack, altered, metadata), "corrupt")
        self.assertEqual(self.problems(DAMAGED, "--deep"), shallow | corrupt)

        text, _ = self.finish(self.start("verify", "--deep", self.file_job), DAMAGED)
        for path in corrupt:
            self.assertIn(f"{path}: it is damaged: the block", text)
            self.assertEqual(text.count(str(path)), 1)

    def test_a_damaged_manifest_is_not_blamed_on_the_metadata(self):
        self.ckpt("save", self.source, self.file_job)
        manifest = self.file_job / "chk-1/_manifest"
        manifest.write_bytes(flipped(manifest.read_bytes()))
        text, _ = self.finish(self.start("verify", self.file_job), DAMAGED)
        self.assertIn(f"corrupt     file://{manifest}: it is cut short or fails its", text)

    def test_deep_checks_the_digest_of_the_metadata(self):
        self.ckpt("save", self.source, self.file_job)
        self.edit_manifest(rb'(?<="sha256":")\w+', b"0" * 64)
        self.assertEqual(self.problems(DONE), {})
        expected = {self.file_job / "chk-1/_metadata": "corrupt"}
        self.assertEqual(self.problems(DAMAGED, "--deep"), expected)

    def test_a_malformed_digest_matches_nothing(self):
        self.ckpt("save", self.source, self.file_job)
        self.edit_manifest(rb'(?<="sha256":")\w+', b"none")
        expected = {self.file_job / "chk-1/_metadata": "corrupt"}
        self.assertEqual(self.problems(DAMAGED, "--deep"), expected)

    def test_a_malformed_digest_stops_a_copy_before_it_claims(self):
        self.ckpt("save", self.source, self.file_job)
        self.edit_manifest(rb'(?<="sha256":")\w+', b"")
        self.assertIn("SHA-256", self.ckpt_fails(DAMAGED, "cp", self.file_job, self.target))
        self.assert_nothing_restored()

    def test_undeclared_references_are_not_sound(self):
        self.ckpt("save", self.source, self.file_job)
        self.edit_manifest(rb',"objects":.*', b"\n")
        self.assertEqual(list(self.problems(FAILED, "--deep").values()), ["unchecked"])
        self.assertIsNone(self.ckpt_json("inspect", self.file_job)["files"])

    def test_one_that_is_removed_under_a_deep_read_is_not_damaged(self):
        self.write("file", 64 * KIB)
        pointer = self.ckpt("save", self.source, self.s3_job)
        process = self.start_until(lambda each: each.is_state("GET"), "verify", "--deep", pointer)
        self.ckpt("rm", pointer)
        self.gate.open()
        self.finish(process, NOT_FOUND)

    def test_an_object_that_is_newer_than_its_checkpoint_is_read(self):
        pack, altered, touched, *_ = self.save(self.file_job)
        later_ns = (self.file_job / "chk-1/_metadata").stat().st_mtime_ns + 10**9
        for path in (pack, altered):
            path.write_bytes(flipped(path.read_bytes()))
        for path in (pack, altered, touched):
            os.utime(path, ns=(later_ns, later_ns))
        self.assertEqual(self.problems(DAMAGED), {pack: "corrupt", altered: "corrupt"})

    def test_a_plain_copy_is_sound(self):
        self.save(self.file_job)
        copy = shutil.copytree(self.file_job, self.scratch / "copy", copy_function=shutil.copy)
        os.utime(copy / "chk-1/_metadata", (1, 1))
        self.assertRegex(self.ckpt("verify", copy), "^sound ")

    def test_a_lost_manifest_is_damage_to_every_verb(self):
        self.write("file", 64 * KIB)
        for job in (self.s3_job, self.file_job):
            with self.subTest(job):
                for _ in range(2):
                    pointer = self.ckpt("save", self.source, job)
                if job == self.s3_job:
                    self.bucket.delete(f"{self.prefix}/job/chk-2/_manifest")
                else:
                    (job / "chk-2/_manifest").unlink()
                for url in (job, pointer):
                    self.ckpt_fails(DAMAGED, "latest", url)
                    self.ckpt_fails(DAMAGED, "inspect", url)
                    self.ckpt_fails(DAMAGED, "restore", url, self.target)
                    self.ckpt_fails(DAMAGED, "cp", url, self.target)
                    text, _ = self.finish(self.start("verify", url), DAMAGED)
                    self.assertRegex(text, "damaged .*/chk-2\n.*manifest")
                self.assert_nothing_restored()
                listed = self.ckpt_json("ls", job)["checkpoints"]
                self.assertEqual([each["state"] for each in listed], ["complete", "damaged"])


class SharedStateTest(GatedCase):
    """Four incremental checkpoints, which share a pack and a whole object."""

    def setUp(self):
        super().setUp()
        self.write("whole", MIB + 1)
        for number in range(4):
            self.write(f"packed-{number}", 30 * KIB)
        self.save()
        self.pack, self.whole = sorted(
            self.stored_keys("shared/"), key=lambda key: len(self.bucket.get(key))
        )
        self.dropped = (self.source / "packed-0").read_bytes()
        (self.source / "packed-0").unlink()
        for number in range(3):
            for part in range(3):
                self.write(f"new-{number}-{part}", 30 * KIB)
            self.save()
        self.proxy = self.enterContext(Proxy())

    def save(self):
        self.ckpt("save", self.source, self.s3_job, "--incremental")

    def verify(self, status, *arguments):
        self.proxy.log.clear()
        process = self.start("verify", "--json", *arguments, env=self.proxy.environment)
        return json.loads(self.finish(process, status)[0])["checkpoints"]

    def results(self, status, *flags):
        return [each["result"] for each in self.verify(status, self.s3_job, *flags)]

    def state_requests(self):
        return Counter(each.key for each in self.proxy.log if "/shared/" in each.key)

    def test_listings_and_reads_do_not_grow_with_the_checkpoints(self):
        self.assertEqual(self.results(DONE), ["sound"] * 4)
        self.assertEqual(sum("list-type" in each.query for each in self.proxy.log), 2)
        self.assertEqual(self.state_requests(), {})
        self.assertEqual(self.results(DONE, "--deep"), ["sound"] * 4)
        self.assertEqual(self.state_requests(), dict.fromkeys(self.stored_keys("shared/"), 1))

    def test_only_checkpoints_that_use_the_damaged_range_are_damaged(self):
        pack = self.bucket.get(self.pack)
        self.bucket.put(self.pack, pack.replace(self.dropped, flipped(self.dropped)))
        for flags in ([], ["--deep"]):
            self.assertEqual(self.results(DAMAGED, *flags), ["damaged"] + ["sound"] * 3)

    def test_an_overwritten_object_damages_all_and_no_other_is_read(self):
        self.bucket.put(self.whole, b"1234" + self.bucket.get(self.whole)[4:])
        self.verify(DAMAGED, f"{self.s3_job}/chk-4")
        for_one = self.state_requests()
        self.assertEqual(list(for_one), [self.whole])
        self.assertEqual(self.results(DAMAGED), ["damaged"] * 4)
        self.assertEqual(self.state_requests(), for_one)

    def test_an_archived_object_is_damage(self):
        def list_as(storage_class):
            def rule(exchange):
                reply = exchange.forward()
                entry = rf"(<Key>{self.whole}</Key>.*?<StorageClass>)\w+".encode()
                body = re.sub(entry, rb"\1" + storage_class, reply.body)
                exchange.answer(replace(reply, body=body))

            self.proxy.rule = rule

        list_as(b"GLACIER_IR")
        self.verify(DONE, self.s3_job)
        list_as(b"DEEP_ARCHIVE")
        for arguments in ([self.s3_job, "--deep"], [f"{self.s3_job}/chk-4"]):
            for report in self.verify(DAMAGED, *arguments):
                (problem,) = report["problems"]
                self.assertEqual(problem["kind"], "archived")
                self.assertTrue(problem["uri"].endswith(self.whole))
