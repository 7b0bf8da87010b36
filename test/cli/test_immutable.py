"""save --immutable: which files are reused unread, and that no other file is taken for them."""

import mmap
import os
import shutil
import time

import tree_format
import trees
from cli_case import BUILD, KIB, USAGE, CliCase

SIZE = 64 * KIB
CLOCK_REALTIME_COARSE = 5
WITHOUT_BIRTH = {"LD_PRELOAD": str(BUILD / "test/cli/.libs/watched_tree.so"), "HIDE_BIRTH": "1"}


def wait_for_tick():
    """Until the clock that dates files has passed all that were written."""
    now = time.time_ns()
    while time.clock_gettime_ns(CLOCK_REALTIME_COARSE) <= now:
        os.sched_yield()


class ImmutableTest(CliCase):
    def save(self, *globs, **options):
        """Save, check what that restores to, and give the number of bytes left unread."""
        flags = [f"--immutable={glob}" for glob in globs or ["*.sst"]]
        wait_for_tick()
        saved = self.ckpt_json(
            "save", self.source, self.file_job, "--incremental", *flags, **options
        )
        shutil.rmtree(self.target, ignore_errors=True)
        self.ckpt("restore", self.file_job, self.target)
        self.assert_restored()
        return saved["bytes_unread"]

    def version(self, checkpoint):
        metadata = (self.file_job / checkpoint / "_metadata").read_bytes()
        return tree_format.HEADER.unpack_from(metadata)[1]

    def link_afresh(self, live):
        shutil.rmtree(self.source)
        shutil.copytree(live, self.source, copy_function=os.link)

    def test_only_matching_files_that_stayed_are_left_unread(self):
        for name in ("1.sst", "db/2.sst", "db/3.sst", "MANIFEST"):
            self.write(name, SIZE)
        self.assertEqual(self.save(), 0)
        self.write("db/3.sst", SIZE)
        self.assertEqual(self.save(), 2 * SIZE)
        self.assertEqual(self.save(), 3 * SIZE)
        self.assertEqual(self.save("db/*", "none"), 2 * SIZE)
        self.assertEqual(self.save("none"), 0)

    def test_fresh_folders_of_hard_links_are_left_unread_but_a_rebuilt_file_is_not(self):
        self.write("1.sst", SIZE)
        self.write("2.sst", SIZE)
        live = self.scratch / "live"
        shutil.copytree(self.source, live)
        for unread in (0, 2 * SIZE):
            self.link_afresh(live)
            self.assertEqual(self.save(), unread)

        # With no name left, its inode number is free for the next file.
        before = (live / "1.sst").stat()
        content = bytearray((live / "1.sst").read_bytes())
        content[SIZE // 2] ^= 1
        (self.source / "1.sst").unlink()
        (live / "1.sst").unlink()
        (live / "1.sst").write_bytes(content)
        os.utime(live / "1.sst", ns=(before.st_atime_ns, before.st_mtime_ns))
        self.link_afresh(live)
        self.assertEqual(self.save(), SIZE)

    def test_a_rewrite_in_place_that_puts_the_time_back_is_saved(self):
        path = self.write("1.sst", SIZE)
        self.save()
        trees.alter(path, 7)
        self.assertEqual(self.save(), 0)

    def test_another_file_that_is_copied_over_a_linked_one_is_saved(self):
        path = self.write("1.sst", SIZE)
        os.link(path, self.scratch / "live.sst")
        self.save()
        trees.alter(path, 0, os.urandom(SIZE))
        self.assertEqual(self.save(), 0)

    def test_a_file_that_was_still_being_written_is_read_again(self):
        path = self.write("1.sst", SIZE)
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
            memory[0] ^= 1
            self.save()
            memory[1] ^= 1  # The page is dirty already, so no time changes.
        self.assertEqual(self.save(), 0)
        self.assertEqual(self.save(), SIZE)

    def test_a_time_that_a_later_write_could_get_is_not_trusted(self):
        os.utime(self.write("1.sst", SIZE), (0, time.time() + 3600))
        self.assertEqual([self.save(), self.save()], [0, 0])

    def test_without_birth_times_all_is_read(self):
        self.write("1.sst", SIZE)
        self.assertEqual([self.save(env=WITHOUT_BIRTH), self.save(env=WITHOUT_BIRTH)], [0, 0])

    def test_each_extent_of_a_sparse_file_is_told_apart(self):
        with self.write("1.sst", SIZE).open("r+b") as file:
            os.pwrite(file.fileno(), os.urandom(SIZE), 16 * SIZE)
        self.assertEqual([self.save(), self.save()], [0, 2 * SIZE])

    def test_a_file_whose_object_is_lost_is_sent_again(self):
        self.write("1.sst", SIZE)
        self.save()
        for path in (self.file_job / "shared").iterdir():
            path.unlink()
        flags = ["--incremental", "--immutable", "*.sst"]
        _, errors = self.finish(self.start("save", self.source, self.file_job, *flags))
        self.assertIn("cannot be reused", errors)
        self.ckpt("verify", "--deep", self.file_job / "chk-2")

    def test_only_a_tree_with_a_matching_file_has_the_new_format(self):
        self.write("1.sst", SIZE)
        self.ckpt("save", self.source, self.file_job, "--incremental")
        self.assertEqual([self.save("*.log"), self.save()], [0, 0])
        self.ckpt("save", self.source, self.file_job, "--incremental")
        self.assertEqual([self.version(f"chk-{n}") for n in range(1, 5)], [1, 1, 3, 1])

    def test_misuse_is_refused(self):
        save = ["save", self.source, self.file_job, "--immutable"]
        self.assertIn("needs --incremental", self.ckpt_fails(USAGE, *save, "*.sst"))
        for glob in ("", "/db/*.sst", "./*.sst", "db/"):
            self.assertIn(
                "a path from the folder", self.ckpt_fails(USAGE, *save, glob, "--incremental")
            )
