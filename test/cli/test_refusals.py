"""Stores that are full, that have archived an object, or that forbid listing uploads."""

import errno
import re
import time
from dataclasses import replace
from email.utils import formatdate

from cli_case import BUILD, DAMAGED, DONE, FAILED, MIB, CliCase
from proxy import Exchange, Proxy, Reply, error_reply, refuse, without


class RefusalCase(CliCase):
    def through(self, rule):
        self.proxy = Proxy(rule)
        self.addCleanup(self.proxy.stop)
        return self.proxy.environment


class FullStoreTest(RefusalCase):
    def test_a_save_fails_at_once_and_says_why(self):
        self.write("state", MIB)
        garage = error_reply(403, "AccessDenied")
        garage = replace(
            garage, body=garage.body.replace(b"Injected", b"Bucket size quota is reached")
        )
        for reply in (
            error_reply(403, "QuotaExceeded"),
            error_reply(400, "XMinioAdminBucketQuotaExceeded"),
            error_reply(507, "XMinioStorageFull"),
            error_reply(507, "InternalError"),
            Reply(507),
            garage,
        ):
            with self.subTest(reply):

                def rule(exchange, reply=reply):
                    if exchange.is_commit():
                        exchange.answer(reply)
                    else:
                        exchange.reply()

                env = self.through(rule)
                errors = self.ckpt_fails(FAILED, "save", self.source, self.s3_job, env=env)
                self.assertIn("the store is full", errors)
                self.assertNotIn("credentials", errors)
                commits = [each for each in self.proxy.log if each.store_status is None]
                self.assertEqual(len(commits), 1)

    def test_a_folder_says_so_too(self):
        self.write("state", MIB)
        shim = {"LD_PRELOAD": str(BUILD / "test/cli/.libs/other_machine.so")}
        for number in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
            with self.subTest(number):
                env = shim | {"WRITE_ERRNO": str(number)}
                errors = self.ckpt_fails(FAILED, "save", self.source, self.file_job, env=env)
                self.assertEqual("the store is full" in errors, number != errno.EIO, errors)


class UnlistableUploadsTest(RefusalCase):
    def setUp(self):
        super().setUp()

        def rule(exchange):
            is_listing = exchange.command == "GET" and "uploads" in exchange.entry.query
            (refuse(403, "AccessDenied") if is_listing else Exchange.reply)(exchange)

        self.env = self.through(rule)
        self.write("state", MIB)

    def run_warned(self, *arguments):
        _, errors = self.finish(self.start(*arguments, env=self.env))
        self.assertRegex(errors, r"\A.*uploads went unchecked.*ListBucketMultipartUploads\n\Z")

    def test_rm_and_keep_delete_the_objects(self):
        for _ in range(3):
            pointer = self.ckpt("save", self.source, self.s3_job)
        self.run_warned("rm", pointer)
        self.assertEqual(
            self.stored_keys("chk-"), self.stored_keys("chk-1") + self.stored_keys("chk-2")
        )
        self.run_warned("save", self.source, self.s3_job, "--keep=1")
        self.assertEqual(self.stored_keys("chk-"), self.stored_keys("chk-4"))

    def test_gc_deletes_the_objects(self):
        self.ckpt("save", self.source, self.s3_job, "--incremental")
        old = set(self.stored_keys("shared/"))
        self.write("state", MIB)
        self.ckpt("save", self.source, self.s3_job, "--incremental")
        self.bucket.delete(f"{self.prefix}/job/chk-1/_metadata")
        self.bucket.delete(f"{self.prefix}/job/chk-1/_manifest")
        refusing = self.proxy.rule

        def an_hour_later(exchange):
            if "list-type" not in exchange.entry.query:
                refusing(exchange)
                return
            reply = exchange.forward()
            date = ("Date", formatdate(time.time() + 3600, usegmt=True))
            exchange.answer(replace(reply, headers=[*without(reply.headers, "date"), date]))

        self.proxy.rule = an_hour_later
        process = self.start("gc", self.s3_job, "--delete", "--older-than=1s", env=self.env)
        self.assertEqual(self.finish(process)[1].count("uploads went unchecked"), 1)
        self.assertTrue(old)
        self.assertFalse(old & set(self.stored_keys("shared/")))

    def test_a_copy_works(self):
        pointer = self.ckpt("save", self.source, self.s3_job)
        self.finish(self.start("cp", pointer, f"{self.s3_root}/copy", env=self.env))
        self.ckpt("restore", f"{self.s3_root}/copy", self.target)
        self.assert_restored()


def archiving(storage_class, *, restoring=None, archive_status=None):
    """A rule that shows shared state as old objects of that class."""

    def describe(entry, asks_restore_status):
        if b"/shared/" not in entry:
            return entry
        facts = f"<StorageClass>{storage_class}</StorageClass>"
        if restoring and asks_restore_status:
            facts += f"<RestoreStatus><IsRestoreInProgress>{restoring}</IsRestoreInProgress>"
            facts += "</RestoreStatus>"
        entry = re.sub(rb"<LastModified>\d{4}", b"<LastModified>2020", entry)
        return re.sub(rb"<StorageClass>.*?</StorageClass>", facts.encode(), entry)

    def rule(exchange):
        reply = exchange.forward()
        if "list-type" in exchange.entry.query:
            asks = exchange.entry.header("x-amz-optional-object-attributes") == "RestoreStatus"
            body = re.sub(rb"<Contents>.*?</Contents>", lambda m: describe(m[0], asks), reply.body)
            reply = replace(reply, body=body)
        elif "/shared/" in exchange.entry.key:
            more = {
                "x-amz-storage-class": storage_class,
                "x-amz-restore": restoring and f'ongoing-request="{restoring}"',
                "x-amz-archive-status": archive_status,
            }
            reply.headers.extend((name, value) for name, value in more.items() if value)
        exchange.answer(reply)

    return rule


class ArchiveTest(RefusalCase):
    def test_verify_tells_archived_objects_from_readable_ones(self):
        self.write("state", MIB)
        pointer = self.ckpt("save", self.source, self.s3_job, "--incremental")
        for storage_class, facts, status in [
            ("GLACIER", {}, DAMAGED),
            ("DEEP_ARCHIVE", {}, DAMAGED),
            ("GLACIER", {"restoring": "true"}, DAMAGED),
            ("GLACIER", {"restoring": "false"}, DONE),
            ("GLACIER_IR", {}, DONE),
            ("INTELLIGENT_TIERING", {}, DONE),
            ("INTELLIGENT_TIERING", {"archive_status": "ARCHIVE_ACCESS"}, DAMAGED),
        ]:
            env = self.through(archiving(storage_class, **facts))
            for url in (self.s3_job, pointer):
                with self.subTest(storage_class, url=url, **facts):
                    output, errors = self.finish(self.start("verify", url, env=env), status)
                    self.assertEqual("archive" in output + errors, status != DONE)

    def test_a_restore_names_the_archive(self):
        self.write("state", MIB)
        self.ckpt("save", self.source, self.s3_job, "--incremental")

        def rule(exchange):
            is_archived = exchange.command == "GET" and "/shared/" in exchange.entry.key
            (refuse(403, "InvalidObjectState") if is_archived else Exchange.reply)(exchange)

        errors = self.ckpt_fails(
            FAILED, "restore", self.s3_job, self.target, env=self.through(rule)
        )
        self.assertIn("archive", errors)
        self.assertNotIn("credentials", errors)
