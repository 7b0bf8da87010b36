"""ckpt du, and the same figures in ls --json, on ckpt's checkpoints and on Flink's."""

import json
import os
import pty
import re
import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from email.utils import formatdate

import flink_format as flink
from cli_case import FAILED, KIB, USAGE, CliCase
from flink_cases import BUCKET, CASES
from flink_format import named
from proxy import Proxy, refuse, without

USES = ("latest", "older", "lent", "savepoints", "garbage", "held", "uploads", "other")
HOUR_S = 3600
JOB = "a" * 32
# The grammar of a sample, from Prometheus's "Exposition formats".
LABEL = r'([a-zA-Z_]\w*)="((?:[^"\\\n]|\\[\\"n])*)"'
SAMPLE = re.compile(rf"([a-zA-Z_:][\w:]*)\{{({LABEL}(?:,{LABEL})*)\}} (?P<value>\S+)", re.ASCII)


def put(path, body=b"x", age_s=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(body)
    if age_s:
        os.utime(path, (time.time() - age_s,) * 2)


def sizes_under(folder):
    return {path: path.stat().st_size for path in folder.rglob("*") if path.is_file()}


def split(job):
    return {use: job[use]["size"] for use in USES if job[use]["objects"]}


class DuCase(CliCase):
    def setUp(self):
        super().setUp()
        self.root = self.scratch / "store"

    def du(self, url, **options):
        """Each job by the last segment of its name. The report is checked to add up."""
        self.report = self.ckpt_json("du", url, **options)
        jobs = self.report["jobs"]
        for each in (self.report, *jobs):
            self.assertEqual(each["size"], sum(each[use]["size"] for use in USES))
            listed = [each[use]["objects"] for use in USES if use != "uploads"]
            self.assertEqual(each["objects"], sum(listed))
        sizes = [job["size"] for job in jobs]
        self.assertEqual((sum(sizes), sizes), (self.report["size"], sorted(sizes, reverse=True)))
        return {job["job"].rpartition("/")[2]: job for job in jobs}

    def du_of_folder(self, folder):
        stored = sizes_under(folder)
        jobs = self.du(folder)
        self.assertEqual(self.report["size"], sum(stored.values()))
        self.assertEqual(self.report["objects"] + self.report["uploads"]["objects"], len(stored))
        self.assertEqual(sizes_under(folder), stored)
        return jobs

    def save_three(self, job):
        """Leave 30 KiB of garbage, 40 that only chk-2 needs, and 50 + 64 for chk-3."""
        self.write("constant", 64 * KIB)
        for size in (30, 40, 50):
            self.write("changing", size * KIB)
            self.ckpt("save", self.source, job, "--incremental", "-o", "pack_size=0")
        self.ckpt("rm", f"{job}/chk-1")

    def metrics(self, url):
        """Each value by its metric's name and its labels' values."""
        text, _ = self.finish(self.start("du", url, "--prometheus"))
        if shutil.which("promtool"):
            subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
        found, families = {}, []
        self.assertTrue(text.endswith("\n"))
        for line in text[:-1].split("\n"):
            if line.startswith("# TYPE "):
                self.assertNotIn(line.split()[2], families)
                families.append(line.split()[2])
            elif not line.startswith("# HELP "):
                sample = SAMPLE.fullmatch(line)
                self.assertEqual(sample and sample[1], families[-1], line)
                values = [re.sub(r"\\(.)", r"\1", v) for _, v in re.findall(LABEL, sample[2])]
                self.assertNotIn((sample[1], *values), found)
                found[(sample[1], *values)] = float(sample["value"])
        return found


class AccountingTest(DuCase):
    def test_garbage_is_what_gc_frees(self):
        put(self.file_job / named("chk-0/abandoned"), b"x" * 700, HOUR_S)
        self.save_three(self.file_job)
        for path in (self.file_job / "shared").iterdir():
            os.utime(path, (1, 1))
        put(self.file_job / named("chk-9/pending"), b"x" * 11)
        put(self.file_job / f"shared/.{'0' * 16}.{'1' * 32}.ckpt-upload", b"x" * 13)
        folders = {n: sum(sizes_under(self.file_job / f"chk-{n}").values()) for n in (2, 3)}

        job = self.du_of_folder(self.root)["job"]
        self.assertEqual(
            split(job),
            {
                "latest": 114 * KIB + folders[3],
                "older": 40 * KIB + folders[2],
                "garbage": 30 * KIB + 700,
                "held": 11,
                "uploads": 13,
                "other": sum(sizes_under(self.file_job / "_claims").values()),
            },
        )
        self.assertEqual((job["checkpoint_count"], job["garbage_size"]), (2, 30 * KIB + 700))
        freed = self.ckpt_json("gc", self.root, "--older-than", "0", "--delete")["garbage_size"]
        self.assertEqual(freed, job["garbage_size"])

    def test_each_object_counts_for_the_deepest_job(self):
        savepoint = "savepoint-aaaaaa-0123456789ab"
        metadata = flink.checkpoint({})
        for key, body in {
            "outer/chk-1/_metadata": metadata,
            "outer/notes/readme": b"1",
            f"outer/kept/{savepoint}/_metadata": metadata,
            "outer/shared/inner/chk-4/_metadata": metadata,
            named("dead/shared/state"): b"12",
            f"saved/{savepoint}/_metadata": metadata,
            "samza/_tasks/0.1": b"123",
            "reports/shared/prices.csv": b"1234",
        }.items():
            put(self.root / key, body)
        size = len(metadata)
        jobs = self.du_of_folder(self.root)
        self.assertEqual(
            {name: (job["kind"], split(job)) for name, job in jobs.items()},
            {
                "outer": ("job", {"latest": size, "savepoints": size, "other": 1}),
                "inner": ("job", {"latest": size}),
                "dead": ("job", {"held": 2}),
                "saved": ("savepoints", {"savepoints": size}),
                "samza": ("other", {"other": 3}),
                "store": ("other", {"other": 4}),
            },
        )
        self.assertEqual(split(self.du(self.root / "outer/chk-1")["outer"]), {"latest": size})
        self.assertEqual(self.du(self.root / "nothing"), {})

    def test_entropy_folders_count_for_their_job(self):
        state = [named(f"x1y2/{JOB}/chk-7/own"), named(f"Z3w4/{JOB}/shared/used")]
        metadata = flink.checkpoint({f"file:{self.root}/{key}": 1 for key in state}, 7)
        for key in [*state, named(f"0000/{JOB}/shared/unused")]:
            put(self.root / key, age_s=HOUR_S)
        put(self.root / JOB / "chk-7/_metadata", metadata)
        job = self.du_of_folder(self.root)[JOB]
        self.assertEqual(split(job), {"latest": len(metadata) + 2, "garbage": 1})
        self.assertEqual(len(self.report["jobs"]), 1)
        self.assertTrue(self.du(self.root / JOB)[JOB]["state_outside"])

    def expected(self, case):
        """The needed bytes by job and use, from what Flink's own loader found."""
        uses = {}
        for each in sorted(case.facts["metadata"], key=lambda each: each["checkpoint_id"]):
            job, folder, _ = each["key"].split("/")[-3:]
            keys = [file["uri"].removeprefix(f"s3://{BUCKET}/") for file in each["files"]]
            uses = {key: use.replace("latest", "older") for key, use in uses.items()}
            use = "latest" if folder.startswith("chk-") else "savepoints"
            uses |= {key: use if f"/{job}/" in key else "lent" for key in [each["key"], *keys]}
        sizes = Counter()
        for key, size in case.facts["objects"].items():
            sizes[uses.get(key, "other")] += size
        return sizes

    def test_what_flink_wrote(self):
        for name in ("hashmap-files", "rocksdb-incremental", "forst-async", "claim"):
            case = CASES[f"v220-{name}"]
            with self.subTest(name):
                case.upload()
                jobs = self.du(case.url)
                self.assertEqual(split(self.report), self.expected(case))
                newest = max(each["checkpoint_id"] for each in case.facts["metadata"])
                sound = [job["newest_sound"] for job in jobs.values() if job["newest_sound"]]
                self.assertEqual([each["checkpoint_id"] for each in sound], [newest])

        # The lender's folder alone shows the loan too.
        (lender,) = [job for job in jobs.values() if job["lent"]["size"]]
        (alone,) = self.du(lender["job"]).values()
        self.assertEqual(split(alone), split(lender))

    def test_a_copy_of_each_case_adds_up(self):
        for case in CASES.values():
            if not case.facts["missing"]:
                case.copy_to(self.root)
        self.du_of_folder(self.root)
        self.assertEqual((self.report["obstacles"], self.report["garbage_size"]), ([], 0))


class HealthTest(DuCase):
    def through(self, rule):
        return self.enterContext(Proxy(rule)).environment

    def listed_jobs(self, **options):
        jobs = self.ckpt_json("ls", self.s3_root, **options)["jobs"]
        return {job["job"].rpartition("/")[2]: job for job in jobs}

    def test_damage_hides_no_job_and_makes_no_garbage(self):
        for name in ("torn", "whole"):
            self.save_three(self.root / name)
        put(self.root / "torn/chk-3/_manifest", b"torn")
        put(self.root / "unknown/chk-1/_metadata", b"of another program")
        put(self.root / "bereft/chk-1/_metadata", flink.checkpoint({}, 1))
        put(self.root / "bereft/chk-2/_metadata", flink.checkpoint({named("gone"): 1}, 2))

        jobs = self.du_of_folder(self.root)
        self.assertEqual(
            {name: (job["newest_sound"] or {}).get("checkpoint_id") for name, job in jobs.items()},
            {"whole": 3, "torn": 2, "unknown": None, "bereft": 1},
        )
        self.assertEqual((self.report["garbage_size"], len(self.report["obstacles"])), (0, 3))
        self.assertEqual(jobs["torn"]["held"]["size"], 80 * KIB)
        self.assertEqual(jobs["whole"]["held"]["size"], 30 * KIB)

    def test_what_may_not_be_read_hides_no_job(self):
        self.save_three(self.s3_job)
        for name in ("a", "secret", "z"):
            self.bucket.put(f"{self.prefix}/{name}/chk-1/_metadata", flink.checkpoint({}))

        def denying(pattern):
            def rule(exchange):
                if re.search(pattern, exchange.path) or exchange.command not in ("GET", "HEAD"):
                    return refuse(403, "AccessDenied")(exchange)
                return exchange.reply()

            return self.through(rule)

        allowed = self.du(self.s3_root, env=denying("/shared/"))
        self.assertEqual(allowed["job"]["garbage_size"], 30 * KIB)
        jobs = self.du(self.s3_root, env=denying("/secret/"))
        self.assertEqual([name for name in jobs if not jobs[name]["newest_sound"]], ["secret"])
        self.assertEqual(
            (jobs["job"]["size"], jobs["job"]["garbage_size"]), (allowed["job"]["size"], 0)
        )
        self.assertIn("403", self.report["obstacles"][0]["reason"])

        listed = self.listed_jobs(env=denying(r"/_claims/|/shared/|\?uploads|&uploads"))
        self.assertEqual(listed["job"]["newest_sound"]["pointer"], f"{self.s3_job}/chk-3")
        self.assertEqual(self.listed_jobs()["job"]["garbage_size"], 30 * KIB)

    def test_ls_lists_even_if_the_health_is_not_known(self):
        self.ckpt("save", self.source, self.s3_job)

        def rule(exchange):
            if "/_claims/" in exchange.path:
                return refuse(400, "Odd")(exchange)
            return exchange.reply()

        env = self.through(rule)
        self.assertIn("chk-1", self.ckpt("ls", self.s3_root, env=env))
        output, errors = self.finish(self.start("ls", self.s3_root, "--json", env=env))
        self.assertIn("Odd", errors)
        self.assertEqual(
            (len(json.loads(output)["checkpoints"]), json.loads(output)["jobs"]), (1, None)
        )
        self.assertIn("Odd", self.ckpt_fails(FAILED, "du", self.s3_root, "--prometheus", env=env))

    def test_ages_are_by_the_stores_clock_and_an_archived_checkpoint_is_not_sound(self):
        self.write("file", 64 * KIB)
        for _ in range(2):
            self.ckpt("save", self.source, self.s3_job)
        now_s = int(time.time()) + 5 * HOUR_S

        def rule(exchange):
            reply = exchange.forward()
            if "list-type" in exchange.path:
                headers = [
                    *without(reply.headers, "date"),
                    ("Date", formatdate(now_s, usegmt=True)),
                ]
                state = rb"(chk-2/[0-9a-f]{32}</Key>.*?)>STANDARD<"
                body = re.sub(state, rb"\1>GLACIER<", reply.body)
                reply = replace(reply, headers=headers, body=body)
            exchange.answer(reply)

        env = self.through(rule)
        job = self.du(self.s3_root, env=env)["job"]
        sound = job["newest_sound"]
        self.assertEqual((sound["checkpoint_id"], job["latest_id"]), (1, 2))
        self.assertEqual(sound["age_us"] // 1000, now_s * 1000 - sound["time_ms"])
        self.assertEqual(job["last_write_age_us"] // 1000, now_s * 1000 - job["last_write_ms"])
        self.assertEqual(self.listed_jobs(env=env)["job"]["newest_sound"], sound)


class OutputTest(DuCase):
    def test_prometheus(self):
        labels = {
            b'a"} 1\nb': r'a"} 1\x0ab',
            b"\xff": r"\xff",
            b"\\xff": r"\x5cxff",
            "é \x1b".encode(): r"é \x1b",
        }
        for name in labels:
            job = self.root / os.fsdecode(name)
            put(job / "chk-2/_metadata", flink.checkpoint({}, 2), HOUR_S)
            put(job / named("shared/unused"), b"12345", 2 * HOUR_S)
        put(self.root / named("none/shared/state"))
        put(self.root / "stray")

        found = self.metrics(self.root)
        ages = {key[1]: value for key, value in found.items() if "sound" in key[0]}
        self.assertEqual(ages.pop(f"file://{self.root}/none"), float("inf"))
        self.assertCountEqual(ages, [f"file://{self.root}/{label}" for label in labels.values()])
        for folder, age in ages.items():
            self.assertEqual(age // HOUR_S, 1)
            self.assertEqual(found["ckpt_job_garbage_bytes", folder], 5)
        stored = [value for key, value in found.items() if key[0] == "ckpt_stored_bytes"]
        self.assertEqual(sum(stored), sum(sizes_under(self.root).values()))
        self.assertEqual(self.metrics("nothing"), {("ckpt_obstacles", "nothing"): 0})
        self.ckpt_fails(USAGE, "du", self.root, "--prometheus", "--json")

    def test_only_a_terminal_gets_bars(self):
        put(self.root / named("big/shared/state"), b"x" * 3000)
        put(self.root / "big/notes", b"x" * 1000)
        put(self.root / named("a-small/shared/state"), b"x" * 1000)
        heading, big, small, total = self.ckpt("du", self.root).splitlines()
        self.assertEqual(heading.split()[:5], ["SIZE", "OBJECTS", "LATEST", "OLDER", "LENT"])
        self.assertRegex(big, r"^ +3\.9 KiB +2 .* none  file://.*/big$")
        self.assertRegex(small, "/a-small$")
        self.assertRegex(total, r"^ +4\.9 KiB +3 .* total$")

        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = self.start("du", self.root, stdout=theirs, stderr=theirs)
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # A closed terminal reads as EIO.
            while chunk := os.read(ours, 4096):
                shown += chunk
        self.finish(process)
        self.assertIn(b"scanning", shown)
        bars = re.findall(rb"\[(.{20})\]  file", shown)
        self.assertEqual(bars, [b"?" * 15 + b"." * 5, b"?" * 5 + b" " * 15])
