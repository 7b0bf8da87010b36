"""Folders in pods: unmounted, busy, holding their own job, or left by a killed restore."""

import os
import shutil
import signal

import trees
from cli_case import BUILD, KIB, USAGE, GatedCase

WATCHED = {"LD_PRELOAD": str(BUILD / "test/cli/.libs/watched_tree.so")}


class WatchedCase(GatedCase):
    def start_stopped(self, trigger, *arguments, **options):
        """Run ckpt until watched_tree.c stops it."""
        process = self.start(*arguments, env=WATCHED | trigger, **options)
        event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.assertEqual(event.si_code, os.CLD_STOPPED)
        return process


class EmptyTreeTest(GatedCase):
    def test_what_an_unmounted_volume_shows_is_refused(self):
        self.write("state")
        for job in (self.s3_job, self.file_job):
            pointer = self.ckpt("save", self.source, job)
            for folders in ([], ["db/wal", "logs"], ["lost+found"]):
                with self.subTest(job=job, folders=folders):
                    volume = self.scratch / "volume"
                    shutil.rmtree(volume, ignore_errors=True)
                    for folder in (".", *folders):
                        (volume / folder).mkdir(parents=True, exist_ok=True)
                    if "lost+found" in folders:
                        (volume / "lost+found/#12").write_text("orphan")
                    errors = self.ckpt_fails(USAGE, "save", volume, job, "--keep=1")
                    self.assertRegex(errors, "no files.*chk-1.*--allow-empty")
                    self.assertEqual(self.ckpt("latest", job), pointer)

    def test_it_is_allowed_at_first_after_another_or_with_the_flag(self):
        self.ckpt("save", self.source, self.file_job)
        self.ckpt("save", self.source, self.file_job)
        file = self.write("state", 0)
        self.ckpt("save", self.source, self.file_job)
        file.unlink()
        self.ckpt_fails(USAGE, "save", self.source, self.file_job)
        self.assertRegex(self.ckpt("save", self.source, self.file_job, "--allow-empty"), "chk-4$")

    def test_a_damaged_latest_may_have_held_files(self):
        for name in ("_metadata", "_manifest"):
            job = self.scratch / name.strip("_")
            self.ckpt("save", self.source, job)
            (job / "chk-1" / name).write_bytes(b"damaged")
            self.assertIn("cannot be read", self.ckpt_fails(USAGE, "save", self.source, job))


class SourceTest(WatchedCase):
    def test_file_that_moves_into_a_listed_folder_is_kept(self):
        for name in "ab":
            self.write(f"{name}/file-{name}")
        listed, unlisted = os.listdir(self.source)
        process = self.start_stopped({"STOP_AT_FOLDER": unlisted}, "save", self.source, self.s3_job)
        (self.source / unlisted / f"file-{unlisted}").rename(self.source / listed / "moved")
        process.send_signal(signal.SIGCONT)
        self.finish(process)
        self.ckpt("restore", self.s3_job, self.target)
        self.assert_restored()

    def test_job_inside_the_folder_is_left_out(self):
        self.write("backup/file")
        job = self.source / "backup/job"
        (self.scratch / "link").symlink_to("source/backup")
        for spelling in (job, "source/backup/job/", "link/job", f"file://{job}", f"file:{job}"):
            with self.subTest(spelling):
                self.ckpt("save", self.source, spelling)
                shutil.rmtree(self.target, ignore_errors=True)
                self.ckpt("restore", job, self.target)
                self.assertEqual(set(trees.describe(self.target)), {b"", b"backup", b"backup/file"})

    def test_folder_that_is_the_job_or_inside_it_is_refused(self):
        self.write("inner/file")
        (self.scratch / "link").symlink_to("source/inner")
        for folder in (self.source, self.source / "inner", "link"):
            self.assertIn("job's folder", self.ckpt_fails(USAGE, "save", folder, self.source))
        self.assertEqual(os.listdir(self.source), ["inner"])


class TargetTest(WatchedCase):
    def setUp(self):
        super().setUp()
        for name in "abc":
            self.write(f"{name}/file", 30 * KIB)
        self.ckpt("save", self.source, self.s3_job)

    def start_restore(self, target, **options):
        return self.start_until(
            lambda exchange: exchange.is_state("GET"), "restore", self.s3_job, target, **options
        )

    def kill(self, process):
        process.kill()
        self.finish(process, -signal.SIGKILL)

    def test_killed_restore_is_cleared_beside_the_target(self):
        self.kill(self.start_restore(self.target))
        self.assertEqual(len(os.listdir(self.target.parent)), 1)
        (self.target.parent / ".ckpt-restore-backup").mkdir()
        self.ckpt("restore", self.s3_job, self.target)
        self.assertEqual(sorted(os.listdir(self.target.parent)), [".ckpt-restore-backup", "target"])

    def test_killed_restore_is_cleared_inside_the_target(self):
        self.target.mkdir()
        self.kill(self.start_restore(".", cwd=self.target))
        self.ckpt("restore", self.s3_job, ".", cwd=self.target)
        self.assert_restored()

    def test_live_restore_is_left_alone_beside_the_target(self):
        process = self.start_restore(self.target)
        self.ckpt("restore", self.s3_job, self.target.parent / "other")
        self.gate.open()
        self.finish(process)
        self.assert_restored()

    def test_live_restore_is_left_alone_inside_the_target(self):
        self.target.mkdir()
        process = self.start_restore(".", cwd=self.target)
        self.ckpt_fails(USAGE, "restore", self.s3_job, ".", cwd=self.target)
        self.gate.open()
        self.finish(process)
        self.assert_restored()

    def kill_while_entries_move(self):
        self.target.mkdir()
        self.kill(
            self.start_stopped(
                {"STOP_AT_RENAME": "2"}, "restore", self.s3_job, ".", cwd=self.target
            )
        )
        (moved,) = self.target.glob("[abc]")
        return moved

    def test_restore_killed_while_its_entries_move_is_undone(self):
        self.kill_while_entries_move()
        self.ckpt("restore", self.s3_job, ".", cwd=self.target)
        self.assert_restored()

    def test_entries_that_were_written_to_since_are_not_undone(self):
        file = self.kill_while_entries_move() / "file"
        file.write_text("mine")
        self.ckpt_fails(USAGE, "restore", self.s3_job, ".", cwd=self.target)
        self.assertEqual(file.read_text(), "mine")

    def test_file_system_without_hard_links_gets_copies(self):
        os.link(self.source / "a/file", self.source / "second")
        self.ckpt("save", self.source, self.s3_job)
        process = self.start(
            "restore", self.s3_job, self.target, env=WATCHED | {"REFUSE_LINKS": "1"}
        )
        self.assertIn("they are copies", self.finish(process)[1])
        self.assert_restored()
