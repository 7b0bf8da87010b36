"""ckpt latest over several roots, with savepoints, and with --sound."""

import itertools
import json
import os
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import flink_format as flink
from cli_case import DAMAGED, DONE, FAILED, KIB, NOT_FOUND, USAGE, GatedCase
from flink_cases import CASES
from proxy import Proxy, Reply, refuse

JOB, OTHER_JOB, FIXED_JOB = "a" * 32, "b" * 32, "0" * 32
NOON, HOUR = 1_700_000_000, 3600
BOTH = ("--savepoints", "--sound")


def savepoint_name(job, number):
    """Names sort against the ids, so that no test passes by the order of a listing."""
    return f"savepoint-{job[:6]}-{999 - number:012x}"


class LatestCase(GatedCase):
    def latest(self, *arguments, status=DONE, **options):
        output, errors = self.finish(self.start("latest", "--json", *arguments, **options), status)
        self.errors = errors
        return json.loads(output)

    def put(self, key, body):
        self.bucket.put(f"{self.prefix}/{key}", body)
        return f"{self.s3_root}/{key}"

    def upload(self, folder, number, files=None):
        url = self.put(f"{folder}/_metadata", flink.checkpoint(files or {}, number))
        return url.removesuffix("/_metadata")


class OrderTest(LatestCase):
    def commit(self, folder, number, seconds):
        path = self.scratch / folder / "_metadata"
        path.parent.mkdir(parents=True)
        path.write_bytes(flink.checkpoint({}, number))
        os.utime(path, (NOON + seconds, NOON + seconds))
        return f"file://{path.parent}"

    def checkpoint(self, job, number, seconds, root="app/checkpoints"):
        return self.commit(f"{root}/{job}/chk-{number}", number, seconds)

    def savepoint(self, job, number, seconds, root="app/savepoints"):
        return self.commit(f"{root}/{savepoint_name(job, number)}", number, seconds)

    def assert_newest(self, pointer, rival=None):
        roots = ("app/checkpoints", "app/savepoints")
        for arguments in (roots, roots[::-1], ("app",), ("app/savepoints", "app", *roots, pointer)):
            found = self.latest(*arguments, "--savepoints")
            self.assertEqual((found["pointer"], found["rival"]), (pointer, rival))
            self.assertEqual(found["uncertain"], rival is not None)
            self.assertEqual(found["savepoint"], "/savepoint-" in pointer)
            self.assertIn(rival, self.errors) if rival else self.assertEqual(self.errors, "")
        shutil.rmtree(self.scratch / "app")

    def test_ids_order_one_jobs_savepoint_and_checkpoint_that_are_a_moment_apart(self):
        for seconds in (-20, -0.001, 0, 0.001, 20):
            self.checkpoint(JOB, 7, 0)
            self.assert_newest(self.savepoint(JOB, 8, seconds))
            self.savepoint(JOB, 6, seconds)
            self.assert_newest(self.checkpoint(JOB, 7, 0))

    def test_ids_order_one_jobs_savepoints_whatever_a_copy_did_to_their_times(self):
        self.savepoint(JOB, 3, 5)
        self.assert_newest(self.savepoint(JOB, 9, 0))
        self.assert_newest(self.savepoint(JOB, 9, 0), rival=self.savepoint(JOB, 3, HOUR))

    def test_a_slow_or_copied_savepoint_does_not_beat_a_later_checkpoint(self):
        self.assert_newest(self.checkpoint(JOB, 7, 0), rival=self.savepoint(JOB, 6, HOUR))

    def test_a_job_that_started_over_with_the_same_id(self):
        self.assert_newest(self.checkpoint(JOB, 2, HOUR), rival=self.savepoint(JOB, 500, 0))
        self.assert_newest(
            self.savepoint(FIXED_JOB, 2, HOUR), rival=self.checkpoint(FIXED_JOB, 500, 0)
        )

    def test_times_order_different_jobs(self):
        self.checkpoint(OTHER_JOB, 500, 0)
        self.assert_newest(self.savepoint(JOB, 3, HOUR))
        self.savepoint(OTHER_JOB, 500, 0)
        self.assert_newest(self.checkpoint(JOB, 3, HOUR))
        self.assert_newest(self.savepoint(JOB, 3, 0.5), rival=self.checkpoint(OTHER_JOB, 500, 0))

    def test_in_one_second_the_restored_job_has_the_higher_id(self):
        self.assert_newest(self.checkpoint(JOB, 8, 0), rival=self.savepoint(OTHER_JOB, 7, 0))
        self.assert_newest(self.savepoint(JOB, 8, 0), rival=self.checkpoint(OTHER_JOB, 7, 0))

    def test_a_standby_copy_that_lags_does_not_win_by_its_time(self):
        self.checkpoint(JOB, 4, 10, root="app/savepoints/standby")
        self.assert_newest(self.checkpoint(JOB, 5, 0))

    def test_savepoints_are_found_wherever_they_lie(self):
        job = f"app/checkpoints/{JOB}"
        for root in (job, f"{job}/savepoints", "app/savepoints/2023/11"):
            self.checkpoint(JOB, 7, 0)
            self.assert_newest(self.savepoint(JOB, 8, 1, root))
        self.checkpoint(JOB, 7, 0)
        renamed = self.commit("app/savepoints/before-upgrade", 8, HOUR)
        self.assertEqual(self.latest("app", "--savepoints")["pointer"], renamed)

    def test_unfinished_savepoints_and_other_programs_folders_do_not_count(self):
        pointer = self.checkpoint(JOB, 7, 0)
        for name in (f"{savepoint_name(JOB, 8)}/data", "table/_metadata"):
            path = self.scratch / "app/savepoints" / name
            path.parent.mkdir(parents=True)
            path.write_bytes(b"PAR1" * 10)
        self.assert_newest(pointer)

    def test_without_the_flag_a_newer_savepoint_is_named_but_not_chosen(self):
        self.savepoint(JOB, 3, 0)
        savepoint = self.savepoint(JOB, 8, HOUR)
        self.assertIn(savepoint, self.ckpt_fails(NOT_FOUND, "latest", "app"))
        found = self.latest("app", status=NOT_FOUND)
        self.assertEqual((found["pointer"], found["newer_savepoint"]), (None, savepoint))

        old = self.checkpoint(OTHER_JOB, 2, -HOUR)
        for roots in (["app"], ["app/checkpoints", savepoint]):
            found = self.latest(*roots)
            self.assertEqual((found["pointer"], found["newer_savepoint"]), (old, savepoint))
            self.assertIn(savepoint, self.errors)
        self.assertEqual(self.ckpt("latest", savepoint), savepoint)

        newest = self.checkpoint(JOB, 9, HOUR)
        self.assertEqual(self.ckpt("latest", "app"), newest)

    def test_every_root_is_checked_as_an_operand(self):
        self.checkpoint(JOB, 1, 0)
        for root in ("", "s3:/bucket", "$ROOT/savepoints"):
            self.ckpt_fails(USAGE, "latest", "app", root)


class StoreTest(LatestCase):
    def setUp(self):
        super().setUp()
        self.roots = (f"{self.s3_root}/checkpoints", f"{self.s3_root}/savepoints")

    def test_whole_seconds_and_spellings(self):
        def in_one_second(exchange):
            reply = exchange.forward()
            body = re.sub(rb"(?<=<LastModified>)[^<]*", b"2020-01-01T00:00:00.000Z", reply.body)
            exchange.answer(Reply(reply.status, reply.headers, body))

        savepoint = self.upload(f"savepoints/{savepoint_name(JOB, 8)}", 8)
        self.upload(f"checkpoints/{JOB}/chk-7", 7)
        env = self.enterContext(Proxy(in_one_second)).environment
        for roots in itertools.permutations((*self.roots, self.roots[1].replace("s3", "s3p", 1))):
            self.assertEqual(self.ckpt("latest", *roots, *BOTH, env=env), savepoint)

    def test_a_stop_between_two_listings_is_not_missed(self):
        self.upload(f"checkpoints/{OTHER_JOB}/chk-1", 1)
        self.upload(f"checkpoints/{JOB}/chk-7", 7)
        process = self.start_until(
            lambda exchange: JOB in exchange.entry.target, "latest", *self.roots, *BOTH
        )
        savepoint = self.upload(f"savepoints/{savepoint_name(JOB, 8)}", 8)
        self.bucket.delete(f"{self.prefix}/checkpoints/{JOB}/chk-7/_metadata")
        self.gate.open()
        self.assertEqual(self.finish(process)[0], f"{savepoint}\n")

    def test_a_checkpoint_that_flink_is_deleting_gives_way_to_its_successor(self):
        self.upload(f"checkpoints/{OTHER_JOB}/chk-1", 1)
        self.upload(f"checkpoints/{JOB}/chk-7", 7, {"state": 5})
        process = self.start_until(
            lambda exchange: exchange.entry.key.endswith("/state"), "latest", *self.roots, *BOTH
        )
        successor = self.upload(f"checkpoints/{JOB}/chk-8", 8)
        self.gate.open()
        self.assertEqual(self.finish(process)[0], f"{successor}\n")

    def test_what_cannot_be_seen_is_a_failure_and_no_reason_to_fall_back(self):
        self.upload(f"checkpoints/{JOB}/chk-6", 6)
        self.upload(f"savepoints/{savepoint_name(JOB, 5)}", 5)
        self.upload(f"checkpoints/{JOB}/chk-7", 7, {self.put("elsewhere/state", b"12345"): 5})
        for hidden in ("savepoints", "savepoint-", "chk-7", "chk-7/_metadata", "elsewhere/state"):

            def rule(exchange, hidden=hidden):
                is_hidden = hidden in exchange.entry.target
                refuse(403, "AccessDenied")(exchange) if is_hidden else exchange.reply()

            with self.subTest(hidden), Proxy(rule) as proxy:
                errors = self.ckpt_fails(
                    FAILED, "latest", *self.roots, *BOTH, env=proxy.environment
                )
                self.assertIn("403", errors)
        self.ckpt_fails(FAILED, "latest", *self.roots, "s3://no-such-bucket/savepoints", *BOTH)

        def stall(exchange):
            exchange.stall() if exchange.entry.key.endswith("/state") else exchange.reply()

        env = self.enterContext(Proxy(stall)).environment
        self.ckpt_fails(FAILED, "latest", *self.roots, *BOTH, "-o", "timeout=300ms", env=env)

    def test_what_cannot_be_checked_is_a_failure_too(self):
        self.upload(f"checkpoints/{JOB}/chk-6", 6)
        own = self.put(f"checkpoints/{JOB}/shared/state", b"12345")
        for path in ("s3://no-such-bucket/state", "hdfs://node/state"):
            self.upload(f"checkpoints/{JOB}/chk-7", 7, {own: 5, path: 5})
            self.ckpt_fails(FAILED, "latest", *self.roots, *BOTH)
        self.put(f"checkpoints/{JOB}/chk-7/_metadata", flink.metadata(version=99))
        self.ckpt_fails(FAILED, "latest", *self.roots, *BOTH)

    def test_sound_falls_back_through_jobs_and_savepoints(self):
        oldest = self.upload(f"checkpoints/{OTHER_JOB}/chk-1", 1)
        job = f"checkpoints/{JOB}"
        files = {self.put(f"{job}/shared/{number}", b"12345"): 5 for number in range(40)}
        sound = self.upload(f"{job}/chk-2", 2, files)
        unsound = [
            self.upload(f"{job}/chk-3", 3, files | {f"{self.s3_root}/{job}/shared/lost": 5}),
            self.upload(f"{job}/chk-4", 4, files | {f"{self.s3_root}/{job}/shared/7": 6}),
            self.upload(f"savepoints/{savepoint_name(JOB, 5)}", 5, {"lost": 5}),
        ]
        for number, body in enumerate((b"", flink.checkpoint({})[:-1], b"overwritten" * 9), 6):
            unsound.append(self.put(f"{job}/chk-{number}/_metadata", body).rpartition("/")[0])

        found = self.latest(*self.roots, *BOTH)
        self.assertEqual(found["pointer"], sound)
        self.assertEqual([each["pointer"] for each in found["skipped"]], unsound[::-1])
        self.assertIn("shared/lost is missing", found["skipped"][-1]["reason"])
        for pointer in unsound:
            self.assertIn(f"'{pointer}'", self.errors)

        self.bucket.delete(f"{self.prefix}/{job}/shared/0")
        self.assertEqual(self.latest(*self.roots, *BOTH)["pointer"], oldest)
        found = self.latest(f"{self.s3_root}/{job}", "--sound", status=DAMAGED)
        self.assertEqual((found["pointer"], len(found["skipped"])), (None, 6))

    def test_sound_on_checkpoints_of_ckpt(self):
        for job in (self.s3_job, f"file://{self.file_job}"):
            self.write("file", 100 * KIB)
            pointers = [self.ckpt("save", self.source, job) for _ in range(3)]
            state = self.ckpt_json("inspect", pointers[1])["files"][0]["uri"]
            for url in (state, f"{pointers[2]}/_manifest"):
                if job == self.s3_job:
                    self.bucket.delete(url.split("/", 3)[3])
                else:
                    os.remove(url.removeprefix("file://"))
            self.ckpt_fails(DAMAGED, "latest", job)
            found = self.latest(job, "--sound")
            skipped = [each["pointer"] for each in found["skipped"]]
            self.assertEqual([*skipped, found["pointer"]], pointers[::-1])
            self.ckpt_fails(DAMAGED, "latest", pointers[1], "--sound")


class RealStateTest(LatestCase):
    def test_heap_rocksdb_and_forst(self):
        for name in ("v220-hashmap-files", "v220-rocksdb-incremental", "v220-forst-async"):
            with self.subTest(name):
                folder = CASES[name].copy_to(self.scratch)
                older, newest = (
                    f"file://{self.scratch}/{each['key'].removesuffix('/_metadata')}"
                    for each in CASES[name].facts["metadata"][-2:]
                )
                self.assertEqual(self.ckpt("latest", folder, *BOTH), newest)
                old, new = (
                    {each["uri"] for each in self.ckpt_json("inspect", pointer)["files"]}
                    for pointer in (older, newest)
                )
                os.remove(min(new - old).removeprefix("file://"))
                found = self.latest(folder, *BOTH)
                self.assertEqual(
                    (found["pointer"], found["skipped"][0]["pointer"]), (older, newest)
                )

    def test_a_checkpoint_that_flink_wrote_broken_gives_way_to_its_savepoint(self):
        folder = CASES["v220-broken-claim-savepoint"].copy_to(self.scratch)
        (savepoint,) = folder.glob("savepoints/*")
        os.utime(savepoint / "_metadata", (NOON, NOON))
        found = self.latest(folder, *BOTH)
        self.assertEqual((found["pointer"], found["checkpoint_id"]), (f"file://{savepoint}", 1))
        self.assertEqual(len(found["skipped"]), 1)


class RoundTripsTest(LatestCase):
    def round_trips(self, *arguments):
        """The longest chain of requests, of which each came after the one before was answered."""
        lock, longest = threading.Lock(), 0

        def rule(exchange):
            nonlocal longest
            length = longest + 1
            reply = exchange.forward()
            time.sleep(0.05)
            with lock:
                longest = max(longest, length)
            exchange.answer(reply)

        with Proxy(rule) as proxy:
            self.latest(*arguments, env=proxy.environment)
        return longest

    def test_a_hundred_jobs_of_either_kind(self):
        self.write("file")
        self.ckpt("save", self.source, self.file_job)
        ours = [path for path in self.file_job.rglob("*") if path.is_file()]
        objects = {}
        for number in range(100):
            job = f"{number + 1:06x}" + "c" * 26
            for path in ours:
                objects[f"ours/{job}/{path.relative_to(self.file_job)}"] = path.read_bytes()
            objects[f"flink/{job}/chk-2/_metadata"] = flink.checkpoint({}, 2)
            objects[f"flink/saved/{savepoint_name(job, 1)}/_metadata"] = flink.checkpoint({}, 1)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.put, objects, objects.values()))
        for kind in ("ours", "flink"):
            count = self.round_trips(f"{self.s3_root}/{kind}", *BOTH)
            self.assertLessEqual(count, 40)
