"""Large files that change in place, and --compress: what is sent, and that all of it restores."""

import hashlib
import os
import random
import shutil
from dataclasses import replace

import tree_format
import trees
from cli_case import DAMAGED, KIB, MIB, GatedCase
from trees import CRC32C_POLYNOMIAL, alter

CHUNK = 256 * KIB


def text(size, seed=0):
    """Bytes that shrink to about half, with no two chunks alike."""
    return random.Random(seed).randbytes((size + 1) // 2).hex().encode()[:size]


class ChunkCase(GatedCase):
    def save(self, *flags, job=None):
        return self.ckpt_json("save", self.source, job or self.s3_job, "--incremental", *flags)

    def put(self, name, content):
        (self.source / name).write_bytes(content)
        return self.source / name

    def assert_restores(self, url=None):
        shutil.rmtree(self.target, ignore_errors=True)
        self.ckpt("restore", url or self.s3_job, self.target)
        self.assert_restored()

    def metadata(self, number=1):
        return (self.file_job / f"chk-{number}/_metadata").read_bytes()


class ReuseTest(ChunkCase):
    def test_an_edit_and_an_append_send_only_their_chunks(self):
        for job in (self.s3_job, self.file_job):
            with self.subTest(job):
                path = self.write("db", 20 * MIB + 5)
                self.save(job=job)
                alter(path, 10 * MIB + 1)
                with path.open("ab") as file:
                    file.write(os.urandom(CHUNK))
                saved = self.save("--keep", "1", job=job)
                self.assertEqual((saved["files_reused"], saved["bytes_reused"]), (0, 79 * CHUNK))
                self.assertLess(saved["bytes_sent"], 2 * CHUNK + 32 * KIB)
                self.assert_restores(job)
                self.ckpt("verify", job, "--deep")

    def test_an_edit_that_keeps_the_crc_is_sent(self):
        path = self.write("db", 4 * MIB)
        self.save()
        alter(path, MIB, CRC32C_POLYNOMIAL)
        self.assertEqual(self.save()["bytes_reused"], 15 * CHUNK)
        self.assert_restores()

    def test_a_file_that_shrinks_moves_or_repeats_itself_reuses_its_chunks(self):
        content = self.write("db", 8 * MIB).read_bytes()
        self.save()
        (self.source / "db").unlink()
        self.put("other", content[4 * MIB :] + content[: 2 * MIB] * 2 + content[:100])
        self.assertEqual(self.save("--keep", "1")["bytes_reused"], 8 * MIB)
        self.assert_restores()

    def test_extents_of_a_sparse_file_reuse_their_chunks(self):
        with (path := self.source / "sparse").open("wb") as file:
            for offset in (MIB, 20 * MIB):
                os.pwrite(file.fileno(), os.urandom(5 * MIB), offset)
        self.save("--compress")
        alter(path, 21 * MIB)
        self.assertEqual(self.save("--compress")["bytes_reused"], 10 * MIB - CHUNK)
        self.assert_restores()
        self.assertEqual(trees.holes(self.target), trees.holes(self.source))

    def test_immutable_files_are_stored_whole(self):
        self.write("1.sst", 5 * MIB)
        self.save("--immutable", "*.sst", job=self.file_job)
        self.assertEqual(tree_format.decode(self.metadata())[0].payload[:3], b"CKH")

    def test_chunks_of_a_lost_object_are_sent_again(self):
        path = self.write("db", 8 * MIB)
        self.save(job=self.file_job)
        (first,) = (self.file_job / "shared").iterdir()
        alter(path, 0)
        self.save(job=self.file_job)
        first.unlink()
        _, errors = self.finish(self.start("save", self.source, self.file_job, "--incremental"))
        self.assertIn("cannot be reused", errors)
        self.assert_restores(self.file_job)

    def test_a_copy_restores_alone_and_is_a_base(self):
        path = self.put("db", text(6 * MIB))
        self.save("--compress")
        alter(path, 3 * MIB)
        self.save("--compress", "--keep", "1")
        self.ckpt("cp", self.s3_job, self.file_job)
        self.assert_restores(self.file_job)
        self.assertEqual(self.save("--compress", job=self.file_job)["bytes_reused"], 6 * MIB)
        self.assert_restores(self.file_job)

    def test_delta_keeps_an_equal_file_and_finds_a_changed_one(self):
        for flags in (["--incremental"], ["--compress"]):
            with self.subTest(flags):
                self.put("same", text(5 * MIB, 1))
                self.put("changed", text(5 * MIB, 2))
                self.ckpt("save", self.source, self.s3_job, *flags)
                self.assert_restores()
                alter(self.target / "changed", 4 * MIB, CRC32C_POLYNOMIAL)
                restored = self.ckpt_json("restore", self.s3_job, self.target, "--delta")
                self.assertEqual((restored["files_kept"], restored["files_fetched"]), (1, 1))
                self.assert_restored()


class LongChainTest(ChunkCase):
    def test_bytes_stay_bounded_when_each_save_leaves_one_chunk_in_use(self):
        size = 8 * MIB
        path = self.write("db", size)
        for first in range(10):
            for chunk in range(first, size // CHUNK):
                alter(path, chunk * CHUNK + first)
            self.save("--keep", "1")
            self.assertLess(self.ckpt_json("du", self.s3_job)["size"], 2.1 * size)
        self.assert_restores()

    def test_requests_stay_bounded_when_each_save_adds_a_piece(self):
        path, reads = self.write("db", 8 * MIB), []

        def count(exchange):
            reads.append("/shared/" in exchange.path and exchange.command == "GET")
            exchange.reply()

        for chunk in range(32):
            alter(path, chunk * CHUNK)
            self.save("--keep", "2")
        self.finish(self.start_through(count, "restore", self.s3_job, self.target))
        self.assert_restored()
        # One for each MiB, 16 to spare, and two for the last edit.
        self.assertIn(sum(reads), range(1, 8 + 16 + 2 + 1))


class CompressionTest(ChunkCase):
    def test_every_size_restores(self):
        sizes = [0, 1, KIB - 1, KIB, 30 * KIB, CHUNK - 1, CHUNK, CHUNK + 1, MIB, 19 * MIB + 3]
        for size in sizes:
            self.put(f"text-{size}", text(size, size))
            self.put(f"zeros-{size}", bytes(size))
        self.put("mixed", text(MIB) + os.urandom(3 * MIB + 7) + text(9 * MIB, 1))
        for flags in ([], ["--incremental"], ["-o", "checksum_block=4KiB"]):
            for job in (self.s3_job, self.file_job):
                with self.subTest(job=job, flags=flags):
                    saved = self.ckpt_json("save", self.source, job, "--compress", *flags)
                    self.assertLess(saved["bytes_sent"], 22 * MIB)
                    self.assert_restores(job)

    def test_what_does_not_shrink_is_stored_as_it_is(self):
        content = self.write("random", 5 * MIB).read_bytes()
        self.save("--compress", job=self.file_job)
        (stored,) = (self.file_job / "shared").iterdir()
        self.assertTrue(stored.read_bytes() == content)

    def test_turning_it_on_or_off_sends_nothing_again(self):
        self.put("large", text(5 * MIB))
        self.put("small", text(100 * KIB, 1))
        for job, order in ((self.s3_job, 1), (self.file_job, -1)):
            first, second = ([], ["--compress"])[::order]
            self.save(*first, job=job)
            self.assertEqual(self.save(*second, job=job)["files_reused"], 2)
            self.assert_restores(job)

    def test_a_flipped_bit_in_a_frame_is_damage(self):
        self.put("db", text(5 * MIB))
        self.save("--compress", job=self.file_job)
        alter(next((self.file_job / "shared").iterdir()), MIB)
        self.assertIn("'db'", self.ckpt_fails(DAMAGED, "restore", self.file_job, self.target))
        self.assert_nothing_restored()


class FormatTest(ChunkCase):
    def setUp(self):
        super().setUp()
        self.content = self.put("db", b"a" * CHUNK + b"b" * 2000).read_bytes()
        self.ckpt("save", self.source, self.file_job, "--compress", "--meta", "k=v")
        self.file, self.end = tree_format.decode(self.metadata())
        self.bits, self.runs = tree_format.decode_chunks(self.file.payload)

    def test_save_writes_the_documented_bytes(self):
        pieces = self.content[:CHUNK], self.content[CHUNK:]
        digests = [hashlib.sha256(piece).digest() for piece in pieces]
        ((handle, chunks),) = self.runs
        self.assertEqual((self.bits, [chunk[0] for chunk in chunks]), (18, digests))
        self.assertEqual(self.file.digest, hashlib.sha256(b"".join(digests)).digest())
        # An inline handle: five bytes, the two zstd frames and a CRC.
        self.assertEqual(len(handle), 5 + chunks[0][1] + chunks[1][1] + 4)
        self.assertEqual(handle[5:9], bytes.fromhex("28b52ffd"))
        self.assertEqual(
            self.metadata(), tree_format.encode([self.file, self.end], 4, meta=b"k\0v\0")
        )

    def test_a_list_that_does_not_add_up_is_damage(self):
        ((handle, (first, last)),) = self.runs
        swapped = [(first[0], first[1] - 1, 0), (last[0], last[1] + 1, 0)]
        for name, bits, runs, size in (
            ("bits", 17, self.runs, 0),
            ("too few", 18, [(handle, [first])], 0),
            ("too many", 18, self.runs * 2, 0),
            ("no frame", 18, [(handle, swapped)], 0),
            ("longer", 18, self.runs, 1),
            ("shorter", 18, self.runs, -1),
        ):
            with self.subTest(name):
                payload = tree_format.encode_chunks(bits, runs)
                file = replace(self.file, payload=payload, size=self.file.size + size)
                pointer = self.scratch / name / "chk-1"
                pointer.mkdir(parents=True)
                (pointer / "_metadata").write_bytes(tree_format.encode([file, self.end], 4))
                self.assertIn("chunk", self.ckpt_fails(DAMAGED, "restore", pointer, self.target))
                self.assert_nothing_restored()
