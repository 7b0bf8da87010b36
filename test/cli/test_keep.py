"""save --keep deletes only what is its own and not needed, and frees space or says why not."""

import json
import os
import signal
from dataclasses import replace

from cli_case import FAILED, KIB, GatedCase
from proxy import Gate, error_reply

SIZE = 256 * KIB


class KeepCase(GatedCase):
    def arguments(self, *flags, job=None):
        """Each save has new state."""
        self.write("file", SIZE)
        return ["save", self.source, job or self.s3_job, *flags]

    def save(self, *flags, job=None):
        return self.ckpt_json(*self.arguments(*flags, job=job))

    def state_keys(self, folder=""):
        return [key for key in self.stored_keys(folder) if "/_" not in key]

    def start_until_state_is_stored(self, *flags):
        gate = self.gate = Gate()

        def rule(exchange):
            if exchange.command == "PUT" and "/_" not in exchange.entry.key:
                reply = exchange.forward()
                gate.hold()
                exchange.answer(reply)
            else:
                exchange.reply()

        process = self.start_through(rule, *self.arguments(*flags))
        gate.wait_until_reached()
        return process


class FreeingTest(KeepCase):
    def check_killed_saves(self, *flags):
        for _ in range(4):
            process = self.start_until_state_is_stored("--keep=1", *flags)
            process.kill()
            self.finish(process, -signal.SIGKILL)
            self.assertLessEqual(len(self.state_keys()), 2)
        result = self.save("--keep=1", *flags)
        self.assertEqual(len(self.state_keys()), 1)
        self.assertGreaterEqual(result["bytes_freed"], SIZE)
        self.assertEqual((result["bytes_held_back"], result["held_back"]), (0, []))
        self.ckpt("restore", self.s3_job, self.target)
        self.assert_restored()

    def test_killed_saves_do_not_pile_up(self):
        self.check_killed_saves()

    def test_killed_incremental_saves_do_not_pile_up(self):
        self.check_killed_saves("--incremental")

    def test_failed_saves_of_a_job_with_no_checkpoint_leave_nothing(self):
        def rule(exchange):
            if exchange.is_commit():
                exchange.answer(error_reply(403, "AccessDenied"))
            else:
                exchange.reply()

        for _ in range(2):
            self.finish(
                self.start_through(rule, *self.arguments("--incremental", "--keep=1")), FAILED
            )
            self.assertEqual(self.state_keys(), [])

    def test_what_is_held_back_is_reported(self):
        flags = ["--incremental", "--keep=1", "-o", "retention_grace=1h"]
        self.save(*flags)
        result = self.save(*flags)
        self.assertEqual(result["bytes_held_back"], SIZE)
        (held,) = result["held_back"]
        self.assertEqual(held["bytes"], SIZE)
        self.assertIn("grace period", held["reason"])
        errors = self.finish(self.start(*self.arguments(*flags)))[1]
        self.assertRegex(errors, r"^ckpt: --keep held back 512(\.0)? KiB: .*grace period\n$")

    def test_linked_shared_folder_is_freed(self):
        elsewhere = self.scratch / "elsewhere"
        elsewhere.mkdir()
        self.file_job.mkdir(parents=True)
        (self.file_job / "shared").symlink_to(elsewhere)
        for _ in range(3):
            self.save("--incremental", "--keep=1", job=self.file_job)
        self.assertEqual(len(os.listdir(elsewhere)), 1)
        self.ckpt("restore", self.file_job, self.target)
        self.assert_restored()


class SparingTest(KeepCase):
    def test_foreign_files_stay_and_are_not_counted(self):
        keys = [f"{self.prefix}/job/shared/{name}" for name in ("report.docx", "2026/prices.csv")]
        for key in keys:
            self.bucket.put(key, b"mine")
        for flags in ([], ["--incremental"], ["--incremental"]):
            self.assertEqual(self.save("--keep=1", *flags)["held_back"], [])
        self.assertEqual([self.bucket.get(key) for key in keys], [b"mine"] * 2)

    def save_twice(self, *flags):
        """Gives the key of the second checkpoint's state."""
        self.save(*flags)
        first = self.state_keys()
        self.save(*flags)
        (key,) = set(self.state_keys()) - set(first)
        return key

    def assert_second_is_passed_over(self, *flags, rule=lambda exchange: exchange.reply()):
        process = self.start_through(rule, *self.arguments("--keep=2", "--json", *flags))
        output, errors = self.finish(process)
        (passed_over,) = json.loads(output)["passed_over"]
        self.assertEqual(passed_over["pointer"], f"{self.s3_job}/chk-2")
        self.assertIn(
            f"passed over '{self.s3_job}/chk-2', which is damaged: {passed_over['reason']}", errors
        )
        for number in (1, 3):
            self.ckpt("restore", f"{self.s3_job}/chk-{number}", self.scratch / str(number))

    def test_checkpoint_that_lost_its_own_object(self):
        self.bucket.delete(self.save_twice())
        self.assert_second_is_passed_over()

    def test_checkpoint_that_lost_a_shared_object(self):
        self.bucket.delete(self.save_twice("--incremental"))
        self.assert_second_is_passed_over("--incremental")

    def test_checkpoint_that_lost_its_manifest(self):
        self.save_twice("--incremental")
        self.bucket.delete(f"{self.prefix}/job/chk-2/_manifest")
        self.assert_second_is_passed_over("--incremental")

    def test_checkpoint_with_four_overwritten_bytes(self):
        key = self.save_twice("--incremental")
        self.bucket.put(key, b"oops" + self.bucket.get(key)[4:])
        self.assert_second_is_passed_over("--incremental")

    def test_checkpoint_with_archived_state(self):
        name = self.save_twice("--incremental").rpartition("/")[2].encode()

        def rule(exchange):
            reply = exchange.forward()
            before, found, after = reply.body.partition(name + b"</Key>")
            body = before + found + after.replace(b">STANDARD<", b">GLACIER<", 1)
            exchange.answer(replace(reply, body=body))

        self.assert_second_is_passed_over("--incremental", rule=rule)
