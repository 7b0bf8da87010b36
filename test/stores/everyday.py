"""The everyday commands, on whichever server with_store.py provides.

ckpt gets the endpoint, the keys and the server's `options`, and has to learn the rest.
"""

import itertools
import json
import os
import shutil
import socket
import threading
import time
import unittest
from collections import Counter
from contextlib import closing

import trees
from cli_case import (
    CONFLICT,
    DONE,
    FAILED,
    KIB,
    MIB,
    NOT_FOUND,
    TIMEOUT_S,
    GatedCase,
)
from proxy import Exchange, Proxy, flip_request, is_readable, without

LACKS = os.environ["CKPT_TEST_STORE_LACKS"].split()
OPTIONS = os.environ["CKPT_TEST_OPTIONS"].split()
PART = 5 * MIB
# A pack, an object that is streamed from its file, and an object of three parts.
SMALL, ONE_PUT, MULTIPART = 64 * KIB, 2 * MIB, 2 * PART + KIB
INLINE = ("-o", "inline_threshold=1MiB")
POLL_INTERVAL_S = 0.1
# On SeaweedFS, the losers of each of its five races wait for a lock.
DOCTOR_TIMEOUT_S = 300
COLLECT = ("gc", "--delete", "--older-than", "0")


def needs(capability):
    """See test/support/capability.h."""
    return unittest.skipIf(capability in LACKS, f"the store lacks {capability}")


def is_second_part(exchange):
    return exchange.entry.query.get("partNumber") == "2"


def is_completion(exchange):
    return exchange.command == "POST" and "uploadId" in exchange.entry.query


class StoreCase(GatedCase):
    options = OPTIONS

    def start(self, *arguments, env=None, **others):
        flags = [f"--option={each}" for each in (f"part_size={PART}", *self.options)]
        return super().start(*flags, *arguments, env={"AWS_REGION": ""} | (env or {}), **others)

    def through(self, rule):
        self.proxy = self.enterContext(Proxy(rule))
        return self.proxy.environment

    def write_long_metadata(self):
        """Files that, with INLINE, make `_metadata` longer than a part."""
        for number in range(PART // MIB + 1):
            self.write(f"inline-{number}", MIB)

    def assert_restores(self, url, source=None):
        self.ckpt("restore", url, self.target)
        self.assertEqual(trees.describe(self.target), trees.describe(source or self.source))
        shutil.rmtree(self.target)

    def states(self):
        listed = self.ckpt_json("ls", self.s3_job)["checkpoints"]
        return {each["checkpoint_id"]: each["state"] for each in listed}

    def state_objects(self):
        return [key for key in self.stored_keys("") if "/_" not in key]

    def wait_for_the_next_second(self):
        """Some stores list whole seconds, and gc spares what is as new as the last checkpoint."""

        def store_time():
            self.bucket.put(f"clock-{self.prefix}", b"tick")
            return self.bucket.head(f"clock-{self.prefix}")["last-modified"]

        start = store_time()
        while store_time() == start:
            time.sleep(POLL_INTERVAL_S)

    def kill_save_before_its_upload_completes(self):
        """Leave checkpoint 1 with an unfinished upload, and give that upload's key."""
        self.write("file", MULTIPART)
        keys = []

        def rule(exchange):
            if not is_completion(exchange):
                return exchange.reply()
            keys.append(exchange.entry.key)
            return self.gate.hold()

        process = self.start_through(rule, "save", self.source, self.s3_job)
        self.gate.wait_until_reached()
        process.kill()
        process.wait()
        self.assertEqual(len(self.bucket.list_uploads(keys[0])), 1)
        return keys[0]


class SaveTest(StoreCase):
    def assert_round_trip(self, *flags):
        pointer = self.ckpt("save", self.source, self.s3_job, *flags)
        self.assertEqual(self.ckpt("latest", self.s3_root), pointer)
        self.ckpt("verify", "--deep", pointer)
        self.assert_restores(self.s3_job)

    def test_small_files(self):
        for name, size in {"empty": 0, "inline": 10, "a b+c/packed": SMALL}.items():
            self.write(name, size)
        self.assert_round_trip()

    def test_a_file_in_one_put(self):
        self.write("file", ONE_PUT)
        self.assert_round_trip()

    def test_a_file_in_parts(self):
        content = self.write("file", MULTIPART).read_bytes()
        self.assert_round_trip()
        (key,) = self.state_objects()
        self.assertTrue(self.bucket.get(key) == content)
        self.assertEqual(self.bucket.list_uploads(key), [])

    def test_metadata_longer_than_a_part(self):
        self.write_long_metadata()
        self.assert_round_trip(*INLINE)
        head = self.bucket.head(f"{self.prefix}/job/chk-1/_metadata")
        self.assertGreater(int(head["content-length"]), PART)

    def test_incremental_saves_keep_only_what_is_needed(self):
        self.write("constant", MULTIPART)
        counts = []
        for number in range(1, 6):
            self.write("changing", ONE_PUT)
            saved = self.ckpt_json("save", self.source, self.s3_job, "--incremental", "--keep", "2")
            self.assertIsNone(saved["retention_error"])
            self.assertEqual(saved["bytes_reused"], MULTIPART if number > 1 else 0)
            self.assertEqual(saved["bytes_freed"] >= ONE_PUT, number > 2)
            counts.append(len(self.stored_keys("")))
        self.assertEqual(self.states(), {4: "complete", 5: "complete"})
        self.assertEqual(len(self.stored_keys("shared/")), 3)
        self.assertEqual(counts[-1], counts[-2], "each save leaves something behind")
        self.ckpt("verify", "--deep", self.s3_job)
        self.assert_restores(self.s3_job)


class CopyTest(StoreCase):
    def test_small_and_large_objects(self):
        # Above eight parts, an object is copied in ranges.
        self.write("large", 8 * PART + MIB)
        self.write("whole", ONE_PUT)
        self.write("packed", SMALL)
        original = self.ckpt("save", self.source, self.s3_job)
        copy = self.ckpt("cp", original, f"{self.s3_root}/copy")
        self.ckpt("rm", original)
        self.assert_restores(copy)
        self.ckpt("rm", copy)


class RemovalTest(StoreCase):
    def test_the_id_of_a_removed_checkpoint_is_free_again(self):
        for _ in range(2):
            self.write("file", SMALL)
            pointer = self.ckpt("save", self.source, self.s3_job, "--id", "1")
            self.assert_restores(pointer)
            self.ckpt("rm", pointer)
            self.assertEqual(self.stored_keys("chk-1/"), [])
            self.ckpt_fails(NOT_FOUND, "latest", self.s3_job)

    def test_rm_of_a_killed_save(self):
        key = self.kill_save_before_its_upload_completes()
        self.assertEqual(self.states(), {1: "incomplete"})
        self.ckpt("rm", f"{self.s3_job}/chk-1")
        self.assertEqual(self.bucket.list_uploads(key), [])
        self.assertEqual(self.stored_keys("chk-1/"), [])

    def test_rm_ends_a_running_save(self):
        self.write("file", MULTIPART)
        for is_held in (is_second_part, is_completion):
            with self.subTest(is_held.__name__):
                saver = self.start_until(is_held, "save", self.source, self.s3_job, "--id", "1")
                self.ckpt("rm", f"{self.s3_job}/chk-1")
                self.gate.open()
                self.finish(saver, CONFLICT)
                self.assertEqual(self.stored_keys("chk-1/"), [])

    def test_keep_frees_a_killed_save(self):
        key = self.kill_save_before_its_upload_completes()
        self.write("file", SMALL)
        saved = self.ckpt_json("save", self.source, self.s3_job, "--keep", "1")
        self.assertIsNone(saved["retention_error"])
        self.assertEqual(self.bucket.list_uploads(key), [])
        self.assertEqual(self.states(), {2: "complete"})

    def test_gc_deletes_only_unreferenced_state(self):
        self.write("constant", ONE_PUT)
        for _ in range(2):
            self.write("changing", ONE_PUT)
            self.ckpt("save", self.source, self.s3_job, "--incremental")
            self.wait_for_the_next_second()
        self.assertEqual(self.ckpt_json(*COLLECT, self.s3_root)["garbage"], [])
        self.ckpt("rm", f"{self.s3_job}/chk-1")
        self.assertEqual(self.ckpt_json("gc", "--delete", self.s3_root)["garbage"], [])

        self.assertEqual(self.ckpt_json(*COLLECT, self.s3_root)["garbage_size"], ONE_PUT)
        self.assertEqual(len(self.stored_keys("shared/")), 2)
        self.assert_restores(self.s3_job)


class RaceTest(StoreCase):
    def test_a_committed_id_is_a_conflict(self):
        self.write("file", SMALL)
        self.ckpt("save", self.source, self.s3_job, "--id", "1")
        first = self.source.rename(self.scratch / "first")
        self.write("file", SMALL)
        self.ckpt_fails(CONFLICT, "save", self.source, self.s3_job, "--id", "1")
        self.assert_restores(self.s3_job, first)

    @needs("conditional_writes")
    def test_one_of_several_savers_wins(self):
        sources = [self.write(f"{number}/file", SMALL).parent for number in range(3)]
        all_claim = threading.Barrier(len(sources), timeout=TIMEOUT_S)

        def claim_together():
            is_first = threading.Lock()

            def rule(exchange):
                if exchange.command == "PUT" and is_first.acquire(blocking=False):
                    exchange.read_body()
                    all_claim.wait()
                exchange.reply()

            return rule

        savers = [
            self.start_through(claim_together(), "save", source, self.s3_job, "--id", "1")
            for source in sources
        ]
        outputs = [saver.communicate(timeout=TIMEOUT_S) for saver in savers]
        statuses = [saver.returncode for saver in savers]
        self.assertEqual(Counter(statuses), {DONE: 1, CONFLICT: len(savers) - 1}, outputs)
        self.assert_restores(self.s3_job, sources[statuses.index(DONE)])

    def assert_commit_spares_a_rival(self, *flags):
        key = f"{self.prefix}/job/chk-1/_metadata"

        def rule(exchange):
            if exchange.is_commit():
                self.bucket.put(key, b"a rival's")
            exchange.reply()

        self.ckpt_fails(CONFLICT, "save", self.source, self.s3_job, *flags, env=self.through(rule))
        self.assertEqual(self.bucket.get(key), b"a rival's")

    @needs("conditional_writes")
    def test_a_commit_spares_a_rival(self):
        self.write("file", SMALL)
        self.assert_commit_spares_a_rival("--id", "1")

    @needs("conditional_writes")
    def test_a_commit_longer_than_a_part_spares_a_rival(self):
        self.write_long_metadata()
        self.assert_commit_spares_a_rival("--id", "1", *INLINE)


class DamageTest(StoreCase):
    """A bit flips between ckpt and the store."""

    def assert_one_flip_is_mended(self, is_chosen):
        hits = []

        def rule(exchange):
            if is_chosen(exchange) and not hits:
                hits.append(exchange.entry)
                return flip_request(exchange)
            return exchange.reply()

        self.finish(self.start("save", self.source, self.s3_job, env=self.through(rule)))
        self.assertTrue(hits)
        self.assert_restores(self.s3_job)

    def assert_lasting_flips_fail(self, is_chosen):
        def rule(exchange):
            (flip_request if is_chosen(exchange) else Exchange.reply)(exchange)

        job = f"{self.s3_root}/never"
        errors = self.ckpt_fails(FAILED, "save", self.source, job, env=self.through(rule))
        self.assertNotIn("timeout", errors)
        self.ckpt_fails(NOT_FOUND, "latest", job)

    def assert_never_committed(self, size, is_chosen):
        self.write("file", size)
        self.assert_one_flip_is_mended(is_chosen)
        self.assert_lasting_flips_fail(is_chosen)

    def test_a_small_put(self):
        self.assert_never_committed(SMALL, lambda exchange: exchange.is_state("PUT"))

    def test_a_large_put(self):
        self.assert_never_committed(ONE_PUT, lambda exchange: exchange.is_state("PUT"))

    def test_a_part(self):
        self.assert_never_committed(MULTIPART, is_second_part)

    def test_one_attempt_at_a_commit(self):
        self.write("inline", KIB)
        self.assert_one_flip_is_mended(Exchange.is_commit)

    @needs("upload_checks")
    def test_every_attempt_at_a_commit(self):
        self.write("inline", KIB)
        self.assert_lasting_flips_fail(Exchange.is_commit)


class StalledUploadTest(StoreCase):
    """ckpt gives up on a PUT of which the store has half, and sends it again."""

    def assert_the_object_survives(self, size, count):
        for number in range(count):
            self.write(str(number), size)
        puts, stalled, has_dropped = itertools.count(1), {}, threading.Event()

        def send_half(exchange):
            body = exchange.read_body()
            with closing(exchange.server.connect_to_store()) as store:
                store.putrequest("PUT", exchange.path, skip_host=True, skip_accept_encoding=True)
                for name, value in without(exchange.entry.headers, "expect"):
                    store.putheader(name, value)
                store.endheaders(body[: len(body) // 2])
                exchange.stall()
                store.sock.shutdown(socket.SHUT_WR)
                is_readable(store.sock, TIMEOUT_S)

        def rule(exchange):
            first = stalled.get(exchange.path)
            if exchange.is_state("PUT") and next(puts) == count:
                stalled[exchange.path] = exchange
                send_half(exchange)
                return has_dropped.set()
            # Keep ckpt's order: if it has hung up, the store learns so before the repeat.
            if first and not has_dropped.is_set() and is_readable(first.connection):
                has_dropped.wait(TIMEOUT_S)
            return exchange.reply()

        options = ("-o", "pack_size=0", "-o", "stall_timeout=3s")
        self.finish(self.start("save", self.source, self.s3_job, *options, env=self.through(rule)))
        self.assertTrue(has_dropped.wait(TIMEOUT_S))
        self.assert_restores(self.s3_job)

    def test_the_last_of_many_small_puts(self):
        self.assert_the_object_survives(SMALL, 60)

    def test_the_last_of_many_large_puts(self):
        self.assert_the_object_survives(MIB + KIB, 30)

    def test_without_checksums(self):
        self.options = [*self.options, "upload_checksum=none"]
        self.assert_the_object_survives(SMALL, 60)


class DoctorTest(StoreCase):
    def examine(self, status):
        doctor = self.start("doctor", "--json", self.s3_root)
        doctor.wait(DOCTOR_TIMEOUT_S)
        report = json.loads(self.finish(doctor, status)[0])
        self.assertEqual(report["fit"], status == DONE)
        self.assertEqual(report["left_behind"], [])
        self.assertEqual(self.bucket.list_keys(f"{self.prefix}/"), [])
        return report

    def test_the_store_on_which_these_commands_work_is_fit(self):
        self.examine(DONE)

    def test_single_writer_is_asked_for_only_where_conditions_are_ignored(self):
        self.write("file", SMALL)
        self.options = []
        if "conditional_writes" not in LACKS:
            self.ckpt("save", self.source, self.s3_job)
            return

        failed = [each for each in self.examine(FAILED)["checks"] if each["result"] == "failed"]
        self.assertTrue(failed)
        for check in failed:
            self.assertIn("single_writer", check["remedy"])
        self.assertIn("single_writer", self.ckpt_fails(FAILED, "save", self.source, self.s3_job))
        self.assertEqual(self.stored_keys("chk-1/_metadata"), [])
