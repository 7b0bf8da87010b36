"""ckpt inspect and verify on checkpoints that have a manifest."""

import json
import re
import struct
from pathlib import Path

from cli_case import DAMAGED, DONE, FAILED, KIB, MIB, NOT_FOUND, GatedCase
from proxy import flipped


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
