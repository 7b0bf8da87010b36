"""Flink resumes from a mirror's copy on another server, with the source gone."""

from dataclasses import replace

import flink
from flink import ROCKSDB
from jvm_case import JobCase
from mirror_case import MirrorCase

BACK_ENDS = {
    # Its file goes in parts.
    "heap": {"state.backend.type": "hashmap", "record-bytes": 4096, "parallelism.default": 1},
    "rocksdb": ROCKSDB,
    "forst": ROCKSDB | {"state.backend.type": "forst"},
}
CLAIM = {"execution.state-recovery.claim-mode": "CLAIM"}


class StandbyTest(JobCase, MirrorCase):
    @classmethod
    def setUpClass(cls):
        JobCase.setUpClass.__func__(cls)
        MirrorCase.setUpClass.__func__(cls)

        # One JVM reaches both servers, so the standby's bucket has another name.
        cls.standby = replace(cls.standby, bucket="standby")
        cls.standby.make_bucket()
        theirs = flink.s3_settings(cls.standby, cls.standby.endpoint)
        settings = {
            name.replace("s3.", "s3.bucket.standby."): each for name, each in theirs.items()
        }
        cls.host = cls.installation().start_cluster(cls.s3_settings | settings)
        cls.addClassCleanup(cls.host.kill)

    def test_each_back_end(self):
        for name, settings in BACK_ENDS.items():
            with self.subTest(name):
                self.fail_over(f"{self.s3_root}/{name}", f"s3://standby/{name}", settings)

    def fail_over(self, source, target, settings):
        command = ["mirror", source, target, "--keep", "1", *self.to_standby]
        job = self.start_job(settings, folder=source)
        for limit in (1000, 2000, 3000):
            job.feed(limit)
            original = job.checkpoint()
            (report,) = self.ckpt_json(*command)["jobs"]
            self.assertEqual((report["source"], report["bytes_unchecked"]), (original, 0))
        if settings != BACK_ENDS["heap"]:
            self.assertLess(report["bytes_sent"], self.ckpt_json("inspect", original)["size"])
        job.cancel()
        for key in self.keys_under(source):
            self.bucket.delete(key)

        pointer = self.at_standby("latest", target)["pointer"]
        heir = self.start_job(settings | CLAIM, pointer, folder=target)
        self.assertEqual(heir.first_number, 3000)
        heir.feed(3500)
        pointer = heir.checkpoint()
        heir.cancel()
        self.at_standby("verify", pointer, "--deep")
        self.assert_resumes(pointer, 3500, settings, folder=target).cancel()
