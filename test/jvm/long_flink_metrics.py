"""The MBean. engines_flink_install.py follows the same counters to Flink's reporters."""

from jvm_case import FileSystemCase
from proxy import error_reply

NAMES = [
    "Requests",
    "BytesSent",
    "BytesReceived",
    "Retries",
    "Throttles",
    "Hedges",
    "UncheckedBytes",
]


class MetricsTest(FileSystemCase):
    def totals(self):
        return {name: int(self.call("attribute", "ckpt:type=FileSystem", name)) for name in NAMES}

    def test_the_totals_are_what_the_store_saw_from_all_file_systems(self):
        self.assertEqual(self.totals(), dict.fromkeys(NAMES, 0))
        self.call("create", "out", self.url, "OVERWRITE")
        self.call("write", "out", 1, 3000)
        self.call("close", "out")

        self.configure({"ckpt.max_connections": 7})
        self.bucket.put(f"{self.key}.foreign", bytes(500))
        refusals = [error_reply(503, "SlowDown"), *[error_reply(500, "InternalError")] * 2]
        self.proxy.rule = lambda each: each.answer(refusals.pop()) if refusals else each.reply()
        for url in (self.url, f"{self.url}.foreign"):
            self.call("open", "in", url)
            self.call("read", "in", 2, 4000)
            self.call("close", "in")
        expected = (len(self.proxy.log), 3000, 3500, 3, 1, 0, 500)
        self.assertEqual(self.totals(), dict(zip(NAMES, expected, strict=True)))
