"""rm and gc delete only what is ckpt's, and can do so when the store takes no more writes."""

import time
import uuid

import trees
from cli_case import KIB, TIMEOUT_S, GatedCase
from proxy import Proxy, refuse

COLLECT_ALL = ("--delete", "--older-than", "0")


class ForeignFilesTest(GatedCase):
    def test_rm_of_a_link_leaves_the_other_folder_alone(self):
        self.write("folder/report.docx")
        self.write("prices.csv")
        before = trees.describe(self.source)
        self.ckpt("save", self.source, self.file_job)
        (self.file_job / "chk-0").symlink_to(self.source)
        self.start("rm", self.file_job / "chk-0").communicate(timeout=TIMEOUT_S)
        self.assertEqual(trees.describe(self.source), before)

    def test_rm_of_a_link_leaves_another_checkpoint_alone(self):
        self.write("file", 64 * KIB)
        self.ckpt("save", self.source, "other")
        self.ckpt("save", self.source, self.file_job)
        (self.file_job / "chk-0").symlink_to(self.scratch / "other/chk-1")
        self.start("rm", self.file_job / "chk-0").communicate(timeout=TIMEOUT_S)
        self.ckpt("restore", "other", self.target)
        self.assert_restored()

    def test_gc_leaves_names_that_neither_ckpt_nor_flink_makes(self):
        foreign = ["2026/prices.csv", "report.docx", "f" * 31, "g" * 32]
        for name in [*foreign, uuid.uuid4().hex, str(uuid.uuid4())]:
            self.bucket.put(f"{self.prefix}/job/shared/{name}", b"x")
        self.ckpt("save", self.source, self.s3_job)
        self.ckpt("gc", self.s3_root, *COLLECT_ALL)
        self.assertCountEqual(
            self.stored_keys("shared/"), [f"{self.prefix}/job/shared/{name}" for name in foreign]
        )


class FullStoreTest(GatedCase):
    refusal = (507, "InsufficientStorage")

    def setUp(self):
        super().setUp()
        self.write("file", 64 * KIB)

        def rule(exchange):
            is_write = exchange.command in {"PUT", "POST"} and "delete" not in exchange.entry.query
            return refuse(*self.refusal)(exchange) if is_write else exchange.reply()

        self.full = self.enterContext(Proxy(rule)).environment

    def abandon(self):
        """Leave chk-1 as a crash just before its commit does."""

        def rule(exchange):
            if exchange.is_commit():
                self.gate.hold()
            else:
                exchange.reply()

        process = self.start_through(rule, "save", self.source, self.s3_job, "-o", "claim_lease=1s")
        self.gate.wait_until_reached()
        process.kill()
        process.wait()
        self.assertNotEqual(self.stored_keys("chk-1/"), [])

    def assert_frees_the_first(self, *arguments):
        self.finish(self.start(*arguments, env=self.full))
        self.assertEqual(self.stored_keys("chk-1/"), [])

    def test_rm_frees_a_complete_checkpoint_and_its_id_does_not_repeat(self):
        self.assert_frees_the_first("rm", self.ckpt("save", self.source, self.s3_job))
        self.assertEqual(self.ckpt_json("save", self.source, self.s3_job)["checkpoint_id"], 2)

    def test_rm_frees_an_abandoned_one(self):
        self.abandon()
        self.assert_frees_the_first("rm", f"{self.s3_job}/chk-1")

    def test_gc_frees_an_abandoned_one_and_shared_state(self):
        self.abandon()
        self.bucket.put(f"{self.prefix}/job/shared/{uuid.uuid4().hex}", b"x")
        deadline = time.monotonic() + TIMEOUT_S
        while True:  # Until the store's clock shows that the claim has lapsed.
            self.ckpt("save", self.source, self.s3_job)
            if len(self.ckpt_json("gc", self.s3_job, "--older-than", "0")["garbage"]) > 1:
                break
            self.assertLess(time.monotonic(), deadline)
        self.assert_frees_the_first("gc", self.s3_job, *COLLECT_ALL)
        self.assertEqual(self.stored_keys("shared/"), [])


class QuotaTest(FullStoreTest):
    refusal = (403, "QuotaExceeded")
