"""ckpt cp, on checkpoints that Flink wrote."""

import struct
from pathlib import Path

from cli_case import CONFLICT, DAMAGED, NOT_FOUND, GatedCase
from flink_cases import BUCKET, CASES, bucket
from proxy import Proxy

LONGER = "a-bucket-with-a-much-longer-name"


def setUpModule():
    for case in CASES.values():
        case.upload()


def folder_of(metadata):
    return metadata["key"].removesuffix("/_metadata")


def name_of_copy(metadata):
    """Only a savepoint's folder, named for its job and then at random, keeps its name."""
    name = folder_of(metadata).rpartition("/")[2]
    is_savepoint = name.startswith("savepoint-") and name.count("-") == 2
    return name if is_savepoint else f"chk-{metadata['checkpoint_id']}"


def keys_of(metadata):
    return [each["uri"].split("/", 3)[3] for each in metadata["files"]]


def newest(name):
    metadata = CASES[name].facts["metadata"][-1]
    return f"s3://{BUCKET}/{folder_of(metadata)}", metadata


def java_text(text):
    return struct.pack(">H", len(text.encode())) + text.encode()


class FlinkCopyTest(GatedCase):
    def setUp(self):
        super().setUp()
        self.other = bucket(LONGER)
        self.job = f"s3://{LONGER}/{self.prefix}"

    def stored(self):
        """The copy's objects by their path in the target job."""
        keys = self.other.list_keys(f"{self.prefix}/")
        return {key.partition("/")[2]: self.other.get(key) for key in keys}

    def assert_has_the_files(self, folder, case, metadata):
        contents = dict(case.contents())
        files = [path for path in folder.rglob("*") if path.is_file() and path.name != "_metadata"]
        self.assertCountEqual(
            [path.read_bytes() for path in files], [contents[key] for key in keys_of(metadata)]
        )

    def assert_self_contained(self, copy, job):
        urls = [each["uri"] for each in self.ckpt_json("inspect", copy)["files"]]
        self.assertEqual([url for url in urls if f"{job}/" not in url], [])

    def test_every_case_is_copied_whole_and_needs_its_source_no_more(self):
        copies = []
        for case in CASES.values():
            for index, metadata in enumerate(case.facts["metadata"]):
                with self.subTest(metadata["key"]):
                    source = f"s3://{BUCKET}/{folder_of(metadata)}"
                    job = self.scratch / f"{case.name}/{index}"
                    if not all(key in case.facts["objects"] for key in keys_of(metadata)):
                        self.assertIn("is missing", self.ckpt_fails(DAMAGED, "cp", source, job))
                        self.assertFalse(job.exists())
                        continue
                    copies.append(self.ckpt("cp", source, job))
                    self.assertEqual(copies[-1], f"file://{job}/{name_of_copy(metadata)}")
                    self.assert_self_contained(copies[-1], job)
                    self.assert_has_the_files(job, case, metadata)
        # A path that still named the bucket would earn a note.
        reports = self.ckpt_json("verify", self.scratch)["checkpoints"]
        self.assertCountEqual(
            [(each["pointer"], each["note"]) for each in reports], [(copy, None) for copy in copies]
        )

    def test_each_layout_is_copied_within_the_store_and_can_be_copied_again(self):
        for name in ("claim", "changelog", "file-merging", "forst-async", "savepoint-native"):
            with self.subTest(name):
                source, metadata = newest(f"v220-{name}")
                copy = self.ckpt("cp", source, f"{self.job}/{name}")
                self.assert_self_contained(copy, f"{self.job}/{name}")
                self.ckpt("cp", copy, self.scratch / name)
                self.assert_has_the_files(self.scratch / name, CASES[f"v220-{name}"], metadata)
        self.ckpt("verify", self.scratch)

    def test_shared_files_get_absolute_paths_and_the_commit_is_last(self):
        source, metadata = newest("v220-claim")
        proxy = self.enterContext(Proxy())
        job = self.job.replace("s3:", "s3a:")
        result = self.ckpt_json("cp", source, f"{job}/chk-1", env=proxy.environment)
        self.assertEqual(result["pointer"], f"{job}/chk-1")
        remarks = {"savepoint": False, "skipped": [], "newer_savepoint": None, "rival": None}
        latest = self.ckpt_json("latest", job)
        self.assertEqual(result | remarks | {"meta": None}, result | latest)
        self.assertEqual(result["bytes_copied"], sum(each["size"] for each in metadata["files"]))
        written = [each.key for each in proxy.log if each.method == "PUT"]
        self.assertEqual(written[-1], f"{self.prefix}/chk-1/_metadata")

        stored = self.stored()
        rewritten = stored.pop("chk-1/_metadata")
        shared = [each for each in metadata["files"] if "/shared/" in each["uri"]]
        self.assertEqual(len(stored), len(metadata["files"]))
        self.assertEqual(sum(path.startswith("shared/") for path in stored), len(shared))
        for path, body in stored.items():
            size = struct.pack(">q", len(body))
            if path.startswith("shared/"):
                self.assertIn(b"\2" + size + java_text(f"{job}/{path}"), rewritten)
            else:
                self.assertIn(b"\6" + java_text(path.removeprefix("chk-1/")) + size, rewritten)

    def test_merged_files_stay_in_their_merging_folders(self):
        source, metadata = newest("v220-file-merging")
        copy = self.ckpt("cp", source, self.scratch / "a job")
        rewritten = Path(copy.removeprefix("file://"), "_metadata").read_bytes()
        files = list(self.scratch.glob("a job/*/*/*"))
        self.assertEqual(len(files), len(metadata["files"]))
        for path in files:
            self.assertIn(java_text(f"file:{path}"), rewritten)
            self.assertIn(java_text(f"file:{path.parent}"), rewritten)
        for folder in metadata["directories"]:
            self.assertNotIn(java_text(folder), rewritten)

    def test_a_savepoint_stays_relocatable_even_if_it_was_renamed(self):
        case = CASES["v220-savepoint-native"]
        (metadata,) = [each for each in case.facts["metadata"] if "/savepoints/" in each["key"]]
        case.copy_to(self.scratch)
        renamed = (self.scratch / folder_of(metadata)).rename(self.scratch / "before-upgrade")
        name = self.ckpt("cp", renamed, self.job).rpartition("/")[2]
        self.assertRegex(name, "^savepoint-copy-[0-9a-f]{12}$")
        expected = {f"{name}/{path.name}": path.read_bytes() for path in renamed.iterdir()}
        self.assertEqual(self.stored(), expected)
        self.ckpt("rm", f"{self.job}/{name}", "--force")
        self.assertEqual(self.stored(), {})

    def test_files_of_one_name_stay_apart(self):
        _, metadata = newest("v120-claim")
        shared = [each["uri"] for each in metadata["files"] if "/shared/" in each["uri"]]
        first, last = shared[0], shared[-1]
        twin = f"{last.rpartition('/')[0]}/{first.rpartition('/')[2]}"
        self.assertNotEqual(twin, first)
        fixtures, contents = bucket(), dict(CASES["v120-claim"].contents())
        folder = f"{folder_of(metadata)}0"
        for key, body in contents.items():
            if key.startswith(folder_of(metadata)):
                edited = body.replace(last.encode(), twin.encode())
                fixtures.put(key.replace(folder_of(metadata), folder), edited)
        fixtures.put(twin.split("/", 3)[3], contents[last.split("/", 3)[3]])
        self.ckpt("cp", f"s3://{BUCKET}/{folder}", self.job)
        for uri in (first, last):
            self.assertIn(contents[uri.split("/", 3)[3]], self.stored().values())

    def test_it_can_be_run_again_after_a_kill_and_after_its_end(self):
        source, _ = newest("v220-rocksdb-incremental")
        process = self.start_until(lambda each: each.is_commit(), "cp", source, self.job)
        process.kill()
        process.wait()
        self.ckpt_fails(NOT_FOUND, "latest", self.job)
        self.assertEqual(self.ckpt_json("cp", source, self.job)["bytes_copied"], 0)
        stored = self.stored()
        self.assertEqual(self.ckpt_json("cp", source, self.job)["bytes_sent"], 0)
        self.assertEqual(self.stored(), stored)

    def test_another_checkpoint_at_the_target_is_a_conflict(self):
        source, _ = newest("v220-rocksdb-incremental")
        self.ckpt("cp", newest("v220-claim")[0], f"{self.job}/chk-1")
        self.other.put(f"{self.prefix}/chk-2/state-of-a-pending-checkpoint", b"state")
        self.other.put(f"{self.prefix}/_claims/3", b"held")
        before = self.stored()
        for name in ("chk-1", "chk-2", "chk-3"):
            self.ckpt_fails(CONFLICT, "cp", source, f"{self.job}/{name}")
        self.assertEqual(self.stored(), before)

    def test_a_file_or_metadata_that_is_cut_short_is_damage(self):
        case = CASES["v220-savepoint-canonical"]
        (metadata,) = [each for each in case.facts["metadata"] if "/savepoints/" in each["key"]]
        case.copy_to(self.scratch)
        source = self.scratch / folder_of(metadata)
        for name in (metadata["files"][0]["uri"].rpartition("/")[2], "_metadata"):
            (source / name).write_bytes((source / name).read_bytes()[:100])
            self.assertIn(name, self.ckpt_fails(DAMAGED, "cp", source, self.job))
        self.assertEqual(self.stored(), {})

    def test_the_source_may_be_a_plain_copy_of_the_bucket(self):
        for name in ("v220-claim", "v220-changelog", "v220-file-merging"):
            with self.subTest(name):
                source, metadata = newest(name)
                CASES[name].copy_to(self.scratch)
                proxy = self.enterContext(Proxy())
                copy = self.ckpt(
                    "cp", folder_of(metadata), f"{self.job}/{name}", env=proxy.environment
                )
                self.assertEqual(
                    [each.target for each in proxy.log if LONGER not in each.target], []
                )
                # It is the very copy that the bucket itself would have given.
                again = self.ckpt_json("cp", source, copy)
                self.assertEqual((again["bytes_copied"], again["bytes_sent"]), (0, 0))

    def test_a_copy_into_a_job_that_is_acquired_meanwhile_does_not_commit(self):
        source = self.ckpt("latest", CASES["v220-claim"].url)
        owner = ("-o", f"epoch={self.ckpt('acquire', self.s3_job)}")
        self.ckpt_fails(CONFLICT, "cp", source, self.s3_job)
        process = self.start_until(
            lambda each: each.entry.header("x-amz-copy-source"), "cp", source, self.s3_job, *owner
        )
        self.ckpt("acquire", self.s3_job)
        self.gate.open()
        self.assertIn("superseded", self.finish(process, CONFLICT)[1])
        self.assertEqual(self.stored_keys("chk-3/_metadata"), [])
