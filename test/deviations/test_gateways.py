"""Proxies, caches and firewalls that bend a request or a reply."""

from dataclasses import replace

from cli_case import FAILED, KIB, MIB
from deviation_case import DeviationCase, when
from proxy import Reply, flip_request, forward_changed, refuse, without


def as_a_cache(*dropped):
    """Forwards HEAD as GET and drops headers, without signing again."""

    def rule(exchange):
        entry = exchange.entry
        method = "GET" if entry.method == "HEAD" else entry.method
        exchange.entry = replace(entry, method=method, headers=without(entry.headers, *dropped))
        exchange.answer(exchange.forward())

    return rule


def page(status, text):
    return lambda exchange: exchange.answer(Reply(status, body=b"<html>%b</html>" % text))


class GatewayTest(DeviationCase):
    def setUp(self):
        super().setUp()
        self.write("file", 6 * MIB)

    def assert_fails_without_blaming_credentials(self, cause, *command):
        errors = self.ckpt_fails(FAILED, *command)
        self.assertIn(cause, errors)
        self.assertNotRegex(errors, "secret|credentials|timeout|damaged")

    def test_head_forwarded_as_get(self):
        self.bucket.put(f"{self.prefix}/empty/chk-1/_metadata", b"")
        expected = self.ckpt("ls", "--json", f"{self.s3_root}/empty")
        for dropped in ((), ("range",)):
            self.play(as_a_cache(*dropped))
            self.assertEqual(self.ckpt("ls", "--json", f"{self.s3_root}/empty"), expected)
        self.play(as_a_cache())
        self.save()
        self.assert_restores()
        self.doctor()

    def test_range_dropped(self):
        self.save()
        self.play(as_a_cache("range"))
        self.assert_fails_without_blaming_credentials(
            "proxy or cache", "restore", self.s3_job, self.target
        )
        failed = [
            each for each in self.doctor(is_fit=False)["checks"] if each["result"] == "failed"
        ]
        self.assertEqual([each["permission"] for each in failed], [None])
        self.assertIn("proxy or cache", failed[0]["message"])

    def test_range_dropped_by_a_gateway_that_signs_again(self):
        self.write("file", 18 * MIB)
        self.save()
        self.play(
            when("GetObject", lambda exchange: exchange.answer(forward_changed(exchange, "range")))
        )
        self.assert_restores()

    def test_etags_made_weak_or_stripped_of_quotes(self):
        def rule(exchange):
            reply = exchange.forward()
            change = {"GET": "W/{}".format, "HEAD": lambda etag: etag.strip('"')}.get(
                exchange.command, str
            )
            headers = [(k, change(v) if k.lower() == "etag" else v) for k, v in reply.headers]
            exchange.answer(replace(reply, headers=headers))

        self.play(rule)
        self.save()
        self.save("--keep", "1")
        self.assert_restores()
        self.doctor()

    def test_replies_without_their_length(self):
        def in_chunks(exchange):
            reply = exchange.forward()
            exchange.answer_in_chunks(reply)

        self.bucket.put(f"{self.prefix}/empty/chk-1/_metadata", b"")
        expected = self.ckpt("ls", "--json", f"{self.s3_root}/empty")
        self.play(when(lambda entry: entry.method in ("GET", "HEAD"), in_chunks))
        self.assertEqual(self.ckpt("ls", "--json", f"{self.s3_root}/empty"), expected)
        self.save()
        self.save("--keep", "1")
        self.assert_restores()

    def test_refusals_name_their_cause(self):
        def is_large(entry):
            return int(entry.header("content-length") or 0) > 100 * KIB

        for cause, rule in (
            ("limits the size of requests", when(is_large, page(413, b"Too Large"))),
            ("proxy or firewall blocks", when(is_large, page(403, b"Blocked"))),
            ("blocks this method", when("CreateMultipartUpload", page(405, b"Not Allowed"))),
            ("changes what is sent", when(is_large, flip_request)),
            ("with https://", page(400, b"The plain HTTP request was sent to HTTPS port")),
            (
                "with https://",
                lambda each: each.answer(Reply(301, [("Location", "https://a.test/")])),
            ),
            ("ObjectParentIsFile", when("PutObject", refuse(409, "ObjectParentIsFile"))),
        ):
            with self.subTest(cause):
                self.play(rule)
                self.assert_fails_without_blaming_credentials(
                    cause, "save", self.source, self.s3_job
                )

    def test_an_endpoint_that_lacks_its_http(self):
        address = self.bucket.endpoint.removeprefix("http://")
        advice = f"write the endpoint as {self.bucket.endpoint}"
        self.assertIn(
            advice, self.ckpt_fails(FAILED, "ls", self.s3_job, "-o", f"endpoint={address}")
        )
        report = self.doctor("-o", f"endpoint={address}", is_fit=False)
        self.assertIn(advice, report["checks"][0]["message"])
