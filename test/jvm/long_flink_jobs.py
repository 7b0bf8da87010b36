"""Jobs on Flink's own distribution. Each test ends in exact results."""

import itertools
import threading
import uuid
from dataclasses import replace

import flink
from cli_case import CONFLICT, DONE, TIMEOUT_S
from flink import ROCKSDB
from jvm_case import JobCase
from proxy import Exchange

HEAP = {"state.backend.type": "hashmap"}
PERIODIC = {"execution.checkpointing.interval": "300ms"}
MERGING = {
    "execution.checkpointing.file-merging.enabled": "true",
    "execution.checkpointing.file-merging.across-checkpoint-boundary": "true",
}


class OnEitherVersion:
    is_plugin = True

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host = cls.start_cluster()
        cls.addClassCleanup(cls.host.kill)

    @classmethod
    def start_cluster(cls, file_system=None):
        settings = cls.s3_settings | {"s3.entropy.key": "_entropy_"}
        return cls.installation(file_system, cls.is_plugin).start_cluster(settings)

    def run_for_three_checkpoints(self, job):
        """Gives the last, which is verified and holds 3000 numbers more than the job began with."""
        for step in (1, 2, 3):
            job.feed(job.first_number + 1000 * step)
            pointer = job.checkpoint()
            self.ckpt("verify", pointer)
        job.cancel()
        return pointer

    def files_of(self, pointer):
        return self.ckpt_json("inspect", pointer)["files"]

    def test_heap_state(self):
        job = self.start_job(HEAP | {"record-bytes": 4096, "parallelism.default": 1})
        pointer = self.run_for_three_checkpoints(job)
        self.assertTrue(any("partNumber" in each.query for each in self.proxy.log))
        commits = [e for e in self.proxy.log if e.method == "PUT" and e.key.endswith("/_metadata")]
        self.assertEqual({each.header("if-none-match") for each in commits}, {"*"})
        self.assertEqual(self.ckpt("latest", job.url), pointer)
        self.assert_resumes(pointer, 3000, HEAP)

    def test_incremental_rocksdb_state_and_rescaling(self):
        folder = self.s3_root.replace("s3", "s3p", 1)
        pointer = self.run_for_three_checkpoints(self.start_job(ROCKSDB, folder=folder))
        self.assertGreaterEqual(sum(each["shared"] for each in self.files_of(pointer)), 6)
        for parallelism in (2, 3, 1):
            self.assert_resumes(
                pointer, 3000, ROCKSDB | {"parallelism.default": parallelism}
            ).cancel()

    def test_both_savepoint_formats(self):
        job = self.start_job(ROCKSDB)
        job.feed(2000)
        job.checkpoint()
        for kind, backend in (("canonical", HEAP), ("native", ROCKSDB)):
            pointer = self.host.call("savepoint", job.id, f"{self.s3_root}/saved", kind.upper())
            self.assertEqual(self.ckpt_json("inspect", pointer)["kind"], f"{kind} savepoint")
            self.assert_resumes(pointer, 2000, backend).cancel()

    def test_file_merging_across_checkpoints(self):
        for backend in (HEAP, ROCKSDB):
            job = self.start_job(backend | MERGING)
            files = []
            for limit in (1000, 2000, 3000):
                job.feed(limit)
                pointer = job.checkpoint()
                files.append({each["uri"]: each["size"] for each in self.files_of(pointer)})
            self.assertTrue(any(size > files[0].get(uri, size) for uri, size in files[2].items()))
            # The job that wrote them still has its files open.
            self.assert_resumes(pointer, 3000, backend | MERGING).cancel()
            job.cancel()


class OldFlinkTest(OnEitherVersion, JobCase):
    version = flink.OLD
    is_plugin = False


class NewFlinkTest(OnEitherVersion, JobCase):
    def test_a_killed_jvm(self):
        doomed = self.start_cluster()
        self.addCleanup(doomed.kill)
        job = self.start_job(ROCKSDB | PERIODIC, host=doomed)
        job.feed_for_ever()
        while job.wait_for_checkpoint() < 3:
            pass
        self.stall_uploads()
        doomed.kill()
        self.proxy.rule = Exchange.reply

        resumed = self.start_job(ROCKSDB, self.ckpt("latest", job.url))
        self.assertGreater(resumed.first_number, 0)
        resumed.check_results(resumed.first_number + 500)

    def stall_uploads(self, then=lambda: None):
        """Returns once one is stalled."""
        reached = threading.Event()

        def rule(exchange):
            if exchange.command == "PUT" and not exchange.is_commit():
                reached.set()
                exchange.stall()
            else:
                exchange.reply()

        self.proxy.rule = rule
        then()
        self.assertTrue(reached.wait(TIMEOUT_S))

    def test_cancel_during_an_upload(self):
        job = self.start_job(HEAP)
        job.feed(1000)
        pointer = job.checkpoint()
        job.feed(2000)
        self.stall_uploads(lambda: self.host.send("checkpoint", job.id))
        job.cancel()
        self.proxy.wait_until_idle()
        self.proxy.rule = Exchange.reply
        self.assert_resumes(pointer, 1000, HEAP)
        self.assertEqual(self.keys_under(job.url), self.keys_under(pointer))

    def test_unaligned_checkpoints(self):
        unaligned = HEAP | {"execution.checkpointing.unaligned.enabled": "true"}
        job = self.start_job(unaligned | {"delay-ms": 20, "record-bytes": 8})
        job.feed(2000)
        pointer = job.checkpoint()
        job.cancel()
        # At that pace most of the numbers were still on their way, and only the channels have them.
        self.assert_resumes(pointer, 2000, unaligned | {"parallelism.default": 3})

    def test_entropy_injection(self):
        job = self.start_job(ROCKSDB, folder=f"{self.s3_root}/_entropy_/jobs")
        pointer = self.run_for_three_checkpoints(job)
        for each in self.files_of(pointer):
            self.assertRegex(each["uri"], f"^{self.s3_root}/[A-Za-z0-9]{{4}}/jobs/{job.id}/")
        self.assert_resumes(pointer, 3000, ROCKSDB)

    def test_gc_loops_beside_the_job(self):
        job = self.start_job(ROCKSDB | PERIODIC)
        job.feed_for_ever()
        junk = [f"{self.prefix}/{job.id}/shared/{uuid.uuid4()}" for _ in range(8)]
        for key in junk:
            self.bucket.put(key, b"junk")
            for tries in itertools.count():
                process = self.start("gc", self.s3_root, "--delete", "--older-than", "0")
                report = process.communicate(timeout=TIMEOUT_S)
                self.assertIn(process.returncode, (DONE, CONFLICT), report)
                self.assertLess(tries, 2000)
                if self.bucket.head(key) is None:
                    break
        job.cancel()
        self.ckpt("verify", job.url)
        resumed = self.start_job(ROCKSDB, self.ckpt("latest", job.url))
        self.assertGreater(resumed.first_number, 0)
        resumed.check_results(resumed.first_number + 500)

    def test_restore_from_a_copy_in_either_mode(self):
        other = replace(self.bucket, bucket="a-bucket-with-a-longer-name")
        other.make_bucket()
        cases = itertools.product((ROCKSDB, ROCKSDB | MERGING), ("CLAIM", "NO_CLAIM"))
        for number, (backend, mode) in enumerate(cases):
            with self.subTest(mode, backend=backend):
                original = self.start_job(backend)
                source = self.run_for_three_checkpoints(original)
                copy = self.ckpt("cp", source, f"s3://{other.bucket}/copy-{number}")
                for key in self.keys_under(original.url):
                    self.bucket.delete(key)

                job = self.start_job(backend | {"execution.state-recovery.claim-mode": mode}, copy)
                self.assertEqual(job.first_number, 3000)
                first = job.checkpoint()
                self.ckpt("verify", first)
                borrowed = [each for each in self.files_of(first) if each["outside_job"]]
                # Flink reuses no merged file of another job.
                self.assertEqual(bool(borrowed), mode == "CLAIM" and backend == ROCKSDB)
                last = self.run_for_three_checkpoints(job)
                if mode == "NO_CLAIM":
                    self.ckpt("verify", copy)
                self.assert_resumes(last, 6000, backend).cancel()

    def test_presto_restores_ours_and_we_restore_its(self):
        presto = self.start_cluster(flink.peer_jar("presto"))
        self.addCleanup(presto.kill)
        claim = {"execution.state-recovery.claim-mode": "CLAIM"}
        for backend in (HEAP, ROCKSDB):
            ours = self.run_for_three_checkpoints(self.start_job(backend))
            self.proxy.log.clear()
            job = self.assert_resumes(ours, 3000, backend | claim, host=presto)
            theirs = job.checkpoint()
            job.cancel()
            self.assertTrue(any("presto" in (e.header("user-agent") or "") for e in self.proxy.log))
            self.assert_resumes(theirs, 3500, backend | claim).cancel()

    def test_forst_state(self):
        forst = ROCKSDB | {"state.backend.type": "forst"}
        self.assert_resumes(self.run_for_three_checkpoints(self.start_job(forst)), 3000, forst)
