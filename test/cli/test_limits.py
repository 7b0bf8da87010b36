"""The limits of docs/limits.md on replies and stored files: each is reached, and then passed."""

import os
from dataclasses import replace

from cli_case import DAMAGED, DONE, FAILED, KIB, MIB, GatedCase
from proxy import Reply, error_reply
from tree_format import END, Record, encode


class ReplyLimitsTest(GatedCase):
    def list_with(self, change, status):
        """Run `ls`, with each of the store's replies changed on its way, and give the errors."""
        process = self.start_through(
            lambda exchange: exchange.answer(change(exchange.forward())), "ls", self.s3_job
        )
        return self.finish(process, status)[1]

    def test_number_of_headers(self):
        def with_headers(count):
            # The proxy adds Content-Length.
            return lambda reply: Reply(200, [("x", "y")] * (count - 1), reply.body)

        self.list_with(with_headers(256), DONE)
        self.assertIn("over 256 headers", self.list_with(with_headers(257), FAILED))

    def test_size_of_a_document(self):
        def padded(size):
            return lambda reply: replace(reply, body=reply.body.ljust(size))

        self.list_with(padded(16 * MIB), DONE)
        self.assertIn(f"limit of {16 * MIB} bytes", self.list_with(padded(16 * MIB + 1), FAILED))

    def test_size_of_an_error(self):
        def refusal(size):
            reply = error_reply(400, "Odd")
            return lambda _: replace(reply, body=reply.body.ljust(size))

        self.assertIn("HTTP 400 Odd", self.list_with(refusal(MIB), FAILED))
        self.assertIn(f"limit of {MIB} bytes", self.list_with(refusal(MIB + 1), FAILED))

    def test_a_key_that_a_batch_delete_cannot_carry_is_removed_all_the_same(self):
        for name in ("plain", "other", "odd\uffff"):
            self.bucket.put(f"{self.prefix}/job/chk-1/{name}", b"")
        self.ckpt("rm", f"{self.s3_job}/chk-1")
        self.assertEqual(self.stored_keys("chk-1/"), [])


class StoredLimitsTest(GatedCase):
    def setUp(self):
        super().setUp()
        self.pointer = self.file_job / "chk-1"
        self.ckpt("save", self.source, self.file_job)

    def test_size_of_a_manifest(self):
        os.truncate(self.pointer / "_manifest", 256 * MIB)
        self.assertIn("fails its checksum", self.ckpt_fails(DAMAGED, "latest", self.file_job))
        os.truncate(self.pointer / "_manifest", 256 * MIB + 1)
        self.assertIn(f"{256 * MIB} bytes", self.ckpt_fails(DAMAGED, "latest", self.file_job))

    def test_size_of_a_claim(self):
        claim = self.file_job / "_claims/1"
        held = claim.read_bytes()
        claim.write_bytes(held.ljust(4 * KIB + 1))
        self.assertIn("4096 bytes", self.ckpt_fails(FAILED, "rm", self.pointer))
        claim.write_bytes(held.ljust(4 * KIB))
        self.ckpt("rm", self.pointer)

    def test_depth_of_the_file_store(self):
        deepest = self.file_job.joinpath(*"d" * 128)
        deepest.mkdir(parents=True)
        self.ckpt("ls", self.file_job)
        (deepest / "d").mkdir()
        self.assertIn("128 levels", self.ckpt_fails(FAILED, "ls", self.file_job))

    def restore(self, record, status):
        """From metadata with no manifest, so that only the command's own checks stand guard."""
        pointer = self.scratch / "forged/chk-1"
        pointer.mkdir(parents=True, exist_ok=True)
        (pointer / "_metadata").write_bytes(encode([record, END]))
        return self.finish(self.start("restore", pointer, self.target), status)[1]

    def test_size_of_a_handle_in_the_metadata(self):
        def file(size):
            return Record(b"F", b"file", payload=bytes(size), size=1)

        self.assertIn("reading a handle", self.restore(file(32 * MIB), DAMAGED))
        self.assertIn("over 32 MiB", self.restore(file(32 * MIB + 1), DAMAGED))

    def test_size_of_a_target_in_the_metadata(self):
        def link(size):
            return Record(b"L", b"link", payload=b"t" * size)

        self.assertIn("over 4095 bytes", self.restore(link(4096), DAMAGED))
        self.restore(link(4095), DONE)
        self.assertEqual(os.readlink(self.target / "link"), "t" * 4095)
