"""No flipped bit in a plain object, or in state with small blocks, reaches its reader."""

import re
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from proxy import MIB, Gate, refuse, without
from stage import Content, StageCase, input_file

SIZES = {"one PUT": 3 * MIB + 5, "parts": 11 * MIB + 5}
VERBS = ("read_object", "download_object")


class Flip:
    """Flips one bit of the stored object, as the replies that hold that byte show it."""

    def __init__(self, position, times=1000):
        self.position, self.left, self.lock = position, times, threading.Lock()

    def __call__(self, exchange):
        reply = exchange.forward()
        ranged = re.match(r"bytes (\d+)", dict(reply.headers).get("Content-Range", "bytes 0"))
        at = self.position - int(ranged[1])
        with self.lock:
            if exchange.command == "GET" and 0 <= at < len(reply.body) and self.left > 0:
                self.left -= 1
                body = bytearray(reply.body)
                body[at] ^= 1
                reply = replace(reply, body=bytes(body))
        exchange.answer(reply)


class SmallBlocksTest(StageCase):
    def test_a_bad_reply_is_read_again_and_lasting_damage_fails(self):
        block = 16 << 10
        content = Content(streams=(4 * block + 5,))
        pointer = self.stage.host(checksum_block=block).save(1, content)
        for verb in ("restore", "restore_by_readers", "restore_by_pages"):
            for position in (block + 7, 3 * block - 1, 4 * block + 4):
                with self.subTest(verb, position=position):
                    self.stage.rule = flip = Flip(position, times=1)
                    self.host.assert_restores(self.job, pointer, content, verb)
                    self.assertEqual(flip.left, 0)
                    self.stage.rule = Flip(position)
                    with tempfile.TemporaryDirectory() as folder:
                        self.host.fails("damaged", verb, self.job, folder)


class CheckedReadTest(StageCase):
    def write(self, size, verb="write_object"):
        url, path = f"{self.job}/{verb}-{size}", input_file(size, 0)
        self.witness(verb, url, path)
        return url, path.read_bytes()

    def read(self, verb, url, start=0, status=None):
        """Gives the bytes that were handed over, even if the read then fails with `status`."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, str(start))
            folder.mkdir()
            if status:
                self.host.fails(status, verb, url, folder)
            else:
                self.host(verb, url, folder)
            return (folder / "0").read_bytes()

    def test_a_bad_reply_is_read_again_and_lasting_damage_fails(self):
        objects = {name: self.write(size) for name, size in SIZES.items()}
        objects["synced twice"] = self.write(15 * MIB, "write_in_two_steps")
        for name, (url, content) in objects.items():
            for verb in VERBS:
                for position in (0, len(content) * 3 // 5, len(content) - 1):
                    with self.subTest(name, verb=verb, position=position):
                        self.stage.rule = flip = Flip(position, times=1)
                        self.assertTrue(self.read(verb, url) == content)
                        self.assertEqual(flip.left, 0)
                        self.stage.rule = Flip(position)
                        found = self.read(verb, url, status="damaged")
                        self.assertTrue(verb != "read_object" or content.startswith(found))
        self.assertEqual(self.host("unchecked_bytes"), "0")

    def test_a_reader_of_the_second_half(self):
        for size in SIZES.values():
            url, content = self.write(size)
            half = size // 2
            self.stage.rule = Flip(half + 1, times=1)
            self.assertTrue(self.read("read_object", url, half) == content[half:])
            self.stage.rule = Flip(half + 1)
            self.assertEqual(self.read("read_object", url, half, "damaged"), b"")

    def test_a_copy_is_checked_too(self):
        url, _ = self.write(SIZES["one PUT"])
        self.witness("copy_object", url, f"{url}-copy")
        self.stage.rule = Flip(2 * MIB)
        for verb in VERBS:
            self.read(verb, f"{url}-copy", status="damaged")

    def test_a_source_that_is_replaced_just_before_its_copy_leaves_no_wrong_label(self):
        def replace_first(exchange):
            self.witness("write_object", url, input_file(SIZES["one PUT"], 1))
            exchange.reply()

        url, _ = self.write(SIZES["one PUT"])
        self.stage.inject(lambda each: each.entry.header("x-amz-copy-source"), replace_first)
        self.host.fails("conflict", "copy_object", url, f"{url}-copy")
        self.assertIsNone(self.bucket.head(self.stage.key(f"{url}-copy")))

    def test_a_refused_part_does_not_turn_the_checks_off(self):
        url, _ = self.write(SIZES["parts"])
        self.stage.inject(
            lambda each: "partNumber" in each.path, lasting=refuse(400, "ExpiredToken")
        )
        self.read("read_object", url, status="denied")

    def test_a_bad_label_in_one_reply_is_no_damage(self):
        def change_label(exchange):
            reply = exchange.forward()
            label = dict(reply.headers)["x-amz-meta-ckpt-sums"]
            start, _, crcs = label.rpartition(":")
            label = f"{start}:{'B' if crcs[0] == 'A' else 'A'}{crcs[1:]}"
            headers = [
                *without(reply.headers, "x-amz-meta-ckpt-sums"),
                ("x-amz-meta-ckpt-sums", label),
            ]
            exchange.answer(replace(reply, headers=headers))

        url, content = self.write(SIZES["one PUT"])
        self.stage.inject(lambda each: each.command == "GET", change_label)
        self.assertTrue(self.read("read_object", url) == content)

    def test_checks_cost_at_most_one_request(self):
        host = self.host = self.stage.host(hedge="false")
        for size in (100, *SIZES.values()):
            url, content = self.write(size)
            self.bucket.put(self.stage.key(f"{url}-foreign"), content)
            for verb in VERBS:
                counts = []
                for each in (url, f"{url}-foreign"):
                    self.stage.proxy.log.clear()
                    self.assertTrue(self.read(verb, each) == content)
                    counts.append(len(self.stage.proxy.log))
                self.assertLessEqual(counts[0], counts[1] + 1)
        self.assertEqual(int(host("unchecked_bytes")), 2 * (100 + sum(SIZES.values())))

    def test_what_cannot_be_checked_is_read_and_counted(self):
        def without_checksums(exchange):
            reply = exchange.forward()
            exchange.answer(replace(reply, headers=without(reply.headers, "x-amz-checksum-crc32c")))

        url, content = self.write(SIZES["parts"])
        self.stage.rule = without_checksums
        for verb in VERBS:
            self.assertTrue(self.read(verb, url) == content)
        self.assertEqual(int(self.host("unchecked_bytes")), 2 * (len(content) - 5 * MIB))

    def test_a_copy_by_another_tool_keeps_the_label_but_not_the_parts(self):
        url, content = self.write(SIZES["parts"])
        label = {
            "x-amz-meta-ckpt-sums": self.bucket.head(self.stage.key(url))["x-amz-meta-ckpt-sums"]
        }
        self.bucket.put(self.stage.key(url), content, label)
        for verb in VERBS:
            self.assertTrue(self.read(verb, url) == content)


class RivalTest(StageCase):
    def test_a_commit_fails_while_a_removal_that_missed_it_is_under_way(self):
        folder, gate = f"{self.job}/chk-1", Gate()
        self.bucket.put(self.stage.key(f"{folder}/state"), b"state")
        self.stage.inject(
            lambda each: each.command == "DELETE", lambda each: (gate.hold(), each.reply())
        )
        self.host.start("remove_unclaimed", folder)
        gate.wait_until_reached()
        self.witness.fails("conflict", "commit_unclaimed", folder, f"{folder}/state")
        gate.open()
        self.host.join()
        self.assertEqual(self.stage.keys(folder), [])

    def test_a_commit_just_before_the_mark_keeps_its_files(self):
        def commit_first(exchange):
            self.witness("commit_unclaimed", folder, f"{folder}/state")
            exchange.reply()

        folder = f"{self.job}/chk-1"
        self.bucket.put(self.stage.key(f"{folder}/state"), b"state")
        self.stage.inject(lambda each: each.command == "PUT", commit_first)
        self.host.fails("conflict", "remove_unclaimed", folder)
        self.assertEqual(
            [key.split("/")[-1] for key in self.stage.keys(folder)], ["_metadata", "state"]
        )
