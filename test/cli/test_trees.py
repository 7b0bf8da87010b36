"""What save keeps of a tree, and where restore can put it."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import trees
from cli_case import BUILD, FAILED, KIB, MIB, UNPRIVILEGED, USAGE, CliCase

WATCHED_SYNCFS = BUILD / "test/cli/.libs/watched_syncfs.so"
AWKWARD_NAMES = [
    b" ",
    b"-rf",
    b"...",
    b"_metadata",
    b"a+b &<c> k=v 50% %2F?#",
    b"back\\slash \"'",
    b"line\nbreak\r\t\x1b[31m",
    b"not utf-8 \xff\xfe\xc0\x80",
    "é 名前 🙂".encode(),
    b"n" * 255,
]


class TreeTest(CliCase):
    def round_trip(self, job=None, *flags, **options):
        job = job or self.file_job
        pointer = self.ckpt("save", self.source, job, *flags, **options)
        self.assertEqual(self.ckpt("restore", job, self.target, *flags, **options), pointer)
        self.assert_restored()

    def write_varied_tree(self):
        for size in (0, 1, 20 * KIB, 20 * KIB + 1, MIB, 11 * MIB + 1):
            self.write(f"sizes/{size}", size)
        for name in map(os.fsdecode, AWKWARD_NAMES):
            self.write(f"names/{name}/{name}")
        (self.source / "empty/inside").mkdir(parents=True)
        for name, target in [("file", "sizes/1"), ("folder", "sizes"), ("outside", "/no/such")]:
            (self.source / f"link to {name}").symlink_to(target)
        os.utime(self.write("before 1970"), ns=(0, -86_400_123_456_789))
        for mode in (0o400, 0o666, 0o751):
            self.write(f"read-only/deeper/{mode:o}", 30 * KIB).chmod(mode)
        (self.source / "empty").chmod(0o1777)
        for folder in ("read-only/deeper", "read-only", "."):
            (self.source / folder).chmod(0o550)

    def test_varied_tree_through_s3(self):
        self.write_varied_tree()
        self.round_trip(self.s3_job, "-o", "part_size=5MiB", wrapper=UNPRIVILEGED)

    def test_varied_tree_through_files(self):
        self.write_varied_tree()
        self.round_trip(f"file://{self.file_job}", wrapper=UNPRIVILEGED)

    def test_empty_tree(self):
        self.round_trip(self.s3_job)

    def test_more_entries_than_one_window_or_batch(self):
        for i in range(8500):
            self.write(f"{i % 50}/{i}", 30 * KIB if i % 100 == 0 else 1 + i % 7)
        for i in range(300):
            self.write(f"inline/{i}", 20 * KIB)
        self.round_trip(self.s3_job)

    def test_more_objects_than_descriptors(self):
        for i in range(400):
            self.write(str(i), 21 * KIB)
        self.round_trip(self.s3_job, wrapper=["prlimit", "--nofile=256"])

    def test_options_replace_the_defaults_of_save(self):
        self.write("file", MIB)
        self.round_trip(self.s3_job, "-o", "inline_threshold=1MiB", "-o", "memory_budget=1MiB")
        self.assertEqual([key for key in self.stored_keys("chk-") if "/_" not in key], [])
        self.ckpt_fails(USAGE, "save", self.source, self.s3_job, "-o", "memory_budget=1")

    def test_umask_plays_no_part(self):
        self.write("folder/file").chmod(0o666)
        self.ckpt("save", self.source, self.file_job)
        self.ckpt("restore", self.file_job, self.target, umask=0o777, wrapper=UNPRIVILEGED)
        self.assert_restored()

    def test_hard_links_stay_one_file_and_are_stored_once(self):
        os.link(self.write("a/first", MIB), self.source / "second")
        self.round_trip()
        self.assertEqual(trees.hard_links(self.target), [["a/first", "second"]])
        self.assertLess(sum(path.stat().st_size for path in self.file_job.glob("chk-1/*")), 2 * MIB)

    def test_holes_are_neither_stored_nor_allocated(self):
        with (self.source / "sparse").open("wb") as file:
            os.pwrite(file.fileno(), b"data", 1 << 39)
            file.truncate(1 << 40)
        self.ckpt("save", self.source, self.file_job)
        self.ckpt("restore", self.file_job, self.target)
        self.assertEqual(trees.holes(self.target), trees.holes(self.source))
        with (self.target / "sparse").open("rb") as file:
            self.assertEqual(os.pread(file.fileno(), 5, 1 << 39), b"data\0")

    def test_zeros_and_reserved_room_stay_dense(self):
        (self.source / "zeros").write_bytes(bytes(MIB))
        with (self.source / "reserved").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, MIB)
        self.round_trip()
        self.assertEqual(trees.holes(self.target), {})

    def test_save_needs_no_temporary_folder(self):
        # A short list of files stays in memory anyway.
        for number in range(200):
            self.write(f"{number:0200}")
        self.round_trip(env={"TMPDIR": str(self.scratch / "absent")})

    def nest(self, names):
        """Make folders one inside another, past what a path or Python's recursion allows."""
        self.addCleanup(subprocess.run, ["rm", "-rf", self.source, self.target], check=True)
        fd = os.open(self.source, os.O_RDONLY)
        for name in names:
            os.makedirs(f"/proc/self/fd/{fd}/{name}", exist_ok=True)
            parent, fd = fd, os.open(name, os.O_RDONLY, dir_fd=fd)
            os.close(parent)
        os.close(fd)

    def test_longest_path_is_kept_and_a_longer_one_refused(self):
        self.nest(["n" * 255] * 16)
        self.round_trip()
        self.nest(["n" * 255] * 15 + ["n" * 254, "x"])
        errors = self.ckpt_fails(FAILED, "save", self.source, self.file_job)
        self.assertIn("longer than 4095 bytes", errors)

    def test_deepest_tree_is_kept_and_a_deeper_one_refused(self):
        self.nest(["d"] * 512)
        self.round_trip()
        self.nest(["d"] * 513)
        errors = self.ckpt_fails(FAILED, "save", self.source, self.file_job)
        self.assertIn("more than 512 deep", errors)

    def test_special_files_are_refused_by_name_before_anything_is_stored(self):
        self.write("folder/file")
        os.mkfifo(self.source / "folder/pipe")
        errors = self.ckpt_fails(FAILED, "save", self.source, self.s3_job)
        self.assertIn("'folder/pipe' is a named pipe", errors)

        (self.source / "folder/pipe").unlink()
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.source / "s"))
        self.assertIn("'s' is a socket", self.ckpt_fails(FAILED, "save", self.source, self.s3_job))
        self.assertEqual(self.stored_keys(""), [])

    def test_unreadable_entries_fail_the_save_by_name(self):
        self.write("readable", 30 * KIB)
        for path in (self.write("folder/file", 30 * KIB), self.source / "folder"):
            with self.subTest(path.name):
                path.chmod(0)
                errors = self.ckpt_fails(
                    FAILED, "save", self.source, self.s3_job, wrapper=UNPRIVILEGED
                )
                self.assertIn(f"{path.name}': Permission denied", errors)
                self.assertEqual(self.stored_keys("chk-"), [])

    def test_source_must_be_a_folder(self):
        for path in (self.scratch / "absent", self.write("file")):
            self.assertIn(str(path), self.ckpt_fails(USAGE, "save", path, self.file_job))


class TargetTest(CliCase):
    def setUp(self):
        super().setUp()
        self.write("file", 30 * KIB)
        self.write("read-only/file")
        (self.source / "read-only").chmod(0o555)
        self.source.chmod(0o751)
        self.ckpt("save", self.source, self.file_job)

    def restore(self, *arguments, **options):
        self.ckpt("restore", self.file_job, *arguments, wrapper=UNPRIVILEGED, **options)
        self.assert_restored()
        self.assertEqual(os.listdir(self.target.parent), ["target"])

    def test_absent_with_a_trailing_slash(self):
        self.restore("parent/target/")

    def test_empty(self):
        self.target.mkdir()
        self.restore(self.target)

    def test_current_folder_is_filled_not_replaced(self):
        self.target.mkdir()
        inode = self.target.stat().st_ino
        self.restore(".", cwd=self.target)
        self.assertEqual(self.target.stat().st_ino, inode)

    def test_empty_with_an_unwritable_parent(self):
        self.target.mkdir()
        self.target.parent.chmod(0o555)
        self.restore(self.target)

    def test_link_to_an_empty_folder_is_followed(self):
        self.target.mkdir()
        (self.scratch / "link").symlink_to(self.target)
        self.restore("link")
        self.assertTrue((self.scratch / "link").is_symlink())

    def start_watched(self, *flags, failing_flush=0):
        env = {"LD_PRELOAD": str(WATCHED_SYNCFS), "FAILING_SYNCFS": str(failing_flush)}
        return self.start("restore", self.file_job, self.target, *flags, env=env)

    def flushes(self, process):
        """Yields the folder given to each syncfs(), while watched_syncfs.c has ckpt stopped."""
        events = os.WSTOPPED | os.WEXITED | os.WNOWAIT
        while os.waitid(os.P_PID, process.pid, events).si_code == os.CLD_STOPPED:
            fd = int(os.read(process.stderr.fileno(), 100))
            yield Path(f"/proc/{process.pid}/fd/{fd}").readlink()
            process.send_signal(signal.SIGCONT)

    def test_sync_flushes_the_whole_tree_before_and_after_it_is_published(self):
        process, was_published = self.start_watched("--sync"), []
        for folder in self.flushes(process):
            was_published.append(self.target.exists())
            self.assertEqual(list(self.target.parent.iterdir()), [folder])
            self.assertEqual(subprocess.run(["diff", "-r", self.source, folder]).returncode, 0)
        self.finish(process)
        self.assertEqual(was_published, [False, True])
        self.assert_restored()

    def test_nothing_is_flushed_without_sync(self):
        process = self.start_watched()
        self.assertEqual(list(self.flushes(process)), [])
        self.finish(process)

    def test_failed_flush_is_a_failure(self):
        for failing_flush, left in ((1, []), (2, ["target"])):
            process = self.start_watched("--sync", failing_flush=failing_flush)
            self.assertEqual(len(list(self.flushes(process))), failing_flush)
            self.assertIn("Input/output error", self.finish(process, FAILED)[1])
            self.assertEqual(os.listdir(self.target.parent), left)

    def test_occupied_target_is_refused_and_untouched(self):
        self.target.mkdir()
        kept = self.target / ".kept"
        kept.write_text("mine")
        self.assertIn(
            "holds '.kept'", self.ckpt_fails(USAGE, "restore", self.file_job, self.target)
        )
        self.assertIn("not a folder", self.ckpt_fails(USAGE, "restore", self.file_job, kept))
        self.assertEqual(list(self.target.parent.glob("**/*")), [self.target, kept])
        self.assertEqual(kept.read_text(), "mine")

    def test_missing_parent_is_named(self):
        shutil.rmtree(self.target.parent)
        errors = self.ckpt_fails(USAGE, "restore", self.file_job, self.target)
        self.assertIn(f"'{self.target.parent}': No such file", errors)
