"""Volumes and mounts: the folders that they hold, and the calls that they lack."""

import os
import shutil
import stat
import subprocess
from errno import EACCES, EBADF, EEXIST, EINVAL, EIO, ENOLCK, ENOSYS, ENOTSUP, EPERM, EXDEV

import trees
from cli_case import BUILD, CONFLICT, FAILED, KIB, MIB, UNPRIVILEGED, USAGE, CliCase

ALONE = "-osingle_writer=true"


def lacking(**calls):
    """The options that run ckpt on limited_mount.c."""
    refused = "".join(f" {name}={number}" for name, number in calls.items())
    library = BUILD / "test/cli/.libs/limited_mount.so"
    return {"env": {"LD_PRELOAD": str(library), "REFUSED": refused}}


def contents(root):
    return {path: facts[2] for path, facts in trees.describe(root).items()}


class VolumeTest(CliCase):
    def setUp(self):
        super().setUp()
        self.write("db/state", 30 * KIB)

    def lock(self, folder):
        folder.mkdir(parents=True)
        folder.chmod(0)
        self.addCleanup(folder.chmod, 0o700)
        return folder

    def mounted(self, *mounts):
        """A wrapper that binds folders for one command, each given as (source, place, options)."""
        wrapper = ["unshare", "--map-root-user", "--mount"]
        for source, place, options in mounts:
            script = 'mount --bind -o "$1" "$2" "$3" && shift 3 && exec "$@"'
            wrapper += ["sh", "-c", script, "sh", options, source, place]
        if subprocess.run([*wrapper, "true"], capture_output=True, check=False).returncode:
            self.skipTest("no mounts here")
        return wrapper

    def restored_names(self):
        shutil.rmtree(self.target, ignore_errors=True)
        self.ckpt("restore", self.file_job, self.target)
        return sorted(os.listdir(self.target))

    def test_save_passes_over_an_unreadable_lost_and_found(self):
        self.lock(self.source / "lost+found")
        self.lock(self.source / "System Volume Information")
        self.ckpt("save", self.source, self.file_job, wrapper=UNPRIVILEGED)
        self.assertEqual(self.restored_names(), ["db"])

    def test_other_unreadable_folders_fail_a_save(self):
        for name in ("private", "db/lost+found"):
            folder = self.source / name
            folder.mkdir(0)
            errors = self.ckpt_fails(
                FAILED, "save", self.source, self.file_job, wrapper=UNPRIVILEGED
            )
            self.assertIn(name, errors)
            folder.rmdir()

    def test_save_passes_over_that_of_a_volume_further_down(self):
        self.lock(self.source / "db/lost+found")
        wrapper = self.mounted((self.source / "db", self.source / "db", "rw"))
        wrapper += ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        self.ckpt("save", self.source, self.file_job, wrapper=wrapper)
        self.assertEqual(self.restored_names(), ["db"])

    def test_a_users_folders_with_such_names_are_saved(self):
        for name in ("lost+found", ".snapshot", ".zfs", "db/.snapshots"):
            self.write(f"{name}/file")
        self.ckpt("save", self.source, self.file_job, **lacking(local=0))
        self.restored_names()
        self.assert_restored()

    def test_snapshots_are_left_out_of_a_save(self):
        snapshots = self.write(".snapshot/hourly/state").parents[1]
        wrapper = self.mounted((snapshots, snapshots, "ro"))
        _, notes = self.finish(self.start("save", self.source, self.file_job, wrapper=wrapper))
        self.assertIn("'.snapshot', are left out", notes)
        self.assertEqual(self.restored_names(), ["db"])

        wrapper = self.mounted((self.source, self.source, "ro"))
        self.ckpt("save", self.source, self.file_job, wrapper=wrapper)
        self.assertEqual(self.restored_names(), [".snapshot", "db"])

    def test_a_filers_snapshots_are_no_part_of_a_store(self):
        store = self.file_job.parent
        pointer = self.ckpt("save", self.source, self.file_job)
        self.ckpt("save", self.source, store / ".snapshot/job")
        (store / ".snapshot").chmod(0o777)
        options = lacking(local=0) | {"wrapper": self.mounted()}
        self.assertEqual(self.ckpt("latest", store, **options), pointer)
        self.ckpt("restore", store / ".snapshot/job", self.target, **options)

    def test_a_store_at_a_volumes_root_works(self):
        self.lock(self.file_job / "lost+found")
        for _ in range(2):
            save = ["save", self.source, self.file_job, "--incremental", "--keep=1"]
            self.ckpt(*save, wrapper=UNPRIVILEGED)
        for url in (self.file_job, self.file_job.parent):
            for verb in (["ls"], ["verify"], ["gc", "--delete"]):
                self.ckpt(*verb, url, wrapper=UNPRIVILEGED)

    def test_restore_leaves_a_volumes_folders_in_place(self):
        (self.source / "lost+found").mkdir()
        self.ckpt("save", self.source, self.file_job)
        inode = self.lock(self.target / "lost+found").stat().st_ino
        (self.target / ".zfs/snapshot").mkdir(parents=True)
        self.ckpt("restore", self.file_job, self.target, wrapper=UNPRIVILEGED)
        self.assertEqual(sorted(os.listdir(self.target)), [".zfs", "db", "lost+found"])
        kept = (self.target / "lost+found").stat()
        self.assertEqual((kept.st_ino, stat.S_IMODE(kept.st_mode)), (inode, 0))
        self.assertEqual(trees.describe(self.target / "db"), trees.describe(self.source / "db"))

    def test_what_the_checkpoints_own_holds_is_restored_beside_it(self):
        orphan = self.write("lost+found/#12")
        self.write("lost+found.1")
        self.ckpt("save", self.source, self.file_job)
        (self.target / "lost+found").mkdir(parents=True)
        _, notes = self.finish(self.start("restore", self.file_job, self.target))
        self.assertIn("'lost+found.2'", notes)
        self.assertEqual((self.target / "lost+found.2/#12").read_bytes(), orphan.read_bytes())
        self.assertEqual(os.listdir(self.target / "lost+found"), [])

    def test_other_entries_fail_a_restore(self):
        self.ckpt("save", self.source, self.file_job)
        (self.target / "lost+found").mkdir(parents=True)
        for name in ("file", ".snapshot"):
            (self.target / name).touch()
            self.assertIn(name, self.ckpt_fails(USAGE, "restore", self.file_job, self.target))
            (self.target / name).unlink()

    def test_restore_into_a_mount_point(self):
        self.ckpt("save", self.source, self.file_job)
        volume = self.scratch / "volume"
        volume.mkdir()
        self.target.mkdir()
        wrapper = self.mounted((volume, self.target, "rw"))
        self.ckpt("restore", self.file_job, self.target, wrapper=wrapper)
        self.assert_restored(volume)


class TargetTest(CliCase):
    def setUp(self):
        super().setUp()
        self.write("empty", 0)
        os.link(self.write("db/state", 200 * KIB), self.source / "second")
        os.truncate(self.write("sparse"), MIB)
        (self.source / "link").symlink_to("db/state")
        (self.source / "db").chmod(0o2750)
        self.ckpt("save", self.source, self.file_job)

    def restore(self, *flags, is_inside=False, **calls):
        shutil.rmtree(self.target, ignore_errors=True)
        self.target.mkdir()
        options = lacking(**calls) | {"cwd": self.target if is_inside else self.scratch}
        process = self.start("restore", self.file_job, self.target, *flags, **options)
        return self.finish(process)[1].splitlines()

    def test_without_modes_or_times_the_contents_come_with_one_warning(self):
        for number in (EPERM, ENOTSUP, ENOSYS, EACCES, EINVAL):
            for is_inside in (False, True):
                with self.subTest(number=number, is_inside=is_inside):
                    (warning,) = self.restore(is_inside=is_inside, chmod=number, utimens=number)
                    self.assertRegex(warning, "warning: .* modes and times")
                    self.assertEqual(contents(self.target), contents(self.source))

    def test_what_can_be_set_is_set(self):
        for call, word, kept in (("chmod", "modes", 1), ("utimens", "times", 0)):
            (warning,) = self.restore(**{call: EPERM})
            self.assertIn(f"set {word}:", warning)
            restored = trees.describe(self.target)
            for path, facts in trees.describe(self.source).items():
                self.assertEqual(restored[path][kept], facts[kept])
        self.assertEqual(len(self.restore(set_id=EPERM)), 1)
        self.assertEqual(stat.S_IMODE((self.target / "db").stat().st_mode), 0o750)

    def test_a_failing_disk_is_no_refusal(self):
        for call in ("chmod", "utimens"):
            self.ckpt_fails(FAILED, "restore", self.file_job, self.target, **lacking(**{call: EIO}))
            self.assert_nothing_restored()

    def test_other_calls_have_substitutes(self):
        for number in (ENOSYS, ENOTSUP, EINVAL, EPERM):
            for is_inside in (False, True):
                calls = dict.fromkeys(("rename_flags", "flock", "truncate", "syncfs"), number)
                notes = self.restore(
                    "--sync", is_inside=is_inside, rename_over_folder=EEXIST, **calls
                )
                self.assertEqual(notes, ["sync", "sync"])
                self.assert_restored()
        for number in (EACCES, EXDEV):
            (warning,) = self.restore(link=number)
            self.assertIn("they are copies", warning)
            self.assert_restored()

    def test_what_has_no_substitute_is_named(self):
        for call, words in (("symlink", "refuses symbolic links"), ("rename", "cannot rename")):
            options = lacking(chmod=EPERM, **{call: ENOTSUP})
            errors = self.ckpt_fails(FAILED, "restore", self.file_job, self.target, **options)
            self.assertIn(words, errors)
            self.assert_nothing_restored()

    def test_a_dead_restores_folder_is_explained_where_there_are_no_locks(self):
        (self.target / ".ckpt-restore-0123456789abcdef").mkdir(parents=True)
        options = lacking(flock=ENOLCK)
        errors = self.ckpt_fails(USAGE, "restore", self.file_job, self.target, **options)
        self.assertIn("remove it if none is running", errors)


class StoreTest(CliCase):
    def setUp(self):
        super().setUp()
        self.write("state", 100 * KIB)

    def assert_everything_works(self, *flags, **calls):
        for folder in (self.file_job.parent, self.target):
            shutil.rmtree(folder, ignore_errors=True)
        job, copy, options = self.file_job, self.file_job.with_name("copy"), lacking(**calls)

        def ckpt(*arguments):
            return self.ckpt(*arguments, *flags, **options)

        for _ in range(2):
            self.write("state", 100 * KIB)
            ckpt("save", self.source, job, "--incremental", "--keep=1")
        self.assertEqual([path.name for path in job.glob("chk-*")], ["chk-2"])
        self.assertEqual(len(os.listdir(job / "shared")), 1)
        self.ckpt_fails(CONFLICT, "save", self.source, job, "--id=2", *flags, **options)

        old, new = ckpt("acquire", job), ckpt("acquire", job)
        self.ckpt_fails(CONFLICT, "save", self.source, job, f"-oepoch={old}", *flags, **options)
        pointer = ckpt("save", self.source, job, f"-oepoch={new}")
        ckpt("cp", pointer, copy)
        ckpt("rm", pointer)
        ckpt("gc", job, "--delete", "--older-than=0")
        self.assertEqual([path.name for path in job.glob("chk-*")], ["chk-2"])
        self.assertEqual(list(job.parent.rglob("*.ckpt-upload")), [])
        self.ckpt("restore", copy, self.target)
        self.assert_restored()

    def assert_asks_for_single_writer(self, *arguments, **calls):
        errors = self.ckpt_fails(FAILED, *arguments, **lacking(**calls))
        self.assertIn("single_writer=true", errors)

    def test_either_way_to_create_is_enough(self):
        self.assert_everything_works(rename_flags=EINVAL)
        for number in (ENOSYS, EACCES, EXDEV):
            with self.subTest(number):
                self.assert_everything_works(link=number)

    def test_calls_that_are_not_needed(self):
        names = ["setxattr", "getxattr", "fsync_folder", "utimens", "tmpfile", "copy_file_range"]
        for number in (ENOSYS, ENOTSUP, EINVAL):
            with self.subTest(number):
                self.assert_everything_works(**dict.fromkeys(names, number))
        self.assert_everything_works(setxattr=EPERM, fsync_folder=EBADF)
        self.write("parts", 9 * MIB)
        self.ckpt("save", self.source, self.scratch / "large", **lacking(fdatasync=ENOSYS))

    def test_a_file_may_get_another_time_with_its_name(self):
        self.assert_everything_works(link=EPERM, stable_time=0)
        self.assert_everything_works(link=EPERM, stable_time=0, setxattr=ENOTSUP)

    def test_only_plain_rename(self):
        for link, flags in ((EPERM, EINVAL), (ENOSYS, ENOSYS), (ENOTSUP, ENOTSUP)):
            with self.subTest(link):
                calls = {"link": link, "rename_flags": flags}
                job = self.scratch / "refused"
                self.assert_asks_for_single_writer("save", self.source, job, **calls)
                self.assert_asks_for_single_writer("acquire", job, **calls)
                self.assertEqual([path for path in job.rglob("*") if path.is_file()], [])
                self.assert_everything_works(ALONE, **calls)

    def test_no_locks(self):
        for number in (ENOSYS, ENOLCK, ENOTSUP, EBADF):
            with self.subTest(number):
                job, options = self.scratch / f"job{number}", lacking(flock=number)
                pointer = self.ckpt("save", self.source, job, **options)
                process = self.start("save", self.source, job, "--keep=1", **options)
                self.assertIn("single_writer=true", self.finish(process)[1])
                self.assert_asks_for_single_writer("rm", pointer, flock=number)
                self.ckpt("verify", "--deep", pointer)
                self.ckpt("save", self.source, job, "--keep=1", ALONE, **options)
                self.assertEqual([path.name for path in job.glob("chk-*")], ["chk-3"])
        self.assert_everything_works(ALONE, flock=ENOLCK)

    def test_a_mounted_bucket(self):
        names = ["link", "rename_flags", "flock", "setxattr", "getxattr", "utimens", "tmpfile"]
        calls = dict.fromkeys([*names, "stable_time"], ENOSYS)
        self.assert_everything_works(ALONE, **calls)
        report, _ = self.finish(self.start("doctor", self.file_job, **lacking(**calls)), FAILED)
        self.assertIn("single_writer=true", report)
        self.assertTrue(self.ckpt_json("doctor", self.file_job, ALONE, **lacking(**calls))["fit"])

    def test_the_option_is_not_advised_where_it_would_not_help(self):
        for words, calls in (
            ("cannot rename", {"link": EPERM, "rename": ENOSYS}),
            ("write cache", {"read_back": EPERM, "setxattr": ENOTSUP}),
            ("cannot sync", {"fsync": ENOTSUP}),
        ):
            for flags in ([], [ALONE]):
                save = ["save", self.source, self.file_job, *flags]
                errors = self.ckpt_fails(FAILED, *save, **lacking(**calls))
                self.assertIn(words, errors)
                self.assertNotIn("single_writer", errors)
