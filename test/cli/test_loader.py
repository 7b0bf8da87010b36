"""libckpt: where it looks for the plugin, and what it refuses."""

import os
import shutil
import subprocess
from unittest import mock

from cli_case import BUILD, USAGE, CliCase

PLUGIN = BUILD / "plugin/.libs/ckpt_s3.so"
FLAWED_PLUGIN = BUILD / "test/cli/.libs/flawed_plugin.so"
OK, NOT_FOUND, IO, UNSUPPORTED = 0, 2, 11, 13  # ckpt_status


class LoaderTest(CliCase):
    def setUp(self):
        super().setUp()
        environment = mock.patch.dict(os.environ)
        environment.start()
        self.addCleanup(environment.stop)
        for name in ("CKPT_PLUGIN", "LD_LIBRARY_PATH"):
            os.environ.pop(name, None)

    def load(self, status, *path, **env):
        process = self.start(*path, program=BUILD / "test/cli/load_plugin", env=env)
        return self.finish(process, status)[0].strip()

    def load_flawed(self, status, flaw):
        return self.load(status, FLAWED_PLUGIN, FLAW=flaw, REAL_PLUGIN=str(PLUGIN))

    def test_a_build_tree_is_not_searched(self):
        """The outcome depends on whether ckpt is installed, but it never names the built plugin."""
        output, _ = self.start(program=BUILD / "test/cli/load_plugin").communicate()
        self.assertIn(b"/ckpt/ckpt_s3.so", output)
        self.assertNotIn(bytes(PLUGIN), output)
        self.assertIn(f" from {PLUGIN}", self.ckpt("--version", env={"CKPT_PLUGIN": str(PLUGIN)}))

    def test_path_comes_before_the_variable_and_that_before_the_default(self):
        copy = shutil.copy(PLUGIN, str(self.scratch / "copy.so"))
        self.assertEqual(self.load(OK, CKPT_PLUGIN=copy), copy)
        self.assertEqual(self.load(OK, "copy.so", CKPT_PLUGIN=str(PLUGIN)), copy)

    def test_moved_installation_needs_no_variable(self):
        staged = self.scratch / "staged"
        install = ["make", "-s", "-C", BUILD, "install", f"DESTDIR={staged}"]
        made = subprocess.run(install, capture_output=True, text=True)
        self.assertEqual(made.returncode, 0, made.stderr)
        moved = staged.rename(self.scratch / "moved")
        (program,) = moved.glob("**/bin/ckpt")
        (plugin,) = moved.glob("**/ckpt/ckpt_s3.so")

        for env in ({}, {"CKPT_PLUGIN": ""}):
            version = self.ckpt_json("--version", program=program, env=env)
            self.assertEqual(version["plugin_path"], str(plugin))
        pointer = self.ckpt("save", self.source, self.s3_job, program=program)
        self.assertEqual(pointer, f"{self.s3_job}/chk-1")

    def test_files_that_are_no_plugin(self):
        self.assertIn("'absent.so': No such file", self.load(NOT_FOUND, CKPT_PLUGIN="absent.so"))
        garbage = self.write("garbage.so", 1000)
        self.assertIn(str(garbage), self.load(IO, garbage))
        other_library = BUILD / "src/host/.libs/libckpt.so"
        self.assertIn("has no ckpt_plugin_v1", self.load(UNSUPPORTED, other_library))

    def test_flawed_tables_are_refused(self):
        for flaw, words in {
            "no entry table": "entry table is incomplete",
            "short entry table": "entry table is incomplete",
            "missing table": "reader table is missing",
            "short table": "stream table is older",
            "version 0": "stream table is older",
            "missing function": "stream table lacks a function",
        }.items():
            with self.subTest(flaw):
                self.assertIn(words, self.load_flawed(UNSUPPORTED, flaw))

    def test_newer_table_is_accepted(self):
        self.assertEqual(self.load_flawed(OK, "newer table"), str(FLAWED_PLUGIN))

    def test_missing_plugin_is_not_reported_as_a_missing_checkpoint(self):
        errors = self.ckpt_fails(USAGE, "latest", self.s3_job, env={"CKPT_PLUGIN": "absent.so"})
        self.assertRegex(errors, "absent.so.*CKPT_PLUGIN")
