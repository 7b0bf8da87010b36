"""Every fault, and a kill, at every request of a save."""

import unittest

import scenarios
from sweep import ALL_FAULTS, sweep


class SweepTest(unittest.TestCase):
    def test_save(self):
        sweep(scenarios.Save, ALL_FAULTS)

    def test_save_next(self):
        sweep(scenarios.SaveNext, ALL_FAULTS)

    def test_savepoint(self):
        sweep(scenarios.Savepoint, ALL_FAULTS)

    def test_save_packed(self):
        sweep(scenarios.SavePacked, ALL_FAULTS)

    def test_save_multipart_stream(self):
        sweep(scenarios.SaveMultipartStream, ALL_FAULTS)

    def test_save_multipart_range(self):
        sweep(scenarios.SaveMultipartRange, ALL_FAULTS)

    def test_save_multipart_metadata(self):
        sweep(scenarios.SaveMultipartMetadata, ALL_FAULTS)

    def test_probe_of_complete(self):
        sweep(scenarios.ProbeOfComplete, ALL_FAULTS, one_in=4)
