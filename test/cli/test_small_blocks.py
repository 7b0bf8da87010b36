"""The commands, on checkpoints that were saved with the option checksum_block."""

import errno
import os
import shutil

import tree_format
from cli_case import BUILD, DAMAGED, FAILED, KIB, MIB, USAGE, CliCase

BLOCK_SIZE_AT = 59  # In a handle of format 2.


class SmallBlocksTest(CliCase):
    def setUp(self):
        super().setUp()
        self.write("inline", 100)
        self.write("packed", 100 * KIB)
        self.write("large", 2 * MIB + 1)

    def assert_restores(self, url):
        shutil.rmtree(self.target, ignore_errors=True)
        self.ckpt("restore", url, self.target)
        self.assert_restored()

    def block_sizes(self, checkpoint):
        records = tree_format.decode((self.file_job / checkpoint / "_metadata").read_bytes())
        return {
            each.name.decode(): 1 << each.payload[BLOCK_SIZE_AT] if each.payload[3] == 2 else MIB
            for each in records
            if each.name not in (b"", b"inline")
        }

    def test_every_command_reads_it_with_no_option(self):
        for job, other in ((self.s3_job, self.scratch / "copy"), (self.file_job, self.s3_root)):
            with self.subTest(job):
                self.ckpt("save", self.source, job, "-o", "checksum_block=4KiB")
                self.assert_restores(job)
                self.ckpt("verify", "--deep", job)
                self.assertIn("2.1 MiB in 2 objects", self.ckpt("inspect", job))
                self.assert_restores(self.ckpt("cp", job, f"{other}/other"))

    def test_a_flipped_bit_fails_verify_and_restore(self):
        self.ckpt("save", self.source, self.file_job, "-o", "checksum_block=16KiB")
        for path in (self.file_job / "chk-1").glob("[0-9a-f]*"):
            sound = path.read_bytes()
            path.write_bytes(sound[:50_000] + bytes([sound[50_000] ^ 1]) + sound[50_001:])
            self.finish(self.start("verify", "--deep", self.file_job), DAMAGED)
            errors = self.ckpt_fails(DAMAGED, "restore", self.file_job, self.target)
            self.assertIn(path.name, errors)
            path.write_bytes(sound)
        self.assert_restores(self.file_job)

    def test_reused_files_keep_their_blocks_and_new_ones_follow_the_option(self):
        expected = {"packed": MIB, "large": MIB}
        self.ckpt("save", self.source, self.file_job, "--incremental")
        for number, block in enumerate((16 * KIB, 4 * KIB, MIB), 2):
            self.write(f"new-{number}", MIB + number)
            flags = ("--incremental", "--keep", "1", "-o", f"checksum_block={block}")
            saved = self.ckpt_json("save", self.source, self.file_job, *flags)
            self.assertEqual(saved["files_reused"], len(expected))
            expected[f"new-{number}"] = block
            self.assertEqual(self.block_sizes(f"chk-{number}"), expected)
            self.ckpt("verify", "--deep", self.file_job)
            self.assert_restores(self.file_job)

    def test_a_delta_restore_fetches_only_the_file_that_differs(self):
        self.ckpt("save", self.source, self.file_job, "-o", "checksum_block=4KiB")
        self.assert_restores(self.file_job)
        (self.target / "packed").write_bytes(bytes(100 * KIB))
        restored = self.ckpt_json("restore", self.file_job, self.target, "--delta")
        self.assertEqual((restored["files_fetched"], restored["files_kept"]), (1, 2))
        self.assert_restored()

    def test_a_file_with_too_many_blocks_is_refused_before_it_is_sent(self):
        shutil.rmtree(self.source)
        os.truncate(self.write("huge"), 8_388_592 * 4 * KIB + 1)
        # On a mount that reports no holes, the file counts in full.
        library = BUILD / "test/cli/.libs/limited_mount.so"
        mount = {"LD_PRELOAD": str(library), "REFUSED": f" seek_hole={errno.EINVAL}"}
        flags = ("-o", "checksum_block=4KiB")
        errors = self.ckpt_fails(FAILED, "save", self.source, self.file_job, *flags, env=mount)
        self.assertIn("needs over 32 MiB of checksums; raise the option checksum_block", errors)

    def test_another_size_is_refused(self):
        flags = ("-o", "checksum_block=10KiB")
        errors = self.ckpt_fails(USAGE, "save", self.source, self.file_job, *flags)
        self.assertIn("is '10KiB', but must be a power of two from 4KiB to 1MiB", errors)
