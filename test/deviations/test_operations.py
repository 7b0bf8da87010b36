"""Stores that lack an operation or a header, or that answer it in their own way."""

import hashlib
import os
import re
import unittest
from dataclasses import replace

from cli_case import BUILD, FAILED, KIB, MIB, NOT_FOUND
from deviation_case import DeviationCase, once, operation, when
from proxy import Exchange, Reply, error_reply, flip_request, refuse

WITHOUT_MD5 = {"LD_PRELOAD": str(BUILD / "test/cli/.libs/without_md5.so")}
needs_system_openssl = unittest.skipIf(
    "CKPT_TEST_PLUGIN" in os.environ, "the portable plugin's own OpenSSL always has MD5"
)
CRC_HEADERS = ("x-amz-checksum-", "x-amz-trailer", "x-amz-sdk-checksum")


def has_header(*starts):
    return lambda entry: any(name.lower().startswith(starts) for name, _ in entry.headers)


class CopyTest(DeviationCase):
    def assert_copies(self, name):
        target = f"{self.s3_root}/{name}"
        self.ckpt("cp", self.s3_job, target)
        self.assert_restores(target)
        self.assertEqual(
            [key for key in self.bucket.list_keys(self.prefix) if "_upload." in key], []
        )

    def test_without_part_copies(self):
        self.write("large", 41 * MIB)
        self.save()
        as_empty_part = Reply(200, [("ETag", f'"{hashlib.md5().hexdigest()}"')])
        for name, rule in {
            "storj": refuse(501, "NotImplemented"),
            "google": refuse(400, "InvalidArgument"),
            "rclone": lambda exchange: exchange.answer(as_empty_part),
        }.items():
            with self.subTest(name):
                self.play(when("UploadPartCopy", rule))
                self.assert_copies(name)
                self.assertEqual(len(self.sent("CopyObject")), 1)
                self.assertEqual(self.sent("UploadPart"), [])
        self.assertIs(self.doctor()["abilities"]["part_copy"], False)

    def test_without_any_copy(self):
        self.write("whole", 3 * MIB)
        self.write("packed", 100 * KIB)
        self.save()
        self.play(when(has_header("x-amz-copy-source"), refuse(501, "NotImplemented")))
        self.assert_copies("copy")
        self.assertIs(self.doctor()["abilities"]["copy"], False)

    def test_tags_are_not_copied_and_need_not_be_known(self):
        def keeps_tags(entry):
            return operation(entry) == "CopyObject" and not has_header("x-amz-tagging-")(entry)

        self.write("whole", 3 * MIB)
        self.save()
        self.play(when(keeps_tags, refuse(403, "AccessDenied")))
        self.assert_copies("aws")
        self.play(when(has_header("x-amz-tagging-"), refuse(501, "NotImplemented")))
        self.assert_copies("r2")
        self.assertEqual([each.store_status for each in self.sent("CopyObject")], [None, 200])

    def test_an_error_inside_a_200_is_retried_whatever_its_code(self):
        self.write("parts", 6 * MIB)
        for code in ("OperationAborted", "SomethingNew"):
            self.play(when("CompleteMultipartUpload", once(refuse(200, code))))
            self.save()
            self.assertEqual(len(self.sent("CompleteMultipartUpload")), 2)
            self.play(when("CopyObject", once(refuse(200, code))))
            self.assert_copies(code)


class DeleteTest(DeviationCase):
    def setUp(self):
        super().setUp()
        for name in "abc":
            self.write(name, 3 * MIB)

    def assert_frees(self):
        self.save()
        self.save()
        self.save("--keep", "1")
        self.assertEqual({key.split("/")[2] for key in self.stored_keys("chk-")}, {"chk-3"})

    def test_batch_deletes_are_given_up_once(self):
        self.play(when("DeleteObjects", refuse(400, "InvalidArgument")))
        self.assert_frees()
        self.assertEqual(len(self.sent("DeleteObjects")), 1)
        self.assertIs(self.doctor()["abilities"]["batch_delete"], False)

    def test_one_odd_refusal_takes_away_no_ability_that_has_worked(self):
        self.save()
        self.save()
        self.save()
        answers = iter([Exchange.reply, refuse(400, "InvalidRequest")])
        self.play(when("ListMultipartUploads", lambda each: next(answers, Exchange.reply)(each)))
        _, errors = self.finish(self.start("save", self.source, self.s3_job, "--keep", "1"))
        self.assertIn("InvalidRequest", errors)
        self.assertNotIn("unchecked", errors)

    @needs_system_openssl
    def test_without_md5(self):
        self.environment |= WITHOUT_MD5
        self.play(Exchange.reply)
        self.assert_frees()
        self.assertTrue(self.sent("DeleteObjects"))
        self.assertEqual(list(filter(has_header("content-md5"), self.proxy.log)), [])

    def test_without_upload_listings(self):
        self.save()
        self.play(when("ListMultipartUploads", refuse(501, "NotImplemented")))
        _, errors = self.finish(self.start("rm", f"{self.s3_job}/chk-1"))
        self.assertIn("uploads went unchecked", errors)
        self.assertEqual(self.stored_keys("chk-1/"), [])
        self.assertEqual(len(self.sent("ListMultipartUploads")), 1)
        self.assertIs(self.doctor()["abilities"]["upload_listing"], False)

    def test_a_versioned_bucket_frees_nothing(self):
        versioned = replace(self.bucket, bucket=self.prefix)
        versioned.make_bucket()
        document = b"<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
        versioned.request("PUT", query={"versioning": ""}, body=document)
        for bucket, is_versioned in ((self.bucket, False), (versioned, True)):
            job = f"s3://{bucket.bucket}/{self.prefix}/job"
            self.ckpt("save", "--incremental", self.source, job)
            self.write("a", 3 * MIB)
            self.ckpt("save", "--incremental", self.source, job)
            _, errors = self.finish(self.start("rm", f"{job}/chk-1"))
            output, _ = self.finish(self.start("gc", job, "--delete", "--older-than", "0s"))
            self.assertEqual("old versions still take" in errors, is_versioned)
            self.assertEqual("old versions still take" in output, is_versioned)
            self.assertEqual("Freed 3.0 MiB" in output, not is_versioned)


class ChecksumTest(DeviationCase):
    def setUp(self):
        super().setUp()
        self.write("whole", 3 * MIB)
        self.write("parts", 6 * MIB)

    def uploads_of_state(self):
        uploads = self.sent("PutObject") + self.sent("UploadPart")
        return [each for each in uploads if "/_" not in each.key and each.store_status == 200]

    def test_checksum_headers_refused_as_a_bad_signature(self):
        self.play(when(has_header(*CRC_HEADERS), refuse(403, "SignatureDoesNotMatch")))
        self.save()
        self.assertTrue(all(map(has_header("content-md5"), self.uploads_of_state())))
        self.assert_restores()
        self.assertIs(self.doctor()["abilities"]["crc32c"], False)

    def test_only_trailers_refused(self):
        for status, code in (
            (400, "InvalidArgument"),
            (411, "MissingContentLength"),
            (400, "BadDigest"),
        ):
            with self.subTest(code):
                self.play(when(has_header("x-amz-trailer"), refuse(status, code)))
                self.save()
                self.assertEqual(len(self.uploads_of_state()), 3)
                for each in self.uploads_of_state():
                    self.assertTrue(each.header("x-amz-checksum-crc32c"))
                    self.assertIsNone(each.header("content-md5"))
        self.assert_restores()

    def test_only_an_upload_in_parts_cannot_declare_a_checksum(self):
        self.play(when(has_header("x-amz-checksum-algorithm"), refuse(501, "NotImplemented")))
        self.save()
        self.assertTrue(all(map(has_header("content-md5"), self.sent("UploadPart"))))
        self.assert_restores()

    @needs_system_openssl
    def test_without_crc32c_and_md5_the_signature_checks_the_bytes(self):
        def is_state(entry):
            return entry.method == "PUT" and "/_" not in entry.key

        self.environment |= WITHOUT_MD5
        flips = when(is_state, once(flip_request))
        self.play(when(has_header(*CRC_HEADERS), refuse(501, "NotImplemented"), flips))
        self.save()
        self.assertIn(400, [each.store_status for each in self.proxy.log])
        self.assert_restores()


class ListingTest(DeviationCase):
    def test_403_for_a_missing_key(self):
        def hide_absence(exchange):
            reply = exchange.forward()
            exchange.answer(error_reply(403, "AccessDenied") if reply.status == 404 else reply)

        self.write("file", 100 * KIB)
        self.play(when(lambda entry: entry.method in ("GET", "HEAD"), hide_absence))
        self.save("--id", "7")
        self.ckpt("cp", self.s3_job, f"{self.s3_root}/copy")
        self.assert_restores(f"{self.s3_root}/copy")
        self.ckpt_fails(NOT_FOUND, "latest", f"{self.s3_job}/chk-9")
        self.finish(self.start("rm", f"{self.s3_job}/chk-9"))

        self.play(when(lambda entry: entry.key.endswith("/_metadata"), refuse(403, "AccessDenied")))
        self.assertIn("AccessDenied", self.ckpt_fails(FAILED, "latest", self.s3_job))

    def test_two_jobs_that_commit_in_one_second(self):
        def in_one_second(exchange):
            reply = exchange.forward()
            body = re.sub(rb"(?<=<LastModified>)[^<]*", b"2020-01-01T00:00:00.000Z", reply.body)
            headers = [(k, v) for k, v in reply.headers if k.lower() != "last-modified"]
            headers.append(("Last-Modified", "Wed, 01 Jan 2020 00:00:00 GMT"))
            exchange.answer(Reply(reply.status, headers, body))

        self.write("file")
        self.ckpt("save", self.source, f"{self.s3_root}/z")
        later = self.ckpt("save", self.source, f"{self.s3_root}/a")
        self.play(in_one_second)
        self.assertEqual(self.ckpt("latest", self.s3_root), later)

    def test_a_commit_that_is_dated_by_the_start_of_its_upload(self):
        def backdate(exchange):
            reply = exchange.forward()
            headers = [(k, v) for k, v in reply.headers if k.lower() != "last-modified"]
            headers.append(("Last-Modified", "Wed, 01 Jan 2020 00:00:00 GMT"))
            exchange.answer(replace(reply, headers=headers))

        self.write("file")
        self.ckpt("save", self.source, f"{self.s3_root}/z")
        later = self.ckpt("save", self.source, f"{self.s3_root}/a")
        self.play(when(lambda entry: entry.key.endswith("/a/chk-1/_metadata"), backdate))
        self.assertEqual(self.ckpt("latest", self.s3_root), later)

    def test_a_listing_that_cannot_be_continued_is_refused(self):
        def without_token(exchange):
            reply = exchange.forward()
            body = reply.body.replace(b"<IsTruncated>false", b"<IsTruncated>true")
            exchange.answer(replace(reply, body=body))

        self.write("file")
        self.save()
        self.play(when("ListObjects", without_token))
        self.assertIn("does not answer as S3 does", self.ckpt_fails(FAILED, "ls", self.s3_job))
