"""Text from a user or a store cannot alter a request or corrupt a message."""

import re
from dataclasses import replace
from urllib.parse import quote
from xml.sax.saxutils import escape

from proxy import Reply
from route_case import MULTIPART, Content, RouteCase, region_of

EXTRA_HEADER = "a\r\nx-extra: 1"
EXTRA_QUERY = "a&x-extra=1 #?%41+/\r\nx-extra: 1"
TOKEN = "FwoGZXIvYXdzEBYa/DOq0+session0token0123456789=="


def as_xml(text):
    return escape(text, {"\r": "&#13;"}).encode()


def refusal(code, message, request_id="0"):
    body = b"<Error><Code>%b</Code><Message>%b</Message></Error>" % (as_xml(code), as_xml(message))
    return Reply(403, [("x-amz-request-id", request_id)], body)


class TextTest(RouteCase):
    def setUp(self):
        super().setUp()
        self.store = self.gateway()

    def tearDown(self):
        for request in self.store.log:
            self.assertIsNone(request.header("x-extra"))
            self.assertNotIn("x-extra", request.query)
            self.assert_signed(request)
        for line in self.log.read_bytes().decode().split("\n") if self.log.exists() else []:
            self.assert_printable(line)

    def assert_printable(self, text):
        self.assertNotRegex(text, "[\0-\x1f\x7f-\x9f]")

    def rewrite(self, element, text):
        """Replace the content of each `element` in the store's replies with `text`."""

        def rule(exchange):
            reply = exchange.forward()
            body = re.sub(b"(?<=<%b>)[^<]*" % element, lambda _: as_xml(text), reply.body)
            exchange.answer(replace(reply, body=body))

        self.store.rule = rule

    def test_option_with_a_line_break_is_refused(self):
        names = "endpoint region access_key_id session_token acl storage_class sse_kms_key_id proxy"
        for name in names.split():
            message = self.refusal(**{name: EXTRA_HEADER})
            self.assertIn(f"option {name}", message)
            self.assert_printable(message)

    def test_variable_with_a_line_break_is_refused(self):
        for name in ("AWS_REGION", "AWS_ENDPOINT_URL", "AWS_CA_BUNDLE", "http_proxy"):
            self.assert_printable(self.refusal({name: EXTRA_HEADER}))

    def test_region_cannot_name_a_host(self):
        for region in ("else.test/", "a@else", "us-east-1#", "us east"):
            self.assertIn("is not a region", self.refusal(region=region))
            reply = Reply(301, [("x-amz-bucket-region", region)])
            self.store.rule = lambda each, reply=reply: each.answer(reply)
            self.host(endpoint=self.store.url).fails("rejected", "remove_object", self.url)
        self.assertEqual(list(map(region_of, self.store.log)), ["us-east-1"] * 4)

    def test_key_is_only_a_key(self):
        host, name = self.host(endpoint=self.store.url), "a?x-extra=1&acl #%0d%0a+é"
        host("copy_object", self.url, f"{self.root}/{name}")
        host("copy_object", f"{self.root}/{name}", f"{self.root}/back")
        self.assertEqual(self.bucket.get(f"{self.prefix}/{name}"), b"seven b")
        self.assertEqual(self.bucket.get(f"{self.prefix}/back"), b"seven b")
        self.assert_printable(host.fails("invalid", "stat_object", f"{self.root}/a\r\x1b[2J"))

    def test_etag_with_a_line_break_is_refused(self):
        self.rewrite(b"ETag", EXTRA_HEADER)
        host = self.host(endpoint=self.store.url)
        self.assertIn("ETag", host.fails("rejected", "copy_object", self.url, f"{self.url}2"))

    def test_upload_id_is_only_an_id(self):
        self.rewrite(b"UploadId", EXTRA_QUERY)
        with self.assertRaises(AssertionError) as caught:
            self.host(endpoint=self.store.url).save(1, Content(streams=(MULTIPART,)))
        self.assert_printable(str(caught.exception))
        ids = {each.query["uploadId"] for each in self.store.log if "uploadId" in each.query}
        self.assertEqual(ids, {EXTRA_QUERY})

    def test_continuation_token_is_only_a_token(self):
        more = b"<IsTruncated>true</IsTruncated><NextContinuationToken>%b</NextContinuationToken>"
        pages = [b"<IsTruncated>false</IsTruncated>", more % as_xml(EXTRA_QUERY)]
        self.store.rule = lambda each: each.answer(
            Reply(200, body=b"<ListBucketResult>%b</ListBucketResult>" % pages.pop())
        )
        self.host(endpoint=self.store.url)("list")
        self.assertEqual(self.store.log[1].query["continuation-token"], EXTRA_QUERY)

    def test_control_codes_of_a_refusal_are_masked(self):
        reply = replace(refusal("Odd\nCode", "one\r\ntwo\x9b2J %s%n", "id\x1b[2J"), status=500)
        replies = [replace(reply, status=403), reply]
        self.store.rule = lambda each: each.answer(replies.pop())
        message = self.host(endpoint=self.store.url).fails("denied", "remove_object", self.url)
        self.assert_printable(message)
        for text in (message, self.log.read_text()):
            self.assertRegex(text, r"Odd\?Code.*one\?\?two\?+2J %s%n.*id\?\[2J")

    def test_echoed_secrets_stay_out_of_messages(self):
        host = self.host({"AWS_SESSION_TOKEN": TOKEN}, endpoint=self.store.url)
        for echo in (
            lambda request: request.header("authorization"),
            lambda request: request.header("authorization")[-64:],
            lambda request: request.header("x-amz-security-token"),
            lambda request: quote(request.header("x-amz-security-token")[5:], safe=""),
        ):
            self.store.rule = lambda each, echo=echo: each.answer(refusal(*[echo(each.entry)] * 3))
            text = host.fails("denied", "remove_object", self.url) + self.log.read_text()
            self.assertNotIn("session0token", text)
            self.assertNotIn(self.store.log[-1].header("authorization")[-64:-48], text)
