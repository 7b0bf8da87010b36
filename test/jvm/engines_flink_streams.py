"""What Flink's streams cost, when they are used as ForSt uses them."""

import random
import re
import shutil
import uuid
import zlib
from pathlib import Path

import flink
import jvm
from cli_case import BUILD, KIB, MIB
from flink_streams import downloads, outcome, pattern
from jvm_case import FileSystemCase

STREAMS = 500


class CountingWriter:
    def __init__(self, writer, sizes):
        self.writer = writer
        self.sizes = sizes

    def write(self, data):
        self.sizes.append(self.writer.write(data))


class CostTest(FileSystemCase):
    def store(self, size):
        url = f"{self.url}/{uuid.uuid4()}"
        self.call("create", "out", url, "NO_OVERWRITE")
        self.call("write", "out", size // MIB, MIB)
        self.call("close", "out")
        return url

    def start_hadoop(self):
        (self.source / "s3").mkdir()
        shutil.copy(flink.peer_jar(f"hadoop-{flink.NEW}"), self.source / "s3")
        path = flink.libraries(flink.NEW)
        path.append(jvm.compiled(BUILD, "files", path))
        variables = flink.environment() | {"FLINK_PLUGINS_DIR": str(self.source)}
        host = jvm.Jvm(path, ["files.FileHost"], variables)
        self.addCleanup(host.kill)
        settings = self.s3_settings | {"s3.endpoint.region": "us-east-1"}
        host.call("configureWithPlugins", *jvm.assignments(settings))
        return host

    def cost_of_random_reads(self, host, url, size):
        """Gives the bytes received and the requests."""
        block, data, sizes = 4 * KIB, pattern(size), []
        starts = random.Random(1).sample(range(size - block), 500)

        def rule(exchange):
            writer = exchange.wfile
            exchange.wfile = CountingWriter(writer, sizes)
            try:
                exchange.reply()
            finally:
                exchange.wfile = writer

        self.proxy.log.clear()
        self.proxy.rule = rule
        crc = host.call("readAsForSt", url, block, *starts)
        self.assertEqual(int(crc), zlib.crc32(b"".join(data[at : at + block] for at in starts)))
        self.proxy.wait_until_idle()
        return sum(sizes), len(self.proxy.log)

    def test_random_reads_cost_no_more_than_with_hadoop(self):
        hadoop = self.start_hadoop()
        for size in (7 * MIB, 32 * MIB):
            url = self.store(size)
            our_bytes, our_requests = self.cost_of_random_reads(self.host, url, size)
            their_bytes, their_requests = self.cost_of_random_reads(hadoop, url, size)
            print(f"# {size} bytes: ckpt {our_bytes} in {our_requests} requests,", end=" ")
            print(f"Hadoop {their_bytes} in {their_requests}")
            self.assertLessEqual(our_bytes, their_bytes)
            self.assertLessEqual(our_requests, 2 * their_requests)

    def footprint(self, host):
        """The live heap, the process's other memory, and its temporary files."""
        heap = int(host.call("liveHeapBytes"))
        process = Path("/proc", host.call("pid"))
        resident = int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1]) * KIB
        files = [fd for fd in (process / "fd").iterdir() if self.scratch in fd.resolve().parents]
        return heap + resident + sum(fd.stat().st_blocks * 512 for fd in files)

    def test_open_streams_hold_little(self):
        for size in (3 * MIB, 24 * MIB):
            url = self.store(size)
            # The whole heap is resident from the start, so it does not count twice.
            host = self.start_host(JAVA_TOOL_OPTIONS="-Xms96m -Xmx96m -XX:+AlwaysPreTouch")
            self.addCleanup(host.kill)
            self.configure({"ckpt.spill_dir": self.scratch}, host)
            host.call("exists", url)
            before = self.footprint(host)
            self.proxy.log.clear()
            for number in range(STREAMS):
                host.call("open", number, url)
            self.assertEqual(downloads(self.proxy.log), [])
            unread = self.footprint(host) - before
            for number in range(STREAMS):
                self.assertEqual(host.call("read", number, 1, 100), outcome(pattern(100), 0, 100))
            read = self.footprint(host) - before
            print(f"# {size} bytes: {unread} unread, {read} after a small read each")
            self.assertLess(unread, 8 * MIB)
            self.assertLess(read, 64 * MIB)
            host.kill()
