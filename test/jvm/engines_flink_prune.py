"""ckpt prune on what Flink has just written. Flink then restores all that was kept."""

import json

from flink import ROCKSDB
from jvm_case import JobCase

HEAP = {"state.backend.type": "hashmap"}
FORST = ROCKSDB | {"state.backend.type": "forst"}
RETAINING = {"execution.checkpointing.num-retained": 3}
CLAIM = {"execution.state-recovery.claim-mode": "CLAIM"}


class PruneTest(JobCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        settings = cls.s3_settings | RETAINING | {"s3.entropy.key": "_entropy_"}
        cls.host = cls.installation().start_cluster(settings)
        cls.addClassCleanup(cls.host.kill)

    def run_job(self, settings, source=None, **where):
        """Gives the stopped job and the last of its checkpoints, which has 1000 numbers more."""
        job = self.start_job(settings, source, **where)
        for step in (500, 1000):
            job.feed(job.first_number + step)
            pointer = job.checkpoint()
        job.cancel()
        return job, pointer

    def prune(self, url, *flags):
        process = self.start("prune", url, "--older-than", "0", "--delete", "--json", *flags)
        return json.loads(self.finish(process)[0])

    def assert_holds_only(self, *pointers):
        needed = {f"{pointer}/_metadata" for pointer in pointers}
        for pointer in pointers:
            needed |= {each["uri"] for each in self.ckpt_json("inspect", pointer)["files"]}
        self.assertEqual(set(self.keys_under(self.s3_root)), {u.split("/", 3)[3] for u in needed})

    def test_each_backend_and_entropy_injection(self):
        cases = [(HEAP, "heap"), (FORST, "forst"), (ROCKSDB, "_entropy_/rocksdb")]
        pointers = [self.run_job(each, folder=f"{self.s3_root}/{name}")[1] for each, name in cases]
        usage = self.ckpt_json("du", self.s3_root)
        report = self.prune(self.s3_root)
        self.assertEqual(report["garbage_size"], usage["size"] - usage["latest"]["size"])
        self.assertEqual([len(job["checkpoints_removed"]) for job in report["jobs"]], [1, 1, 1])
        self.assert_holds_only(*pointers)
        for (backend, _), pointer in zip(cases, pointers, strict=True):
            self.assert_resumes(pointer, 1000, backend).cancel()

        self.prune(self.s3_root, "--keep", "0")
        self.assert_holds_only()

    def test_an_heir_and_a_savepoint_outlive_their_job(self):
        lender = self.start_job(ROCKSDB)
        lender.feed(500)
        lender.checkpoint()
        savepoint = self.host.call("savepoint", lender.id, f"{lender.url}/saved", "NATIVE")
        lender.feed(1000)
        source = lender.checkpoint()
        lender.cancel()
        heir = self.start_job(ROCKSDB | CLAIM, source)
        pointer = heir.checkpoint()
        heir.cancel()
        self.assertTrue(
            any(each["outside_job"] for each in self.ckpt_json("inspect", pointer)["files"])
        )

        self.assertGreater(self.prune(lender.url, "--keep", "0")["garbage_size"], 0)
        self.prune(self.s3_root)
        self.assert_holds_only(pointer, savepoint)
        self.assert_resumes(pointer, 1000, ROCKSDB).cancel()
        self.assert_resumes(savepoint, 500, ROCKSDB).cancel()
