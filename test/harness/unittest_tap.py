"""Run the unittest module in the given file, and report in TAP as the cmocka programs do."""

import sys
import unittest
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path


class TapResult(unittest.TestResult):
    """Prints one line for each test, however many of its subtests fail."""

    def __init__(self) -> None:
        super().__init__()
        self._line_count = 0

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self._report(test.id())

    def report_fixtures(self) -> None:
        """Report what went wrong, or was skipped, in a class's or module's set-up or tear-down."""
        if self.errors or self.skipped:
            self._report((self.errors or self.skipped)[0][0].id())

    def startTest(self, test: unittest.TestCase) -> None:
        self.report_fixtures()
        super().startTest(test)

    def _report(self, name: str) -> None:
        self._line_count += 1
        faults = [f"{test}\n{trace}" for test, trace in self.errors + self.failures]
        faults += [f"{test} passed unexpectedly" for test in self.unexpectedSuccesses]
        verdict = "not ok" if faults else "ok"
        skip = f" # SKIP {self.skipped[0][1]}" if self.skipped and not faults else ""
        print(f"{verdict} {self._line_count} - {name}{skip}")
        for line in "\n".join(faults).splitlines():
            print(f"# {line}")
        sys.stdout.flush()
        self.errors, self.failures, self.skipped, self.unexpectedSuccesses = [], [], [], []


def backport_contexts() -> None:
    """Add enterContext() and enterClassContext(), which Ubuntu 22.04's Python 3.10 lacks."""

    def enter(manager: AbstractContextManager[object], add_cleanup: Callable[..., None]) -> object:
        entered = manager.__enter__()
        add_cleanup(manager.__exit__, None, None, None)
        return entered

    for name, method in {
        "enterContext": lambda case, manager: enter(manager, case.addCleanup),
        "enterClassContext": classmethod(
            lambda case, manager: enter(manager, case.addClassCleanup)
        ),
    }.items():
        if not hasattr(unittest.TestCase, name):
            setattr(unittest.TestCase, name, method)


def main() -> None:
    backport_contexts()
    module = Path(sys.argv[1])
    result = TapResult()
    unittest.defaultTestLoader.discover(str(module.parent), module.name).run(result)
    result.report_fixtures()


if __name__ == "__main__":
    main()
