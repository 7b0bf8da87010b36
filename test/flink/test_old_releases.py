"""The command on the layouts of Flink 1.2 to 1.10. The other suites also run on their cases."""

import json
import os
import shutil

import flink_format as flink
from cli_case import DAMAGED, DONE, FAILED, CliCase
from flink_cases import BUCKET, CASES, FOLDER
from flink_format import named

HEAP, ROCKSDB_13, ROCKSDB_110 = CASES["v12-heap"], CASES["v13-rocksdb"], CASES["v110-rocksdb"]
JOB = "a" * 32


def setUpModule():
    for case in (HEAP, ROCKSDB_13, ROCKSDB_110):
        case.upload()


def folder_of(facts):
    return facts["key"].removesuffix("/_metadata")


def files_under(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


class OldReleasesTest(CliCase):
    def put(self, key, body=b"x"):
        """Any `_metadata` is newer than the other files."""
        path = self.scratch / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
        os.utime(path, (2000, 2000) if path.name == "_metadata" else (1000, 1000))
        return path

    def collected(self, status=DONE):
        before = files_under(self.scratch)
        self.finish(self.start("gc", self.scratch, "--delete", "--json"), status)
        return before - files_under(self.scratch)

    def test_ls_and_latest_give_the_ids_and_sizes(self):
        for case in (HEAP, ROCKSDB_13, ROCKSDB_110):
            listed = self.ckpt_json("ls", case.url)["checkpoints"]
            self.assertCountEqual(
                [
                    (each["pointer"], each["checkpoint_id"], each["size"])
                    for each in listed
                    if each["state"] != "incomplete"
                ],
                [
                    (
                        f"s3://{BUCKET}/{folder_of(facts)}",
                        facts["checkpoint_id"],
                        case.facts["objects"][facts["key"]]
                        + sum(each["size"] for each in facts["files"]),
                    )
                    for facts in case.facts["metadata"]
                ],
            )
        newest = self.ckpt("latest", f"{ROCKSDB_110.url}/checkpoints")
        self.assertEqual(newest, f"s3://{BUCKET}/{folder_of(ROCKSDB_110.facts['metadata'][1])}")

    def test_a_copy_has_absolute_paths_only_and_can_be_removed(self):
        for case in (HEAP, ROCKSDB_13, ROCKSDB_110):
            facts = case.facts["metadata"][-1]
            folder = self.scratch / case.name / "savepoint-aaaaaa-0123456789ab"
            self.ckpt("cp", f"s3://{BUCKET}/{facts['key']}", folder)
            stored = (folder / "_metadata").read_bytes()
            files = files_under(folder) - {folder / "_metadata"}
            self.assertEqual(len(files), len(facts["files"]))
            for path in files:
                self.assertIn(flink.absolute(f"file:{path}", path.stat().st_size), stored)
            self.ckpt("rm", folder)
            self.assertEqual(files_under(self.scratch), set())

    def test_a_savepoint_may_be_downloaded_under_another_name(self):
        ROCKSDB_110.copy_to(self.scratch)
        source = self.scratch / folder_of(ROCKSDB_110.facts["metadata"][-1])
        folder = source.rename(self.scratch / "downloaded")
        shutil.rmtree(self.scratch / ROCKSDB_110.name)
        self.ckpt("verify", "--deep", folder)

        lost = sorted(files_under(folder) - {folder / "_metadata"})
        self.ckpt("cp", folder, self.scratch / "copies")
        lost[0].unlink()
        output, _ = self.finish(self.start("verify", "--json", folder), DAMAGED)
        self.assertEqual(len(json.loads(output)["checkpoints"][0]["problems"]), 1)

    def test_gc_keeps_the_state_of_metadata_that_has_flinks_own_names(self):
        for case in (HEAP, ROCKSDB_13):
            for key, body in case.contents():
                is_loose = case is HEAP or "/externalized/" in key
                self.put(key.removesuffix("/_metadata") if is_loose else key, body)
        self.put(f"{JOB}/chk-2/_metadata", flink.checkpoint({}, version=2))
        garbage = {self.put(named(f"{JOB}/{name}")) for name in ("shared/a", "chk-1/b")}
        self.assertEqual(self.collected(), garbage)

    def test_metadata_that_was_moved_into_its_job_does_not_expose_the_other_folders(self):
        for case in (HEAP, ROCKSDB_13):
            for key, body in case.contents():
                if not key.endswith("/_metadata"):
                    self.put(key, body)
            newest = max(case.facts["metadata"], key=lambda facts: facts["checkpoint_id"])
            (job,) = (self.scratch / case.name).glob("checkpoints/*")
            self.put(named(f"{job}/chk-0/state"))
            body = (FOLDER / newest["key"]).read_bytes()
            self.put(job / f"chk-{newest['checkpoint_id']}/_metadata", body)
        self.assertEqual(self.collected(), set())

    def test_what_cannot_be_read_stops_deletion(self):
        self.put(f"{JOB}/chk-2/_metadata", flink.checkpoint({}, version=2))
        garbage = self.put(named(f"{JOB}/shared/a"))
        for body, status in (
            (flink.checkpoint({}, version=1)[:-1], DAMAGED),
            (flink.checkpoint({}, version=2)[:-1], DAMAGED),
            (flink.checkpoint({"relative": 1}, version=2), FAILED),
            (flink.metadata(version=0), FAILED),  # Flink 1.1.
        ):
            self.put("old/savepoint/_metadata", body)
            self.assertEqual(self.collected(status), set())
        self.put("old/savepoint/_metadata", flink.checkpoint({}, version=1))
        self.assertEqual(self.collected(), {garbage})
