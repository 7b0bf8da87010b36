"""Every fault, and a kill, at every request of a restore, a dispose, a task or a snapshot."""

import os
import unittest

import scenarios
from sweep import ALL_FAULTS, sweep


class SweepTest(unittest.TestCase):
    def test_restore(self):
        sweep(scenarios.Restore, ALL_FAULTS)

    def test_restore_by_readers(self):
        sweep(scenarios.RestoreByReaders, ALL_FAULTS)

    def test_restore_packed(self):
        sweep(scenarios.RestorePacked, ALL_FAULTS)

    def test_dispose(self):
        sweep(scenarios.Dispose, ALL_FAULTS)

    def test_dispose_on_failure(self):
        sweep(scenarios.DisposeOnFailure, ALL_FAULTS)

    def test_task_write(self):
        sweep(scenarios.TaskWrite, ALL_FAULTS)

    def test_task_read(self):
        sweep(scenarios.TaskRead, ALL_FAULTS)

    def test_snapshot_take(self):
        sweep(scenarios.SnapshotTake, ALL_FAULTS)

    def test_snapshot_restore(self):
        sweep(scenarios.SnapshotRestore, ALL_FAULTS)

    def test_steady_cycle(self):
        sweep(scenarios.SteadyCycle, ALL_FAULTS, one_in=int(os.environ.get("CKPT_ONE_IN", "4")))
