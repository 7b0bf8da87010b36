"""ckpt doctor, on sound stores and on ones that refuse or break a promise."""

import json
import os
import signal
import socket
import threading
import time
from email.utils import formatdate

from cli_case import DONE, FAILED, TIMEOUT_S, UNPRIVILEGED, USAGE, GatedCase
from proxy import Exchange, Gate, Proxy, Reply, error_reply, flip_reply, refuse

CONDITIONAL = ["create_only", "create_race", "if_match", "create_multipart"]
CHECK_COUNT = 15


def kind_of(exchange):
    """The name of the request in S3's API."""
    query, method = exchange.entry.query, exchange.command
    if "uploads" in query:
        return "ListMultipartUploads" if method == "GET" else "CreateMultipartUpload"
    if "uploadId" in query:
        names = {"PUT": "UploadPart", "POST": "CompleteMultipartUpload"}
        return names.get(method, "AbortMultipartUpload")
    if "delete" in query:
        return "DeleteObjects"
    if "list-type" in query:
        return "ListObjects"
    if exchange.entry.header("x-amz-copy-source"):
        return "CopyObject"
    return {"PUT": "PutObject", "DELETE": "DeleteObject"}.get(method, "GetObject")


def only(kinds, rule):
    return lambda exchange: (rule if kind_of(exchange) in kinds else Exchange.reply)(exchange)


def deny(*kinds):
    return only(kinds, refuse(403, "AccessDenied"))


def having(report, result):
    return {check["name"]: check for check in report["checks"] if check["result"] == result}


class DoctorCase(GatedCase):
    def start_doctor(self, rule, *arguments, env=None):
        self.proxy = Proxy(rule)
        self.addCleanup(self.proxy.stop)
        self.addCleanup(self.gate.open)
        env = self.proxy.environment | (env or {})
        return self.start("doctor", self.s3_root, *arguments, env=env)

    def finish_doctor(self, process, status):
        """Give the report, having checked that it names exactly what the store still holds."""
        output, errors = self.finish(process, status)
        self.assertNotIn(self.bucket.secret_access_key, output + errors)
        report = json.loads(output)
        self.assertEqual(report["fit"], status == DONE)
        self.assertEqual(len(report["checks"]), CHECK_COUNT)

        self.proxy.wait_until_idle()
        root = f"s3://{self.bucket.bucket}/"
        folder = report["folder"].removeprefix(root)
        begun = {request.key for request in self.proxy.log if "uploads" in request.query}
        stored = [("object", key) for key in self.bucket.list_keys(folder)]
        stored += [("upload", key) for key in begun for _ in self.bucket.list_uploads(key)]
        named = [(each["kind"], each["uri"].removeprefix(root)) for each in report["left_behind"]]
        self.assertCountEqual(named, stored)
        return report

    def doctor(self, rule, *arguments, status=FAILED, left=()):
        report = self.finish_doctor(self.start_doctor(rule, "--json", *arguments), status)
        self.assertEqual([each["kind"] for each in report["left_behind"]], list(left))
        return report

    def only_failure(self, report, name):
        self.assertEqual(list(having(report, "failed")), [name])
        return having(report, "failed")[name]


class SoundStoreTest(DoctorCase):
    def test_every_check_passes_inside_a_folder_of_its_own(self):
        self.bucket.put(f"{self.prefix}/neighbour", b"kept")
        options = ["-o", "part_size=64MiB", "-o", "inline_only=true"]
        report = self.doctor(Exchange.reply, *options, status=DONE)
        self.assertEqual(len(having(report, "ok")), CHECK_COUNT)
        self.assertEqual(self.bucket.list_keys(self.prefix), [f"{self.prefix}/neighbour"])
        for request in self.proxy.log:
            place = request.key or request.query.get("prefix")
            if "delete" not in request.query:
                self.assertRegex(place, f"^{self.prefix}/ckpt-doctor-[0-9a-f]{{16}}/")
        self.assertEqual(report["settings"]["endpoint"]["source"], "AWS_ENDPOINT_URL")
        self.assertIn("AWS_ACCESS_KEY_ID", report["settings"]["credentials"]["source"])
        self.assertGreater(having(report, "ok")["latency"]["write_us"], 0)

    def test_the_losers_of_a_race_may_wait_for_longer_than_the_timeout(self):
        def rule(exchange):
            reply = exchange.forward()
            if reply.status == 412 and exchange.entry.key.endswith("/race-1"):
                time.sleep(3)
            exchange.answer(reply)

        self.doctor(rule, "-o", "timeout=2s", status=DONE)

    def test_a_file_system_is_left_as_it_was(self):
        for url in (f"file://{self.source}/new/deeper/", "source/new", self.source):
            with self.subTest(url):
                text = self.ckpt("doctor", url)
                self.assertEqual(text.count("\nok  "), CHECK_COUNT)
                self.assertIn("is fit for checkpoints", text)
                self.assertEqual(os.listdir(self.source), [])

    def test_a_learnt_region_and_clock_skew_are_shown(self):
        def rule(exchange):
            if len(exchange.server.log) == 1:
                date = ("Date", formatdate(time.time() + 3600, usegmt=True))
                skewed = error_reply(403, "RequestTimeTooSkewed")
                exchange.answer(Reply(403, [*skewed.headers, date], skewed.body))
            elif len(exchange.server.log) == 2:
                exchange.answer(Reply(301, [("x-amz-bucket-region", "eu-west-3")]))
            else:
                exchange.answer(error_reply(404, "NoSuchBucket"))

        text, _ = self.finish(self.start_doctor(rule), FAILED)
        self.assertRegex(text, r"(?s)\(AWS_REGION\).*connect.*eu-west-3 \(the store's reply\)")
        self.assertRegex(text, r"clock_skew +3[56]\d\ds")


class RefusalTest(DoctorCase):
    def test_each_missing_permission_is_named_once(self):
        for kinds, check, permission, left in [
            (["PutObject"], "write", "s3:PutObject", []),
            (["GetObject"], "read", "s3:GetObject", []),
            (["ListObjects"], "list", "s3:ListBucket", []),
            (["DeleteObject", "DeleteObjects"], "delete", "s3:DeleteObject", ["object"]),
            (["DeleteObjects"], "batch_delete", "s3:DeleteObject", []),
            (["CreateMultipartUpload"], "multipart", "s3:PutObject", []),
            (["CompleteMultipartUpload"], "multipart", "s3:PutObject", []),
            (["ListMultipartUploads"], "list_uploads", "s3:ListBucketMultipartUploads", []),
            (
                ["AbortMultipartUpload"],
                "abort_upload",
                "s3:AbortMultipartUpload",
                ["upload", "object"],
            ),
            (["CopyObject"], "copy", "s3:PutObject", []),
        ]:
            with self.subTest(kinds):
                report = self.doctor(deny(*kinds), "-o", "single_writer=true", left=left)
                failure = self.only_failure(report, check)
                self.assertEqual(failure["permission"], permission)
                self.assertIn("arn:aws:s3:::BUCKET", failure["remedy"])

    def test_the_text_names_the_permission_and_what_is_left(self):
        text, errors = self.finish(self.start_doctor(deny("DeleteObject")), FAILED)
        self.assertRegex(text, r"FAILED +delete .*\n +missing permission: s3:DeleteObject\n")
        self.assertRegex(text, r"skipped +copy +needs delete\n")
        (key,) = self.bucket.list_keys(self.prefix)
        self.assertRegex(text, f"LEFT +object +s3://{self.bucket.bucket}/{key}\n")
        self.assertIn("not fit", errors)

    def test_an_action_that_the_store_names_is_passed_on(self):
        body = error_reply(403, "AccessDenied").body.replace(
            b"Injected", b"User: u is not authorized to perform: kms:GenerateDataKey on resource"
        )
        report = self.doctor(only(["PutObject"], lambda each: each.answer(Reply(403, [], body))))
        self.assertEqual(self.only_failure(report, "write")["permission"], "kms:GenerateDataKey")

    def test_a_bare_403_is_a_missing_permission_too(self):
        report = self.doctor(only(["PutObject"], lambda each: each.answer(Reply(403))))
        self.assertEqual(self.only_failure(report, "write")["permission"], "s3:PutObject")

    def test_a_cause_of_all_failures_is_said_once(self):
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        nowhere = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        no_keys = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
        for url, env, words in [
            (self.s3_root, no_keys, "AWS_EC2_METADATA_DISABLED"),
            (self.s3_root, {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
            (self.s3_root, nowhere, "cannot connect"),
            ("s3://no-such-bucket/job", {}, "NoSuchBucket"),
        ]:
            with self.subTest(words):
                process = self.start("doctor", url, "-o", "timeout=1s", env=env)
                text, errors = self.finish(process, FAILED)
                self.assertEqual((text + errors).count(words), 1, text)
                self.assertEqual(text.count("FAILED"), 1)
                self.assertNotRegex(text, "missing permission|LEFT|skipped")

    def test_a_read_only_folder_is_not_fit(self):
        self.source.chmod(0o555)
        text, _ = self.finish(self.start("doctor", self.source, wrapper=UNPRIVILEGED), FAILED)
        self.assertRegex(text, "FAILED +write .*\n.*Permission denied")
        self.assertNotRegex(text, "s3:|LEFT")

    def test_a_wrong_url_is_a_usage_error(self):
        self.ckpt_fails(USAGE, "doctor", "nothing://bucket")


class BrokenPromiseTest(DoctorCase):
    def store_regardless(self, exchange):
        """The condition is signed, so another client has to send the write without it."""
        entry = exchange.entry
        labels = {name: value for name, value in entry.headers if "x-amz-meta-" in name.lower()}
        reply = self.bucket.request("PUT", entry.key, headers=labels, body=exchange.read_body())
        exchange.answer(Reply(200, [("ETag", reply.headers["etag"])]))

    def ignoring(self, *headers):
        def rule(exchange):
            is_conditional = any(map(exchange.entry.header, headers))
            (self.store_regardless if is_conditional else Exchange.reply)(exchange)

        return only(["PutObject"], rule)

    def test_a_store_that_ignores_conditions(self):
        report = self.doctor(self.ignoring("if-none-match", "if-match"))
        failed = having(report, "failed")
        self.assertEqual(list(failed), ["create_only", "if_match"])
        self.assertIn("one winner", failed["create_only"]["lost_guarantee"])
        self.assertIn("single_writer=true", failed["create_only"]["remedy"])

    def test_a_store_that_ignores_only_if_match(self):
        failure = self.only_failure(self.doctor(self.ignoring("if-match")), "if_match")
        self.assertIn("task checkpoint", failure["lost_guarantee"])

    def test_a_store_that_enforces_the_condition_only_in_sequence(self):
        have_looked = threading.Barrier(8, timeout=TIMEOUT_S)

        def look_then_write(exchange):
            if not exchange.entry.header("if-none-match") or self.bucket.head(exchange.entry.key):
                exchange.reply()
                return
            # It gets away with it in the first rounds.
            if exchange.entry.key.endswith("/race-3"):
                have_looked.wait()
                self.store_regardless(exchange)
            else:
                exchange.reply()

        report = self.doctor(only(["PutObject"], look_then_write))
        failure = self.only_failure(report, "create_race")
        self.assertIn("8 of 8", failure["message"])
        self.assertIn("one winner", failure["lost_guarantee"])

    def test_a_store_that_ignores_the_condition_on_an_upload(self):
        def complete_regardless(exchange):
            entry = exchange.entry
            body = exchange.read_body()
            reply = self.bucket.request("POST", entry.key, query=entry.query, body=body)
            exchange.answer(Reply(200, [], reply.body))

        # The plugin then sends a conditional write whole, so the guarantee holds.
        report = self.doctor(only(["CompleteMultipartUpload"], complete_regardless), status=DONE)
        self.assertIs(report["abilities"]["complete_if_none_match"], False)

    def test_single_writer_waives_the_conditional_checks(self):
        rule = self.ignoring("if-none-match", "if-match")
        config = self.scratch / "options.json"
        config.write_text(json.dumps({"single_writer": True}))
        report = self.doctor(rule, "--config", config, status=DONE)
        self.assertEqual(list(having(report, "waived")), CONDITIONAL)
        report = self.ckpt_json("doctor", self.source, "-o", "single_writer=Yes")
        self.assertEqual(list(having(report, "waived")), CONDITIONAL)

    def test_a_store_that_alters_bytes(self):
        report = self.doctor(only(["GetObject"], flip_reply))
        self.assertIn("does not hold", self.only_failure(report, "read")["message"])

    def test_a_store_that_only_pretends_to_abort(self):
        rule = only(["AbortMultipartUpload"], lambda exchange: exchange.answer(Reply(204)))
        failure = self.only_failure(self.doctor(rule), "abort_upload")
        self.assertIn("crashed writer", failure["lost_guarantee"])


class CleanUpTest(DoctorCase):
    def test_an_interrupt_leaves_nothing(self):
        for is_held in (
            lambda exchange: exchange.entry.key.endswith("/race-2"),
            lambda exchange: kind_of(exchange) == "UploadPart",
        ):
            self.gate = Gate()

            def rule(exchange, is_held=is_held, gate=self.gate):
                if is_held(exchange):
                    gate.hold()
                exchange.reply()

            process = self.start_doctor(rule, "--json")
            self.gate.wait_until_reached()
            process.send_signal(signal.SIGINT)
            self.assertIn(b"stopping", process.stderr.readline())
            self.gate.open()
            report = self.finish_doctor(process, FAILED)
            self.assertEqual(report["left_behind"], [])
            self.assertIsNone(having(report, "skipped")["latency"]["needs"])

    def test_what_a_lost_store_may_hold_is_named(self):
        is_lost = threading.Event()

        def rule(exchange):
            if kind_of(exchange) == "GetObject":
                is_lost.set()
            (refuse(403, "InvalidAccessKeyId") if is_lost.is_set() else Exchange.reply)(exchange)

        report = json.loads(self.finish(self.start_doctor(rule, "--json"), FAILED)[0])
        self.assertIsNone(self.only_failure(report, "read")["permission"])
        (key,) = self.bucket.list_keys(self.prefix)
        self.assertEqual(
            report["left_behind"],
            [
                {"kind": "object", "uri": f"s3://{self.bucket.bucket}/{key}"},
                {"kind": "unchecked", "uri": report["folder"]},
            ],
        )
