"""What each release stored opens whole, and can be added to."""

import errno
import hashlib
from pathlib import Path

import archive
from archive import Stored
from cli_case import CONFLICT, DAMAGED, CliCase
from frozen import STORED, ckpt_json, describe, run_host, summary

# A release's line is added with its file, and never changes.
SHA256_OF_RELEASE = {
    "1.0.0": "e9c43dfb2b5417b82b4500143d86e31fad7b24a260f8728b24c72afd6fea7290",
    # Written before 1.1.0 had its later formats of trees.
    "1.1.0-pre": "e11b8392a1d3bb7a3eae92ffcaf13a13090f8ce246d0ec85f7209cc559d903de",
    "1.1.0": "28dfe80484a25af29ae54525a7f737693b16612e75b2300811bbf5a2da457c43",
}
ARCHIVES = {path: archive.read(path) for path in sorted(STORED.iterdir())}
ORPHAN = f"jobs/incremental/shared/{'0' * 32}"


class StoredTest(CliCase):
    def file_tree(self, name):
        return archive.FileTree(self.scratch / name)

    def s3_tree(self, name):
        return archive.S3Tree(self.bucket, f"{self.prefix}/{name}")

    def test_no_release_is_rewritten_or_missing(self):
        found = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in ARCHIVES}
        self.assertEqual(found, {f"{r}.tar.xz": sha for r, sha in SHA256_OF_RELEASE.items()})
        self.assertIn(ckpt_json("--version")["plugin_release"], SHA256_OF_RELEASE)

    def test_files_with_their_attributes(self):
        try:
            self.file_tree("probe").put("file", Stored(b"", {"user.probe": "1"}))
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
            self.skipTest("the file system of TMPDIR has no extended attributes")
        self.check_releases("file", self.file_tree)

    def test_objects_with_their_user_metadata(self):
        self.check_releases("s3", self.s3_tree)

    def test_a_plain_copy_of_the_files_in_a_bucket(self):
        self.check_releases("file", self.s3_tree)

    def test_a_plain_copy_of_the_bucket_on_disk(self):
        self.check_releases("s3", self.file_tree)

    def check_releases(self, kind, make_tree):
        for path, (stored, facts) in ARCHIVES.items():
            with self.subTest(path.name):
                tree, objects = make_tree(path.name), stored[kind]
                if tree.kind != kind:
                    objects = archive.plain_copy(objects)
                archive.lay_out(objects | {ORPHAN: Stored(b"unused", {})}, tree)
                self.restored = self.scratch / f"restored-{path.name}"
                self.restored.mkdir()

                self.check_listings(tree.url, facts[kind]["listed"])
                self.check_collection(tree.url)
                self.check_contents(tree.url, facts[kind]["restored"])
                self.check_going_on(tree.url)
                if "owned" in facts[kind]:
                    self.check_ownership(f"{tree.url}/owned", facts[kind]["owned"])
                for pointer, expected in facts[kind].get("folders", {}).items():
                    self.check_folder(f"{tree.url}/folders{pointer}", expected)
                if tree.kind == kind:
                    self.check_labels(tree, objects)

    def check_listings(self, url, listed):
        self.assertEqual(summary(url), listed)
        self.assertEqual(ckpt_json("latest", f"{url}/jobs/incremental")["checkpoint_id"], 2)
        found = ckpt_json("inspect", f"{url}/jobs/incremental")
        self.assertEqual((found["format"], found["tree_file_count"]), ("tree", 7))
        self.assertEqual([file["shared"] for file in found["files"]], [True] * 3)
        found = ckpt_json("inspect", f"{url}/jobs/heir")
        self.assertEqual([file["outside_job"] for file in found["files"]], [True] * 3)

    def check_collection(self, url):
        """Finding the orphan shows that the collector looked. It may be too young to go."""
        report = ckpt_json("gc", f"{url}/jobs", "--older-than", "0", "--delete")
        unreferenced = [found["uri"].split(url)[1] for found in report["garbage"] + report["kept"]]
        self.assertEqual(unreferenced, [f"/{ORPHAN}"])

    def check_contents(self, url, restored):
        run_host("read", url)
        for folder, count in (("jobs", 9), ("savepoints", 1)):
            checked = ckpt_json("verify", "--deep", f"{url}/{folder}")["checkpoints"]
            results = [(each["result"], each["checksums"]) for each in checked]
            self.assertEqual(results, [("sound", True)] * count)
        for pointer, expected in restored.items():
            target = self.restored / pointer.replace("/", "-")
            ckpt_json("restore", f"{url}/jobs/{pointer}", target)
            self.assertEqual(describe(target), expected, pointer)

    def check_going_on(self, url):
        run_host("continue", url)
        source = self.restored / "incremental-chk-2"
        (source / "new").write_bytes(b"new" * 10_000)
        for job, next_id, older in (("incremental", 4, 2), ("copy", 3, 1)):
            saved = ckpt_json("save", source, f"{url}/jobs/{job}", "--incremental", "--keep", "1")
            names = ("checkpoint_id", "files_reused", "checkpoints_removed")
            self.assertEqual([saved[name] for name in names], [next_id, 4, older])
            ckpt_json("restore", f"{url}/jobs/{job}", self.restored / job)
            self.assertEqual(describe(self.restored / job), describe(source))

        # The command is given only the lender's folder, and 1.0.0 left no mark of the heir in it.
        ckpt_json("save", source, f"{url}/jobs/engine", "--keep", "1")
        (heir,) = ckpt_json("verify", "--deep", f"{url}/jobs/heir")["checkpoints"]
        self.assertEqual(heir["result"], "sound")

    def check_ownership(self, job, facts):
        target = self.restored / "owned"
        ckpt_json("restore", job, target)
        self.assertEqual(describe(target), facts["restored"])
        self.assertEqual((target / "file").stat().st_nlink, 2)
        self.ckpt_fails(CONFLICT, "save", target, job)
        self.assertEqual(ckpt_json("acquire", job)["epoch"], facts["epoch"] + 1)

    def check_folder(self, pointer, expected):
        """It restores after a collection, and its job can go on."""
        job = pointer.rpartition("/")[0]
        target = self.restored / f"folder-{job.rpartition('/')[2]}"
        ckpt_json("gc", job, "--older-than", "0", "--delete")
        self.assertEqual(ckpt_json("restore", pointer, target)["meta"], expected["meta"])
        self.assertEqual(describe(target), expected["restored"], pointer)
        ckpt_json("save", target, job, "--incremental", "--keep", "1")
        ckpt_json("restore", job, f"{target}-again")
        self.assertEqual(describe(Path(f"{target}-again")), expected["restored"], pointer)

    def check_labels(self, tree, objects):
        """Only its label tells that a `_metadata` has lost its manifest."""
        tree.put("lost/chk-1/_metadata", objects["jobs/plain/chk-1/_metadata"])
        self.ckpt_fails(DAMAGED, "latest", f"{tree.url}/lost")
