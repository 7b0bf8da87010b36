"""The command line, and what each verb prints."""

import json
import os
import pty
import re
import time
from contextlib import suppress
from pathlib import Path

from cli_case import CONFLICT, FAILED, KIB, MIB, NOT_FOUND, USAGE, CliCase

CLI_SOURCES = Path(__file__).resolve().parents[2] / "src/cli"
CONTROL_CODE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


class VerbTest(CliCase):
    def test_ids_count_up_and_latest_is_the_highest(self):
        for job in (self.s3_job, str(self.file_job)):
            with self.subTest(job):
                first = self.ckpt("save", self.source, job)
                self.assertTrue(first.endswith(f"{job}/chk-1"), first)
                folder = first.removesuffix("chk-1")
                self.assertEqual(self.ckpt("save", self.source, job, "--id", "9"), f"{folder}chk-9")
                self.assertEqual(self.ckpt("save", self.source, job), f"{folder}chk-10")
                self.assertEqual(self.ckpt("latest", job), f"{folder}chk-10")

    def test_restore_takes_any_form_of_pointer(self):
        self.write("old")
        pointer = self.ckpt("save", self.source, self.s3_job)
        self.write("new")
        self.ckpt("save", self.source, self.s3_job)
        for i, form in enumerate([pointer, f"{pointer}/", f"{pointer}/_metadata"]):
            self.assertEqual(self.ckpt("restore", form, str(i)), pointer)
            self.assertEqual(os.listdir(self.scratch / str(i)), ["old"])

    def test_taken_id_is_a_conflict_that_harms_nothing(self):
        self.write("file", 30 * KIB)
        self.ckpt("save", self.source, self.s3_job, "--id=0")
        self.assertIn(
            "chk-0", self.ckpt_fails(CONFLICT, "save", self.source, self.s3_job, "--id=0")
        )
        self.ckpt("restore", self.s3_job, self.target)
        self.assert_restored()

    def test_no_checkpoint(self):
        self.bucket.put(f"{self.prefix}/job/chk-1/state", b"unfinished")
        for url in (self.s3_job, f"{self.s3_job}/chk-1", self.file_job):
            self.ckpt_fails(NOT_FOUND, "latest", url)
            self.ckpt_fails(NOT_FOUND, "restore", url, self.target)
        self.assert_nothing_restored()

    def test_ls_shows_jobs_and_incomplete_checkpoints(self):
        self.write("file", 2 * MIB)
        self.ckpt("save", self.source, f"{self.s3_root}/a", "--id=7")
        self.bucket.put(f"{self.prefix}/b/chk-3/state", b"12345")

        heading, *rows = self.ckpt("ls", self.s3_root).splitlines()
        self.assertEqual(heading.split(), ["ID", "AGE", "SIZE", "STATE", "POINTER"])
        self.assertEqual(len(rows), 2)
        self.assertRegex(rows[0], rf"^ +7 +\d+s +2\.0 MiB +complete +{self.s3_root}/a/chk-7$")
        self.assertRegex(rows[1], rf"^ +3 +\d+s +5 B +incomplete +{self.s3_root}/b/chk-3$")

        listed = self.ckpt_json("ls", self.s3_root)["checkpoints"]
        self.assertEqual(
            [(c["job"], c["checkpoint_id"], c["complete"]) for c in listed],
            [(f"{self.s3_root}/a", 7, True), (f"{self.s3_root}/b", 3, False)],
        )
        self.assertEqual(listed[1]["size"], 5)
        self.assertAlmostEqual(listed[1]["time_ms"] / 1000, time.time(), delta=600)

    def test_ls_of_nothing_succeeds(self):
        output, errors = self.finish(self.start("ls", self.s3_job))
        self.assertEqual(output, "")
        self.assertIn("no checkpoints", errors)
        nothing = {"checkpoints": [], "jobs": [], "obstacles": []}
        self.assertEqual(self.ckpt_json("ls", self.s3_job), nothing)

    def test_rm_removes_one_checkpoint_and_can_be_repeated(self):
        self.write("file", 30 * KIB)
        pointer = self.ckpt("save", self.source, self.s3_job)
        self.ckpt("save", self.source, self.s3_job, "--id=10")
        stored = len(self.stored_keys("chk-1/"))
        self.ckpt_fails(USAGE, "rm", self.s3_job)

        self.assertEqual(
            self.ckpt_json("rm", pointer), {"pointer": pointer, "objects_removed": stored}
        )
        self.assertEqual(self.stored_keys("chk-1/"), [])
        self.assertIn("nothing to remove", self.finish(self.start("rm", pointer))[1])
        self.ckpt("restore", self.s3_job, self.target)
        self.assert_restored()


class OutputTest(CliCase):
    def test_json_ids_are_exact(self):
        number = 2**62 + 1
        saved = self.ckpt_json("save", self.source, self.s3_job, f"--id={number}")
        self.assertEqual(saved["checkpoint_id"], number)
        self.assertEqual(saved["pointer"], f"{self.s3_job}/chk-{number}")
        for result in (
            self.ckpt_json("latest", self.s3_job),
            self.ckpt_json("restore", self.s3_job, self.target),
        ):
            self.assertEqual((result["checkpoint_id"], result["size"]), (number, saved["size"]))

    def test_json_errors(self):
        for status, name, arguments in [
            (NOT_FOUND, "not_found", ["latest", self.s3_job]),
            (USAGE, "invalid", ["latest", "--no-such-flag"]),
        ]:
            error = json.loads(self.ckpt_fails(status, *arguments, "--json"))
            self.assertEqual(error["error"], name)
            self.assertTrue(error["message"])

    def test_names_bring_no_control_codes(self):
        os.mkfifo(self.source / os.fsdecode("é\x1b[2J\n\x7f\x9b\u202e".encode() + b"\xff\xed\xa0"))
        arguments = ["save", self.source, self.file_job]
        text = self.ckpt_fails(FAILED, *arguments)
        shown = r"'é\x1b[2J\x0a\x7f\xc2\x9b\xe2\x80\xae\xff\xed\xa0'"
        self.assertIn(shown, text)
        line = self.ckpt_fails(FAILED, *arguments, "--json")
        self.assertNotRegex(line, CONTROL_CODE)
        self.assertIn(shown, json.loads(line)["message"])

    def test_listed_names_bring_no_control_codes(self):
        checkpoint = self.scratch / "store/\x1b[2Jjob/chk-1"
        checkpoint.mkdir(parents=True)
        (checkpoint / "_metadata").touch()
        self.assertIn(r"/\x1b[2Jjob/chk-1", self.ckpt("ls", self.scratch / "store"))

    def test_lost_output_is_a_failure_that_says_what_was_done(self):
        with open("/dev/full", "wb") as full:
            errors = self.ckpt_fails(FAILED, "save", self.source, self.file_job, stdout=full)
            self.assertRegex(errors, "standard output: No space.*chk-1' is saved")
            for arguments in (["--help"], ["latest", self.file_job], ["ls", self.file_job]):
                self.assertIn("standard output", self.ckpt_fails(FAILED, *arguments, stdout=full))

    def test_verbose_logs_requests_and_no_secret(self):
        output, errors = self.finish(self.start("-v", "save", self.source, self.s3_job))
        self.assertEqual(output, f"{self.s3_job}/chk-1\n")
        self.assertRegex(errors, "PUT .*_metadata")
        self.assertNotIn(self.bucket.secret_access_key, errors)

    def on_terminal(self, *arguments):
        """Give what a terminal on standard error receives."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.start(*arguments, stderr=theirs)
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # A closed terminal reads as EIO.
            while chunk := os.read(ours, 4096):
                shown += chunk
        self.assertEqual(self.finish(process)[0], f"{self.s3_job}/chk-1\n")
        return shown.decode()

    def test_progress_bar_is_drawn_on_a_terminal_and_erased(self):
        self.write("file", 3 * MIB)
        for label, arguments in [
            ("saving", ["save", self.source, self.s3_job]),
            ("restoring", ["restore", self.s3_job, self.target]),
        ]:
            shown = self.on_terminal(*arguments)
            self.assertRegex(shown, rf"^\r{label} \[[# ]+\] +\d+%  .* of 3\.0 MiB")
            self.assertRegex(shown, r"\r +\r$")

    def test_a_copy_has_a_progress_bar(self):
        self.write("file", 3 * MIB)
        shown = self.on_terminal("cp", self.ckpt("save", self.source, self.file_job), self.s3_job)
        self.assertRegex(shown, r"^\rcopying \[[# ]+\] +\d+%  .* of 3\.0 MiB")


class UsageTest(CliCase):
    def test_every_verb_has_help_with_examples(self):
        overview = self.ckpt("--help")
        verbs = re.findall(r"(?m)^  (\w+) [A-Z]", overview)
        sources = "".join(path.read_text() for path in CLI_SOURCES.rglob("*.c"))
        defined = re.findall(r"(?m)^const cli_verb verb_(\w+) =", sources)
        self.assertTrue(defined)
        self.assertCountEqual(verbs, defined)
        for verb in verbs:
            self.assertIn(f"Examples:\n  ckpt {verb} ", self.ckpt(verb, "--help"))
        self.assertEqual(self.ckpt("help", "save"), self.ckpt("save", "-h"))

    def test_flags_go_anywhere(self):
        flags = ["-o", f"endpoint={self.bucket.endpoint}"]
        words = ["save", self.source, self.s3_job]
        env = {"AWS_ENDPOINT_URL": "http://127.0.0.1:not-a-port", "POSIXLY_CORRECT": "1"}
        for i in range(len(words) + 1):
            pointer = self.ckpt(*words[:i], *flags, *words[i:], env=env)
            self.assertEqual(pointer, f"{self.s3_job}/chk-{i + 1}")

    def test_operands_may_look_like_flags_after_two_dashes(self):
        self.source = self.source.rename(self.scratch / "--json")
        self.assertEqual(self.ckpt("save", "--", "--json", self.s3_job), f"{self.s3_job}/chk-1")

    def test_mistakes_are_named(self):
        for arguments, words in [
            ([], "no command"),
            (["sve"], "unknown command 'sve'"),
            (["save", "source"], "ckpt save DIR JOB"),
            (["ls", "a", "b", "c"], "ckpt ls URL"),
            (["rm", ""], "is empty"),
            (["gc", ".", "--del"], "unknown flag '--del'"),
            (["gc", ".", "--older", "1h"], "unknown flag '--older'"),
            (["ls", "a", "-x"], "'-x'"),
            (["ls", "a", "--sync"], "does not take --sync"),
            (["ls", "a", "--json=1"], "takes no value"),
            (["ls", "a", "--key=hunter2"], "'--key'"),
            (["ls", "a", "-o", "hunter2"], "KEY=VALUE"),
            (["ls", "a", "-o"], "KEY=VALUE"),
            *((["save", "source", "a", f"--id={n}"], "--id") for n in ("", -1, "1x", 2**63)),
            (["ls", "a", "-o", "part_sise=8MiB"], "part_size"),
            (["ls", "a", "-o", "timeout=soon"], "timeout"),
            (["ls", "s3://"], "s3://"),
            (["ls", "s4://bucket/job"], "s4"),
        ]:
            with self.subTest(arguments):
                errors = self.ckpt_fails(USAGE, *arguments)
                self.assertIn(words, errors)
                self.assertNotIn("hunter2", errors)
