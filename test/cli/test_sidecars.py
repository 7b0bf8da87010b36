"""What init containers and sidecars use: --meta, and restore's --if-exists, --sound and --only."""

import json
import os
import shutil

import trees
from cli_case import DAMAGED, FAILED, KIB, MIB, NOT_FOUND, USAGE, GatedCase


class MetaTest(GatedCase):
    def test_it_commits_with_the_state(self):
        meta = {"offset": "42", "empty": "", "näme": "a=b\n\x1b[2J"}
        self.write("file")
        self.ckpt("save", self.source, self.s3_job, *(f"--meta={k}={v}" for k, v in meta.items()))
        self.ckpt("cp", self.s3_job, self.file_job)
        for command in (["latest"], ["inspect"], ["restore", self.target]):
            shown = self.ckpt_json(command[0], self.file_job, *command[1:])
            self.assertEqual(shown["meta"], meta)
        table = self.ckpt("inspect", self.s3_job)
        self.assertRegex(table, r"offset\W+42")
        self.assertIn(r"a=b\x0a\x1b[2J", table)

        self.ckpt("save", self.source, self.s3_job, "--incremental")
        self.assertEqual(self.ckpt_json("latest", self.s3_job)["meta"], {})

    def test_it_is_read_without_the_state(self):
        self.write("file", 2 * MIB)
        self.ckpt("save", self.source, self.s3_job, "--incremental", "--meta", "k=v")
        paths = []

        def note(exchange):
            paths.append(exchange.path)
            exchange.reply()

        output, _ = self.finish(self.start_through(note, "--json", "latest", self.s3_job))
        self.assertEqual(json.loads(output)["meta"], {"k": "v"})
        self.assertEqual([path for path in paths if "/shared/" in path], [])

    def test_the_limit_is_64_kib(self):
        self.write("file")
        value = "x" * (64 * KIB - 3)
        errors = self.ckpt_fails(FAILED, "save", self.source, self.s3_job, "--meta", f"k={value}x")
        self.assertIn("64 KiB", errors)
        self.assertEqual(self.stored_keys(""), [])
        self.ckpt("save", self.source, self.s3_job, "--meta", f"k={value}")
        self.assertEqual(self.ckpt_json("latest", self.s3_job)["meta"], {"k": value})

    def test_a_slip_is_refused_before_anything_is_stored(self):
        self.write("file")
        for pairs in ([b"offset"], [b"=1"], [b"k=1", b"k=2"], [b"k=\xff"]):
            with self.subTest(pairs):
                flags = [b"--meta=" + pair for pair in pairs]
                self.ckpt_fails(USAGE, "save", self.source, self.s3_job, *flags)
        self.assertEqual(self.stored_keys(""), [])


class IfExistsTest(GatedCase):
    def test_a_new_job_succeeds_and_changes_nothing(self):
        for job in (self.s3_job, self.file_job):
            self.ckpt_fails(NOT_FOUND, "restore", job, self.target)
            output, errors = self.finish(self.start("restore", job, self.target, "--if-exists"))
            self.assertEqual(output, "")
            self.assertIn("no checkpoint", errors)
            shown = self.ckpt_json("restore", job, self.target, "--if-exists", "--sound")
            self.assertEqual(shown, {"pointer": None, "meta": None})
            self.assert_nothing_restored()

    def test_a_checkpoint_is_restored(self):
        self.write("file")
        self.ckpt("save", self.source, self.s3_job)
        self.ckpt("restore", self.s3_job, self.target, "--if-exists")
        self.assert_restored()

    def test_whatever_may_hide_a_checkpoint_fails(self):
        self.write("file", 2 * MIB)
        self.ckpt("save", self.source, self.file_job, "--incremental")
        shutil.rmtree(self.file_job / "shared")
        for status, url, *flags in (
            (FAILED, f"s3://{self.prefix}/job"),
            (FAILED, self.s3_job, "-o", "secret_access_key=wrong", "-o", "access_key_id=wrong"),
            (NOT_FOUND, self.file_job / "chk-7"),
            (DAMAGED, self.file_job),
            (DAMAGED, self.file_job, "--sound"),
            (USAGE, self.file_job.parent),
        ):
            with self.subTest(url=url, flags=flags):
                self.ckpt_fails(status, "restore", url, self.target, "--if-exists", *flags)
                self.assert_nothing_restored()


class SoundTest(GatedCase):
    def test_it_falls_back_and_names_what_it_skipped(self):
        self.write("file", 2 * MIB)
        older = self.ckpt("save", self.source, self.s3_job, "--meta", "n=1")
        newer = self.ckpt("save", self.source, self.s3_job, "--meta", "n=2")
        (state,) = (key for key in self.stored_keys("chk-2/") if "/_" not in key)
        self.bucket.delete(state)
        self.ckpt_fails(DAMAGED, "restore", self.s3_job, self.target)

        output, errors = self.finish(
            self.start("--json", "restore", self.s3_job, self.target, "--sound")
        )
        shown = json.loads(output)
        self.assertEqual((shown["pointer"], shown["meta"]), (older, {"n": "1"}))
        self.assertEqual([each["pointer"] for each in shown["skipped"]], [newer])
        self.assertIn(newer, errors)
        self.assert_restored()


class OnlyTest(GatedCase):
    def setUp(self):
        super().setUp()
        for name in ("a/file", "a/deep/er/file", "ab/file", "b/file", "top"):
            self.write(name, 64 * KIB)
        self.ckpt("save", self.source, self.s3_job, "--incremental")

    def restore(self, *flags):
        return self.ckpt_json("restore", self.s3_job, self.target, *flags)

    def assert_same(self, path):
        self.assertEqual(trees.describe(self.target / path), trees.describe(self.source / path))

    def test_each_folder_goes_to_its_place(self):
        self.assertEqual(self.restore("--only", "a")["bytes_fetched"], 128 * KIB)
        self.assertEqual(os.listdir(self.target), ["a"])
        self.assert_same("a")
        self.restore("--only", "./b/", "--only", "ab")
        self.assertEqual(sorted(os.listdir(self.target)), ["a", "ab", "b"])
        self.assert_same("b")
        self.assert_same("ab")

    def test_a_subfolder_gets_its_parents(self):
        self.restore("--only", "a/deep/er")
        self.assertEqual(os.listdir(self.target / "a"), ["deep"])
        self.assert_same("a/deep/er")

    def test_delta_leaves_the_rest_alone(self):
        self.restore()
        for name in ("a/stray", "b/stray", "a/file"):
            (self.target / name).write_text("local")
        shown = self.restore("--only", "a", "--delta")
        self.assertEqual([shown[f"files_{n}"] for n in ("fetched", "kept", "removed")], [1, 1, 1])
        self.assert_same("a")
        self.assertEqual((self.target / "b/stray").read_text(), "local")

    def test_hard_links_to_a_file_outside_get_its_content(self):
        for name in ("a/link", "b/link", "b/second"):
            os.link(self.source / "top", self.source / name)
        self.ckpt("save", self.source, self.s3_job)
        self.restore("--only", "a", "--only", "b")
        self.assert_same("a")
        self.assert_same("b")
        self.assertEqual(trees.hard_links(self.target / "b"), [["link", "second"]])

    def test_a_wrong_path_is_refused_and_nothing_is_made(self):
        for paths in (["c"], ["a", "c"], ["top"], ["../a"], ["/a"], [""], ["a", "a/deep"]):
            with self.subTest(paths):
                flags = [f"--only={path}" for path in paths]
                self.ckpt_fails(USAGE, "restore", self.s3_job, self.target, *flags)
                self.assert_nothing_restored()

    def test_a_link_in_the_target_is_not_followed(self):
        (outside := self.scratch / "outside").mkdir()
        self.target.mkdir()
        (self.target / "a").symlink_to(outside)
        for path in ("a", "a/deep"):
            errors = self.ckpt_fails(USAGE, "restore", self.s3_job, self.target, "--only", path)
            self.assertIn("/a' is a symbolic link", errors)
        self.assertEqual(os.listdir(outside), [])
