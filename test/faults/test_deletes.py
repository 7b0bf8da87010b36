"""Deletes remove what they should, and report what they could not remove."""

from concurrent.futures import ThreadPoolExecutor

from proxy import Reply
from stage import LAST_GOOD, StageCase


def is_batch(exchange):
    return "delete" in exchange.entry.query


def fail_one_key(key, code):
    error = f"<Error><Key>{key}</Key><Code>{code}</Code><Message>Injected</Message></Error>"
    reply = Reply(200, body=f"<DeleteResult>{error}</DeleteResult>".encode())
    return lambda exchange: exchange.answer(reply)


class DeleteTest(StageCase):
    def setUp(self):
        super().setUp()
        self.pointer = self.witness.save(3, LAST_GOOD)
        self.folder = self.stage.key(self.pointer)

    def test_plain_delete_of_a_folder_spares_its_children_and_dispose_takes_strays(self):
        for stray in ("", "stray", "deeper/"):
            self.bucket.put(f"{self.folder}/{stray}", b"")
        self.host("remove_object", self.pointer)
        self.witness.assert_restores(self.job, self.pointer, LAST_GOOD)
        self.host("dispose", self.pointer)
        self.stage.assert_nothing_in(self.pointer)

    def test_key_that_fails_inside_a_200_is_reported_or_retried(self):
        stray = f"{self.folder}/stray"
        self.bucket.put(stray, b"")
        self.stage.inject(is_batch, fail_one_key(stray, "AccessDenied"))
        self.assertIn(stray, self.host.fails("denied", "dispose", self.pointer))

        hits = self.stage.inject(is_batch, fail_one_key(stray, "InternalError"))
        self.host("dispose", self.pointer)
        self.assertEqual(len(hits), 2)
        self.stage.assert_nothing_in(self.pointer)

    def test_batches_have_a_digest_and_at_most_a_thousand_keys(self):
        def count_keys(exchange):
            sizes.append(exchange.read_body().count(b"<Key>"))
            exchange.reply()

        sizes = []
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda i: self.bucket.put(f"{self.folder}/{i}", b""), range(1001)))
        hits = self.stage.inject(is_batch, lasting=count_keys)
        self.host("dispose", self.pointer)
        self.assertEqual(sorted(sizes), [2, 1000])
        self.assertTrue(all(hit.header("content-md5") for hit in hits))
        self.stage.assert_nothing_in(self.pointer)
