"""The commands work on many jobs side by side, and give what they would give one at a time."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import quote

import flink_format as flink
from cli_case import DAMAGED, DONE, FAILED, KIB, TIMEOUT_S, CliCase
from proxy import Exchange, Proxy, forward_changed, refuse

GC = ("gc", "--older-than", "0")
AT_ONCE = 8
# A request that is held must not be sent again.
PATIENT = ("-o", "hedge=false", "-o", "stall_timeout=1h")


def is_listing(request):
    return "list-type" in request.query


def is_metadata(request):
    return request.key.endswith("/_metadata")


def with_pages_of(size):
    """A store whose listings of trees have short pages."""

    def rule(exchange):
        entry = exchange.entry
        if not is_listing(entry) or "delimiter" in entry.query:
            return exchange.reply()
        pairs = sorted((entry.query | {"max-keys": str(size)}).items())
        query = "&".join(f"{name}={quote(value, safe='')}" for name, value in pairs)
        exchange.entry = replace(entry, target=f"{entry.target.partition('?')[0]}?{query}")
        return exchange.answer(forward_changed(exchange))

    return rule


class FleetCase(CliCase):
    def run_through(self, rule, verb, *flags, status=DONE):
        """Gives the JSON, or the rows of the table of `ls`, and the requests."""
        is_table = verb == "ls"
        arguments = [verb, self.s3_root, *flags, *PATIENT, *([] if is_table else ["--json"])]
        with Proxy(rule) as proxy:
            output, _ = self.finish(self.start(*arguments, env=proxy.environment), status)
        rows = [line.split() for line in output.splitlines()[1:]]
        return rows if is_table else json.loads(output), proxy.log

    def run_gathering(self, picks, *arguments, rule=Exchange.reply):
        """Answers none of the requests that `picks` takes until AT_ONCE of them are waiting."""
        waiting, gathered = [], threading.Event()

        def gather(exchange):
            if picks(exchange.entry):
                waiting.append(exchange.entry)
                if len(waiting) >= AT_ONCE:
                    gathered.set()
                if not gathered.wait(TIMEOUT_S / 6):
                    return refuse(403, "AccessDenied")(exchange)
            return rule(exchange)

        result = self.run_through(gather, *arguments)
        self.assertTrue(gathered.is_set())
        return result

    def put_flink_jobs(self, count):
        """Each has two checkpoints, the file that they share, and garbage."""
        self.jobs = sorted(f"{self.s3_root}/{uuid.uuid4().hex}" for _ in range(count))
        self.pointers = [f"{job}/chk-{number}" for job in self.jobs for number in (1, 2)]
        self.garbage = [flink.named(f"{job}/shared/dead") for job in self.jobs]
        objects = dict.fromkeys(self.garbage, b"x")
        for job in self.jobs:
            live = flink.named(f"{job}/shared/live")
            objects[live] = bytes(KIB)
            for number in (1, 2):
                objects[f"{job}/chk-{number}/_metadata"] = flink.checkpoint({live: KIB}, number)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.bucket.put, map(self.key, objects), objects.values()))

    def key(self, url):
        return url.split("/", 3)[3]


class FlinkFleetTest(FleetCase):
    def setUp(self):
        super().setUp()
        self.put_flink_jobs(AT_ONCE)

    def run_reading_together(self, *arguments):
        result, log = self.run_gathering(is_metadata, *arguments)
        asked = sorted(request.key for request in log if request.key)
        self.assertEqual(asked, [self.key(f"{each}/_metadata") for each in self.pointers])
        self.assertLess(sum(map(is_listing, log)), len(self.jobs))
        return result

    def test_each_metadata_takes_one_request_and_they_overlap(self):
        rows = self.run_reading_together("ls")
        self.assertEqual(
            [row[-3:] for row in rows], [["KiB", "complete", each] for each in self.pointers]
        )

        verified = self.run_reading_together("verify")["checkpoints"]
        self.assertEqual(
            [(each["pointer"], each["result"]) for each in verified],
            [(pointer, "sound") for pointer in self.pointers],
        )
        self.assertEqual(self.run_reading_together(*GC)["garbage_size"], len(self.jobs))

    def test_a_metadata_that_is_replaced_after_the_listing_is_read_anew(self):
        key = self.key(f"{self.pointers[0]}/_metadata")
        newer = flink.checkpoint({self.garbage[0]: 1}, 1)

        def rule(exchange):
            if exchange.entry.key == key and self.bucket.get(key) != newer:
                self.bucket.put(key, newer)
            exchange.reply()

        self.run_through(rule, *GC, "--delete")
        left = [url for url in self.garbage if self.bucket.head(self.key(url))]
        self.assertEqual(left, self.garbage[:1])

    def test_a_metadata_that_fails_its_checksums_is_damage(self):
        key = self.key(f"{self.pointers[0]}/_metadata")
        body = self.bucket.get(key)
        label = f"1:{'0' * 16}:0:{len(body)}:16384:AAAAAA=="
        self.bucket.put(key, body, {"x-amz-meta-ckpt-sums": label})

        result, _ = self.run_through(Exchange.reply, "verify", status=DAMAGED)
        damaged = [each for each in result["checkpoints"] if each["result"] != "sound"]
        self.assertEqual([each["pointer"] for each in damaged], self.pointers[:1])
        self.assertIn("checksum", damaged[0]["problems"][0]["reason"])


class LongListingTest(FleetCase):
    def test_jobs_are_listed_side_by_side_and_nothing_is_missed(self):
        self.put_flink_jobs(32)
        self.bucket.put(f"{self.prefix}/_metadata", flink.checkpoint({self.garbage[0]: 1}))

        def is_listing_of_job(request):
            return is_listing(request) and request.query["prefix"] != f"{self.prefix}/"

        rows, _ = self.run_gathering(is_listing_of_job, "ls", rule=with_pages_of(3))
        self.assertEqual([row[-1] for row in rows], [self.s3_root, *self.pointers])

        def rule(exchange):
            is_last = exchange.entry.query.get("prefix") == f"{self.key(self.jobs[-1])}/"
            (refuse(403, "AccessDenied") if is_last else with_pages_of(3))(exchange)

        with Proxy(rule) as proxy:
            self.ckpt_fails(FAILED, *GC, "--delete", self.s3_root, env=proxy.environment)
        self.assertEqual(len(self.bucket.list_keys(self.prefix)), 4 * len(self.jobs) + 1)


class OwnFleetTest(FleetCase):
    def test_claims_are_read_once_and_purges_overlap(self):
        for number in range(AT_ONCE):
            job = f"{self.s3_root}/{number}"
            for _ in range(2):
                self.write("file", 64 * KIB)
                self.ckpt("save", self.source, job, "--incremental")
            self.ckpt("rm", f"{job}/chk-1")

        dry, log = self.run_through(Exchange.reply, *GC)
        self.assertEqual(dry["garbage_size"], AT_ONCE * 64 * KIB)
        asked = [request.key for request in log if request.key]
        self.assertEqual(len(asked), len(set(asked)))
        self.assertLess(sum(map(is_listing, log)), AT_ONCE)

        def is_purge(request):
            return request.method == "PUT" and request.key.endswith("/_claims/purge")

        done, _ = self.run_gathering(is_purge, *GC, "--delete")
        self.assertEqual(done["garbage"], dry["garbage"])
        shared = [key for key in self.bucket.list_keys(self.prefix) if "/shared/" in key]
        self.assertEqual(len(shared), AT_ONCE)
        self.ckpt("verify", self.s3_root, "--deep")
