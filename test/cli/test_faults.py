"""Broken stores, damaged state, full disks and signals: a true answer, and nothing left behind."""

import os
import signal
import socket
import subprocess
import threading
from contextlib import suppress

from cli_case import (
    BUILD,
    DAMAGED,
    DONE,
    FAILED,
    KIB,
    MIB,
    OUTCOME_UNKNOWN,
    TIMEOUT_S,
    CliCase,
    GatedCase,
)
from proxy import Gate


class BadStoreTest(CliCase):
    def assert_every_verb_fails(self, job, words, *flags, **options):
        """In particular, none of them may answer "no such checkpoint"."""
        commands = [
            ["save", self.source, job],
            ["restore", job, self.target],
            ["latest", job],
            ["ls", job],
            ["rm", f"{job}/chk-1"],
        ]
        processes = [self.start(*command, *flags, **options) for command in commands]
        reports = [self.finish(process, FAILED) for process in processes]
        for output, errors in reports:
            self.assertEqual(output, "")
            self.assertRegex(errors.splitlines()[-1], words)
        self.assert_nothing_restored()
        return "".join(errors for _, errors in reports)

    def test_missing_bucket(self):
        self.assert_every_verb_fails(f"s3://absent-{self.prefix}/job", "NoSuchBucket")

    def test_wrong_secret_is_not_shown(self):
        env = {"AWS_SECRET_ACCESS_KEY": "hunter2hunter2"}
        errors = self.assert_every_verb_fails(self.s3_job, "SignatureDoesNotMatch", "-v", env=env)
        self.assertNotIn("hunter2", errors)

    def test_unreachable_endpoint(self):
        with socket.socket() as reserved:  # Bound but not listening, so it refuses.
            reserved.bind(("127.0.0.1", 0))
            port = reserved.getsockname()[1]
            flags = ["-o", f"endpoint=http://127.0.0.1:{port}", "-o", "timeout=1s"]
            self.assert_every_verb_fails(self.s3_job, str(port), *flags)


class BadRestoreTest(CliCase):
    def setUp(self):
        super().setUp()
        self.write("folder/small")
        self.write("folder/large", 2 * MIB)
        self.ckpt("save", self.source, self.s3_job)
        (self.state_key,) = (key for key in self.stored_keys("chk-1/") if "/_" not in key)

    def assert_restore_fails(self, status, words, **options):
        errors = self.ckpt_fails(status, "restore", self.s3_job, self.target, **options)
        self.assertRegex(errors, words)
        self.assert_nothing_restored()

    def test_altered_state(self):
        state = bytearray(self.bucket.get(self.state_key))
        state[MIB + 5] ^= 1
        self.bucket.put(self.state_key, bytes(state))
        self.assert_restore_fails(DAMAGED, "'folder/large'")

    def test_shortened_state(self):
        self.bucket.put(self.state_key, self.bucket.get(self.state_key)[:-1])
        self.assert_restore_fails(DAMAGED, "'folder/large'")

    def test_missing_state(self):
        self.bucket.delete(self.state_key)
        self.assert_restore_fails(DAMAGED, self.state_key.rpartition("/")[2])

    def test_no_sound_file_is_blamed(self):
        sizes = {f"file-{i}": MIB + i for i in range(8)}
        for name, size in sizes.items():
            self.write(name, size)
        self.ckpt("save", self.source, self.s3_job)
        keys = {int(self.bucket.head(k)["content-length"]): k for k in self.stored_keys("chk-2/")}
        self.bucket.put(keys[sizes["file-5"]], bytes(sizes["file-5"]))
        errors = self.ckpt_fails(DAMAGED, "restore", self.s3_job, self.target)
        self.assertIn(keys[sizes["file-5"]], errors)
        self.assertNotRegex(errors, "'file-[^5]'|'folder/")

    def test_altered_metadata(self):
        key = f"{self.prefix}/job/chk-1/_metadata"
        self.bucket.put(key, self.bucket.get(key).replace(b"small", b"smell"))
        self.assert_restore_fails(DAMAGED, "_metadata")

    def test_full_disk(self):
        limit = ["prlimit", f"--fsize={MIB}"]
        self.assert_restore_fails(FAILED, "'folder/large'.*File too large.*room", wrapper=limit)

        self.target.mkdir()
        self.ckpt_fails(FAILED, "restore", self.s3_job, ".", wrapper=limit, cwd=self.target)
        self.assertEqual(os.listdir(self.target), [])


class MidwayTest(GatedCase):
    """Things that happen while a proxy holds a request."""

    def setUp(self):
        super().setUp()
        self.file = self.write("file", 30 * KIB)

    def start_save(self, **options):
        return self.start_until(
            lambda exchange: exchange.is_state("PUT"), "save", self.source, self.s3_job, **options
        )

    def start_restore(self, *arguments, **options):
        self.ckpt("save", self.source, self.s3_job)
        return self.start_until(
            lambda exchange: exchange.is_state("GET"), "restore", self.s3_job, *arguments, **options
        )

    def test_signals_make_a_save_clean_up(self):
        self.write("multipart", 6 * MIB)
        part_keys = []

        def is_part(exchange):
            if "partNumber=" not in exchange.path:
                return False
            part_keys.append(exchange.path.partition("?")[0].split("/", 2)[2])
            return True

        # Each waits a while for the part that is held, so they do that together.
        processes = []
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            save = ["save", self.source, f"{self.s3_job}/{number.name}", "-o", "part_size=5MiB"]
            processes.append((number, self.start_until(is_part, *save)))
        self.assertEqual([len(self.bucket.list_uploads(key)) for key in set(part_keys)], [1, 1, 1])
        for number, process in processes:
            process.send_signal(number)
        for number, process in processes:
            self.assertEqual(self.finish(process, FAILED)[0], "")
            self.assertEqual(self.stored_keys(f"{number.name}/chk-"), [])
        self.assertEqual([self.bucket.list_uploads(key) for key in set(part_keys)], [[]] * 3)

    def test_ctrl_c_makes_a_restore_clean_up(self):
        process = self.start_restore(self.target)
        self.assertFalse(self.target.exists())
        self.assertEqual(len(os.listdir(self.target.parent)), 1)
        process.send_signal(signal.SIGINT)
        self.assertIn("ckpt: interrupted\n", self.finish(process, FAILED)[1])
        self.assert_nothing_restored()

    def test_second_ctrl_c_ends_a_stuck_clean_up(self):
        process = self.start_until(
            lambda exchange: exchange.is_state("PUT") or exchange.command in ("POST", "DELETE"),
            *("save", self.source, self.s3_job, "-o", "timeout=600s"),
        )
        process.send_signal(signal.SIGINT)
        self.assertIn(b"Ctrl-C again", process.stderr.readline())
        # A repeat that comes too soon counts as an echo of the first.
        for _ in range(TIMEOUT_S * 10):
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        self.finish(process, -signal.SIGINT)

    def start_save_until_the_store_hangs(self, is_first_to_hang, job):
        gate = Gate()
        is_hanging = threading.Event()
        self.addCleanup(gate.open)

        def rule(exchange):
            if is_hanging.is_set() or is_first_to_hang(exchange):
                is_hanging.set()
                gate.hold()
            else:
                exchange.reply()

        process = self.start_through(
            rule, "save", self.source, job, "--keep=1", "-o", "timeout=600s"
        )
        gate.wait_until_reached()
        return process

    def test_sigterm_ends_a_save_that_is_stuck(self):
        self.ckpt("save", self.source, f"{self.s3_job}/2")
        cases = [
            (lambda exchange: exchange.is_state("PUT"), FAILED, "interrupted.*ckpt rm"),
            (lambda exchange: exchange.is_commit(), OUTCOME_UNKNOWN, "ckpt latest"),
            (
                lambda exchange: exchange.command == "DELETE" and "chk-1/" in exchange.path,
                DONE,
                "is saved, but --keep",
            ),
        ]
        processes = [
            self.start_save_until_the_store_hangs(case[0], f"{self.s3_job}/{i}")
            for i, case in enumerate(cases)
        ]
        dead_mount = {
            "LD_PRELOAD": str(BUILD / "test/cli/.libs/watched_tree.so"),
            "HANG_AT_FOLDER": "source",
        }
        processes.append(self.start("save", self.source, self.file_job, env=dead_mount))
        cases.append((None, FAILED, "interrupted"))
        self.assertEqual(processes[-1].stderr.readline(), b"hanging\n")

        for process in processes:
            process.send_signal(signal.SIGTERM)
        for process, (_, status, words) in zip(processes, cases, strict=True):
            process.wait(10)
            output, errors = self.finish(process, status)
            self.assertRegex(errors, words)
            self.assertEqual(output, f"{self.s3_job}/2/chk-2\n" if status == DONE else "")

    def test_second_sigterm_ends_a_stuck_save_at_once(self):
        process = self.start_save_until_the_store_hangs(
            lambda exchange: exchange.is_state("PUT"), self.s3_job
        )
        # A repeat that comes too soon counts as an echo of the first.
        while process.poll() is None:
            process.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        self.finish(process, -signal.SIGTERM)

    def test_ignored_hangup_stays_ignored(self):
        process = self.start_save(wrapper=["nohup"])
        process.send_signal(signal.SIGHUP)
        self.gate.open()
        self.finish(process)

    def test_file_that_changes_fails_the_save_by_name(self):
        def replace_keeping_size_and_time(path):
            before = path.stat()
            other = self.scratch / "other"
            other.write_bytes(bytes(before.st_size))
            os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
            other.rename(path)

        for change in (
            lambda path: os.utime(path, (1, 1)),
            lambda path: os.truncate(path, 40 * KIB),
            replace_keeping_size_and_time,
            os.unlink,
        ):
            self.write("file", 1025 * KIB)  # Too large to pack, so it is read as it is sent.
            process = self.start_save()
            change(self.file)
            self.gate.open()
            self.assertIn("'file' changed during the save", self.finish(process, FAILED)[1])
            self.assertEqual(self.stored_keys("chk-"), [])

    def test_target_filled_meanwhile_is_not_overwritten(self):
        self.target.mkdir()
        for cwd in (self.scratch, self.target):
            process = self.start_restore(self.target, cwd=cwd)
            (self.target / "file").write_text("mine")
            self.gate.open()
            self.finish(process, FAILED)
            self.assertEqual(len(list(self.target.parent.glob("**/*"))), 2)
            self.assertEqual((self.target / "file").read_text(), "mine")
            (self.target / "file").unlink()

    def test_ctrl_c_during_a_commit_that_lands_is_success(self):
        gate, is_first = self.gate, threading.Lock()

        def rule(exchange):
            if exchange.is_commit() and is_first.acquire(blocking=False):
                exchange.forward()
                gate.hold()
            else:
                exchange.reply()

        process = self.start_through(rule, "save", self.source, self.s3_job)
        gate.wait_until_reached()
        process.send_signal(signal.SIGINT)
        self.assertEqual(self.finish(process)[0], f"{self.s3_job}/chk-1\n")
        self.ckpt("restore", self.s3_job, self.target)
        self.assert_restored()

    def test_unknown_outcome_keeps_the_state(self):
        is_cut_off = threading.Event()

        def rule(exchange):
            if exchange.is_commit():
                is_cut_off.set()
                exchange.forward()
            elif not is_cut_off.is_set():
                exchange.reply()

        process = self.start_through(rule, "save", self.source, self.s3_job, "-o", "timeout=500ms")
        errors = self.finish(process, OUTCOME_UNKNOWN)[1]
        self.assertIn(f"ckpt latest {self.s3_job}/chk-1", errors)
        self.ckpt("restore", self.s3_job, self.target)
        self.assert_restored()
