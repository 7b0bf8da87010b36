"""ckpt acquire, and what an owner, a superseded owner and an operator may then do."""

import shutil

from cli_case import CONFLICT, KIB, GatedCase

COLLECT_ALL = ("--delete", "--older-than", "0")


def is_commit(exchange):
    return exchange.is_commit()


class FencedCase(GatedCase):
    def setUp(self):
        super().setUp()
        self.job = self.s3_job

    def acquire(self):
        """Gives the flags that make a command act as the new owner."""
        return "-o", f"epoch={self.ckpt('acquire', self.job)}"

    def save(self, *flags):
        self.write("file", 64 * KIB)
        return self.ckpt("save", self.source, self.job, "--incremental", *flags)

    def complete(self):
        listed = self.ckpt_json("ls", self.job)["checkpoints"]
        return [each["pointer"] for each in listed if each["complete"]]

    def assert_latest(self, pointer):
        self.assertEqual(self.ckpt("restore", self.job, self.target), pointer)
        self.assert_restored()
        shutil.rmtree(self.target)

    def assert_superseded(self, process):
        self.assertIn("superseded", self.finish(process, CONFLICT)[1])


class OwnerTests:
    def test_epochs_count_from_one(self):
        self.assertEqual(self.ckpt("acquire", self.job), "1")
        self.assertEqual(self.ckpt_json("acquire", self.job), {"url": self.job, "epoch": 2})

    def test_racing_callers_get_distinct_epochs_and_the_highest_owns(self):
        processes = [self.start("acquire", self.job) for _ in range(6)]
        *losers, winner = epochs = sorted(int(self.finish(each)[0]) for each in processes)
        self.assertEqual(len(set(epochs)), 6)
        for epoch in losers:
            self.assert_superseded(
                self.start("save", self.source, self.job, "-o", f"epoch={epoch}")
            )
        self.assert_latest(self.save("-o", f"epoch={winner}"))

    def test_the_owner_saves_copies_removes_and_collects(self):
        other = self.ckpt("save", self.source, self.scratch / "other", "--id", "50")
        owner = self.acquire()
        first, second = self.save(*owner), self.save(*owner)
        self.ckpt("rm", first, *owner)
        self.ckpt("rm", f"{second}/_metadata", *owner)
        self.assertEqual(self.ckpt("cp", other, self.job, *owner), f"{self.job}/chk-50")
        self.ckpt("cp", other, f"{self.job}/chk-60", *owner)
        newest = self.save("--keep", "1", *owner)
        self.ckpt("gc", self.job, *COLLECT_ALL, *owner)
        self.assertEqual(self.complete(), [newest])
        self.assert_latest(newest)

    def test_an_earlier_owner_changes_nothing(self):
        other = self.ckpt("save", self.source, self.scratch / "other", "--id", "50")
        old = self.acquire()
        self.ckpt("rm", self.save(*old), *old)
        pointer = self.save(*old)
        self.acquire()
        before = self.state()
        for arguments in (
            ("save", self.source, self.job, "--id", "100", "--keep", "1"),
            ("save", self.source, self.job),
            ("cp", other, self.job),
            ("rm", pointer),
            ("gc", self.job, *COLLECT_ALL),
        ):
            with self.subTest(arguments[0]):
                self.assert_superseded(self.start(*arguments, *old))
                self.assertEqual(self.state(), before)
        self.assert_latest(pointer)

    def test_with_no_epoch_one_can_read_remove_and_collect_but_not_commit(self):
        other = self.ckpt("save", self.source, self.scratch / "other", "--id", "50")
        owner = self.acquire()
        first, second = self.save(*owner), self.save(*owner)
        for arguments in (("save", self.source), ("cp", other)):
            self.assertIn("epoch", self.ckpt_fails(CONFLICT, *arguments, self.job))
        self.ckpt("cp", self.job, self.scratch / "backup")
        self.ckpt("rm", first)
        self.assertEqual(len(self.ckpt_json("gc", self.job, *COLLECT_ALL)["garbage"]), 1)
        self.assertEqual(self.complete(), [second])
        self.assert_latest(self.save(*owner))


class S3Test(OwnerTests, FencedCase):
    def state(self):
        return self.stored_keys("chk-") + self.stored_keys("shared/")


class FolderTest(OwnerTests, FencedCase):
    def setUp(self):
        super().setUp()
        self.job = f"file://{self.file_job}"

    def state(self):
        return sorted([*self.file_job.glob("chk-*/*"), *self.file_job.glob("shared/*")])


class HeldCommitTest(FencedCase):
    def hold_commit(self, *flags):
        stale = self.scratch / "stale"
        stale.mkdir()
        (stale / "file").write_bytes(b"stale" * 20 * KIB)
        arguments = ("save", stale, self.job, "--id", "100", "--keep", "1", *flags)
        return self.start_until(is_commit, *arguments)

    def assert_fenced(self, process, pointer):
        self.assert_latest(pointer)
        self.gate.open()
        self.assert_superseded(process)
        self.assertEqual(self.complete(), [pointer])
        self.assert_latest(pointer)

    def test_it_fails_after_an_acquire(self):
        old = self.acquire()
        pointer = self.save(*old)
        process = self.hold_commit(*old)
        self.acquire()
        self.assert_fenced(process, pointer)

    def test_it_fails_after_the_successor_has_saved_and_pruned(self):
        old = self.acquire()
        self.save(*old)
        process = self.hold_commit(*old)
        new = self.acquire()
        for _ in range(2):
            pointer = self.save("--keep", "1", *new)
        self.ckpt("gc", self.job, *COLLECT_ALL, *new)
        self.assert_fenced(process, pointer)

    def test_it_fails_if_it_began_before_the_job_had_an_owner(self):
        pointer = self.save()
        process = self.hold_commit()
        self.acquire()
        self.gate.open()
        self.finish(process, CONFLICT)
        self.assertEqual(self.complete(), [pointer])

    def test_it_fails_after_its_location_was_removed(self):
        pointer = self.save()
        process = self.hold_commit()
        self.ckpt("rm", f"{self.job}/chk-100")
        self.gate.open()
        self.finish(process, CONFLICT)
        self.assertEqual(self.complete(), [pointer])
        self.assert_latest(pointer)
