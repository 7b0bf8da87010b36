"""Stores whose conditional writes differ from MinIO's."""

import re
import threading
import time
from dataclasses import replace

from cli_case import CONFLICT, FAILED, KIB, MIB
from deviation_case import DeviationCase, once, operation, when
from proxy import Exchange, error_reply, forward_changed, refuse


def ignoring(*headers):
    return lambda exchange: exchange.answer(forward_changed(exchange, *headers))


def is_conditional_put(entry):
    return entry.method == "PUT" and (entry.header("if-none-match") or entry.header("if-match"))


class ConditionsTest(DeviationCase):
    def write_long_metadata(self, size):
        for number in range(size // (20 * KIB)):
            self.write(str(number), 20 * KIB)

    def test_a_save_on_minio_probes_only_its_claim(self):
        self.write("parts", 6 * MIB)
        self.write_long_metadata(6 * MIB)
        self.play(Exchange.reply)
        self.save()
        self.assertEqual([each for each in self.proxy.log if "_probe" in each.target], [])
        self.assertEqual(len(self.sent("CompleteMultipartUpload")), 1)

    def test_a_commit_never_relies_on_a_condition_that_complete_ignores(self):
        planted = f"{self.prefix}/job/chk-1/_metadata"
        ceph = when("CompleteMultipartUpload", ignoring("if-none-match", "if-match"))

        def rule(exchange):
            if exchange.is_commit():
                self.bucket.put(planted, b"a rival's")
            ceph(exchange)

        self.write_long_metadata(6 * MIB)
        for budget in ("64MiB", "8MiB"):
            with self.subTest(budget):
                self.play(rule)
                options = ["--id", "1", "-o", f"memory_budget={budget}"]
                self.ckpt_fails(CONFLICT, "save", self.source, self.s3_job, *options)
                commits = [each for each in self.proxy.log if each.key == planted]
                self.assertEqual(
                    {each.store_status for each in commits if each.method == "PUT"}, {412}
                )
                self.assertEqual([each for each in commits if each.method == "POST"], [])
                self.ckpt("rm", "--force", f"{self.s3_job}/chk-1")

    def test_long_metadata_goes_in_parts_where_complete_honours_its_condition(self):
        self.write_long_metadata(6 * MIB)
        self.play(Exchange.reply)
        self.save("-o", "memory_budget=8MiB")
        statuses = [each.store_status for each in self.sent("CompleteMultipartUpload")]
        self.assertEqual(statuses, [412, 200])
        self.assertEqual([key for key in self.stored_keys("") if "_probe" in key], [])
        self.assert_restores()

    def test_if_match_without_quotes(self):
        def ceph(exchange):
            etag = exchange.entry.header("if-match")
            if etag.startswith('"'):
                exchange.answer(error_reply(412, "PreconditionFailed"))
            else:
                exchange.answer(forward_changed(exchange, if_match=f'"{etag}"'))

        self.play(when(lambda entry: entry.method == "PUT" and entry.header("if-match"), ceph))
        self.write("file")
        self.save("--id", "1")
        self.save("--id", "2")
        self.ckpt("rm", f"{self.s3_job}/chk-1")
        self.assertEqual(self.bucket.get(f"{self.prefix}/job/_claims/1"), b"")
        self.assertIs(self.doctor()["abilities"]["quoted_if_match"], False)

    def test_a_stale_if_match_is_never_sent_without_quotes(self):
        self.write("file")
        self.save()
        claim = f"{self.prefix}/job/_claims/1"

        def overtake(exchange):
            self.bucket.put(claim, self.bucket.get(claim) + b" ")
            exchange.reply()

        self.play(when(lambda entry: entry.key == claim and entry.method == "PUT", once(overtake)))
        self.ckpt("rm", f"{self.s3_job}/chk-1")
        conditions = [each.header("if-match") for each in self.sent("PutObject")]
        self.assertIn(412, [each.store_status for each in self.sent("PutObject")])
        self.assertEqual([each for each in conditions if each and each[0] != '"'], [])

    def test_a_store_that_lacks_a_condition_is_refused_with_advice_that_works(self):
        def has_if_match(entry):
            return entry.method == "PUT" and entry.header("if-match")

        self.write("file")
        save, acquire = ["save", self.source, self.s3_job], ["acquire", self.s3_job]
        for command, rule in (
            (save, when(is_conditional_put, refuse(501, "NotImplemented"))),
            (save, when(is_conditional_put, refuse(400, "NotImplemented"))),
            (save, when(is_conditional_put, ignoring("if-none-match", "if-match"))),
            (acquire, when(has_if_match, refuse(501, "NotImplemented"))),
            (acquire, when(has_if_match, ignoring("if-match"))),
        ):
            with self.subTest(command[0]):
                self.play(rule)
                errors = self.ckpt_fails(FAILED, *command)
                self.assertIn("single_writer=true", errors)
                self.assertIn("overwrite each other's checkpoint", errors)
                self.ckpt(*command, "-o", "single_writer=true")

    def test_a_store_that_refuses_every_if_match(self):
        self.write("file")
        self.save()
        self.play(when(is_conditional_put, refuse(412, "PreconditionFailed")))
        errors = self.ckpt_fails(FAILED, "rm", f"{self.s3_job}/chk-1")
        self.assertIn("refuses an If-Match that is true", errors)

    def test_a_complete_that_met_another_write_fails_for_certain(self):
        def is_commit(entry):
            return operation(entry) == "CompleteMultipartUpload" and "_metadata" in entry.key

        self.write_long_metadata(6 * MIB)
        self.play(when(is_commit, refuse(409, "ConditionalRequestConflict")))
        self.ckpt_fails(CONFLICT, "save", self.source, self.s3_job, "-o", "memory_budget=8MiB")
        self.assertEqual(self.stored_keys("chk-1/"), [])

    def test_one_write_a_second_to_a_key(self):
        last, lock = {}, threading.Lock()

        def r2(exchange):
            with lock:
                now = time.monotonic()
                is_early = now < last.get(exchange.entry.key, -1) + 1
                if not is_early:
                    last[exchange.entry.key] = now
            (refuse(429, "TooManyRequests") if is_early else Exchange.reply)(exchange)

        self.play(when("PutObject", r2))
        self.write("file", 100 * KIB)
        self.save()
        self.assert_restores()
        self.doctor()

    def test_complete_without_an_etag(self):
        def ceph(exchange):
            reply = exchange.forward()
            body = re.sub(rb"<ETag>.*</ETag>", b"<ETag></ETag>", reply.body)
            exchange.answer(replace(reply, body=body))

        self.play(when("CompleteMultipartUpload", ceph))
        self.write("parts", 6 * MIB)
        self.save()
        self.assertEqual([each for each in self.sent("HeadObject") if "/_" not in each.key], [])
        self.assert_restores()
        self.doctor()  # It appends to such an object, which takes the ETag.
