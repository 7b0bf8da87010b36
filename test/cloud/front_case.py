"""Runs ckpt against the buckets of a Front, with no settings but the endpoint and keys."""

import shutil
import threading
import time

from cli_case import CONFLICT, DONE, KIB, MIB, NOT_FOUND, TIMEOUT_S, CliCase
from proxy import Gate
from s3_front import WRITER, Bucket, Front

SMALL_PARTS = ("-o", "part_size=5MiB")
IN_PARTS = 11 * MIB


class FrontCase(CliCase):
    """`subject` is the bucket under test, and `plain` an ordinary one beside it."""

    def serve(self, subject, *others):
        self.subject, self.plain = subject, Bucket("plain")
        self.front = self.enterContext(Front(subject, self.plain, *others))
        self.environment = self.front.by_name | WRITER.environment | {"AWS_REGION": ""}
        self.job = f"{subject.url}/jobs/job"
        self.write("inline")
        self.write("folder/packed", 100 * KIB)

    def start(self, *arguments, env=None, **options):
        return super().start(*arguments, env=self.environment | (env or {}), **options)

    def tearDown(self):
        self.assertEqual(self.front.refusals, [], "a request broke the bucket's rules")

    def take_refusals(self):
        """Those that the test expects."""
        self.front.wait_until_idle()
        taken, self.front.refusals = self.front.refusals, []
        return taken

    def assert_refused_only(self, operation):
        self.assertLessEqual({each.split(":")[0] for each in self.take_refusals()}, {operation})

    def save(self, *arguments, **options):
        return self.ckpt("save", self.source, self.job, *arguments, **options)

    def assert_restores(self, url, **options):
        self.ckpt("restore", url, self.target, **options)
        self.assert_restored()
        shutil.rmtree(self.target)

    def states(self, url=None):
        """Of each checkpoint, in the order of `ls`."""
        found = self.ckpt_json("ls", url or self.job)["checkpoints"]
        return [(each["checkpoint_id"], each["state"]) for each in found]

    def kill_a_save(self, *arguments):
        """Leave an unfinished upload, and nothing else, in the next checkpoint's folder."""
        gate = Gate()

        def hold_completion(call):
            if call.operation == "CompleteMultipartUpload":
                gate.hold()
                raise ConnectionError("the request never arrives")

        large = self.scratch / "large"
        large.mkdir()
        (large / "file").write_bytes(b"x" * IN_PARTS)
        self.front.before = hold_completion
        process = self.start("save", large, self.job, *SMALL_PARTS, *arguments)
        gate.wait_until_reached()
        process.kill()
        process.wait()
        gate.open()
        self.front.wait_until_idle()
        self.front.before = lambda call: None
        self.assertTrue(self.subject.uploads)


class EverydayCommands:
    def test_save_and_each_way_to_read_it(self):
        self.write("whole", 2 * MIB)
        self.write("in parts", IN_PARTS)
        pointer = self.save(*SMALL_PARTS)
        self.assertEqual(pointer, f"{self.job}/chk-1")
        self.assertTrue(self.front.calls_of("CompleteMultipartUpload"))
        for url in (self.job, pointer, f"{pointer}/_metadata", f"{self.subject.url}/jobs"):
            self.assertEqual(self.ckpt("latest", url), pointer)
        self.assertEqual(self.states(self.subject.url), [(1, "complete")])
        self.assertEqual(self.ckpt_json("inspect", pointer)["tree_file_count"], 4)
        (verdict,) = self.ckpt_json("verify", "--deep", self.job)["checkpoints"]
        self.assertEqual((verdict["result"], verdict["checksums"]), ("sound", True))
        self.assert_restores(self.job)
        self.ckpt("rm", pointer)
        self.assertEqual(self.subject.store.list_keys("jobs/job/chk-1/"), [])
        self.ckpt_fails(NOT_FOUND, "latest", self.job)

    def test_job_at_the_top_of_the_bucket(self):
        self.job = self.subject.url
        self.save()
        self.assertEqual(self.save("--keep", "1"), f"{self.job}/chk-2")
        self.assertEqual(self.states(), [(2, "complete")])
        self.assert_restores(f"{self.job}/")

    def test_order_of_checkpoints_across_pages(self):
        self.subject.page_size = 2
        ids = [1, 2, 9, 10, 11, 100]
        for number in ids:
            self.save("--id", str(number))
        self.assertEqual(self.states(), [(number, "complete") for number in ids])
        self.assertEqual(self.ckpt("latest", self.job), f"{self.job}/chk-100")
        self.assertEqual(self.ckpt("latest", f"{self.job}/chk-1"), f"{self.job}/chk-1")
        self.ckpt("rm", f"{self.job}/chk-1")
        self.save("--keep", "4")
        self.assertEqual([number for number, _ in self.states()], [10, 11, 100, 101])

    def test_incremental_saves_with_retention(self):
        self.subject.page_size = 2
        self.write("constant", MIB + 1)
        for number in range(4):
            self.write("changing", MIB + 1)
            saved = self.ckpt_json("save", self.source, self.job, "--incremental", "--keep", "2")
            self.assertEqual(saved["bytes_reused"] > MIB, number > 0)
            self.assertEqual((saved["retention_error"], saved["bytes_held_back"]), (None, 0))
        self.assertEqual(self.states(), [(3, "complete"), (4, "complete")])
        needed = {
            file["uri"].removeprefix(f"{self.subject.url}/")
            for number in (3, 4)
            for file in self.ckpt_json("inspect", f"{self.job}/chk-{number}")["files"]
        }
        self.assertCountEqual(self.subject.store.list_keys("jobs/job/shared/"), needed)
        self.assert_restores(self.job)

    def test_copies_within_the_bucket_and_to_and_from_another(self):
        self.write("whole", 2 * MIB)
        self.job = f"{self.subject.url}/a b+c:é"
        pointer = self.save("--incremental")
        for url in (
            f"{self.subject.url}/copy",
            f"{self.plain.url}/job",
            f"{self.subject.url}/back",
        ):
            copied = self.ckpt_json("cp", pointer, url)
            self.assertGreaterEqual(copied["bytes_copied"], 2 * MIB)
            pointer = copied["pointer"]
            self.assertEqual(pointer, f"{url}/chk-1")
            self.assert_restores(pointer)

    def test_copy_in_parts(self):
        self.write("large", 41 * MIB)
        copy = self.ckpt("cp", "--shallow", self.save(), f"{self.subject.url}/copy", *SMALL_PARTS)
        self.assertTrue(self.front.calls_of("UploadPartCopy"))
        self.assert_restores(copy)

    def test_rm_of_a_killed_save(self):
        self.save()
        self.kill_a_save()
        self.subject.page_size = 1
        for name in "abc":  # Enough for several pages.
            key = f"jobs/job/chk-2/{name}"
            self.subject.uploads[self.subject.store.begin_upload(key)] = key, time.time()
        self.assertEqual(self.ckpt("latest", self.job), f"{self.job}/chk-1")
        self.ckpt("rm", f"{self.job}/chk-2")
        self.assertEqual((self.subject.uploads, self.states()), ({}, [(1, "complete")]))
        self.assert_restores(self.job)

    def test_gc_takes_a_killed_save_and_unused_state(self):
        self.subject.page_size = 2
        self.write("replaced", MIB + 1)
        first = self.save("--incremental")
        unused = set(self.subject.store.list_keys("jobs/job/shared/"))
        self.ckpt("rm", first)
        self.kill_a_save("-o", "claim_lease=1s")
        deadline = time.monotonic() + TIMEOUT_S
        # Until the store's clock shows that the claim has lapsed.
        while self.subject.uploads or unused & set(self.subject.store.list_keys()):
            self.assertLess(time.monotonic(), deadline)
            self.save()
            self.ckpt("gc", f"{self.subject.url}/jobs", "--older-than", "0", "--delete")
        self.ckpt("verify", self.job)
        self.assert_restores(self.job)

    def test_doctor(self):
        report = self.ckpt_json("doctor", self.job)
        self.assertEqual([each for each in report["checks"] if each["result"] != "ok"], [])
        self.assertEqual((report["fit"], report["left_behind"]), (True, []))
        self.assertEqual((self.subject.store.list_keys(), self.subject.uploads), ([], {}))

    def test_one_saver_wins_an_id(self):
        savers, first_writes = 3, []
        together, lock = threading.Barrier(savers), threading.Lock()

        def gather(call):
            if call.operation == "PutObject":
                with lock:
                    first_writes.append(call)
                    is_first = len(first_writes) <= savers
                if is_first:
                    together.wait(TIMEOUT_S)

        self.front.before = gather
        processes = [self.start("save", self.source, self.job, "--id", "7") for _ in range(savers)]
        statuses = [process.wait(TIMEOUT_S) for process in processes]
        self.assertCountEqual(statuses, [DONE, CONFLICT, CONFLICT])
        self.assertEqual(self.states(), [(7, "complete")])
        self.assert_restores(self.job)

    def test_new_owner_fences_the_old(self):
        old, new = (f"epoch={self.ckpt('acquire', self.job)}" for _ in range(2))
        self.ckpt_fails(CONFLICT, "save", self.source, self.job, "-o", old)
        self.assert_restores(self.save("-o", new))
