"""Stores that answer 200 to an upload without checking its CRC32C."""

import base64
import hashlib
import json
import threading
import uuid
from dataclasses import replace

from cli_case import FAILED, MIB, CliCase
from proxy import Exchange, Proxy, Reply, error_reply, flipped
from s3 import S3Error

PASSED_ON = ("x-amz-meta-", "if-")


class CarelessStore:
    """A rule that plays rclone: it ignores CRC32C, and stores the framing of a trailer."""

    def __init__(self, bucket, *, checks_md5=True, has_md5_etags=True, refuses_trailers=False):
        self.bucket = bucket
        self.checks_md5 = checks_md5
        self.has_md5_etags = has_md5_etags
        self.refuses_trailers = refuses_trailers
        self.damages = lambda _entry: False

    def __call__(self, exchange):
        entry = exchange.entry
        if exchange.command == "POST" and "uploads" in entry.query:
            reply = exchange.forward()
            as_rclone = reply.body.replace(b"MultipartUploadResult", b"MultipartUpload")
            exchange.answer(replace(reply, body=as_rclone))
        elif entry.header("range"):
            reply = exchange.forward()
            exchange.answer(replace(reply, status=200 if reply.status == 206 else reply.status))
        elif exchange.command != "PUT" or entry.header("x-amz-copy-source"):
            exchange.reply()
        elif self.refuses_trailers and entry.header("x-amz-trailer"):
            exchange.answer(error_reply(400, "XAmzContentSHA256Mismatch"))
        else:
            body = exchange.read_body()
            exchange.answer(self.put(entry, flipped(body) if self.damages(entry) else body))

    def put(self, entry, body):
        md5 = base64.b64encode(hashlib.md5(body).digest()).decode()
        if self.checks_md5 and entry.header("content-md5") not in (None, md5):
            return error_reply(400, "BadDigest")
        headers = {k: v for k, v in entry.headers if k.lower().startswith(PASSED_ON)}
        try:
            reply = self.bucket.request(
                "PUT", entry.key, query=entry.query, headers=headers, body=body
            )
        except S3Error as error:
            return error_reply(error.status, "NoSuchKey" if error.status == 404 else "Refused")
        encrypted = [] if self.has_md5_etags else [("x-amz-server-side-encryption", "aws:kms")]
        return Reply(200, [("ETag", reply.headers["etag"]), *encrypted])


def once_per_upload():
    seen, lock = set(), threading.Lock()

    def is_first(entry):
        with lock:
            is_new = entry.target not in seen
            seen.add(entry.target)
        return is_new

    return is_first


class UploadCheckTest(CliCase):
    def setUp(self):
        super().setUp()
        self.write("inline", 10)
        self.write("whole", 2 * MIB)
        self.write("parts", 9 * MIB)

    def through(self, rule):
        self.proxy = Proxy(rule)
        self.addCleanup(self.proxy.stop)
        return self.proxy.environment

    def uploads(self):
        return [each for each in self.proxy.log if each.method == "PUT"]

    def assert_saves(self, rule):
        job = f"{self.s3_root}/{uuid.uuid4().hex}"
        target = self.scratch / uuid.uuid4().hex
        self.ckpt("save", self.source, job, env=self.through(rule))
        self.ckpt("restore", job, target, env=self.proxy.environment)
        self.assert_restored(target)
        self.ckpt("rm", f"{job}/chk-1")

    def test_a_store_that_checks_crcs_gets_no_md5(self):
        self.assert_saves(Exchange.reply)
        self.assertEqual([each for each in self.uploads() if each.header("content-md5")], [])
        self.assertTrue(any(each.header("x-amz-trailer") for each in self.uploads()))

    def test_a_store_that_keeps_the_framing(self):
        self.assert_saves(CarelessStore(self.bucket))
        state = [each.target for each in self.uploads() if "/chk-1/" in each.key]
        self.assertCountEqual(state, set(state))

    def test_a_store_that_knows_crcs_but_not_trailers(self):
        (self.source / "parts").unlink()
        for refuses in (False, True):
            with self.subTest(refuses=refuses):
                careless = CarelessStore(self.bucket, refuses_trailers=refuses)

                def rule(exchange, careless=careless):
                    has_trailer = exchange.entry.header("x-amz-trailer")
                    (careless if has_trailer else Exchange.reply)(exchange)

                self.assert_saves(rule)

    def test_parts_keep_their_crcs_when_only_trailers_are_refused(self):
        def rule(exchange):
            if exchange.entry.header("x-amz-trailer"):
                exchange.answer(error_reply(400, "XAmzContentSHA256Mismatch"))
            else:
                exchange.reply()

        self.assert_saves(rule)

    def test_damage_to_any_upload_is_mended(self):
        for traits in ({}, {"checks_md5": False}, {"has_md5_etags": False}):
            with self.subTest(traits):
                store = CarelessStore(self.bucket, **traits)
                store.damages = once_per_upload()
                self.assert_saves(store)

                # The first write is a conditional one, and its repair replaces only itself.
                first = self.uploads()[0]
                repair = next(each for each in self.uploads()[1:] if each.header("if-match"))
                self.assertEqual(repair.key, first.key)

    def test_a_store_that_always_damages_state_gets_no_commit(self):
        store = CarelessStore(self.bucket, checks_md5=False)
        store.damages = lambda entry: "/chk-" in entry.key and "/_" not in entry.key
        errors = self.ckpt_fails(FAILED, "save", self.source, self.s3_job, env=self.through(store))
        self.assertIn("keeps other bytes", errors)
        self.assertEqual(self.stored_keys("chk-1/_metadata"), [])

    def test_doctor_uploads_as_save_does(self):
        self.ckpt("doctor", self.s3_root, env=self.through(Exchange.reply))
        framed = [each for each in self.uploads() if each.header("x-amz-trailer")]
        self.assertEqual({"partNumber" in each.query for each in framed}, {False, True})

        env = self.through(CarelessStore(self.bucket))
        report = json.loads(self.ckpt("doctor", "--json", self.s3_root, env=env))
        self.assertEqual(report["settings"]["upload_checksum"]["value"], "md5")
