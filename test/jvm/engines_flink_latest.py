"""Flink restores, with every key, what `ckpt latest` names after a stop or after damage."""

import json

from cli_case import NOT_FOUND
from flink import ROCKSDB
from jvm_case import JobCase

BACKENDS = {
    "heap": {"state.backend.type": "hashmap"},
    "rocksdb": ROCKSDB,
    "forst": ROCKSDB | {"state.backend.type": "forst"},
}
RETAINING = {"execution.checkpointing.num-retained": 2}


class LatestTest(JobCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host = cls.installation().start_cluster(cls.s3_settings | RETAINING)
        cls.addClassCleanup(cls.host.kill)

    def latest(self, *arguments, **options):
        return json.loads(self.finish(self.start("latest", "--json", *arguments), **options)[0])

    def run_through_a_stop(self, name, savepoint_format):
        backend = BACKENDS[name]
        checkpoints, savepoints = f"{self.s3_root}/checkpoints", f"{self.s3_root}/savepoints"
        recipe = (checkpoints, savepoints, "--savepoints", "--sound")

        first = self.start_job(backend, folder=checkpoints)
        first.feed(1000)
        old = first.checkpoint()
        first.cancel()

        second = self.start_job(backend, self.latest(*recipe)["pointer"], folder=checkpoints)
        second.feed(2000)
        second.checkpoint()
        second.feed(3000)
        savepoint = self.host.call("stop", second.id, savepoints, savepoint_format)
        self.wait_until_emptied(second.url)
        found = self.latest(self.s3_root)
        self.assertEqual((found["pointer"], found["newer_savepoint"]), (old, savepoint))
        self.assertEqual(self.latest(*recipe)["pointer"], savepoint)

        third = self.assert_resumes(savepoint, 3000, backend, folder=checkpoints)
        self.host.call("savepoint", third.id, savepoints, savepoint_format)
        sound = third.checkpoint()
        self.assertEqual(self.latest(*recipe)["pointer"], sound)
        third.feed(4000)
        damaged = third.checkpoint()
        third.cancel()

        before, after = (
            {each["uri"] for each in self.ckpt_json("inspect", pointer)["files"]}
            for pointer in (sound, damaged)
        )
        self.bucket.delete(min(after - before).split("/", 3)[3])
        found = self.latest(*recipe)
        self.assertEqual((found["pointer"], found["skipped"][0]["pointer"]), (sound, damaged))
        self.assert_resumes(found["pointer"], 3500, backend, folder=checkpoints).cancel()

    def wait_until_emptied(self, job):
        """Flink deletes a stopped job's checkpoints a moment after the job has ended."""
        for _ in range(1000):
            process = self.start("latest", job)
            process.communicate()
            if process.returncode == NOT_FOUND:
                return
        self.fail(f"{job} still has a checkpoint")

    def test_heap(self):
        self.run_through_a_stop("heap", "CANONICAL")

    def test_rocksdb(self):
        self.run_through_a_stop("rocksdb", "NATIVE")

    def test_forst(self):
        self.run_through_a_stop("forst", "NATIVE")
