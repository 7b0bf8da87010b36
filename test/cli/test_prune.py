"""ckpt prune on the command's own checkpoints. test/flink/test_prune.py has Flink's."""

import os
import shutil
import signal

from cli_case import CONFLICT, DAMAGED, KIB, USAGE
from prune_case import A_WEEK, NOW, PruneCase, age, files_under, is_delete


class OwnCase(PruneCase):
    def save(self, job, times=1):
        """Each checkpoint shares one object with the last, and has one that is new."""
        if not (self.source / "constant").exists():
            self.write("constant", 32 * KIB)
        for _ in range(times):
            self.write("changing", 32 * KIB)
            pointer = self.ckpt("save", self.source, job, "--incremental", "-o", "pack_size=0")
        return pointer

    def ids(self, job):
        return [each["checkpoint_id"] for each in self.ckpt_json("ls", job)["checkpoints"]]

    def assert_restores(self, job):
        self.ckpt("restore", job, self.target)
        self.assert_restored()
        shutil.rmtree(self.target)


class RulesTest(OwnCase):
    def test_usage(self):
        self.assertIn("needs --older-than", self.ckpt_fails(USAGE, "prune", self.root, "--delete"))
        self.assertIn("is a checkpoint", self.ckpt_fails(USAGE, "prune", self.root / "chk-1", *NOW))
        self.assertEqual(self.ckpt("prune", self.root, *NOW), "Nothing to delete.")

    def test_a_dead_job_keeps_its_newest_and_a_live_one_all(self):
        dead, live = self.root / "dead", self.root / "live"
        self.save(live, 2)
        self.save(dead, 3)
        age(dead)
        self.assertRegex(
            self.ckpt("prune", self.root, *A_WEEK),
            r"dead +30d .* 2 +1 .*/dead\nkept .*/live: .*\n.*dry run.* free 6\d\.\d KiB",
        )
        self.assertEqual(len(self.delete("--keep", "2")), 3)
        self.assertEqual((self.ids(dead), self.ids(live)), ([2, 3], [1, 2]))

        # What the first prune wrote among the claims does not bring the job back to life.
        self.assertEqual(len(self.delete()), 3)
        self.assert_restores(dead)

    def test_ids_and_epochs_go_on_after_everything_is_pruned(self):
        self.save(self.file_job, 2)
        self.assertEqual(self.ckpt("acquire", self.file_job), "1")
        foreign = {"job/chk-1/notes", "job/shared/notes", "job/_tasks/a.1", "job/_snapshots/a"}
        foreign.add(f"job/taskowned/{'a' * 32}")
        for key in foreign:
            (self.root / key).parent.mkdir(exist_ok=True)
            (self.root / key).write_text("x")
        age(self.root)
        self.delete("--keep", "0")
        self.assertEqual({k for k in files_under(self.root) if "_claims" not in k}, foreign)
        self.assertEqual(self.ckpt("acquire", self.file_job), "2")
        self.assertRegex(self.ckpt("save", self.source, self.file_job, "-o", "epoch=2"), "chk-3$")

    def test_any_write_keeps_a_job_alive(self):
        self.save(self.file_job, 2)
        age(self.root)
        upload = f"shared/.{'0' * 16}.{'a' * 32}.ckpt-upload"
        names = ["notes", "_claims/3", "_claims/2.lease", "_claims/epoch", "_tasks/a.1", upload]
        for name in names:
            with self.subTest(name):
                path = self.file_job / name
                path.parent.mkdir(exist_ok=True)
                path.touch()
                (job,) = self.prune(self.root, *A_WEEK, "--keep", "0")["jobs"]
                self.assertEqual((job["dead"], job["garbage"]), (False, []))
                path.unlink()
        self.assertTrue(self.prune(self.root, *A_WEEK)["jobs"][0]["dead"])

    def test_only_a_sound_checkpoint_counts(self):
        harms = {"missing": os.unlink, "overwritten": lambda p: p.write_bytes(bytes(32 * KIB))}
        for name, harm in harms.items():
            with self.subTest(name):
                job = self.root / name
                self.save(job, 2)
                older = set((job / "shared").iterdir())
                self.save(job)
                harm(*set((job / "shared").iterdir()) - older)
                age(job)
                self.delete(url=job)
                self.assertEqual(self.ids(job), [2, 3])
                (passed_over,) = self.report["jobs"][0]["passed_over"]
                self.assertRegex(passed_over["uri"], "chk-3$")
                self.ckpt("verify", job / "chk-2", "--deep")

    def test_a_renamed_checkpoint_stays_with_its_state(self):
        self.save(self.file_job, 2)
        (self.file_job / "chk-2").rename(self.file_job / "golden")
        age(self.root)
        self.assertEqual(len(self.delete("--keep", "0")), 3)
        self.assert_restores(self.file_job / "golden")

    def test_an_unreadable_manifest_stops_it_unless_it_goes(self):
        self.save(self.file_job, 3)
        (self.file_job / "chk-3/_manifest").write_text("{")
        age(self.root)
        self.assertEqual(self.delete(status=DAMAGED), set())
        self.assertRegex(self.report["obstacles"][0]["uri"], "chk-3$")
        self.delete("--keep", "0")
        self.assertEqual(self.ids(self.file_job), [])


class RaceTest(OwnCase):
    def start_pruning_until(self, is_held):
        flags = ("--keep", "0", "--delete", "--json", "-o", "hedge=false")
        return self.start_until(is_held, "prune", self.s3_root, *NOW, *flags)

    def test_a_save_in_progress_keeps_its_job_whatever_the_age(self):
        self.save(self.s3_job)
        saver = self.start_until(lambda e: e.is_commit(), "save", self.source, self.s3_job)
        (job,) = self.prune(self.s3_root, *NOW, "--keep", "0", "--delete")["jobs"]
        self.assertIn("being written", job["reason"])
        self.gate.open()
        self.finish(saver)
        self.assertEqual(self.ids(self.s3_job), [1, 2])

    def test_a_job_that_wakes_before_the_second_look_loses_nothing(self):
        self.save(self.s3_job)
        pruner = self.start_pruning_until(lambda e: "/pruned." in e.entry.key)
        self.save(self.s3_job)
        self.gate.open()
        self.assertEqual(self.report_of(pruner)["garbage_size"], 0)
        self.assertEqual(self.ids(self.s3_job), [1, 2])

    def test_a_job_that_wakes_during_the_dispose_keeps_what_it_reuses(self):
        self.save(self.s3_job, 2)
        pruner = self.start_pruning_until(is_delete)
        self.save(self.s3_job)
        self.gate.open()
        self.finish(pruner)
        self.assert_restores(self.s3_job)

    def test_a_checkpoint_that_was_replaced_meanwhile_stays(self):
        pointer = self.save(self.s3_job)
        is_marked = []

        def is_seizing(exchange):
            is_marked.extend([True] * ("/pruned." in exchange.entry.key))
            return is_marked and exchange.entry.key.endswith(("_claims/1", "/_metadata"))

        pruner = self.start_pruning_until(is_seizing)
        self.ckpt("rm", pointer)
        self.ckpt("save", self.source, self.s3_job, "--id", "1")
        self.gate.open()
        self.finish(pruner)
        self.assert_restores(pointer)

    def test_a_second_run_finishes_after_a_kill(self):
        self.save(self.s3_job, 2)
        pruner = self.start_pruning_until(lambda e: is_delete(e) and "_manifest" in e.entry.key)
        pruner.send_signal(signal.SIGKILL)
        self.finish(pruner, -signal.SIGKILL)
        self.ckpt("verify", self.s3_job)
        self.prune(self.s3_root, *NOW, "--keep", "0", "--delete")
        self.assertEqual({key for key in self.keys() if "_claims/" not in key}, set())
        self.assertEqual(self.ids(self.s3_job), [])

    def test_a_superseded_owner_deletes_nothing(self):
        self.save(self.file_job)
        self.ckpt("acquire", self.file_job)
        self.ckpt("acquire", self.file_job)
        before = files_under(self.root)
        flags = ("--keep", "0", "--delete", "-o", "epoch=1")
        report = self.prune(self.file_job, *NOW, *flags, status=CONFLICT)
        self.assertEqual((report["garbage_size"], files_under(self.root)), (0, before))
