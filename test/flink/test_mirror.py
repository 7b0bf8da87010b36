"""ckpt mirror, on checkpoints that Flink wrote."""

import os

from cli_case import CONFLICT, DAMAGED, FAILED
from flink_cases import CASES, FOLDER
from mirror_case import MirrorCase
from proxy import FAULTS, Exchange, flipped

ROCKSDB = "v220-rocksdb-incremental"


class FlinkMirrorTest(MirrorCase):
    """The source is a plain copy of the fixtures on disk, where checkpoints can come and go."""

    def setUp(self):
        super().setUp()
        self.url = self.scratch / "jobs"

    def commit(self, name, index):
        """Add a checkpoint of that case to the source. Gives its job's name and its files."""
        metadata = CASES[name].facts["metadata"][index]
        files = {each["uri"].split("/", 3)[3] for each in metadata["files"]}
        contents = dict(CASES[name].contents())
        for key in [*files, metadata["key"]]:
            path = self.url / key.split("/", 2)[2]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents[key])
        return metadata["key"].split("/")[2], {key: contents[key] for key in files}

    def files_at_standby(self, job):
        keys = [key for key in self.standby.list_keys(f"{self.prefix}/{job}/") if "/_" not in key]
        return [self.standby.get(key) for key in keys]

    def test_successive_copies_share_their_files_and_the_old_ones_are_freed(self):
        for name in (ROCKSDB, "v220-forst-async", "v220-hashmap-files", "v220-file-merging"):
            with self.subTest(name):
                self.url = self.scratch / name
                job, old = self.commit(name, -2)
                self.mirror()
                job, new = self.commit(name, -1)
                self.assertEqual(self.mirror("--keep", "1")[job]["checkpoints_removed"], 1)
                if "merging" not in name:
                    sent = [key for key in self.writes() if "/_" not in key]
                    self.assertEqual(len(sent), len(new.keys() - old.keys()))
                self.assertCountEqual(self.files_at_standby(job), new.values())
                self.at_standby("verify", f"{self.s3_root}/{job}", "--deep")
        self.assertEqual(self.mirror()[job]["result"], "unchanged")
        self.assertEqual(self.writes(), [])

    def test_the_target_is_sound_after_each_write_and_an_overtaken_copy_is_cleared(self):
        job, _ = self.commit(ROCKSDB, 0)
        self.mirror()
        self.standby.put(f"{self.prefix}/{job}/shared/_notes", b"not the mirror's")
        self.commit(ROCKSDB, 1)
        self.assertTrue(self.kill_at_write(4))
        job, files = self.commit(ROCKSDB, 2)
        faults = []
        self.to_proxy.rule = self.verifying(job, faults)
        self.mirror("--keep", "1")
        self.assertEqual((faults, self.standby_ids(job)), ([], [6]))
        self.assertCountEqual(self.files_at_standby(job), files.values())
        self.assertIn("_notes", self.standby_keys(f"{job}/shared/"))

    def test_a_job_that_was_started_from_the_standby_keeps_its_files(self):
        job, _ = self.commit(ROCKSDB, 0)
        self.mirror()
        self.commit(ROCKSDB, 2)

        # As after a restore in CLAIM mode: another job's checkpoint names the standby's files.
        own = self.standby_keys(f"{job}/chk-4/")
        self.standby.put(f"{self.prefix}/heir/chk-5/pending", b"")
        self.assertIn("is starting", self.mirror("--keep", "1", status=CONFLICT)[job]["message"])
        for name in own:
            body = self.standby.get(f"{self.prefix}/{job}/chk-4/{name}")
            self.standby.put(f"{self.prefix}/heir/chk-5/{name}", body)
        self.mirror("--keep", "1")
        self.assertEqual(self.standby_ids(job), [6])
        self.at_standby("verify", f"{self.s3_root}/heir")

        # With a fixed job id, it writes into the standby itself.
        theirs = (FOLDER / CASES[ROCKSDB].facts["metadata"][1]["key"]).read_bytes()
        self.standby.put(f"{self.prefix}/{job}/chk-4/_metadata", theirs)
        self.assertEqual(self.mirror("--keep", "1", status=CONFLICT)[job]["result"], "failed")
        self.assertEqual(self.standby.get(f"{self.prefix}/{job}/chk-4/_metadata"), theirs)

    def test_latest_names_the_same_job_at_both_ends_though_an_older_one_came_late(self):
        older, _ = self.commit("v220-hashmap-files", 0)
        newer, _ = self.commit("v220-hashmap-inline", 0)
        times = {older: 1000, newer: 2000}
        for path in self.url.glob("*/*/_metadata"):
            os.utime(path, (times[path.parts[-3]],) * 2)
        self.to_proxy.rule = lambda exchange: (
            FAULTS["denied"] if older in exchange.entry.target else Exchange.reply
        )(exchange)
        self.assertEqual(self.mirror(status=FAILED)[newer]["result"], "copied")
        self.to_proxy.rule = Exchange.reply
        self.mirror()
        latest = self.finish(self.start("latest", self.s3_root, env=self.standby_environment))[0]
        self.assertIn(newer, latest)

    def test_files_that_ckpt_wrote_are_checked(self):
        job, _ = self.commit("v220-hashmap-files", 0)
        self.assertGreater(self.mirror()[job]["bytes_unchecked"], 0)

        # Its copies have checksums, so mirror them back.
        home = self.scratch / "home"
        command = ["mirror", "--json", self.s3_root, home]
        key = next(k for k in self.standby.list_keys(self.prefix) if "/_" not in k)
        labels = {k: v for k, v in self.standby.head(key).items() if k.startswith("x-amz-meta")}
        sound = self.standby.get(key)
        self.standby.put(key, flipped(sound), labels)
        errors = self.finish(self.start(*command, env=self.standby_environment), DAMAGED)[1]
        self.assertIn("fail their checksum", errors)
        self.assertEqual(list(home.rglob("_metadata")), [])
        self.standby.put(key, sound, labels)
        self.assertEqual(self.at_standby(*command)["jobs"][0]["bytes_unchecked"], 0)
