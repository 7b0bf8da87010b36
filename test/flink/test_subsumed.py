"""Flink's retention deletes a checkpoint's files before its `_metadata`. That is no damage."""

import threading

import flink_format as flink
from cli_case import DAMAGED, DONE, NOT_FOUND, GatedCase

COLLECT_ALL = ("--delete", "--older-than", "0")
DEAD = flink.named("dead")


class HalfDeletedTest(GatedCase):
    def setUp(self):
        super().setUp()
        self.old = f"{self.s3_job}/chk-9"
        for name in ("current", DEAD):
            self.bucket.put(self.key(f"shared/{name}"), b"x")
        for number, name in ((9, "deleted"), (10, "current")):
            metadata = flink.checkpoint({f"{self.s3_job}/shared/{name}": 1}, number)
            self.bucket.put(self.key(f"chk-{number}/_metadata"), metadata)

    def key(self, name):
        return f"{self.prefix}/job/{name}"

    def run_as_it_goes(self, status, *arguments):
        """The `_metadata` goes only once ckpt has missed the file and found it still there."""
        missed = threading.Event()

        def rule(exchange):
            reply = exchange.forward()
            if "shared/deleted" in exchange.path + exchange.headers.get("x-amz-copy-source", ""):
                missed.set()
            elif missed.is_set() and exchange.entry.key == self.key("chk-9/_metadata"):
                self.bucket.delete(exchange.entry.key)
            exchange.answer(reply)

        printed = self.finish(self.start_through(rule, *arguments), status)
        self.assertTrue(missed.is_set())
        return "".join(printed)

    def test_gc_goes_on(self):
        self.run_as_it_goes(DONE, "gc", self.s3_root, *COLLECT_ALL)
        self.assertEqual(self.bucket.list_keys(self.key("shared/")), [self.key("shared/current")])

    def test_verify_says_that_it_is_gone(self):
        self.assertRegex(self.run_as_it_goes(DONE, "verify", self.s3_job), f"gone +{self.old}")

    def test_cp_says_that_it_was_removed(self):
        self.assertIn(
            "removed", self.run_as_it_goes(NOT_FOUND, "cp", self.old, f"{self.s3_root}/a")
        )

    def test_one_that_stays_is_damaged(self):
        self.finish(self.start("gc", self.s3_root, *COLLECT_ALL), DAMAGED)
        self.assertIsNotNone(self.bucket.head(self.key(f"shared/{DEAD}")))
