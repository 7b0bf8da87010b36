"""Kills, forks and the cheaper sweeps. The files dense_*.py have the rest."""

from programs import EVERY_CALL, ProgramCase


class Sweeps(ProgramCase):
    def test_every_allocation_of_one_request(self):
        self.passes("sweep", "memory", EVERY_CALL, "s3", "object_replace")

    def test_threads_that_cannot_start(self):
        self.passes("sweep", "threads", EVERY_CALL, "s3", "save_object")

    def test_a_full_spill_folder_and_restore_target(self):
        for scenario in ("spill_file", "restore_into_a_file"):
            self.passes("sweep", "full-disk", 5, "s3", scenario)

    def test_kills(self):
        self.passes("sweep", "kill", EVERY_CALL, "file")


class Hosting(ProgramCase):
    def test_forks_and_exits(self):
        for store in ("file", "s3"):
            self.passes("hosting", store, "lifetime.")
