"""The plugin runs as many event loops as the process may use CPUs."""

import os
import subprocess
import threading
import unittest
from pathlib import Path

import stage
from stage import SMALL, Content, StageCase

STREAMS = 40
HAS_NAMESPACES = subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0


def with_cgroups(listing, **files):
    """A command prefix that shows a process these cgroups, and files under /sys/fs/cgroup."""
    steps = ["mount -t tmpfs none /sys/fs/cgroup", "cd /sys/fs/cgroup"]
    steps += [f"mkdir -p {Path(path).parent}; echo {text} >{path}" for path, text in files.items()]
    steps += [f"printf '{listing}' >listing", "mount --bind listing /proc/$$/cgroup", "cd -"]
    return ["unshare", "--mount", "sh", "-ec", f'{{ {"; ".join(steps)}; }} >&2; exec "$@"', "sh"]


@unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "it needs two CPUs")
class LoopsTest(StageCase):
    def count_loops(self, prefix=(), streams=STREAMS):
        """The proxy holds the streams until the host has submitted them all."""
        options = {"endpoint": self.stage.proxy.url, "max_connections": 16}
        host = stage.Host(self.stage.root, options, prefix=prefix)
        self.stage.push(host.close)
        host.claim("next")
        gate = threading.Event()
        self.stage.rule = lambda each: (each.is_state("PUT") and gate.wait(), each.reply())
        try:
            host.write(Content(streams=(SMALL,) * streams))
        finally:
            gate.set()
        host("finalize")
        names = Path(f"/proc/{host.process.pid}/task").glob("*/comm")
        return sum(name.read_text() == "ckpt-http\n" for name in names)

    def test_a_second_loop_starts_only_under_load(self):
        self.assertEqual(self.count_loops(streams=2), 1)
        self.assertEqual(self.count_loops(), 2)

    def test_the_affinity_mask_limits_them(self):
        cpu = str(min(os.sched_getaffinity(0)))
        self.assertEqual(self.count_loops(["taskset", "--cpu-list", cpu]), 1)

    @unittest.skipUnless(HAS_NAMESPACES, "it needs a mount namespace")
    def test_a_cgroup_quota_limits_them(self):
        version_1 = "3:cpuset:/\\n2:cpu,cpuacct:/pod\\n"
        period = {"cpu/pod/cpu.cfs_period_us": "100000"}
        cases = [
            ("0::/pod/app\\n", {"pod/app/cpu.max": "50000 100000"}, 1),
            ("0::/pod/app\\n", {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "9 9"}, 1),
            ("0::/hidden\\n", {"cpu.max": "100000 100000"}, 1),
            ("0::/pod\\n", {"pod/cpu.max": "150000 100000"}, 2),
            (version_1, period | {"cpu/pod/cpu.cfs_quota_us": "100000"}, 1),
            (version_1, period | {"cpu/pod/cpu.cfs_quota_us": "-1"}, 2),
        ]
        for listing, files, loops in cases:
            with self.subTest(files):
                self.assertEqual(self.count_loops(with_cgroups(listing, **files)), loops)
