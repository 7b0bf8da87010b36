"""Failed allocations, as densely as time allows. `sweep memory 0 STORE` fails every one."""

from programs import EVERY_CALL, ProgramCase


class Sweeps(ProgramCase):
    def test_failed_allocations(self):
        for store, rounds in (("mem", EVERY_CALL), ("file", 10), ("s3", 2)):
            with self.subTest(store):
                self.passes("sweep", "memory", rounds, store)
