"""Which checkpoint a JOB operand means: beside retention, and in a folder of jobs."""

import json
import os
import shutil
import threading

from cli_case import CONFLICT, KIB, NOT_FOUND, USAGE, GatedCase


def reads_metadata(exchange):
    return exchange.command == "GET" and exchange.entry.key.endswith("/_metadata")


def reads_state(exchange):
    return exchange.is_state("GET")


class OvertakenTest(GatedCase):
    def setUp(self):
        super().setUp()
        self.copy = self.scratch / "copy"
        self.pointer = self.replace()

    def replace(self):
        self.write("folder/file", 64 * KIB)
        return self.ckpt("save", self.source, self.s3_job, "--keep", "1")

    def start_overtaken(self, is_held, *arguments):
        process = self.start_until(is_held, *arguments)
        self.pointer = self.replace()
        self.gate.open()
        return process

    def assert_goes_on(self, is_held, *arguments):
        output, errors = self.finish(self.start_overtaken(is_held, *arguments))
        self.assertEqual(errors, "")
        self.assertIn(self.pointer, output)
        return output

    def test_restore_goes_on_with_the_newer_one(self):
        for is_held in (reads_metadata, reads_state):
            self.assert_goes_on(is_held, "restore", self.s3_job, self.target)
            self.assert_restored()
            self.assertEqual(os.listdir(self.target.parent), [self.target.name])
            shutil.rmtree(self.target)

    def test_cp_does_and_leaves_nothing_of_the_older_one(self):
        for is_held in (reads_metadata, reads_state):
            self.assert_goes_on(is_held, "cp", "--json", self.s3_job, self.copy)
            listed = self.ckpt_json("ls", self.copy)["checkpoints"]
            self.assertEqual([each["state"] for each in listed], ["complete"])
            shutil.rmtree(self.copy)

    def test_inspect_does(self):
        self.assert_goes_on(reads_metadata, "inspect", self.s3_job)

    def test_verify_does(self):
        def reads_manifest(exchange):
            return exchange.entry.key.endswith("/_manifest")

        for is_held in (reads_manifest, reads_metadata, reads_state):
            output = self.assert_goes_on(is_held, "verify", "--deep", self.s3_job)
            self.assertIn(f"sound    {self.pointer} ", output)

    def test_verify_does_among_other_jobs(self):
        self.ckpt("save", self.source, f"{self.s3_root}/other")
        output = self.assert_goes_on(reads_state, "verify", "--deep", self.s3_root)
        self.assertEqual(output.split().count("sound"), 2)

    def commands(self):
        return [("restore", self.target), ("cp", self.copy), ("inspect",), ("verify", "--deep")]

    def test_a_pointer_has_no_successor(self):
        for verb, *rest in self.commands():
            with self.subTest(verb):
                process = self.start_overtaken(reads_metadata, verb, self.pointer, *rest)
                self.finish(process, NOT_FOUND)
        self.assert_nothing_restored()

    def test_being_overtaken_every_time_is_not_status_3(self):
        lock = threading.Lock()

        def rule(exchange):
            with lock:
                if reads_metadata(exchange) and exchange.entry.key.endswith(
                    f"/{self.pointer.rpartition('/')[2]}/_metadata"
                ):
                    self.pointer = self.replace()
            exchange.reply()

        for verb, *rest in self.commands():
            with self.subTest(verb):
                process = self.start_through(rule, verb, self.s3_job, *rest)
                self.assertIn("replaced faster", self.finish(process, CONFLICT)[1])
        self.assert_nothing_restored()


class FolderOfJobsTest(GatedCase):
    def setUp(self):
        super().setUp()
        self.write("file")

    def test_restore_and_cp_refuse_it_and_name_the_jobs(self):
        for app in (f"{self.s3_root}/app", f"file://{self.scratch}/app"):
            self.ckpt_fails(NOT_FOUND, "restore", app, self.target)
            for count in (1, 2):
                pointer = self.ckpt("save", self.source, f"{app}/pod-{count - 1}")
                for verb, url in (("restore", app), ("restore", f"{app}/"), ("cp", app)):
                    errors = self.ckpt_fails(USAGE, verb, url, self.target)
                    for number in range(count):
                        self.assertIn(f"'{app}/pod-{number}'", errors)
            self.assert_nothing_restored()
            self.assertEqual(self.ckpt("latest", app), pointer)
            seen = self.ckpt_json("inspect", app)
            self.assertEqual((seen["pointer"], seen["uncertain"]), (pointer, False))

    def test_it_is_refused_also_after_it_was_acquired_by_mistake(self):
        self.ckpt("save", self.source, "app/pod-0")
        self.ckpt("acquire", "app/")
        self.assertIn("pod-0", self.ckpt_fails(USAGE, "restore", "app/", self.target))

    def test_a_job_is_found_by_any_spelling_and_with_another_inside(self):
        pointer = self.ckpt("save", self.source, "app")
        self.ckpt("save", self.source, "app/inner")
        shutil.copytree(self.scratch / "app/chk-1", self.scratch / "renamed")
        for url in ("app", "./app/", f"file://{self.scratch}/app", "app/chk-1/_metadata"):
            self.assertEqual(self.ckpt("restore", url, self.target), pointer)
            shutil.rmtree(self.target)
        self.ckpt("restore", "renamed", self.target)

    def test_a_plain_copy_names_the_same_job(self):
        for job in ("b", "c", "a"):
            self.ckpt("save", self.source, f"jobs/{job}")
        copy = shutil.copytree(self.scratch / "jobs", self.scratch / "copy")
        for seconds, job in enumerate("abc", 1):
            for path in (copy / job).rglob("*"):
                os.utime(path, (seconds * 3600, seconds * 3600))
        found = self.ckpt_json("latest", copy)
        self.assertEqual((found["job"], found["uncertain"]), (f"file://{copy}/a", False))

    def test_doubt_is_said_where_no_commit_recorded_its_time(self):
        for job in "ab":
            path = self.scratch / f"jobs/{job}/chk-1/_metadata"
            path.parent.mkdir(parents=True)
            path.write_bytes(b"another program's")
            os.utime(path, (3600, 3600))
        for verb in ("latest", "inspect"):
            output, errors = self.finish(self.start(verb, "--json", "jobs"))
            self.assertTrue(json.loads(output)["uncertain"])
            self.assertIn("another job may have committed after", errors)
