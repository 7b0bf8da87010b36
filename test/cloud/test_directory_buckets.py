"""S3 Express directory buckets."""

import json
import os
import threading
import time

from cli_case import BUILD, FAILED, MIB, TIMEOUT_S
from directory_bucket import DirectoryBucket
from front_case import IN_PARTS, SMALL_PARTS, EverydayCommands, FrontCase
from proxy import Gate
from route_case import Host
from s3_front import OUTSIDER, READER, WRITER, AccessPoint, Refusal, document, elements

PERMISSION = "s3express:CreateSession"
CRC_HEADER = "x-amz-checksum-crc32c"


class DirectoryCase(FrontCase):
    def setUp(self):
        super().setUp()
        self.other, self.access_point = (
            DirectoryBucket("other--use1-az6--x-s3"),
            AccessPoint("door"),
        )
        self.serve(DirectoryBucket(), self.other, self.access_point)


class EverydayTest(EverydayCommands, DirectoryCase):
    def test_numeric_endpoint_has_the_bucket_in_the_path(self):
        self.environment |= self.front.environment
        self.assert_restores(self.save())
        self.assertTrue(self.front.calls[-1].path.startswith(f"/{self.subject.name}"))

    def test_folder_with_only_an_upload_is_no_checkpoint(self):
        self.save()
        self.kill_a_save()
        self.assertEqual(self.states(), [(1, "complete"), (2, "incomplete")])
        self.assert_restores(self.job)
        self.assertEqual(self.save(), f"{self.job}/chk-3")

    def test_copy_of_tagged_objects(self):
        self.write("whole", 2 * MIB)
        pointer = self.ckpt("save", self.source, f"{self.plain.url}/job")
        tags = b"<Tagging><TagSet><Tag><Key>team</Key><Value>a</Value></Tag></TagSet></Tagging>"
        for key in self.plain.store.list_keys():
            self.plain.store.request("PUT", key, query={"tagging": ""}, body=tags)
        self.assert_restores(self.ckpt("cp", pointer, self.job))

    def test_copy_from_an_access_point(self):
        self.write("whole", 2 * MIB)
        pointer = self.ckpt("save", self.source, f"{self.access_point.url}/job")
        self.assert_restores(self.ckpt("cp", pointer, self.job))
        self.assert_refused_only("CopyObject")

    def test_object_that_was_uploaded_in_parts_passes_its_checksum(self):
        """That checksum is over those of the parts, which the ETag does not show here.

        A long manifest or snapshot is such an object. This makes one with a single part.
        """
        pointer, store, key = self.save(), self.subject.store, "jobs/job/chk-1/_manifest"
        whole = store.request("GET", key, headers={"x-amz-checksum-mode": "ENABLED"})
        crc = whole.headers[CRC_HEADER]
        begun = store.request(
            "POST", key, query={"uploads": ""}, headers={"x-amz-checksum-algorithm": "CRC32C"}
        )
        upload = {"uploadId": begun.texts("UploadId")[0]}
        sent = store.request(
            "PUT",
            key,
            query=upload | {"partNumber": "1"},
            headers={CRC_HEADER: crc},
            body=whole.body,
        )
        part = elements(PartNumber=1, ETag=sent.headers["etag"], ChecksumCRC32C=crc)
        parts = document("CompleteMultipartUpload", f"<Part>{part}</Part>")
        store.request("POST", key, query=upload, body=parts.body)
        self.assert_restores(pointer)


class SessionTest(DirectoryCase):
    def start(self, *arguments, **options):
        """On a busy machine, a hedge would open a session that these tests do not count on."""
        return super().start(*arguments, "-o", "hedge=false", **options)

    def assert_doctor_names_the_permission(self):
        report, _ = self.finish(self.start("doctor", "--json", self.job), FAILED)
        self.take_refusals()
        failed = [each for each in json.loads(report)["checks"] if each["result"] == "failed"]
        self.assertEqual({each["permission"] for each in failed}, {PERMISSION})

    def test_one_session_serves_many_requests_at_once(self):
        for number in range(8):
            self.write(f"file-{number}", MIB + 1)
        self.save()
        self.assertEqual(len(self.subject.sessions), 1)
        self.assert_restores(self.job)
        self.assertEqual(len(self.subject.sessions), 2)

    def test_each_bucket_has_its_own(self):
        self.write("whole", 2 * MIB)
        copy = self.ckpt("cp", self.save(), f"{self.other.url}/job")
        self.assertEqual((len(self.subject.sessions), len(self.other.sessions)), (2, 1))
        self.assert_restores(copy)

    def host_with_clock(self):
        """A host, and a function that moves its clock on by some seconds."""
        # manual_clock.c reads the time from the file's size.
        clock, stopped = (
            self.enterContext((self.scratch / "clock").open("ab", 0)),
            threading.Event(),
        )

        def tick():  # A call that waits for a session looks again after a time.
            while not stopped.wait(0.001):
                clock.write(b"0")

        ticker = threading.Thread(target=tick)
        ticker.start()
        self.addCleanup(ticker.join)
        self.addCleanup(stopped.set)
        library = BUILD / "test/faults/.libs/manual_clock.so"
        variables = self.environment | {"LD_PRELOAD": str(library), "MANUAL_CLOCK": clock.name}
        host = Host(self.job, {"hedge": "false"}, env=os.environ | variables)
        self.addCleanup(host.kill)
        return host, lambda seconds: clock.write(bytes(seconds * 1000))

    def test_renewal_comes_before_expiry(self):
        host, advance = self.host_with_clock()
        self.subject.store.put("object", b"seven b")

        def signer():
            self.assertEqual(host("stat_object", f"{self.subject.url}/object"), "7")
            return self.front.calls_of("HeadObject", "GetObject")[-1].keys

        first = signer()
        advance(60)
        self.assertEqual(signer(), first)

        # The old keys serve for as long as the renewal takes.
        gate = Gate()
        self.addCleanup(gate.open)
        self.front.before = lambda call: call.operation == "CreateSession" and gate.hold()
        advance(120)
        self.assertEqual(signer(), first)
        gate.wait_until_reached()
        self.assertEqual(signer(), first)
        gate.open()
        deadline = time.monotonic() + TIMEOUT_S
        while signer() == first:
            self.assertLess(time.monotonic(), deadline)

        # Keys that expired while the host was idle are not even tried.
        self.subject.expire_sessions()
        advance(300)
        signer()

    def test_refused_in_the_middle_of_a_save(self):
        self.write("in parts", IN_PARTS)
        once = threading.Lock()

        def expire(call):
            if call.operation == "UploadPart" and once.acquire(blocking=False):
                self.subject.expire_sessions()

        self.front.before = expire
        pointer = self.save(*SMALL_PARTS)
        self.assertEqual(len(self.subject.sessions), 2)
        self.assertEqual({each.split(": ")[1] for each in self.take_refusals()}, {"ExpiredToken"})
        self.assert_restores(pointer)

    def test_busy_store_is_asked_again(self):
        def refuse_twice(call):
            if len(self.front.calls) <= 2:
                raise Refusal(503, "SlowDown", "Please reduce your request rate.")

        self.front.before = refuse_twice
        self.save()
        self.assertEqual(
            [each.split(":")[0] for each in self.take_refusals()], ["CreateSession"] * 2
        )

    def test_reader(self):
        self.write("whole", 2 * MIB)
        pointer = self.save()
        stored = self.subject.store.list_keys()
        self.environment |= READER.environment
        for self.subject.default_modes in (("ReadWrite", "ReadOnly"), ("ReadWrite",)):
            with self.subTest(default_modes=self.subject.default_modes):
                self.assertEqual(self.states(), [(1, "complete")])
                self.ckpt("verify", "--deep", pointer)
                self.assert_restores(self.job)
                self.assert_refused_only("CreateSession")
                self.assertIn(PERMISSION, self.ckpt_fails(FAILED, "save", self.source, self.job))
                self.assertIn(PERMISSION, self.ckpt_fails(FAILED, "rm", pointer))
                self.assert_doctor_names_the_permission()
        self.assertEqual(self.subject.store.list_keys(), stored)

    def test_denial_names_the_permission(self):
        self.environment |= OUTSIDER.environment
        for arguments in (("save", self.source, self.job), ("restore", self.job, self.target)):
            message = self.ckpt_fails(FAILED, *arguments)
            self.assertLessEqual(len(self.take_refusals()), 4)
            self.assertIn(PERMISSION, message)
        self.assert_doctor_names_the_permission()

    def test_absent_bucket_is_not_taken_for_a_denial(self):
        message = self.ckpt_fails(FAILED, "latest", "s3://absent--use1-az4--x-s3/job")
        self.take_refusals()
        self.assertRegex(message, "NoSuchBucket.*check the bucket's name")

    def test_log_shows_no_secret(self):
        _, log = self.finish(self.start("-v", "save", self.source, self.job))
        (session,) = self.subject.sessions.values()
        self.assertIn("chk-1", log)
        for keys in (WRITER, session.keys):
            self.assertNotIn(keys.secret, log)
            self.assertNotIn(keys.token[:16], log)
