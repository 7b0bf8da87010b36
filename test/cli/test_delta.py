"""restore --delta: the folder ends up as the checkpoint, and nothing outside it is harmed."""

import itertools
import os
import shutil
import signal
import subprocess

import trees
from cli_case import BUILD, CONFLICT, DAMAGED, KIB, MIB, UNPRIVILEGED, USAGE, GatedCase

SIZE = 64 * KIB
WATCHED = {"LD_PRELOAD": str(BUILD / "test/cli/.libs/watched_tree.so")}
MARKER = ".ckpt-delta-unfinished"


class DeltaCase(GatedCase):
    def setUp(self):
        super().setUp()
        self.job = self.file_job

    def save(self, *flags):
        self.ckpt("save", self.source, self.job, *flags)

    def arguments(self):
        return ["restore", self.job, self.target, "--delta"]

    def delta(self, *flags, **options):
        """Restore, check the tree, and give the numbers of files fetched, kept and removed."""
        self.result = self.ckpt_json(*self.arguments(), *flags, **options)
        self.assert_restored()
        self.assertEqual(trees.hard_links(self.target), trees.hard_links(self.source))
        self.assertEqual(trees.holes(self.target), trees.holes(self.source))
        return tuple(self.result[f"files_{what}"] for what in ("fetched", "kept", "removed"))

    def assert_refused(self, status, words, **options):
        before = trees.describe(self.target)
        self.assertIn(words, self.ckpt_fails(status, *self.arguments(), **options))
        self.assertEqual(trees.describe(self.target), before)


class ContentTest(DeltaCase):
    def test_a_change_that_keeps_size_and_time_is_found_and_only_that_is_fetched(self):
        sizes = {"inline": 10, "packed": SIZE, "large": 2 * MIB + 1}
        for name, size in sizes.items():
            self.write(f"changed/{name}", size)
            self.write(f"same/{name}", size)
        for job, *flags in (
            (self.s3_job,),
            (self.file_job, "--incremental"),
            (self.file_job, "-o", "checksum_block=16KiB"),
        ):
            with self.subTest(flags):
                self.job = job
                self.save(*flags)
                shutil.rmtree(self.target, ignore_errors=True)
                self.assertEqual(self.delta(), (6, 0, 0))
                inode = (self.target / "same/large").stat().st_ino
                for name, size in sizes.items():
                    trees.alter(self.target / "changed" / name, size - 1)
                self.assertEqual(self.delta("--sync"), (3, 3, 0))
                self.assertEqual(self.result["bytes_fetched"], sum(sizes.values()))
                self.assertEqual((self.target / "same/large").stat().st_ino, inode)

    def test_a_digest_finds_what_the_crc_misses(self):
        self.write("file", SIZE)
        self.save("--incremental")
        self.delta()
        trees.alter(self.target / "file", 5, trees.CRC32C_POLYNOMIAL)
        self.assertEqual(self.delta(), (1, 0, 0))

    def test_kept_files_need_nothing_from_the_store(self):
        self.write("file", SIZE)
        self.save("--incremental")
        self.delta()
        shutil.rmtree(self.job / "shared")
        self.assertEqual(self.delta(), (0, 1, 0))
        self.assertEqual(self.delta(env=WATCHED | {"REFUSE_LINKS": "1"}), (0, 1, 0))

    def test_every_kind_becomes_every_other(self):
        def make_folder(path):
            path.mkdir()
            (path / "inner").write_text(str(path))
            path.chmod(0o500)

        kinds = [
            lambda path: None,
            lambda path: path.write_text(str(path)),
            lambda path: path.symlink_to(path.parent),
            make_folder,
        ]
        self.target.mkdir()
        for number, (old, new) in enumerate(itertools.product(kinds, repeat=2)):
            old(self.target / str(number))
            new(self.source / str(number))
        os.mkfifo(self.target / "pipe")
        self.source.chmod(0o555)
        self.save()
        self.delta(wrapper=UNPRIVILEGED)
        self.assertEqual(self.delta(wrapper=UNPRIVILEGED), (0, 8, 0))

    def test_closed_and_deep_folders_are_updated(self):
        self.write("/".join(["d"] * 300) + "/file")
        self.write("closed/file").parent.chmod(0o500)
        self.save()
        self.delta()
        (self.target / "closed").chmod(0o700)
        (self.target / "closed/surplus").touch()
        (self.target / "closed").chmod(0)
        self.assertEqual(self.delta(wrapper=UNPRIVILEGED), (1, 1, 1))

    def test_hard_links_are_joined_and_split(self):
        os.link(self.write("a", SIZE), self.source / "b")
        shutil.copy2(self.write("c", SIZE), self.source / "d")
        self.save()
        shutil.copytree(self.source, self.target)
        (self.target / "d").unlink()
        os.link(self.target / "c", self.target / "d")
        self.assertEqual(self.delta(), (0, 3, 0))

    def test_holes_are_made_and_filled(self):
        with self.write("sparse", SIZE).open("r+b") as file:
            os.pwrite(file.fileno(), os.urandom(SIZE), 4 * SIZE)
        (self.source / "dense").write_bytes(bytes(SIZE))
        self.save()
        self.delta()
        os.truncate(self.target / "dense", 0)
        os.truncate(self.target / "dense", SIZE)
        shutil.copystat(self.source / "dense", self.target / "dense")
        trees.alter(self.target / "sparse", 2 * SIZE)
        self.assertEqual(self.delta(), (0, 2, 0))
        trees.alter(self.target / "sparse", 4 * SIZE)
        self.assertEqual(self.delta(), (1, 1, 0))
        self.assertEqual(self.result["bytes_fetched"], SIZE)


class BoundsTest(DeltaCase):
    def test_nothing_changes_through_a_link(self):
        for name in ("content", "mode", "time", "folder/file"):
            self.write(name, SIZE)
        self.save()
        outside = self.scratch / "outside"
        shutil.copytree(self.source, outside)
        trees.alter(outside / "content", 0)
        (outside / "mode").chmod(0o400)
        os.utime(outside / "time", (1, 1))
        (outside / "folder/other").touch()
        self.target.mkdir()
        for name in ("content", "mode", "time"):
            os.link(outside / name, self.target / name)
        for name in ("folder", "surplus"):
            (self.target / name).symlink_to(outside / "folder")

        before = trees.describe(outside)
        self.assertEqual(self.delta(), (2, 2, 2))
        self.assertEqual(trees.describe(outside), before)

    def test_an_unrelated_folder_is_refused(self):
        self.write("state")
        (self.source / "lost+found").mkdir()
        self.save()
        (self.target / "lost+found").mkdir(parents=True)
        (self.target / "photos").mkdir()
        (self.target / "photos/state").touch()
        self.assert_refused(USAGE, "shares no path")
        self.assertIn("--delta", self.ckpt_fails(USAGE, "restore", self.job, self.target))
        (self.target / "photos/state").unlink()
        self.assertEqual(self.delta(), (1, 0, 0))

    def test_a_mount_point_is_refused(self):
        if subprocess.run(["unshare", "-rm", "true"], check=False).returncode != 0:
            self.skipTest("no mount namespaces")
        self.write("file")
        self.save()
        self.delta()
        (self.target / "mounted").mkdir()
        script = 'mount --bind source parent/target/mounted && exec "$@"'
        mounted = ["unshare", "-rm", "sh", "-c", script, "-"]
        self.assert_refused(USAGE, "mount point", wrapper=mounted)
        self.assertEqual(os.listdir(self.source), ["file"])

    def test_a_job_inside_the_folder_and_the_volumes_own_folder_stay(self):
        self.write("file")
        self.job = self.target / "store/job"
        self.save()
        (self.target / "lost+found").mkdir()
        for name in ("file", "store/surplus", "lost+found/found"):
            (self.target / name).touch()
        self.assertEqual(self.ckpt_json(*self.arguments())["files_removed"], 1)
        self.ckpt("verify", "--deep", self.job)
        self.assertTrue((self.target / "lost+found/found").exists())
        self.target = self.job
        self.assert_refused(USAGE, "the job's folder")


class InterruptionTest(DeltaCase):
    def test_a_run_that_is_killed_at_any_change_is_completed_by_the_next(self):
        # The only shared path changes its kind, so for a moment there is none.
        self.write("shared/file", SIZE)
        self.write("new")
        self.save()
        has_shared_nothing = False
        for change in itertools.count(1):
            shutil.rmtree(self.target, ignore_errors=True)
            (self.target / "old").mkdir(parents=True)
            for name in ("shared", "old/file"):
                (self.target / name).touch()
            process = self.start(*self.arguments(), env=WATCHED | {"KILL_AT_CHANGE": str(change)})
            if process.wait() == 0:
                break
            self.finish(process, -signal.SIGKILL)
            if not {"shared", "new"} & set(os.listdir(self.target)):
                has_shared_nothing = True
                self.assertTrue((self.target / MARKER).exists())
                errors = self.ckpt_fails(USAGE, "save", self.target, self.job)
                self.assertIn("partly restored", errors)
            self.delta()
        self.assertTrue(has_shared_nothing)

    def test_so_is_one_that_fills_an_empty_folder_from_inside(self):
        for name in ("a", "b"):
            os.utime(self.write(name), (0, 1 << 32))
        self.save()
        for change in itertools.count(1):
            shutil.rmtree(self.target, ignore_errors=True)
            self.target.mkdir()
            killer = WATCHED | {"KILL_AT_CHANGE": str(change)}
            if self.start(*self.arguments(), env=killer, cwd=self.target).wait() == 0:
                break
            self.delta()
        self.assertGreater(change, 3)

    def test_a_failed_download_leaves_the_old_tree(self):
        self.write("kept", SIZE)
        self.write("changed", SIZE)
        self.save()
        self.delta()
        (self.target / "surplus").touch()
        self.write("changed", SIZE)
        self.save("--incremental")
        shutil.rmtree(self.job / "shared")
        self.assert_refused(DAMAGED, "missing")

    def test_a_second_run_is_refused_while_the_first_lives(self):
        self.job = self.s3_job
        self.write("file", SIZE)
        self.save("--incremental")
        self.delta()
        for is_killed in (False, True):
            trees.alter(self.target / "file", 0)
            first = self.start_until(lambda request: "/shared/" in request.path, *self.arguments())
            self.assertIn("another restore", self.ckpt_fails(CONFLICT, *self.arguments()))
            if is_killed:
                first.kill()
            self.gate.open()
            self.finish(first, -signal.SIGKILL if is_killed else 0)
            self.assertEqual(self.delta(), (1, 0, 0) if is_killed else (0, 1, 0))
