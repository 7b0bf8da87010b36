"""A folder store that several machines or users share: its clock, and who may read it."""

import os
import signal
import stat
import struct

from cli_case import BUILD, MIB, UNPRIVILEGED, CliCase

SHIM = {"LD_PRELOAD": str(BUILD / "test/cli/.libs/other_machine.so")}


def skewed(seconds):
    return SHIM | {"CLOCK_SKEW_S": str(seconds)}


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


class ClockTest(CliCase):
    def test_stored_times_are_the_file_systems(self):
        self.write("state", MIB)
        for skew in (600, -600):
            with self.subTest(skew):
                job = self.scratch / f"job{skew}"
                before = self.write("before").stat().st_mtime
                self.ckpt("save", self.source, job, "--incremental", env=skewed(skew))
                after = self.write("after").stat().st_mtime
                for path in files_in(job):
                    self.assertTrue(before - 1 < path.stat().st_mtime < after + 1, path)

    def test_machines_take_turns_to_save(self):
        for skew in (0, 600, -600, 0, -600, 600):
            self.write("state", MIB)
            arguments = ["save", self.source, self.file_job, "--incremental", "--keep=1"]
            self.ckpt(*arguments, env=skewed(skew))
            self.ckpt("verify", "--deep", self.file_job)
        self.ckpt("restore", self.file_job, self.target)
        self.assert_restored()

    def test_a_save_under_way_keeps_its_state_from_the_other_machine(self):
        for held_skew, other_skew in ((-600, 0), (0, 600)):
            with self.subTest(held=held_skew, other=other_skew):
                job = self.scratch / f"job{held_skew}"
                save = ["save", self.source, job, "--incremental", "--keep=1"]
                self.write("state", MIB)
                self.ckpt(*save)
                self.write("state", MIB)
                env = skewed(held_skew) | {"STOP_AT_COMMIT": "1"}
                held = self.start(*save, "--id=10", env=env)
                event = os.waitid(os.P_PID, held.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                self.assertEqual(event.si_code, os.CLD_STOPPED)
                self.write("state", MIB)
                self.finish(self.start(*save, "--id=5", env=skewed(other_skew)))
                held.send_signal(signal.SIGCONT)
                self.finish(held)
                self.ckpt("verify", "--deep", job / "chk-10")

    def test_a_fast_clock_does_not_age_what_gc_finds(self):
        self.write("state", MIB)
        self.ckpt("save", self.source, self.file_job, "--incremental")
        (used,) = files_in(self.file_job / "shared")
        young = used.with_name("0" * len(used.name))
        young.write_bytes(b"of a save that is under way")
        arguments = ["gc", self.file_job, "--delete", "--older-than=5m"]
        self.finish(self.start(*arguments, env=skewed(600)))
        self.assertTrue(young.exists())

        # Nor does a slow one keep what is old.
        os.utime(young, (0, young.stat().st_mtime - 400))
        self.finish(self.start(*arguments, env=skewed(-600)))
        self.assertFalse(young.exists())

    def test_a_read_only_store_can_be_listed(self):
        self.write("state")
        pointer = self.ckpt("save", self.source, self.file_job)
        for folder in (self.file_job, *filter(os.path.isdir, self.file_job.rglob("*"))):
            folder.chmod(0o555)
        options = {"env": skewed(600), "wrapper": UNPRIVILEGED}
        self.assertIn(pointer, self.ckpt("ls", self.file_job, **options))
        self.finish(self.start("gc", self.file_job, **options))

    def test_if_match_holds_with_coarse_times_and_reused_inodes(self):
        report = self.ckpt_json("doctor", self.file_job, env=SHIM | {"COARSE_FILES": "1"})
        self.assertTrue(report["fit"])


class ModeTest(CliCase):
    def setUp(self):
        super().setUp()
        self.store = self.file_job.parent
        self.store.mkdir()
        for name, size in (("inline", 10), ("packed", 100_000), ("parts", 9 * MIB)):
            self.write(name, size).chmod(0o600)

    def stored_modes(self, umask=0o022):
        pointer = self.ckpt("save", self.source, self.file_job, umask=umask)
        self.ckpt("cp", pointer, self.store / "copy", umask=umask)
        return {stat.S_IMODE(path.stat().st_mode) for path in files_in(self.store)}

    def test_only_the_owner_can_read_by_default(self):
        self.assertEqual(self.stored_modes(), {0o600})

    def test_a_setgid_folder_is_shared_with_its_group(self):
        self.store.chmod(0o2775)
        self.assertEqual(self.stored_modes(umask=0o002), {0o660})

    def test_a_default_acl_decides(self):
        owner, group, others = 0x01, 0x04, 0x20
        entries = [(owner, 7), (group, 5), (others, 5)]
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each, -1) for each in entries)
        try:
            os.setxattr(self.store, "system.posix_acl_default", acl)
        except OSError as error:
            self.skipTest(f"no ACLs here: {error}")
        self.assertEqual(self.stored_modes(), {0o644})
