"""Uploads in parts, on stores that are particular about them. The proxy plays those."""

import itertools
import re
import threading
from dataclasses import replace

from proxy import MIB, Reply, error_reply, forward_changed, refuse, without
from stage import MULTIPART, Content, StageCase, input_file


def is_part(exchange):
    return "partNumber" in exchange.entry.query


class KmsStore:
    """Gives each upload of a part a new ETag, and completes only with the last that it stored."""

    def __init__(self):
        self.etags = {}  # For each part's number: ours, and MinIO's.
        self.numbers = itertools.count()

    def store(self, exchange):
        reply = exchange.forward()
        etag = f"{next(self.numbers):032x}"
        real = next(value for name, value in reply.headers if name.lower() == "etag")
        self.etags[exchange.entry.query["partNumber"]] = (etag, real.strip('"'))
        return replace(reply, headers=[*without(reply.headers, "etag"), ("ETag", f'"{etag}"')])

    def __call__(self, exchange):
        if is_part(exchange):
            exchange.answer(self.store(exchange))
        elif "uploadId" in exchange.entry.query and exchange.command == "POST":
            exchange.answer(self.complete(exchange))
        elif "uploadId" in exchange.entry.query and exchange.command == "GET":
            reply = exchange.forward()
            for ours, real in self.etags.values():
                reply = replace(reply, body=reply.body.replace(real.encode(), ours.encode()))
            exchange.answer(reply)
        else:
            exchange.reply()

    def complete(self, exchange):
        body = exchange.read_body()
        for ours, real in self.etags.values():
            if ours.encode() not in body:
                return error_reply(400, "InvalidPart")
            body = body.replace(ours.encode(), real.encode())
        exchange.body = body
        return forward_changed(exchange, x_amz_content_sha256="UNSIGNED-PAYLOAD")


class PartsTest(StageCase):
    def part_sizes(self):
        sizes = {}
        for each in self.stage.proxy.log:
            if (
                {"partNumber", "uploadId"} <= each.query.keys()
                and "_probe" not in each.key
                and each.store_status
            ):
                copied = re.findall(r"\d+", each.header("x-amz-copy-source-range") or "")
                sent = each.header("x-amz-decoded-content-length") or each.header("content-length")
                size = int(copied[1]) + 1 - int(copied[0]) if copied else int(sent)
                sizes.setdefault(each.query["uploadId"], {})[int(each.query["partNumber"])] = size
        return [[upload[number] for number in sorted(upload)] for upload in sizes.values()]

    def test_a_part_that_was_given_up_lands_after_its_repeat(self):
        store, is_first, repeated = KmsStore(), threading.Lock(), threading.Event()

        def rule(exchange):
            if is_part(exchange) and exchange.entry.query["partNumber"] == "1":
                if is_first.acquire(blocking=False):
                    exchange.read_body()
                    exchange.connection.shutdown(2)
                    repeated.wait()
                    store.store(exchange)
                    is_first.release()
                    return
                reply = store.store(exchange)
                repeated.set()
                with is_first:
                    exchange.answer(reply)
            else:
                store(exchange)

        self.stage.rule = rule
        content = Content(streams=(MULTIPART,))
        pointer = self.host.save(1, content)
        self.witness.assert_restores(self.job, pointer, content)
        self.assertEqual(self.host("setting", self.job, "ability.stable_part_etags")[:2], "no")

    def test_a_file_gets_equal_parts_even_where_a_stream_would_grow(self):
        content = Content(streams=(), ranges=(18 * MIB,))
        pointer = self.stage.host(max_parts=4).save(1, content)
        self.assertEqual(self.part_sizes(), [[9 * MIB, 9 * MIB]])
        self.witness.assert_restores(self.job, pointer, content)

    def assert_appends(self, size):
        url, path = f"{self.job}/{size}", input_file(size, 0)
        self.stage.proxy.log.clear()
        self.host("write_in_two_steps", url, path)
        self.assertTrue(self.bucket.get(self.stage.key(url)) == path.read_bytes())
        for *equal, last in self.part_sizes():
            self.assertEqual(len(set(equal)), 1)
            self.assertLessEqual(last, equal[0])

    def test_an_output_that_grows_after_a_sync_gets_equal_parts(self):
        self.assert_appends(15 * MIB)
        self.assertEqual(self.part_sizes()[-1], [6 * MIB, 6 * MIB, 3 * MIB])
        self.assert_appends(105 * MIB + 5)  # Three copied parts, which leave two bytes over.

    def test_an_output_grows_on_ceph(self):
        def ceph(exchange):
            etag = exchange.entry.header("if-match") or ""
            if exchange.command == "POST":
                exchange.answer(forward_changed(exchange, "if-match", "if-none-match"))
            elif exchange.command == "PUT" and etag.startswith('"'):
                exchange.answer(error_reply(412, "PreconditionFailed"))
            else:
                exchange.reply()

        self.stage.rule = ceph
        self.assert_appends(15 * MIB)

    def test_an_output_grows_without_part_copies(self):
        self.stage.inject(
            lambda each: each.entry.header("x-amz-copy-source"),
            lasting=refuse(501, "NotImplemented"),
        )
        self.assert_appends(15 * MIB)

    def test_a_folder_is_found_behind_an_empty_page(self):
        empty = b"""<ListBucketResult><IsTruncated>true</IsTruncated>
            <NextContinuationToken>first</NextContinuationToken></ListBucketResult>"""

        def rule(exchange):
            query = exchange.entry.query
            if query.get("continuation-token") == "first":
                exchange.entry.target = exchange.entry.target.replace(
                    "continuation-token=first&", ""
                )
                exchange.answer(forward_changed(exchange))
            elif "list-type" in query:
                exchange.answer(Reply(200, body=empty))
            else:
                exchange.reply()

        self.bucket.put(self.stage.key(f"{self.job}/folder/object"), b"")
        self.stage.rule = rule
        self.host("stat_object", f"{self.job}/folder", "or a folder")
        self.host.fails("not_found", "stat_object", f"{self.job}/nothing", "or a folder")
