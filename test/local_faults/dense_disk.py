"""Faults of the disk, as densely as time allows. `sweep FAULT 0 STORE` tries every call."""

from programs import EVERY_CALL, ProgramCase


class Sweeps(ProgramCase):
    def test_a_full_disk(self):
        self.passes("sweep", "full-disk", EVERY_CALL, "file")

    def test_io_errors(self):
        self.passes("sweep", "write-error", EVERY_CALL, "file")
        self.passes("sweep", "io-error", 10, "file")
        self.passes("sweep", "io-error", EVERY_CALL, "file", "task_write")
