"""A few rounds of each sweep, and the tests of hosting. long_*.py and dense_*.py have the rest."""

import os
import re
import subprocess

from programs import EVERY_CALL, ProgramCase

# What would end the host, print to its streams, or change a setting of the whole process.
FORBIDDEN_IMPORT = re.compile(
    r"""_*(
        (quick_)?exit | Exit | abort | assert_fail | v?(err|warn)x? | error | raise | kill
      | v?[fd]?printf | f?puts | f?putc | putchar | fwrite | perror | stdout | stderr | v?syslog
      | (sysv_|bsd_)?signal | sigaction | sigprocmask | alarm | setitimer
      | setenv | putenv | unsetenv | setlocale | umask | f?chdir | setrlimit(64)? | srand(om)?
      | curl_global_cleanup | OPENSSL_cleanup | cJSON_InitHooks
    )(_chk)?""",
    re.VERBOSE,
)


class Faults(ProgramCase):
    def test_failed_allocations(self):
        self.passes("sweep", "memory", 10, "mem")

    def test_threads_that_cannot_start(self):
        self.passes("sweep", "threads", EVERY_CALL, "file")

    def test_disk_faults_and_kills_during_a_save(self):
        for fault in ("full-disk", "io-error", "kill"):
            self.passes("sweep", fault, EVERY_CALL, "file", "save_object")

    def test_the_plugin_settles_a_commit_when_asked_to(self):
        self.passes("sweep", "write-error", EVERY_CALL, "file", "settling")


class Hosting(ProgramCase):
    def test_cancelling_from_another_thread(self):
        self.passes("hosting", "s3", "cancel.")

    def test_signals(self):
        self.passes("hosting", "s3", "signals.")

    def test_forking(self):
        self.passes("hosting", "s3", "in_mid_upload")
        self.passes("hosting", "mem", "at_any_instant")

    def test_reloading(self):
        self.passes("reload")

    def test_the_plugin_imports_nothing_that_a_guest_may_not_call(self):
        archive = os.environ["CKPT_TEST_BUILD"] + "/plugin/.libs/libplugin.a"
        listing = subprocess.check_output(["nm", "-A", "--undefined-only", archive], text=True)
        imports = re.findall(r"(\w+)\.o:\s+[Uw] (\S+)", listing)
        # The one exception ends a credential_process that the plugin itself started.
        self.assertEqual(
            [each for each in imports if FORBIDDEN_IMPORT.fullmatch(each[1])], [("command", "kill")]
        )
