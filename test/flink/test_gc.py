"""ckpt gc on Flink's checkpoints: what goes, and above all what stays."""

import json
import os
import shutil
import time

import flink_format as flink
from cli_case import DAMAGED, DONE, FAILED, USAGE, GatedCase
from flink_cases import BUCKET, CASES, bucket
from flink_format import named
from proxy import refuse

DAY_S = 24 * 3600
NOW = ("--older-than", "0")
OLD_JOB, NEW_JOB = "a" * 32, "b" * 32


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


class GcCase(GatedCase):
    def gc(self, url, *flags, status=DONE):
        output, self.errors = self.finish(self.start("gc", url, "--json", *flags), status)
        return json.loads(output)

    def assert_kept(self, report, key, words):
        (reason,) = [each["reason"] for each in report["kept"] if each["uri"].endswith(f"/{key}")]
        self.assertIn(words, reason)


class RealCheckpointsTest(GcCase):
    def planted(self, case):
        """Garbage for each job that has a checkpoint."""
        keys = [each["key"] for each in case.facts["metadata"] if "/chk-" in each["key"]]
        jobs = {key.rpartition("/chk-")[0] for key in keys}
        return {
            f"{job}/{name}"
            for job in jobs
            for name in (named("shared/planted"), named("chk-1/planted"))
        }

    def check(self, case, url, list_keys):
        before = list_keys()
        status = DAMAGED if case.facts["missing"] else DONE
        # A dry run takes the same path up to the deleting, so in place a few cases do.
        tries_dry_run = not str(url).startswith("s3a:") or "claim" in case.name
        if tries_dry_run:
            proposed = self.gc(url, *NOW, status=status)
            self.assertEqual(list_keys(), before)

        deleted = self.gc(url, *NOW, "--delete", status=status)
        if tries_dry_run:
            self.assertEqual(deleted["garbage"], proposed["garbage"])
        gone = before - list_keys()
        self.assertEqual(deleted["garbage_size"], len(gone))
        # All that Flink itself left unreferenced in these belongs to its tasks.
        self.assertEqual(gone, set() if case.facts["missing"] else self.planted(case))
        for key in case.facts["unreferenced"]:
            self.assert_kept(deleted, key, "task")

    def test_each_in_place_and_in_copies(self):
        for case in CASES.values():
            with self.subTest(case.name, place="disk"):
                root = self.scratch / case.name
                for key in self.planted(case):
                    (root / key).parent.mkdir(parents=True, exist_ok=True)
                    (root / key).write_text("x")
                folder = case.copy_to(root)
                for key in files_under(root):
                    if not key.endswith("/_metadata"):
                        os.utime(root / key, (1, 1))
                self.check(case, folder, lambda root=root: files_under(root))

            with self.subTest(case.name, place="original"):
                client, prefix = bucket(), f"{case.name}/"
                for key in self.planted(case):
                    client.put(key, b"x")
                case.upload()
                url = f"s3a://{BUCKET}/{case.name}"
                self.check(case, url, lambda c=client, p=prefix: set(c.list_keys(p)))

            if any(word in case.name for word in ("220-claim", "merging", "220-changelog")):
                with self.subTest(case.name, place="another bucket"):
                    client = bucket("copies")
                    for key, body in [*((k, b"x") for k in self.planted(case)), *case.contents()]:
                        client.put(key, body)
                    url = f"s3://copies/{case.name}"
                    self.check(case, url, lambda c=client, p=prefix: set(c.list_keys(p)))


class RulesTest(GcCase):
    """On disk, where a test can choose each file's age."""

    def setUp(self):
        super().setUp()
        self.root = self.scratch / "store"

    def put(self, key, body=b"x", days=5):
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
        os.utime(path, (time.time() - days * DAY_S,) * 2)
        return f"file:{path}"

    def commit(self, folder, *keys, days=3):
        files = {self.put(key): 1 for key in keys}
        self.put(f"{folder}/_metadata", flink.checkpoint(files), days)

    def assert_deletes(self, *keys, under="", status=DONE):
        before = files_under(self.root)
        report = self.gc(self.root / under, "--delete", status=status)
        self.assertCountEqual(before - files_under(self.root), keys)
        return report

    def test_only_what_is_unreferenced_and_older_than_the_newest_checkpoint_goes(self):
        self.commit("job/chk-7", named("job/shared/a"), named("job/shared/b"))
        self.put(named("job/shared/c"))
        self.put(named("job/shared/d"), days=2)
        self.assertEqual(self.gc(self.root, "--older-than", "6d")["garbage"], [])
        self.assert_kept(
            self.assert_deletes(named("job/shared/c")), named("d"), "newest checkpoint"
        )

    def test_the_report_is_grouped_unless_each_is_asked_for(self):
        self.commit("job/chk-7")
        for key in (named("shared/a"), named("shared/b"), named("taskowned/c"), named("chk-1/d")):
            self.put(f"job/{key}", bytes(1024))
        self.assertEqual(
            [" ".join(line.split()) for line in self.ckpt("gc", self.root).splitlines()],
            [
                "Would delete:",
                "2 objects 2.0 KiB nothing references it",
                "1 folder 1.0 KiB its checkpoint was abandoned",
                "Left alone:",
                "1 object 1.0 KiB it is owned by a task",
                "This was a dry run. With --delete it would free 3.0 KiB.",
            ],
        )
        self.assertIn(
            f"{self.root}/job/shared/{named('b')}\n", self.ckpt("gc", self.root, "--list")
        )
        self.assertIn("Freed 3.0 KiB.", self.ckpt("gc", self.root, "--delete"))

    def test_an_age_needs_a_unit(self):
        for age in ("24", "", "-1h", "1.5", "h", "1h30", f"{2**63}d"):
            self.assertIn("--older-than", self.ckpt_fails(USAGE, "gc", ".", "--older-than", age))

    def test_a_month_is_never_taken_for_a_minute(self):
        for age in ("1M", "1 M", "1.5M", "1M ", "1mo", "1Mo", "1MO", "1month", "30", "1m2d"):
            self.assertIn("--older-than", self.ckpt_fails(USAGE, "gc", ".", "--older-than", age))

    def test_an_age_is_spelt_like_an_option(self):
        self.commit("job/chk-7")
        self.put(named("job/shared/five-days-old"))
        for count, ages in enumerate(
            [
                ("5.1d", "6 days", "121H", "7300m", "7300 Minutes", "440000s", "440000000ms"),
                ("4.9d", "4 days", "119H", "7100m", "7100 Minutes", "420000s", "420000000ms"),
            ]
        ):
            for age in ages:
                with self.subTest(age):
                    self.assertEqual(len(self.gc(self.root, "--older-than", age)["garbage"]), count)

    def test_an_age_may_have_weeks_and_several_units(self):
        self.commit("job/chk-7")
        self.put(named("job/shared/five-days-old"))
        for age, count in (("1w", 0), ("5d1h30m", 0), ("0.7w", 1), ("4d 23h", 1)):
            with self.subTest(age):
                self.assertEqual(len(self.gc(self.root, "--older-than", age)["garbage"]), count)

    def test_what_a_running_job_has_yet_to_commit_stays(self):
        self.commit("job/chk-7", days=0)
        for key in (named("shared/for-6"), named("chk-6/a"), named("chk-5/deeper/a")):
            self.put(f"job/{key}", days=0.5)
        for key in (
            named("chk-5/a"),
            named("chk-8/a"),
            named("shared/op_Sum_1/db/a"),
            named("dstl/a"),
            "shared/b_$folder$",
        ):
            self.put(f"job/{key}")
        report = self.assert_deletes()
        for key in (named("for-6"), "chk-6", "chk-5"):
            self.assert_kept(report, key, "grace period")
        self.assert_kept(report, "chk-8", "pending")
        self.assert_kept(report, named("dstl/a"), "changelog")

    def test_the_folders_of_file_merging_stay_while_they_are_named(self):
        keyed = flink.incremental(
            [flink.segment(self.put(named("job/shared/job_keyed/a")), 0, 1, True)]
        )
        folders = [f"file:{self.root}/job/{name}" for name in ("taskowned/tm", "shared/job_named")]
        subtask = flink.Subtask(keyed, state=flink.operator_state(flink.EMPTY_SEGMENT, folders))
        self.put("job/chk-2/_metadata", flink.metadata([flink.Operator([subtask])]), days=3)
        for folder in ("job_keyed", "job_named", "job_gone"):
            self.put(named(f"job/shared/{folder}/open"))
        self.assert_deletes(named("job/shared/job_gone/open"))

    def test_files_that_a_later_job_claimed_stay(self):
        self.commit(
            f"{NEW_JOB}/chk-9",
            named(f"{OLD_JOB}/shared/claimed"),
            named(f"{OLD_JOB}/chk-3/claimed"),
        )
        self.put(named(f"{OLD_JOB}/shared/dead"))
        for under in ("", OLD_JOB, NEW_JOB):
            self.assert_deletes(under=under)

        self.commit(f"{OLD_JOB}/chk-4")
        for under in (OLD_JOB, ""):
            self.put(named(f"{OLD_JOB}/shared/dead"))
            self.assert_deletes(named(f"{OLD_JOB}/shared/dead"), under=under)

    def test_the_files_of_a_copy_go_once_nothing_references_them(self):
        for name in ("v220-claim", "v220-file-merging"):
            with self.subTest(name):
                source = self.ckpt("latest", CASES[name].copy_to(self.scratch))
                for copy in ("first/chk-1", "job/chk-1"):
                    source = self.ckpt("cp", source, self.root / name / copy)
                job = self.root / name / "job"
                self.assertNotEqual(files_under(job / "shared"), set())
                (job / "chk-1/_metadata").unlink()
                for key in files_under(job):
                    os.utime(job / key, (1, 1))
                self.commit(f"{name}/job/chk-2")
                self.gc(job, "--delete")
                left = {key for key in files_under(job) if key.startswith(("shared/", "chk-"))}
                self.assertEqual(left, {"chk-2/_metadata"})

    def test_any_metadata_that_cannot_be_read_stops_deletion(self):
        self.commit(f"{OLD_JOB}/chk-4")
        self.put(named(f"{OLD_JOB}/shared/dead"))
        for body, status, words in [
            (flink.checkpoint({})[:30], DAMAGED, "damaged"),
            (flink.checkpoint({}, version=99), FAILED, "format 99"),
            (b"another program's", FAILED, "not Flink's"),
            (b"", DAMAGED, "is empty"),
        ]:
            self.put(f"{NEW_JOB}/chk-9/_metadata", body)
            for under in ("", OLD_JOB):
                (obstacle,) = self.assert_deletes(under=under, status=status)["obstacles"]
                self.assertEqual(obstacle["uri"], f"file://{self.root}/{NEW_JOB}/chk-9")
                self.assertIn(words, self.errors)

    def test_a_renamed_copy_keeps_its_files_and_so_does_the_original(self):
        self.commit(f"{OLD_JOB}/chk-4", named(f"{OLD_JOB}/shared/a"))
        shutil.copytree(self.root / OLD_JOB, self.root / "backups/monday")
        shutil.copytree(self.root / OLD_JOB, self.root / NEW_JOB)
        shutil.rmtree(self.root / OLD_JOB / "chk-4")
        self.commit(f"{OLD_JOB}/chk-5")
        self.assert_deletes()

    def test_entropy_injection_is_followed_from_above_the_marker(self):
        self.commit(
            "job/chk-7",
            named("Ab12/job/shared/a"),
            named("x9Yz/job/chk-7/b"),
            named("0000/job/chk-6/c"),
        )
        dead = [
            named("Ab12/job/shared/dead"),
            named("Qq77/job/shared/dead"),
            named("Qq77/job/chk-5/dead"),
        ]
        for key in (
            *dead,
            named("Qq77/job/chk-8/pending"),
            named("staging/job/shared/another-jobs"),
        ):
            self.put(key)

        (outside,) = self.assert_deletes(under="job")["outside"]
        self.assertTrue(outside["uri"].endswith("/job/chk-7"))
        self.assertIn("entropy injection", self.errors)
        self.assert_deletes(under="Ab12")

        report = self.assert_deletes(*dead)
        self.assert_kept(report, "chk-6", "references an object")
        self.assertEqual(report["outside"], [])

    def test_one_prefix_is_not_taken_for_entropy(self):
        self.commit("job/chk-7", named("prod/job/shared/a"), named("prod/job/shared/b"))
        self.put(named("prod/job/shared/c"))
        self.put(named("test/job/shared/d"))
        self.assert_deletes()


class BucketTest(GcCase):
    def put(self, *keys):
        for key in keys:
            self.bucket.put(f"{self.prefix}/job/{key}", b"" if key.endswith("/") else b"x")

    def commit(self, number, *keys):
        body = flink.checkpoint({f"{self.s3_job}/{key}": 1 for key in keys}, number)
        self.bucket.put(f"{self.prefix}/job/chk-{number}/_metadata", body)

    def keys(self):
        return {key.partition("/job/")[2] for key in self.stored_keys("")}

    def subsume(self, old, new, *keys):
        self.commit(new, *keys)
        self.bucket.delete(f"{self.prefix}/job/chk-{old}/_metadata")

    def collect_until(self, is_held):
        return self.start_until(is_held, "gc", self.s3_root, "--delete", *NOW)

    def resume(self, process):
        self.gate.open()
        return self.finish(process)[0]

    def test_a_stray_is_reported_and_goes_only_with_its_folder(self):
        stray = named("chk-3/stray")
        self.put("chk-3/", stray)
        self.commit(3)
        self.commit(4)
        self.assert_kept(self.gc(self.s3_root, "--delete", *NOW), stray, "stray")
        self.assertIn(stray, self.keys())

        self.bucket.delete(f"{self.prefix}/job/chk-3/_metadata")  # As Flink disposes of it.
        (garbage,) = self.gc(self.s3_root, "--delete", *NOW)["garbage"]
        self.assertEqual(garbage["uri"], f"{self.s3_job}/chk-3")
        self.assertEqual(self.keys(), {"chk-4/_metadata"})

    def test_what_lands_after_an_abort_goes_with_its_uploads(self):
        key = named(f"{self.prefix}/job/chk-5/large")
        self.bucket.begin_upload(key)
        self.put(f"chk-5/_upload.{named('large')}", named("chk-5/late"))
        self.commit(6)
        self.assertRegex(self.ckpt("ls", self.s3_job), r"incomplete .*/chk-5")
        self.gc(self.s3_root, "--delete", *NOW)
        self.assertEqual(self.keys(), {"chk-6/_metadata"})
        self.assertEqual(self.bucket.list_uploads(key), [])

    def test_a_checkpoint_subsumed_as_it_is_read_gives_way_to_its_successor(self):
        self.put(named("shared/reused"), named("shared/dead"))
        self.commit(2)
        self.commit(9, named("shared/reused"))
        process = self.collect_until(lambda x: x.command == "GET" and "chk-9/_metadata" in x.path)
        self.subsume(9, 10, named("shared/reused"))
        self.resume(process)
        self.assertEqual(
            self.keys(), {"chk-2/_metadata", "chk-10/_metadata", named("shared/reused")}
        )

    def test_a_checkpoint_that_another_job_claims_as_it_is_read_gives_way_to_that_jobs(self):
        self.put(named("shared/reused"), named("shared/dead"))
        self.commit(2)
        self.commit(9, named("shared/reused"))
        process = self.collect_until(lambda x: x.command == "GET" and "chk-9/_metadata" in x.path)
        claimed = f"{self.prefix}/job/chk-9/_metadata"
        self.bucket.put(f"{self.prefix}/heir/chk-10/_metadata", self.bucket.get(claimed))
        self.bucket.delete(claimed)
        self.resume(process)
        self.assertEqual(self.keys(), {"chk-2/_metadata", named("shared/reused")})

    def test_a_listing_may_miss_both_a_checkpoint_and_its_successor(self):
        self.put(named("shared/reused"), named("shared/dead"))
        self.commit(2)
        self.commit(9, named("shared/reused"))
        listings = []

        def rule(exchange):
            if "list-type" in exchange.path:
                listings.append(exchange.path)
                if len(listings) == 2:
                    self.bucket.delete(f"{self.prefix}/job/chk-9/_metadata")
                    reply = exchange.forward()
                    self.commit(10, named("shared/reused"))
                    return exchange.answer(reply)
            return exchange.reply()

        self.finish(self.start_through(rule, "gc", self.s3_root, "--delete", *NOW))
        self.assertEqual(
            self.keys(), {"chk-2/_metadata", "chk-10/_metadata", named("shared/reused")}
        )

    def test_a_folder_that_comes_into_use_again_stays(self):
        self.put(named("chk-1/left-by-an-earlier-run"))
        self.commit(500)
        process = self.collect_until(lambda exchange: "_claims/1" in exchange.path)
        self.put(named("chk-1/pending"))
        self.assertIn("in use after all", self.resume(process))
        self.assertIn(named("chk-1/pending"), self.keys())

    def test_metadata_that_the_store_withholds_stops_deletion(self):
        self.put(named("shared/dead"))
        self.commit(1)

        def rule(exchange):
            if exchange.command == "GET" and exchange.path.endswith("/_metadata"):
                return refuse(403, "AccessDenied")(exchange)
            return exchange.reply()

        process = self.start_through(rule, "gc", self.s3_root, "--delete", *NOW)
        self.assertIn("AccessDenied", self.finish(process, FAILED)[1])
        self.assertIn(named("shared/dead"), self.keys())
