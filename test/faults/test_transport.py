"""Broken connections, throttling and odd replies."""

import itertools
import socket
import tempfile
from dataclasses import replace

from proxy import FAULTS, MIB, Reply
from stage import LAST_GOOD, MULTIPART, SMALL, Content, StageCase

ONE_RANGE = Content(streams=(3 * MIB,))


def is_state_read(exchange):
    return exchange.is_state("GET")


class WriteTest(StageCase):
    def test_all_writers_finish_while_half_the_requests_are_throttled(self):
        content, arrivals = Content(streams=(SMALL,) * 64), itertools.count()
        self.host.claim(1)
        hits = self.stage.inject(
            lambda exchange: exchange.is_state("PUT") and next(arrivals) % 2 == 0,
            *[FAULTS["slow_down"]] * 48,
        )
        self.host.write(content)
        self.host("finalize")
        self.assertGreaterEqual(len(hits), 48)
        self.assertEqual(self.host("throttles"), "48")
        self.witness.assert_restores(self.job, self.host.pointer, content)

    def test_each_reply_that_asks_for_a_retry_gets_one(self):
        for name in ("internal_error", "bad_gateway", "request_timeout"):
            self.stage.inject(lambda exchange: exchange.command == "PUT", FAULTS[name])
            self.host("write_task", "task", name)
            self.assertEqual(self.witness("read_task", "task"), name)

    def test_put_on_a_reused_connection_that_closes_is_sent_again_in_full(self):
        host = self.stage.host(max_connections=1)
        for number, content in enumerate([Content(), Content(streams=(), ranges=(SMALL,))]):
            host.claim(number)
            hits = self.stage.inject(
                lambda exchange: exchange.is_state("PUT"),
                lambda exchange: (
                    exchange.read_body(),
                    exchange.connection.shutdown(socket.SHUT_RDWR),
                ),
            )
            host.write(content)
            host("finalize")
            self.assertEqual([hit.store_status for hit in hits], [None, 200])
            self.witness.assert_restores(self.job, host.pointer, content)

    def test_upload_begun_twice_on_a_reused_connection_goes_with_its_location(self):
        """libcurl itself repeats a request with no body, which orphans the first upload."""
        host = self.stage.host(max_connections=1)
        self.stage.inject(lambda exchange: exchange.is_state("POST"), FAULTS["reset_after"])
        pointer = host.save(1, Content(streams=(MULTIPART,)))
        self.assertEqual(len(self.stage.uploads()), 1)
        self.witness("dispose", pointer)
        self.stage.assert_nothing_in(pointer)

    def test_stalled_completion_is_sent_again_before_the_time_is_up(self):
        content = Content(streams=(MULTIPART,))
        self.stage.inject(
            lambda exchange: exchange.is_state("POST") and "uploadId" in exchange.entry.query,
            FAULTS["stall"],
        )
        pointer = self.stage.host(stall_timeout="300ms", timeout="4s").save(1, content)
        self.witness.assert_restores(self.job, pointer, content)

    def test_copy_succeeds_only_on_a_whole_result(self):
        source, target = f"{self.job}/source", f"{self.job}/target"
        self.bucket.put(self.stage.key(source), b"content")
        hits = self.stage.inject(
            lambda exchange: exchange.entry.header("x-amz-copy-source"),
            *(FAULTS[name] for name in ("error_in_200", "cut_document", "cut_reply")),
        )
        self.host("copy_object", source, target)
        self.assertEqual(len(hits), 4)
        self.assertEqual(self.bucket.get(self.stage.key(target)), b"content")


class ReadTest(StageCase):
    def test_broken_read_resumes_by_range_from_the_same_object(self):
        pointer = self.witness.save(1, ONE_RANGE)
        host = self.stage.host(stall_timeout="300ms")
        for fault in ("cut_reply", "stall_reply"):
            hits = self.stage.inject(is_state_read, FAULTS[fault])
            host.assert_restores(self.job, pointer, ONE_RANGE)
            self.assertRegex(hits[-1].header("range"), "^bytes=[1-9]")
            self.assertEqual(hits[-1].header("if-match"), self.bucket.head(hits[0].key)["etag"])

    def test_object_replaced_before_the_resume_is_an_error(self):
        def replace_first(exchange):
            self.bucket.put(exchange.entry.key, bytes(3 * MIB))
            exchange.reply()

        self.witness.save(1, ONE_RANGE)
        hits = self.stage.inject(is_state_read, FAULTS["stall_reply"], replace_first)
        with tempfile.TemporaryDirectory() as folder:
            host = self.stage.host(stall_timeout="300ms")
            self.assertIn("replaced", host.fails("conflict", "restore", self.job, folder))
        self.assertEqual(hits[1].store_status, 412)

    def test_latest_passes_over_an_incomplete_checkpoint_but_not_an_unanswered_one(self):
        older, newer = (self.witness.save(number, LAST_GOOD) for number in (9, 10))
        self.bucket.put(self.stage.key(f"{self.job}/chk-11/state"), b"state")
        self.host.assert_restores(self.job, newer, LAST_GOOD)
        self.host.fails("not_found", "restore", f"{self.stage.root}/other", self.stage.root)

        self.stage.inject(lambda exchange: "chk-10" in exchange.path, lasting=FAULTS["reset"])
        self.host.assert_restores(older, older, LAST_GOOD)
        self.host.deadline_ms = 300
        self.host.fails("timed_out", "restore", self.job, self.stage.root)

    def test_malformed_reply_to_a_stat_is_not_absence(self):
        def altered(name, value):
            def rule(exchange):
                reply = exchange.forward()
                headers = [each for each in reply.headers if each[0].lower() != name]
                exchange.answer(replace(reply, headers=headers + [(name, value)] * bool(value)))

            return rule

        url = f"{self.job}/object"
        self.bucket.put(self.stage.key(url), b"content")
        self.assertEqual(self.host("stat_object", url), "7")
        self.stage.rule = altered("content-length", "")  # The reply to a range still has it.
        self.assertEqual(self.host("stat_object", url), "7")
        self.host.deadline_ms = 200
        for name, rule in {
            "no ETag": altered("etag", ""),
            "a size that is no number": altered("content-length", "many"),
            "not HTTP": lambda exchange: exchange.wfile.write(b"hello\r\n\r\n"),
            "a 404 of some other server": FAULTS["foreign_404"],
            "a redirect": lambda exchange: exchange.answer(Reply(302)),
        }.items():
            for flags in ([], ["folders"]):
                with self.subTest(name, flags=flags):
                    self.stage.rule = rule
                    self.host.fails(("rejected", "timed_out"), "stat_object", url, *flags)
